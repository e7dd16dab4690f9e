"""A Kubernetes operator that runs Codabench submissions as Jobs."""
