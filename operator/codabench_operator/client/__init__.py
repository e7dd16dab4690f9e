"""Talking to a site through kubectl. Nothing here prints: remarks for the user go to `logging`."""
