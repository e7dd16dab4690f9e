"""The CRD and the admission policies on the oldest API server that the chart accepts, with no cluster."""

import json
import re
import secrets
import subprocess
from contextlib import ExitStack
from functools import partial

import pytest
import yaml

from devcluster import ClusterError, tools
from devcluster.system import run, wait_for
from tests.support.codabench_wire import LOOPBACK, Certificates, free_port
from tests.support.release import CHART, ROOT
from tests.support.waiting import eventually

EXAMPLES = ROOT / "manifests/examples"


def servers(folder, certificates, port):
    clients, peers = (f"http://{LOOPBACK}:{free_port()}" for _ in range(2))
    return {
        "etcd": [
            f"--data-dir={folder / 'data'}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
        ],
        "kube-apiserver": [
            f"--etcd-servers={clients}",
            f"--bind-address={LOOPBACK}",
            f"--secure-port={port}",
            # A loopback address may be advertised only if it is not written to the Service's endpoints.
            f"--advertise-address={LOOPBACK}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24",
            f"--tls-cert-file={certificates.certificate}",
            f"--tls-private-key-file={certificates.key}",
            f"--token-auth-file={folder / 'tokens.csv'}",
            f"--service-account-key-file={certificates.certificate}",
            f"--service-account-signing-key-file={certificates.key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--authorization-mode=RBAC",
            # No controller runs, so the examples' Pod would find no default ServiceAccount.
            "--disable-admission-plugins=ServiceAccount",
        ],
    }


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    programs, folder = tools.require("oldest-api"), tmp_path_factory.mktemp("oldest-api")
    certificates, port, token = Certificates(folder, LOOPBACK), free_port(), secrets.token_hex(16)
    (folder / "tokens.csv").write_text(f"{token},tester,tester,system:masters\n")
    (folder / "kubeconfig").touch()
    kubectl = partial(
        run,
        programs / "kubectl",
        f"--kubeconfig={folder / 'kubeconfig'}",
        f"--cache-dir={folder / 'cache'}",
        f"--server=https://{LOOPBACK}:{port}",
        f"--certificate-authority={certificates.authority}",
        f"--token={token}",
    )
    with ExitStack() as stack:
        processes = {}
        for name, options in servers(folder, certificates, port).items():
            processes[name] = stack.enter_context(subprocess.Popen([programs / name, *options]))
            stack.callback(processes[name].kill)

        def is_serving():
            for name, process in processes.items():
                assert process.poll() is None, f"{name} has exited; the captured stderr says why"
            return kubectl("get", "namespace", "default")

        wait_for("the API server", is_serving, timeout=300)
        kubectl("apply", "--server-side", "-f", ROOT / "manifests/crd.yaml")
        conditions = ("get", "crd/submissions.codabench.org", "--output=jsonpath={.status.conditions}")
        # `kubectl wait` of this version fails at once while a CRD has no conditions.
        wait_for("the CRD's conditions", lambda: "Established" in kubectl(*conditions))
        kubectl("wait", "--for=condition=Established", "--timeout=120s", "crd/submissions.codabench.org")
        yield kubectl


@pytest.fixture(scope="module")
def patch(kubectl):
    """Patches one of the examples."""
    kubectl("apply", "-f", EXAMPLES)
    return partial(kubectl, "patch", "submission", "--type=merge")


def test_the_server_is_the_oldest_that_the_chart_accepts(kubectl):
    chart = yaml.safe_load((ROOT / "helm/codabench-operator/Chart.yaml").read_text())
    version = json.loads(kubectl("get", "--raw=/version"))
    assert chart["kubeVersion"] == f">={version['major']}.{version['minor']}.0-0"


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_an_example_is_accepted(kubectl, example):
    applied = kubectl("apply", "--validate=strict", "--output=name", "-f", example)
    assert "submission.codabench.org/" in applied


def test_an_allowed_change_is_accepted(patch):
    assert "patched" in patch("scoring-later", f"--patch-file={EXAMPLES / 'scoring-later.patch'}")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"image": "other"}, "image cannot change"),
        # This rule uses optionalOldSelf, which Kubernetes turns on by default from 1.30.
        ({"approval": "Approved"}, "only in the phase AwaitingApproval"),
    ],
)
def test_a_forbidden_change_is_refused(patch, change, words):
    with pytest.raises(ClusterError, match=words):
        patch("hello", f"--patch={json.dumps({'spec': change})}")


@pytest.fixture(scope="module")
def policies(kubectl):
    """Applies the chart's admission policies and Roles, and returns them as they were rendered."""
    templates = (f"--show-only=templates/{name}.yaml" for name in ("admission", "roles"))
    rendered = run(tools.require("client") / "helm", "template", "codabench", CHART, "-n=default", *templates)
    kubectl("apply", "-f-", stdin=rendered)
    return list(filter(None, yaml.safe_load_all(rendered)))


def test_the_server_adds_no_default_that_argo_cd_would_take_for_a_change(kubectl, policies):
    admission = [it for it in policies if it["kind"].startswith("ValidatingAdmissionPolicy")]
    assert admission
    for sent in admission:
        stored = json.loads(kubectl("get", sent["kind"], sent["metadata"]["name"], "--output=json"))
        assert stored["spec"] == sent["spec"]


def test_the_manuals_command_upgrades_a_crd_that_helm_installed(kubectl):
    older = (ROOT / "manifests/crd.yaml").read_text().replace("Scores", "Marks")
    kubectl("apply", "--server-side", "--force-conflicts", "--field-manager=helm", "-f-", stdin=older)
    (command,) = re.findall(
        r"^kubectl (.*) manifests/crd.yaml$", (ROOT / "docs/run/install.md").read_text(), re.M
    )

    kubectl(*command.split(), ROOT / "manifests/crd.yaml")

    assert "Marks" not in kubectl("get", "crd/submissions.codabench.org", "--output=json")


def test_the_admission_policy_keeps_a_reviewer_to_reviews(kubectl, patch, policies):
    kubectl("create", "rolebinding", "reviewer", "--role=codabench-reviewer", "--user=reviewer")
    waiting = {"status": {"phase": "AwaitingApproval"}}
    patch("hello", "--subresource=status", f"--patch={json.dumps(waiting)}")

    def error(**spec):
        try:
            patch("hello", "--as=reviewer", "--dry-run=server", f"--patch={json.dumps({'spec': spec})}")
        except ClusterError as refusal:
            return str(refusal)
        return ""

    eventually(lambda: "may only approve or reject" in error(cancelled=True))
    assert "name you: reviewer" in error(approval="Approved", review={"reviewer": "tester"})
    assert error(approval="Approved", review={"reviewer": "reviewer"}) == ""
