"""The work on a whole archive: backups, restores, migration, erasure, retention and the host's orders."""
