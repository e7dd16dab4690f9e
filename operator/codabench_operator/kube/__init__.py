"""A client and caches for the Kubernetes API, which work on plain dictionaries."""
