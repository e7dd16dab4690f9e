"""The run pods' only peer. It holds the URLs and the archive, and records what leaves."""
