"""What comes in: a run's downloads, its placeholders and its entry, and the outages of their stores."""
