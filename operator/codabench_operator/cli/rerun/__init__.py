"""The `rerun` command, and the copies of runs that it and `rescore` make."""
