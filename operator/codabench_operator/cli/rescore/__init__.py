"""The `rescore` command, which scores kept predictions with a corrected scorer."""
