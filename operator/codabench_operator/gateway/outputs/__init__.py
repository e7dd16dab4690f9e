"""What goes out: logs and outputs, from a runner's offer through the archive to their upload."""
