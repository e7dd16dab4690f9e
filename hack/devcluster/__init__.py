"""A local Kubernetes cluster, and the tools around it, for development and tests."""
