"""The archive's volume: its files, its room, and what a run's record may quote."""
