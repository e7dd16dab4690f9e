"""`doctor`: checking a site before its first participant does."""
