"""What comes in: a run's downloads, its placeholders, and the outages of their stores."""
