"""The checks that an installation can run submissions."""
