"""A cluster made of real Kubernetes binaries in private namespaces, for hosts without Docker.

The hub is a set of namespaces that holds the control plane and a bridge. Each node is a further set
inside it, plugged into that bridge. Nothing routes out of the hub.
"""
