"""A local Kubernetes cluster, and the tools around it, for development and tests."""

from devcluster.cluster import Cluster
from devcluster.system import ClusterError

__all__ = ["Cluster", "ClusterError"]
