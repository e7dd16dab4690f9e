"""The Kubernetes API, as plain dictionaries."""
