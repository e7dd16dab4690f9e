"""Keeps each node's nftables in step with the NetworkPolicies of the namespaces that opted in."""

import json
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from devcluster.native.api import Api, Mirror, Object
from devcluster.native.credentials import inner_kubeconfig
from devcluster.native.layout import DNS_ADDRESS, NODES
from devcluster.native.policy_rules import NO_RULES, Endpoint, Labels, compile_rules, is_enforced
from devcluster.system import run

_TICK = 0.025

# CoreDNS runs in the hub, but policies select it as a pod. Its label is that of GKE's name server.
_DNS = Endpoint(
    DNS_ADDRESS,
    "kube-system",
    {"k8s-app": "node-local-dns"},
    [
        {"name": "dns", "protocol": "UDP", "containerPort": 53},
        {"name": "dns-tcp", "protocol": "TCP", "containerPort": 53},
    ],
)


@dataclass(frozen=True)
class Attachment:
    """A pod's address as CNI recorded it.

    A pod's status shows its address only after its containers have started, which would leave their first
    connections unfiltered. CNI's record is written before they start.
    """

    uid: str
    namespace: str
    address: str


def _read_attachments(folders: list[str], known: dict[str, Attachment]) -> dict[str, Attachment]:
    """This runs forty times a second, so it uses plain strings, which cost far less than `Path`."""
    found = {}
    for folder in folders:
        # A record may be half written or vanish while it is read; the next tick sees the outcome.
        with suppress(FileNotFoundError):
            for path in (f"{folder}/{name}" for name in os.listdir(folder) if name.endswith("-eth0")):
                with suppress(FileNotFoundError, ValueError):
                    found[path] = known.get(path) or _parse(json.loads(Path(path).read_text()))
    return found


def _parse(record: Object) -> Attachment:
    arguments = dict(record["cniArgs"])
    address = record["result"]["ips"][0]["address"].partition("/")[0]
    return Attachment(arguments["K8S_POD_UID"], arguments["K8S_POD_NAMESPACE"], address)


def _endpoint(attachment: Attachment, pod: Object | None) -> Endpoint:
    if pod is None:
        # A force-deleted pod runs on for a moment, and its namespace's blanket policies still bind it.
        return Endpoint(attachment.address, attachment.namespace)
    containers = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    ports = [port for container in containers for port in container.get("ports", ())]
    return Endpoint(attachment.address, attachment.namespace, pod["metadata"].get("labels", {}), ports)


class Enforcer:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._changed = threading.Event()
        self._namespaces = Mirror(api, "/api/v1/namespaces", self._changed.set)
        self._applied = ""

    def run(self) -> None:
        while self._changed.wait():
            self._changed.clear()
            if self._is_wanted():
                self._enforce_while_wanted()
            self._apply(NO_RULES)

    def _labels(self) -> dict[str, Labels]:
        everything = (namespace["metadata"] for namespace in self._namespaces.objects())
        return {metadata["name"]: metadata.get("labels", {}) for metadata in everything}

    def _is_wanted(self) -> bool:
        return any(map(is_enforced, self._labels().values()))

    def _enforce_while_wanted(self) -> None:
        """Pods are watched only here, so a cluster with no labelled namespace pays nothing for them."""
        pods = Mirror(self._api, "/api/v1/pods", self._changed.set)
        policies = Mirror(self._api, "/apis/networking.k8s.io/v1/networkpolicies", self._changed.set)
        folders = [str(node.on_disk("/var/lib/cni/results")) for node in NODES.values()]
        attachments: dict[str, Attachment] = {}
        compiled = None
        while self._is_wanted():
            previous, attachments = attachments, _read_attachments(folders, attachments)
            if pods.synced and policies.synced and (self._changed.is_set() or attachments != previous):
                self._changed.clear()
                by_uid = {pod["metadata"]["uid"]: pod for pod in pods.objects()}
                by_address = {
                    item.address: _endpoint(item, by_uid.get(item.uid)) for item in attachments.values()
                }
                inputs = self._labels(), [_DNS, *by_address.values()], policies.objects()
                if inputs != compiled:  # Most changes are to a pod's status, which no rule depends on.
                    self._apply(compile_rules(*inputs))
                    compiled = inputs
            time.sleep(_TICK)
        pods.close()
        policies.close()

    def _apply(self, script: str) -> None:
        if script != self._applied:
            # A node's network namespace outlasts the node, so it boots with current rules.
            for node in NODES.values():
                run("nsenter", f"--net={node.network_namespace}", "nft", "--file", "-", stdin=script)
            self._applied = script


if __name__ == "__main__":
    Enforcer(Api(inner_kubeconfig())).run()
