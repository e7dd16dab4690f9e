"""The `kubectl codabench` plugin."""
