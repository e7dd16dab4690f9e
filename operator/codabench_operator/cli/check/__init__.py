"""The `check` command, which tests a bundle before it goes to Codabench."""
