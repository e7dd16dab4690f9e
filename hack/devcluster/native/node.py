"""A node's first process: gives it a machine of its own, then runs containerd, kube-proxy and the kubelet."""

import json
import shutil
import socket
import sys
import time
from pathlib import Path

from devcluster import backend
from devcluster.native import cgroups, layout
from devcluster.native.credentials import inner_kubeconfig
from devcluster.native.layout import NODES, Node, state
from devcluster.native.supervisor import Supervisor, become_init
from devcluster.system import run, wait_for

_SETTINGS = layout.NODE_SETTINGS
_CONTAINERD_SOCKET = Path("/run/containerd/containerd.sock")

# No namespace isolates these, and the kubelet overwrites any that does not have the value given here.
_KUBELET_SYSCTLS = {
    "kernel/keys/root_maxbytes": 25_000_000,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def _write(name: str, content: object) -> Path:
    path = _SETTINGS / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def _prepare_machine(node: Node) -> None:
    socket.sethostname(node.name)
    cgroups.enter(node.name)
    for path in ("/var/lib", "/var/log"):
        node.on_disk(path).mkdir(parents=True, exist_ok=True)
        run("mount", "--bind", node.on_disk(path), path)
    # The pod addresses recorded here died with the previous boot.
    shutil.rmtree("/var/lib/cni", ignore_errors=True)
    for name, value in _KUBELET_SYSCTLS.items():
        run("mount", "--bind", _write(f"sysctl/{name}", f"{value}\n"), f"/proc/sys/{name}")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    run("mount", "--make-rshared", "/")


def _containerd(node: Node) -> list[str]:
    # ptp routes even same-node traffic through the forward hook, where NetworkPolicy is enforced.
    addresses = {"type": "host-local", "subnet": node.pod_range, "routes": [{"dst": "0.0.0.0/0"}]}
    plugins = [{"type": "ptp", "ipam": addresses}]
    _write("cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": plugins})
    for registry, port in (
        ("docker.io", layout.REGISTRY_PORT),
        (backend.REGISTRY, layout.REGISTRY_PORT),
        (backend.PRIVATE_REGISTRY, layout.PRIVATE_REGISTRY_PORT),
    ):
        url = f"http://{layout.CONTROL_ADDRESS}:{port}"
        _write(f"registries/{registry}/hosts.toml", f'server = "{url}"\n[host."{url}"]\n')
    cri = 'plugins."io.containerd.grpc.v1.cri"'
    settings = f"""\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]

[{cri}]
sandbox_image = "{backend.REGISTRY}/pause:1"
disable_apparmor = true
disable_hugetlb_controller = true
# Lowering an OOM score takes CAP_SYS_RESOURCE, which root in a sandbox often lacks.
restrict_oom_score_adj = true

[{cri}.cni]
bin_dir = "/usr/lib/cni"
conf_dir = "{_SETTINGS}/cni"

[{cri}.registry]
config_path = "{_SETTINGS}/registries"
"""
    for handler in ("runc", backend.SANDBOX_HANDLER):
        settings += f'\n[{cri}.containerd.runtimes.{handler}]\nruntime_type = "io.containerd.runc.v2"\n'
    return ["containerd", f"--config={_write('containerd.toml', settings)}"]


def _kube_proxy() -> list[str]:
    return [
        "kube-proxy",
        f"--kubeconfig={inner_kubeconfig()}",
        f"--cluster-cidr={layout.POD_RANGE}",
        "--proxy-mode=iptables",
        "--iptables-min-sync-period=0s",
        # Zero leaves the host-wide size of the connection table alone.
        "--conntrack-max-per-core=0",
        "--oom-score-adj=0",
    ]


def _kubelet(node: Node) -> list[str]:
    settings = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": str(state("api.crt"))}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "containerRuntimeEndpoint": f"unix://{_CONTAINERD_SOCKET}",
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        "clusterDNS": [layout.DNS_ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "kubeAPIQPS": backend.API_QPS,
        "kubeAPIBurst": 2 * backend.API_QPS,
        "registryPullQPS": 0,
        "serializeImagePulls": False,
        "maxPods": 250,
        "podPidsLimit": backend.POD_PIDS_LIMIT,
        # The lease is renewed four times in this span, so a busy node is not taken for a lost one.
        "nodeLeaseDurationSeconds": backend.NODE_GRACE_SECONDS,
        "nodeStatusUpdateFrequency": "4s",
        # The disk is the host's: however full it is in percent, that is not the node's doing.
        "evictionHard": {"nodefs.available": "500Mi", "imagefs.available": "500Mi"},
        "imageGCHighThresholdPercent": 100,
        "failCgroupV1": False,
        "failSwapOn": False,
        "oomScoreAdj": 0,
    }
    return [
        "kubelet",
        f"--config={_write('kubelet.json', settings)}",
        f"--kubeconfig={inner_kubeconfig()}",
        f"--node-ip={node.address}",
    ]


def main() -> None:
    node = NODES[sys.argv[1]]
    become_init(node.name)
    _prepare_machine(node)
    services = Supervisor()
    services.start(f"{node.name}-containerd", _containerd(node))
    services.start(f"{node.name}-kube-proxy", _kube_proxy())
    wait_for("containerd", _CONTAINERD_SOCKET.exists)
    services.start(f"{node.name}-kubelet", _kubelet(node))
    while True:
        services.tend()
        time.sleep(0.5)


if __name__ == "__main__":
    main()
