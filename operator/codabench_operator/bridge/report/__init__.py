"""The way out: from a Submission's status to calls to Codabench's API."""
