"""The way in: from a message on Codabench's broker to a Submission."""
