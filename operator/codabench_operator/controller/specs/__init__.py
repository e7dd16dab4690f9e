"""Builders of a Submission's Jobs, workspace claim and Secret."""
