"""Readers and writers of untrusted files: zips, metadata, commands and scores."""
