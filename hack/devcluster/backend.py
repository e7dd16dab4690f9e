"""What a way of running the cluster must provide, and the names that all ways share."""

import socket
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from devcluster.system import state_dir

BASE_IMAGE = "python:3.11-slim"
REGISTRY = "registry.test"
PRIVATE_REGISTRY = "private.registry.test"
# The registry is reachable from this host alone and guards nothing but test images.
PRIVATE_USER = "tester"
PRIVATE_PASSWORD = "pull-secret-test"
# The same login as the registry reads it. It accepts only bcrypt, which Python's library lacks.
PRIVATE_HTPASSWD = f"{PRIVATE_USER}:$2b$04$codabenchcodabenchcodO5nM.FqaD6W5PPReHENtCjVUHVEUBmr.\n"
# From a range reserved for documentation: not private, yet never a real host.
PUBLIC_ADDRESS = "203.0.113.10"
SANDBOX_HANDLER = "sandbox"
POD_PIDS_LIMIT = 2048
NODE_GRACE_SECONDS = 20
API_QPS = 500
# Managed clusters turn this on, so that a pod which asks for a GPU tolerates the GPU nodes' taint.
ADMISSION_PLUGINS = "ExtendedResourceToleration"


def kubeconfig_path() -> Path:
    return state_dir() / "kubeconfig"


class Backend(Protocol):
    name: str
    # This says why the backend was chosen, in the message that lists what the host lacks.
    reason: str
    tool_groups: tuple[str, ...]
    node_names: tuple[str, ...]
    registry_hosts_folder: str

    def missing(self) -> list[str]:
        """What this host lacks, apart from the means to install `tool_groups`."""

    def is_running(self) -> bool: ...

    def create(self) -> None:
        """Start a cluster in the empty state directory and write its kubeconfig."""

    def destroy(self) -> None:
        """End whatever `create` started, however far it got."""

    def host_address(self) -> str: ...

    def dns_address(self) -> str: ...

    def network_command(self, argv: Sequence[str]) -> list[str]:
        """Wrap a host command so that it runs on the cluster's network."""

    def node_command(self, node: str, argv: Sequence[str]) -> list[str]:
        """Wrap a command so that it runs on a node."""

    def listen(self, port: int) -> AbstractContextManager[list[socket.socket]]:
        """Sockets that receive what pods send to this port of the host address and the public address."""

    def kill_node(self, node: str) -> None: ...

    def start_node(self, node: str) -> bool:
        """Start a node, or return False if it is running."""

    def restart_api_server(self) -> None: ...

    def ensure_base_image(self) -> None: ...

    def ensure_image(self, reference: str, context: Path) -> None:
        """Make a reference under `REGISTRY` usable by pods, building `context` unless it exists."""

    def publish_private(self, reference: str, private_reference: str) -> None: ...
