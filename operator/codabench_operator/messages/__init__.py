"""The texts that a participant reads on Codabench."""
