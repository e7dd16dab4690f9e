"""The SQLite index that answers questions about many runs. It is built from the archive's folders."""
