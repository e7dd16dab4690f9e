"""Readers and writers of files that strangers made: zips, metadata, commands and scores."""
