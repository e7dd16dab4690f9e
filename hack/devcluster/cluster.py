"""The cluster as tests and the command see it, whichever backend runs it."""

import json
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Self

from devcluster import backend, images, tools
from devcluster.backend import Backend
from devcluster.kind import Kind, docker_answers
from devcluster.native.host import Native
from devcluster.native.policy_rules import ENFORCE_LABEL
from devcluster.relay import Relay
from devcluster.system import ClusterError, locked, run, say, state_dir, wait_for

_CHECKOUT = Path(__file__).resolve().parents[2]


class Cluster:
    """A handle on the one cluster of `$CODABENCH_DEV_HOME`. Any number of processes may hold one."""

    base_image = backend.BASE_IMAGE
    public_address = backend.PUBLIC_ADDRESS
    private_registry = backend.PRIVATE_REGISTRY
    private_user = backend.PRIVATE_USER
    private_password = backend.PRIVATE_PASSWORD
    sandbox_handler = backend.SANDBOX_HANDLER

    def __init__(self, checkout: Path = _CHECKOUT) -> None:
        self.checkout = checkout

    @property
    def backend(self) -> str:
        """Either "kind" or "native"."""
        return self._backend.name

    @property
    def kubeconfig(self) -> Path:
        return backend.kubeconfig_path()

    @property
    def node_names(self) -> tuple[str, ...]:
        return self._backend.node_names

    @property
    def registry_hosts_folder(self) -> str:
        """The folder on a node in which containerd looks for a registry's NAME/hosts.toml."""
        return self._backend.registry_hosts_folder

    @property
    def host_address(self) -> str:
        """The private address at which pods reach exposed ports."""
        return self._backend.host_address()

    @property
    def dns_address(self) -> str:
        return self._backend.dns_address()

    def check_host(self, tool_groups: Sequence[str] = ()) -> None:
        """Name, in one error, all that this host lacks for the cluster and for these further tools."""
        chosen = self._backend
        if missing := chosen.missing() + tools.missing([*chosen.tool_groups, *tool_groups]):
            raise ClusterError("\n  - ".join([f"{chosen.reason}. This host lacks:", *missing]))

    def up(self) -> Self:
        """Reuse a healthy cluster, starting any node that is down, or else build a new one."""
        with locked("cluster"):
            self.check_host()
            for group in self._backend.tool_groups:
                tools.require(group)
            if not self._is_healthy():
                say(f"starting a {self.backend} cluster in {state_dir()}")
                self._remove()
                state_dir().mkdir(mode=0o700)
                (state_dir() / "backend").write_text(self.backend)
                self._backend.create()
                (state_dir() / "created").touch()
            for node in self.node_names:
                self.start_node(node)
            wait_for("the default ServiceAccount", lambda: self.kubectl("get", "serviceaccount", "default"))
        return self

    def ensure_namespace(self) -> None:
        """Make the manual's namespace, with the label that has a native cluster enforce its NetworkPolicy."""
        metadata = {"name": "codabench", "labels": {ENFORCE_LABEL: "true"}}
        manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        self.kubectl("apply", "--filename=-", stdin=json.dumps(manifest))

    def down(self) -> None:
        """Remove the cluster. Tools and built images stay for the next one."""
        with locked("cluster"):
            self._remove()

    def is_up(self) -> bool:
        return (state_dir() / "created").exists() and self._backend.is_running()

    def env(self) -> dict[str, str]:
        """The variables that point kubectl and helm at this cluster."""
        programs = [str(tools.bin_dir(group)) for group in self._backend.tool_groups]
        return {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(state_dir() / "kubectl-cache"),
            "PATH": os.pathsep.join([*programs, os.environ["PATH"]]),
        }

    def kubectl(self, *argv: str, stdin: str = "") -> str:
        return run("kubectl", *argv, stdin=stdin, env=self.env())

    def command(self, argv: Sequence[str]) -> list[str]:
        """The command line that runs a host program on the cluster's network; see `exec`."""
        return self._running().network_command(argv)

    def exec(self, argv: Sequence[str]) -> str:
        """Run a host program with `env()`. On a native cluster it can reach pod and Service addresses."""
        return run(*self.command(argv), env=self.env())

    def ensure_images(self) -> None:
        """Let pods use `base_image` and the operator's image."""
        self.build_operator()

    def build_operator(self, name: str = "codabench-operator", tag: str = "") -> tuple[str, str]:
        """The repository and tag of an image of the checkout. The tag is by default a digest of its files."""
        return self._build(name, images.operator_context(self.checkout), tag)

    def build_image(
        self, name: str, dockerfile_text: str, files: Mapping[str, str | bytes] | None = None
    ) -> str:
        """Build FROM `base_image` or scratch. Files that start with `#!` or are ELF become executable."""
        texts = {**(files or {}), "Dockerfile": dockerfile_text}
        context = {path: text.encode() if isinstance(text, str) else text for path, text in texts.items()}
        return ":".join(self._build(name, context))

    def publish_private(self, reference: str, path: str = "") -> str:
        """Copy `base_image` or a built image to the registry that needs a login."""
        # A node asks for no login for a reference that it already holds, so by default each copy is new.
        private_reference = f"{self.private_registry}/{path or f'image-{secrets.token_hex(6)}'}:1"
        with locked("images"):
            self._running().ensure_base_image()
            self._backend.publish_private(reference, private_reference)
        return private_reference

    @contextmanager
    def expose(self, port: int) -> Iterator[None]:
        """Let pods reach 127.0.0.1:`port` at that port of `host_address` and of `public_address`."""
        with self._running().listen(port) as listeners:
            relay = Relay(listeners, port)
            try:
                yield
            finally:
                relay.close()

    def node_run(self, name: str, argv: Sequence[str]) -> str:
        """Run a command as root on a node and return its stdout."""
        return run(*self._running(name).node_command(name, argv), env=self.env())

    def kill_node(self, name: str) -> None:
        """Cut a node's power: its processes end and the API server is told nothing."""
        self._running(name).kill_node(name)

    def start_node(self, name: str) -> None:
        """Boot a node from its old disk, unless it is running, and wait until it takes pods."""
        asked = int(time.time())
        booted = self._running(name).start_node(name)
        if not booted and not self.kubectl("get", "node", name, "--ignore-not-found", "--output=name"):
            # A kubelet registers only as it starts.
            self._backend.kill_node(name)
            booted = self._backend.start_node(name)
        wait_for(f"{name} to be Ready", lambda: self._takes_pods(name, since=asked if booted else 0))

    def restart_api_server(self) -> None:
        """Kill the API server, which breaks every watch, and wait until a new one is ready."""
        self._running().restart_api_server()
        self._wait_for_api(timeout=120)

    @cached_property
    def _backend(self) -> Backend:
        record = state_dir() / "backend"
        use_kind = record.read_text() == Kind.name if record.exists() else docker_answers()
        return Kind() if use_kind else Native()

    def _running(self, node: str | None = None) -> Backend:
        if node is not None and node not in self.node_names:
            raise ClusterError(f"there is no node {node!r}; the nodes are {', '.join(self.node_names)}")
        if not self.is_up():
            raise ClusterError("the cluster is not running; start it with `hack/cluster up`")
        return self._backend

    def _is_healthy(self) -> bool:
        if not self.is_up():
            return False
        try:
            # Long enough to sit out another process's `restart_api_server`.
            self._wait_for_api(timeout=60)
        except ClusterError as error:
            say(f"the running cluster is stale: {error}")
            return False
        return True

    def _wait_for_api(self, timeout: float) -> None:
        probe = ("get", "--raw=/readyz", "--request-timeout=5s")
        wait_for("the API server", lambda: self.kubectl(*probe), timeout)

    def _takes_pods(self, name: str, since: float) -> bool:
        node = json.loads(self.kubectl("get", "node", name, "--output=json"))
        taints = {taint["key"] for taint in node["spec"].get("taints", ())}
        # A node that died moments ago still reads Ready, so the report must be newer than the boot.
        return not taints & {"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"} and any(
            (condition["type"], condition["status"]) == ("Ready", "True")
            and datetime.fromisoformat(condition["lastHeartbeatTime"]).timestamp() >= since
            for condition in node["status"].get("conditions", ())
        )

    def _remove(self) -> None:
        if state_dir().exists():
            self._backend.destroy()
            shutil.rmtree(state_dir())

    def _build(self, name: str, files: Mapping[str, bytes], tag: str = "") -> tuple[str, str]:
        repository, tag = f"{backend.REGISTRY}/{name}", tag or images.content_tag(files)
        with locked("images"), tempfile.TemporaryDirectory() as context:
            self._running().ensure_base_image()
            images.write_context(Path(context), files)
            self._backend.ensure_image(f"{repository}:{tag}", Path(context))
        return repository, tag
