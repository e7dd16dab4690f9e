"""Addresses and paths that the host, the hub and the nodes agree on."""

from dataclasses import dataclass
from pathlib import Path

from devcluster.system import home, state_dir

# Three addresses on one bridge: a NetworkPolicy can tell them apart, and exposed ports cannot collide
# with the cluster's own.
CONTROL_ADDRESS = "10.87.0.1"
HOST_ADDRESS = "10.87.0.2"
DNS_ADDRESS = "10.87.0.53"

SERVICE_RANGE = "10.96.0.0/16"
API_SERVICE_ADDRESS = "10.96.0.1"
POD_RANGE = "10.244.0.0/16"

API_PORT = 6443
REGISTRY_PORT = 5000
PRIVATE_REGISTRY_PORT = 5001

# Each node has a /run of its own.
NODE_SETTINGS = Path("/run/node")


@dataclass(frozen=True)
class Node:
    name: str
    address: str
    pod_range: str

    @property
    def directory(self) -> Path:
        return state_dir() / self.name

    @property
    def network_namespace(self) -> Path:
        """Visible inside the hub only."""
        return Path("/run/netns", self.name)

    def on_disk(self, path: str) -> Path:
        """Where the host finds a path under this node's /var/lib or /var/log."""
        return self.directory / "disk" / path.lstrip("/")


NODES = {f"node{n}": Node(f"node{n}", f"10.87.0.{10 + n}", f"10.244.{n}.0/24") for n in (1, 2)}


def state(name: str) -> Path:
    return state_dir() / name


def registry_storage() -> Path:
    """Outlives the cluster, so a new cluster finds its images already published."""
    return home() / "registry"
