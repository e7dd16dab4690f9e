"""The cluster as kind containers, for Linux hosts with a Docker engine."""

import hashlib
import json
import re
import shutil
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from devcluster import backend
from devcluster.system import ClusterError, home, run, state_dir, wait_for
from devcluster.tools import KUBERNETES_VERSION

# Older releases cannot load an image into containerd 2, which the node image has.
_OLDEST_KIND = (0, 27)
_REGISTRY_HOSTS = "/etc/containerd/certs.d"
_CONTAINERD_PATCH = f"""
[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "{_REGISTRY_HOSTS}"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.{backend.SANDBOX_HANDLER}]
runtime_type = "io.containerd.runc.v2"
options = {{ SystemdCgroup = true }}
"""


def docker_answers() -> bool:
    try:
        return subprocess.run(["docker", "info"], capture_output=True, timeout=20).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def _kind_version() -> tuple[int, int]:
    """The major and minor version of the kind on PATH, or zeros if there is none."""
    found = re.search(r"(\d+)\.(\d+)", run("kind", "version")) if shutil.which("kind") else None
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _configuration() -> str:
    qps = {"kube-api-qps": str(backend.API_QPS), "kube-api-burst": str(2 * backend.API_QPS)}
    grace = {"node-monitor-grace-period": f"{backend.NODE_GRACE_SECONDS}s"}
    # This flag replaces kubeadm's own, which names NodeRestriction.
    admission = {"enable-admission-plugins": f"NodeRestriction,{backend.ADMISSION_PLUGINS}"}
    patches = [
        {
            "kind": "ClusterConfiguration",
            "apiServer": {"extraArgs": admission},
            "controllerManager": {"extraArgs": qps | grace},
            "scheduler": {"extraArgs": qps},
        },
        {
            "kind": "KubeletConfiguration",
            "podPidsLimit": backend.POD_PIDS_LIMIT,
            "kubeAPIQPS": backend.API_QPS,
            "kubeAPIBurst": 2 * backend.API_QPS,
            "nodeLeaseDurationSeconds": backend.NODE_GRACE_SECONDS,
        },
    ]
    node = {"image": f"kindest/node:v{KUBERNETES_VERSION}"}
    return json.dumps(
        {
            "apiVersion": "kind.x-k8s.io/v1alpha4",
            "kind": "Cluster",
            # Two workers, so that killing either leaves the control plane running.
            "nodes": [{"role": role, **node} for role in ("control-plane", "worker", "worker")],
            "kubeadmConfigPatches": [json.dumps(patch) for patch in patches],
            "containerdConfigPatches": [_CONTAINERD_PATCH],
        }
    )


class Kind:
    name = "kind"
    reason = "a Docker engine answers, so the cluster is kind"
    tool_groups: tuple[str, ...] = ()
    registry_hosts_folder = _REGISTRY_HOSTS

    def __init__(self) -> None:
        self._cluster = f"codabench-{hashlib.sha256(bytes(home())).hexdigest()[:6]}"
        self._control_plane = f"{self._cluster}-control-plane"
        self._registry = f"{self._cluster}-private-registry"
        self._selector = ("--name", self._cluster, "--kubeconfig", backend.kubeconfig_path())
        self.node_names: tuple[str, ...] = (f"{self._cluster}-worker", f"{self._cluster}-worker2")

    def missing(self) -> list[str]:
        needs = {
            "kind {}.{} or later on PATH".format(*_OLDEST_KIND): _kind_version() >= _OLDEST_KIND,
            "kubectl on PATH": shutil.which("kubectl"),
            "helm on PATH": shutil.which("helm"),
        }
        return [need for need, met in needs.items() if not met]

    def is_running(self) -> bool:
        return self._control_plane in self._containers()

    def create(self) -> None:
        run("kind", "create", "cluster", *self._selector, "--config=-", "--wait=5m", stdin=_configuration())
        self._relay_public_address()
        for node in self.node_names:
            self._route_public_address(node)

    def destroy(self) -> None:
        self._remove_registry()
        run("kind", "delete", "cluster", *self._selector)

    def host_address(self) -> str:
        ranges = json.loads(run("docker", "network", "inspect", "kind"))[0]["IPAM"]["Config"]
        return str(next(entry["Gateway"] for entry in ranges if "." in entry["Subnet"]))

    def dns_address(self) -> str:
        # kubeadm gives DNS the tenth address of the Service range.
        return "10.96.0.10"

    def network_command(self, argv: Sequence[str]) -> list[str]:
        return list(argv)

    def node_command(self, node: str, argv: Sequence[str]) -> list[str]:
        return ["docker", "exec", "--interactive", node, *argv]

    @contextmanager
    def listen(self, port: int) -> Iterator[list[socket.socket]]:
        try:
            listener = socket.create_server((self.host_address(), port))
        except OSError as error:
            raise ClusterError(f"cannot listen on port {port} of Docker's kind network: {error}") from error
        with listener:
            yield [listener]

    def kill_node(self, node: str) -> None:
        if node in self._containers():
            run("docker", "kill", node)

    def start_node(self, node: str) -> bool:
        if node in self._containers():
            return False
        run("docker", "start", node)
        wait_for(f"{node} to boot", lambda: run(*self.node_command(node, ["pgrep", "-x", "kubelet"])))
        self._route_public_address(node)
        return True

    def restart_api_server(self) -> None:
        script = 'crictl stop --timeout 0 "$(crictl ps --quiet --name kube-apiserver)"'
        run(*self.node_command(self._control_plane, ["sh", "-c", script]))

    def ensure_base_image(self) -> None:
        # Docker and the nodes pull the public image themselves.
        return

    def ensure_image(self, reference: str, context: Path) -> None:
        if not run("docker", "images", "--quiet", reference):
            run(
                "docker", "build", f"--build-arg=BASE_IMAGE={backend.BASE_IMAGE}", "--tag", reference, context
            )
        run("kind", "load", "docker-image", "--name", self._cluster, reference)

    def publish_private(self, reference: str, private_reference: str) -> None:
        if self._registry not in self._containers():
            self._start_registry()
        if not run("docker", "images", "--quiet", reference):
            run("docker", "pull", reference)
        server = run("docker", "port", self._registry, "5000").split()[0]
        target = private_reference.replace(backend.PRIVATE_REGISTRY, server, 1)
        # A configuration directory of its own keeps the login out of the user's.
        engine = run("docker", "context", "inspect", "--format={{.Endpoints.docker.Host}}").strip()
        docker = ("docker", "--config", state_dir() / "docker", "--host", engine)
        login = ("login", "--username", backend.PRIVATE_USER, "--password-stdin", server)
        wait_for("the private registry", lambda: run(*docker, *login, stdin=backend.PRIVATE_PASSWORD), 30)
        run(*docker, "tag", reference, target)
        run(*docker, "push", target)
        run(*docker, "rmi", target)

    def _containers(self, *options: str) -> list[str]:
        return run("docker", "ps", *options, "--format={{.Names}}").split()

    def _start_registry(self) -> None:
        self._remove_registry()
        # Without `server`, containerd follows a "not found" by looking the registry's name up in DNS.
        url = f"http://{self._registry}:5000"
        folder = f"{_REGISTRY_HOSTS}/{backend.PRIVATE_REGISTRY}"
        for node in self.node_names:
            write = self.node_command(node, ["sh", "-c", f"mkdir -p {folder} && cat >{folder}/hosts.toml"])
            run(*write, stdin=f'server = "{url}"\n[host."{url}"]\n')
        users = state_dir() / "htpasswd"
        users.write_text(backend.PRIVATE_HTPASSWD)
        settings = ("AUTH=htpasswd", "AUTH_HTPASSWD_REALM=private", "AUTH_HTPASSWD_PATH=/htpasswd")
        options = [f"--env=REGISTRY_{setting}" for setting in settings]
        options += ["--network=kind", "--publish=127.0.0.1::5000", f"--volume={users}:/htpasswd:ro"]
        run("docker", "run", "--detach", "--name", self._registry, *options, "registry:2")

    def _remove_registry(self) -> None:
        if self._registry in self._containers("--all"):
            run("docker", "rm", "--force", "--volumes", self._registry)

    def _relay_public_address(self) -> None:
        """Have the control plane's node pass what it gets for the public address on to the host.

        kind judges a pod's packets after its node has rewritten them, so a rewrite on a worker would show
        NetworkPolicy the host's private address. Masquerading brings the replies back the same way.
        """
        for rule in (
            f"PREROUTING -d {backend.PUBLIC_ADDRESS} -j DNAT --to-destination {self.host_address()}",
            f"POSTROUTING -m conntrack --ctorigdst {backend.PUBLIC_ADDRESS} -j MASQUERADE",
        ):
            run(*self.node_command(self._control_plane, ["iptables", "-w", "-t", "nat", "-A", *rule.split()]))

    def _route_public_address(self, node: str) -> None:
        address = "--format={{.NetworkSettings.Networks.kind.IPAddress}}"
        relay = run("docker", "inspect", address, self._control_plane).strip()
        run(*self.node_command(node, ["ip", "route", "replace", backend.PUBLIC_ADDRESS, "via", relay]))
