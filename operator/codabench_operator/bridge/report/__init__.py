"""Reporting: turns a Submission's status into calls to Codabench's API."""
