"""The harder sandboxes, and a cluster whose network enforces nothing."""

import json
import secrets

import pytest

from tests.cluster.security.hostile import code, fill_claim, findings, pod_in_phase
from tests.support.api import Refused
from tests.support.specs import IMAGE, spec

RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}

# It shares the runner's uid, so the runner has no capability to get past a mode.
INGEST = """
import http.client
def status(port, path):
    connection = http.client.HTTPConnection(GATEWAY, port)
    connection.request('GET', path)
    return connection.getresponse().status
report(
    uid=os.getuid(),
    home=works(Path.home().joinpath('new').touch),
    reached=reached({str(port): (GATEWAY, port) for port in (8080, 8081, 8082, 8090)}),
    statuses=[
        status(8080, '/v1/runs/victim/ingestion/1/plan'),
        status(8082, '/v1/submissions/victim/logs'),
        status(8082, '/v1/runs'),
        status(9090, '/v1/runs'),
    ],
)
os.mkdir('/app/output/locked')
Path('/app/output/locked/answer').write_text(Path('/app/input_data/question').read_text())
for path in ('/app/output/locked/answer', '/app/output/locked'):
    os.chmod(path, 0)
"""
SCORE = "score(answer=int(Path('/app/input/res/locked/answer').read_text()))"
HIDE = """
os.mkdir('/app/output/hidden')
with open('/app/output/hidden/ballast', 'wb') as file:
    os.chmod('/app/output/hidden', 0)
    file.write(os.urandom(12 << 20))
forever()
"""


@pytest.fixture(scope="module")
def runtime_class(cluster):
    name = f"sandbox-{secrets.token_hex(4)}"
    kind = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass"}
    body = {**kind, "metadata": {"name": name}, "handler": cluster.sandbox_handler}
    cluster.kubectl("create", "-f", "-", stdin=json.dumps(body))
    yield name
    cluster.kubectl("delete", "runtimeclass", name)


@pytest.fixture(scope="module")
def hardened(runtime_class, install_for_module):
    """Without its NetworkPolicies, so that its network is open on any cluster."""
    values = {"runs": {"restricted": True, "runtimeClassName": runtime_class}, "timeouts": {"isolation": 1}}
    release = install_for_module(
        values | {"policy": {"network": {"mode": "Unrestricted"}}},
        labels=RESTRICTED,
        before=lambda release: fill_claim(release, "data", {"input/question": "42"}),
    )
    release.kubectl("delete", "networkpolicies", "--all")
    pod_in_phase(release, "data", "Succeeded")
    return release


@pytest.fixture(scope="module")
def runs(hardened):
    ingest = code(INGEST, GATEWAY=hardened.pod("gateway")["status"]["podIP"])
    data = {"inputData": {"claim": {"name": "data", "path": "input"}}}
    return {
        "victim": hardened.submit(spec(ingest, SCORE, ingestion=data), "victim"),
        "closed": hardened.submit(spec("print('started')", network={"mode": "None"})),
        "confidential": hardened.submit(spec(None, confidential=True)),
        "hiding": hardened.submit(spec(HIDE, workspaceSize="8Mi")),
    }


@pytest.mark.long
def test_helm_test_passes_under_pod_security_restricted(hardened, runs):
    hardened.helm("test", hardened.name)


def test_restricted_mode_scores_as_another_user_than_root(hardened, runs):
    assert runs["victim"].scores() == {"answer": 42}
    found = findings(runs["victim"], "ingestion")
    assert found["uid"] == 65532
    assert found["home"]
    ordinary = {"metadata": {"name": "root"}, "spec": {"containers": [{"name": "root", "image": IMAGE}]}}
    with pytest.raises(Refused, match="violates PodSecurity"):
        hardened.api.create("pods", ordinary)


def test_a_locked_folder_hides_nothing_from_the_disk_watch(runs):
    runs["hiding"].failure("DiskLimitExceeded", "Participant")


def test_both_stages_run_in_the_runtime_class(runs, runtime_class):
    runs["victim"].scores()
    pods = runs["victim"].children("pods")
    assert [pod["spec"]["runtimeClassName"] for pod in pods] == [runtime_class] * 2


def test_a_pod_that_reaches_every_port_of_the_gateway_gets_nothing(runs):
    found = findings(runs["victim"], "ingestion")
    assert found["reached"] == ["8080", "8081", "8082"]
    assert found["statuses"] == [401, 401, 404, 404]


@pytest.mark.parametrize(("name", "stage"), [("closed", "ingestion"), ("confidential", "scoring")])
def test_no_program_starts_where_the_network_is_not_really_closed(runs, name, stage):
    run = runs[name]
    assert "enforces NetworkPolicy" in run.failure("NetworkNotIsolated", "Cluster")
    report = run.status["gateway"]["reports"][stage]
    assert "startTime" not in report
    assert report["result"]["programs"] == {}
    assert "started\n" not in run.pod_log(stage)
