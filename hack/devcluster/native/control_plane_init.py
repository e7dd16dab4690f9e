"""The hub's first process: wires the network, runs the control plane and switches nodes on and off."""

import os
import select
import socket
import sys
from contextlib import suppress
from pathlib import Path

from devcluster.backend import PUBLIC_ADDRESS
from devcluster.native import cgroups, control_plane, layout
from devcluster.native.api import Api
from devcluster.native.credentials import inner_kubeconfig
from devcluster.native.layout import NODES, Node, state
from devcluster.native.supervisor import Supervisor, become_init, module_command, read_identity
from devcluster.system import ClusterError, run, wait_for

_BRIDGE = "cluster0"


def _ip(*commands: str, node: Node | None = None) -> None:
    enter = ["nsenter", f"--net={node.network_namespace}"] if node else []
    run(*enter, "ip", "-batch", "-", stdin="\n".join(commands) + "\n")


def _wire_network() -> None:
    own = (layout.CONTROL_ADDRESS, layout.HOST_ADDRESS, layout.DNS_ADDRESS)
    _ip(
        "link set lo up",
        # A bridge otherwise borrows a port's hardware address, and changes it as ports come and go.
        f"link add {_BRIDGE} address 02:00:0a:57:00:01 up type bridge",
        *(f"address add {address}/24 dev {_BRIDGE}" for address in own),
        f"address add {PUBLIC_ADDRESS}/32 dev {_BRIDGE}",
    )
    for node in NODES.values():
        _ip(
            f"netns add {node.name}",
            f"link add {node.name} up master {_BRIDGE} type veth peer name eth0 netns {node.name}",
            f"route add {node.pod_range} via {node.address}",
        )
        _ip(
            "link set lo up",
            "link set eth0 up",
            f"address add {node.address}/24 dev eth0",
            f"route add default via {layout.CONTROL_ADDRESS}",
            *(
                f"route add {other.pod_range} via {other.address}"
                for other in NODES.values()
                if other != node
            ),
            node=node,
        )
    # The host's name server cannot be reached from here, and lookups should fail at once.
    Path("/run/resolv.conf").write_text(f"nameserver {layout.DNS_ADDRESS}\n")
    # Under systemd-resolved this is a link into the host's /run, which is hidden, to the same effect.
    if Path("/etc/resolv.conf").exists():
        run("mount", "--bind", "/run/resolv.conf", "/etc/resolv.conf")


class Hub:
    def __init__(self) -> None:
        self._services = Supervisor()

    def boot(self, api_listener: int) -> None:
        self._services.start("api-proxy", [*module_command("api_proxy"), api_listener])
        # Pods must not inherit a socket of the host's network.
        os.close(api_listener)
        for name, argv in control_plane.servers().items():
            self._services.start(name, argv)
        api = Api(inner_kubeconfig())
        wait_for(
            "the API server", lambda: api.request("GET", "/api/v1/namespaces/default/services/kubernetes")
        )
        for name, argv in control_plane.api_clients().items():
            self._services.start(name, argv)
        for node in NODES.values():
            self._start_node(node)

    def serve(self, control: socket.socket) -> None:
        while True:
            self._services.tend()
            if select.select([control], [], [], 0.5)[0]:
                with suppress(OSError), control.accept()[0] as caller:
                    caller.settimeout(5)
                    caller.sendall(self._answer(caller.recv(256).decode()).encode())

    def _answer(self, request: str) -> str:
        try:
            match request.split():
                case ["kill-node", name] if name in NODES:
                    changed = self._kill_node(NODES[name])
                case ["start-node", name] if name in NODES:
                    changed = self._start_node(NODES[name])
                case ["restart-api-server"]:
                    self._services.restart("api-server")
                    changed = True
                case _:
                    return "unknown request"
        except ClusterError as error:
            return str(error)
        return "changed" if changed else "unchanged"

    def _start_node(self, node: Node) -> bool:
        if node.name in self._services:
            return False
        _ip(f"link set {node.name} up")
        network = ("nsenter", f"--net={node.network_namespace}")
        namespaces = ("unshare", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child")
        self._services.start(node.name, [*network, *namespaces, *module_command("node"), node.name])
        self._route_services()
        return True

    def _kill_node(self, node: Node) -> bool:
        if node.name not in self._services:
            return False
        # The cable goes first, so peers see silence rather than sockets closing.
        _ip(f"link set {node.name} down")
        self._services.kill(node.name)
        cgroups.thaw(node.name)
        if identity := read_identity(node.name):
            # The node's first process is now this one's child, and is the last of the node's to end.
            with suppress(ChildProcessError):
                os.waitpid(identity[0], 0)
            state(f"{node.name}.pid").unlink()
        # The next kubelet would spend seconds on each cgroup that has lost its container.
        wait_for(f"{node.name}'s cgroups to empty", lambda: cgroups.remove(node.name), timeout=30)
        self._route_services()
        return True

    def _route_services(self) -> None:
        """Only a running node's kube-proxy can translate a Service address for the hub."""
        if running := [node for node in NODES.values() if node.name in self._services]:
            _ip(f"route replace {layout.SERVICE_RANGE} via {running[0].address}")


def main() -> None:
    os.umask(0o022)
    become_init("hub")
    _wire_network()
    with socket.socket(socket.AF_UNIX) as control:
        control.bind(str(state("control.sock")))
        control.listen()
        hub = Hub()
        hub.boot(api_listener=int(sys.argv[1]))
        hub.serve(control)


if __name__ == "__main__":
    main()
