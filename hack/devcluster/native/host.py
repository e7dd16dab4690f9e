"""The native backend as the host drives it: starts the hub, and reaches into it."""

import os
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from devcluster import backend, tools
from devcluster.native import buildah, cgroups, credentials, kernel, layout
from devcluster.native.api import Api
from devcluster.native.layout import NODES, state
from devcluster.native.supervisor import module_command, read_identity
from devcluster.system import ClusterError, home, locked, say, wait_for

_PAUSE_IMAGE = f"{backend.REGISTRY}/pause:1"
# Nodes mount their own file systems over these.
_HIDDEN_FROM_NODES = ("/run", "/var/lib", "/var/log")
# A Unix socket's path holds 107 bytes, and the control socket's lies under the home directory.
_LONGEST_HOME = 80


class Native:
    name = "native"
    reason = "no Docker engine answers, so the cluster is native"
    tool_groups: tuple[str, ...] = ("cluster",)
    node_names: tuple[str, ...] = tuple(NODES)
    registry_hosts_folder = str(layout.NODE_SETTINGS / "registries")

    def missing(self) -> list[str]:
        visible = not any(home().is_relative_to(path) for path in _HIDDEN_FROM_NODES)
        needs = {
            "root": os.geteuid() == 0,
            "cgroup v1, or the root of cgroup v2, under /sys/fs/cgroup": cgroups.are_usable(),
            f"a CODABENCH_DEV_HOME outside {', '.join(_HIDDEN_FROM_NODES)}": visible,
            f"a CODABENCH_DEV_HOME of at most {_LONGEST_HOME} bytes": len(bytes(home())) <= _LONGEST_HOME,
        }
        return [need for need, met in needs.items() if not met]

    def is_running(self) -> bool:
        return self._hub_pid() is not None

    def create(self) -> None:
        state("log").mkdir()
        # The cluster runs from a copy of this package, so it outlives edits to the checkout.
        package = Path(__file__).parents[1]
        shutil.copytree(package, state("code") / package.name, ignore=shutil.ignore_patterns("__pycache__"))
        cgroups.record_parents()
        self._launch_hub()
        api = Api()
        try:
            wait_for("the hub", self.is_running, timeout=30)
            wait_for("the registry", lambda: self._listens(layout.REGISTRY_PORT), timeout=30)
            with locked("images"):
                if not self._is_published(_PAUSE_IMAGE):
                    buildah.make_pause(_PAUSE_IMAGE)
                    self._push(_PAUSE_IMAGE, _PAUSE_IMAGE)
            wait_for("the nodes", lambda: len(api.request("GET", "/api/v1/nodes")["items"]) == len(NODES))
            classes = "/apis/storage.k8s.io/v1/storageclasses"
            wait_for("the StorageClass", lambda: api.request("GET", classes)["items"])
            wait_for("DNS", lambda: self._listens(53, layout.DNS_ADDRESS))
        except ClusterError as error:
            raise ClusterError(f"{error}\nThe logs are in {state('log')}.") from error

    def destroy(self) -> None:
        cgroups.thaw()
        if pid := self._hub_pid():
            # The kernel ends every process of a PID namespace with its first, and the mounts go with them.
            os.kill(pid, signal.SIGKILL)
            wait_for("the cluster's processes to end", lambda: not self.is_running())
        wait_for("the cluster's cgroups to empty", cgroups.remove, timeout=30)

    def host_address(self) -> str:
        return layout.HOST_ADDRESS

    def dns_address(self) -> str:
        return layout.DNS_ADDRESS

    def network_command(self, argv: Sequence[str]) -> list[str]:
        return ["nsenter", f"--net={self._network()}", "--", *argv]

    def node_command(self, node: str, argv: Sequence[str]) -> list[str]:
        identity = read_identity(node)
        if identity is None:
            raise ClusterError(f"{node} is not running")
        hub = ["nsenter", f"--target={self._hub_pid()}", "--mount", "--pid", "--"]
        return [*hub, "nsenter", f"--target={identity[0]}", "--mount", "--pid", "--net", "--uts", "--", *argv]

    @contextmanager
    def listen(self, port: int) -> Iterator[list[socket.socket]]:
        with ExitStack() as stack:
            listeners = []
            for address in (layout.HOST_ADDRESS, backend.PUBLIC_ADDRESS):
                listener = stack.enter_context(kernel.socket_in(self._network()))
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                try:
                    listener.bind((address, port))
                    listener.listen(socket.SOMAXCONN)
                except OSError as error:
                    raise ClusterError(f"cannot expose {address}:{port}: {error.strerror}") from error
                listeners.append(listener)
            yield listeners

    def kill_node(self, node: str) -> None:
        self._ask_hub(f"kill-node {node}")

    def start_node(self, node: str) -> bool:
        return self._ask_hub(f"start-node {node}")

    def restart_api_server(self) -> None:
        self._ask_hub("restart-api-server")

    def ensure_base_image(self) -> None:
        public_name = buildah.qualified(backend.BASE_IMAGE)
        if not buildah.exists(backend.BASE_IMAGE):
            buildah.make_python_stand_in(backend.BASE_IMAGE)
        elif self._is_published(public_name):
            return
        self._push(backend.BASE_IMAGE, public_name)

    def ensure_image(self, reference: str, context: Path) -> None:
        if not self._is_published(reference):
            say(f"building {reference}")
            buildah.build(reference, context, {"BASE_IMAGE": backend.BASE_IMAGE})
            self._push(reference, reference)

    def publish_private(self, reference: str, private_reference: str) -> None:
        if not buildah.exists(reference):
            raise ClusterError(f"{reference} is neither the base image nor one that was built here")
        login = f"{backend.PRIVATE_USER}:{backend.PRIVATE_PASSWORD}"
        self._push(reference, private_reference, layout.PRIVATE_REGISTRY_PORT, login)

    def _launch_hub(self) -> None:
        environment = {
            "PATH": f"{tools.bin_dir('cluster')}:/usr/sbin:/usr/bin:/sbin:/bin",
            "PYTHONPATH": str(state("code")),
            "PYTHONUNBUFFERED": "1",
            "GOGC": "400",  # Kubernetes is in Go, and on a small machine memory is cheaper than CPU
            "CODABENCH_DEV_HOME": str(home()),
            "HOME": str(state("")),
        }
        # The hub inherits this socket, the cluster's only presence on the host's network.
        with socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN) as api_listener:
            credentials.write(host_port=api_listener.getsockname()[1])
            namespaces = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child"]
            with state("log/hub.log").open("w") as log:
                subprocess.run(
                    [
                        "setsid",
                        "--fork",
                        *namespaces,
                        *module_command("control_plane_init"),
                        str(api_listener.fileno()),
                    ],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=state(""),
                    env=environment,
                    pass_fds=[api_listener.fileno()],
                    check=True,
                )

    def _hub_pid(self) -> int | None:
        identity = read_identity("hub")
        # The start time tells the hub from a stranger that was given its PID later.
        return identity[0] if identity and kernel.start_time(identity[0]) == identity[1] else None

    def _network(self) -> Path:
        if (pid := self._hub_pid()) is None:
            raise ClusterError("the cluster's first process has ended")
        return Path(f"/proc/{pid}/ns/net")

    def _listens(self, port: int, address: str = layout.CONTROL_ADDRESS) -> bool:
        with suppress(OSError), kernel.socket_in(self._network()) as probe:
            probe.connect((address, port))
            return True
        return False

    def _ask_hub(self, request: str) -> bool:
        """Have the hub act, and return whether that changed anything."""
        try:
            with socket.socket(socket.AF_UNIX) as control:
                control.settimeout(120)
                control.connect(str(state("control.sock")))
                control.sendall(request.encode())
                with control.makefile() as stream:
                    answer = stream.read()
        except OSError as error:
            raise ClusterError(f"the hub did not answer `{request}`: {error}") from error
        if answer not in ("changed", "unchanged"):
            raise ClusterError(f"the hub failed at `{request}`: {answer}")
        return answer == "changed"

    def _is_published(self, reference: str) -> bool:
        repository, tag = reference.partition("/")[2].split(":")
        repositories = layout.registry_storage() / "docker/registry/v2/repositories"
        return (repositories / repository / "_manifests/tags" / tag / "current/link").exists()

    def _push(self, name: str, reference: str, port: int = layout.REGISTRY_PORT, login: str = "") -> None:
        destination = f"{layout.CONTROL_ADDRESS}:{port}/{reference.partition('/')[2]}"
        buildah.push(name, destination, self._network(), login)
