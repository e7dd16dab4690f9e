"""The `doctor` command, which checks that an installation can run submissions."""
