"""The command lines and configuration of the hub's services."""

import json
from pathlib import Path

from devcluster.backend import ADMISSION_PLUGINS, API_QPS, NODE_GRACE_SECONDS
from devcluster.native import layout
from devcluster.native.credentials import CONTEXT, inner_kubeconfig
from devcluster.native.layout import state
from devcluster.native.supervisor import module_command

_ETCD = "http://127.0.0.1:2379"


def servers() -> dict[str, list[str]]:
    """The services that need no running API server."""
    login = {"htpasswd": {"realm": "private", "path": str(state("htpasswd"))}}
    return {
        # /run is the hub's own tmpfs, which spares etcd the wait for a disk.
        "etcd": ["etcd", "--data-dir=/run/etcd", "--logger=zap", "--log-level=warn"],
        "api-server": [
            "kube-apiserver",
            f"--etcd-servers={_ETCD}",
            f"--advertise-address={layout.CONTROL_ADDRESS}",
            f"--secure-port={layout.API_PORT}",
            f"--service-cluster-ip-range={layout.SERVICE_RANGE}",
            f"--tls-cert-file={state('api.crt')}",
            f"--tls-private-key-file={state('api.key')}",
            f"--kubelet-client-certificate={state('api.crt')}",
            f"--kubelet-client-key={state('api.key')}",
            "--kubelet-preferred-address-types=InternalIP",
            f"--token-auth-file={state('tokens.csv')}",
            f"--service-account-key-file={state('service-accounts.key')}",
            f"--service-account-signing-key-file={state('service-accounts.key')}",
            "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
            "--authorization-mode=RBAC",
            # As strict about owner references as the strictest clusters that the operator may meet.
            f"--enable-admission-plugins=OwnerReferencesPermissionEnforcement,{ADMISSION_PLUGINS}",
            "--allow-privileged",
        ],
        "registry": _registry("registry", layout.REGISTRY_PORT, layout.registry_storage(), {}),
        "private-registry": _registry(
            "private-registry", layout.PRIVATE_REGISTRY_PORT, state("private-registry"), {"auth": login}
        ),
    }


def api_clients() -> dict[str, list[str]]:
    shared = [
        f"--kubeconfig={inner_kubeconfig()}",
        f"--kube-api-qps={API_QPS}",
        f"--kube-api-burst={2 * API_QPS}",
        "--leader-elect=false",
        "--secure-port=0",
    ]
    return {
        "controller-manager": [
            "kube-controller-manager",
            *shared,
            f"--root-ca-file={state('api.crt')}",
            f"--service-account-private-key-file={state('service-accounts.key')}",
            f"--node-monitor-grace-period={NODE_GRACE_SECONDS}s",
            "--node-monitor-period=1s",
            # The default is a directory that it would create under the host's /usr.
            "--flex-volume-plugin-dir=/run/flex-volumes",
        ],
        "scheduler": ["kube-scheduler", *shared],
        "dns": _dns(),
        "storage": module_command("storage"),
        "network-policy": module_command("policy_enforcer"),
    }


def _registry(name: str, port: int, storage: Path, extra: dict[str, object]) -> list[str]:
    settings = {
        "version": "0.1",
        "log": {"level": "warn"},
        "http": {"addr": f"{layout.CONTROL_ADDRESS}:{port}"},
        "storage": {"filesystem": {"rootdirectory": str(storage)}},
    }
    path = state(f"{name}.json")
    path.write_text(json.dumps(settings | extra))
    return ["docker-registry", "serve", str(path)]


def _dns() -> list[str]:
    path = state("Corefile")
    path.write_text(f"""\
. {{
    bind {layout.DNS_ADDRESS}
    errors
    kubernetes cluster.local in-addr.arpa {{
        kubeconfig {inner_kubeconfig()} {CONTEXT}
    }}
}}
""")
    return ["coredns", "-conf", str(path)]
