"""The keys, token and kubeconfigs of one cluster."""

import json
import secrets
from pathlib import Path

from devcluster.backend import PRIVATE_HTPASSWD, kubeconfig_path
from devcluster.native import layout
from devcluster.native.layout import state
from devcluster.system import run

CONTEXT = "codabench-dev"


def write(host_port: int) -> None:
    """One self-signed certificate is the authority, the API server's identity and its pass to kubelets."""
    addresses = ("127.0.0.1", layout.CONTROL_ADDRESS, layout.API_SERVICE_ADDRESS)
    names = (
        "kubernetes",
        "kubernetes.default",
        "kubernetes.default.svc",
        "kubernetes.default.svc.cluster.local",
    )
    alternatives = ",".join([f"IP:{address}" for address in addresses] + [f"DNS:{name}" for name in names])
    for key in ("api.key", "service-accounts.key"):
        run("openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", state(key))
    request = ("req", "-x509", "-new", "-key", state("api.key"), "-days", 365, "-subj", f"/CN={CONTEXT}")
    usage = "keyUsage=digitalSignature,keyCertSign"
    extensions = ("-addext", f"subjectAltName={alternatives}", "-addext", usage)
    run("openssl", *request, *extensions, "-out", state("api.crt"))

    token = secrets.token_urlsafe(24)
    state("tokens.csv").write_text(f"{token},developer,developer,system:masters\n")
    state("htpasswd").write_text(PRIVATE_HTPASSWD)
    _write_kubeconfig(kubeconfig_path(), f"127.0.0.1:{host_port}", token)
    _write_kubeconfig(inner_kubeconfig(), f"{layout.CONTROL_ADDRESS}:{layout.API_PORT}", token)


def inner_kubeconfig() -> Path:
    """For the cluster's own components, which reach the API server without the relay."""
    return state("inner.kubeconfig")


def _write_kubeconfig(path: Path, server: str, token: str) -> None:
    cluster = {"server": f"https://{server}", "certificate-authority": str(state("api.crt"))}
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": CONTEXT, "cluster": cluster}],
        "users": [{"name": CONTEXT, "user": {"token": token}}],
        "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
        "current-context": CONTEXT,
    }
    path.touch(mode=0o600)
    path.write_text(json.dumps(document, indent=2))
