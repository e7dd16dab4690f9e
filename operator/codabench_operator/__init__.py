"""Runs Codabench submissions as Kubernetes Jobs."""
