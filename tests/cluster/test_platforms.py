"""A cluster that assigns uids, injects a mesh's sidecar, enforces volume sizes and has OpenShift's DNS."""

import json
import random
import secrets
from contextlib import ExitStack

import pytest

from tests.support.admission import ASSIGNED_UID, add_mesh_sidecar, assign_uid, changing_pods
from tests.support.api import Api
from tests.support.registry import unreliable_registry
from tests.support.release import Release
from tests.support.specs import IMAGE, spec
from tests.support.volumes import exact_volume
from tests.support.waiting import eventually

ECHO = """
import socket
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(('', 5353))
while True:
    server.sendto(*server.recvfrom(512))
"""
ASKS = """
import socket
def answers():
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.settimeout(1)
        udp.sendto(b'?', (SERVER, 5353))
        try:
            return udp.recv(1)
        except TimeoutError:
            return False
"""


def break_the_controllers_dns(pod):
    if pod["metadata"].get("labels", {}).get("app.kubernetes.io/component") == "controller":
        pod["spec"] |= {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.1"]}}


@pytest.fixture(scope="module")
def own(cluster, image, tmp_path_factory):
    storage_class = f"exact-{secrets.token_hex(4)}"
    values = {
        "assignedUids": True,
        "workspace": {"storageClassName": storage_class},
        "timeouts": {"imagePull": 1},
    }
    release = Release(cluster, values, image=image)
    kind = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": storage_class}}
    static = {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
    cluster.kubectl("create", "-f-", stdin=json.dumps(kind | static))
    changes = add_mesh_sidecar, assign_uid, break_the_controllers_dns
    with ExitStack() as stack:
        stack.callback(cluster.kubectl, "delete", "storageclass", storage_class)
        stack.callback(release.remove)
        stack.enter_context(changing_pods(release, tmp_path_factory.mktemp("webhook"), *changes))
        yield release.install()


@pytest.fixture(scope="module")
def node(cluster):
    return cluster.node_names[0]


@pytest.fixture(scope="module")
def name_server(cluster, node):
    """The address of a pod that is labelled and listens as OpenShift's name servers do."""
    api = Api(cluster.kubeconfig, "openshift-dns")
    if not api.get("namespaces", api.namespace):
        api.create("namespaces", {"metadata": {"name": api.namespace}})
    eventually(lambda: api.get("serviceaccounts", "default"))
    metadata = {"generateName": "dns-", "labels": {"dns.operator.openshift.io/daemonset-dns": "default"}}
    container = {"name": "dns", "image": IMAGE, "command": ["python", "-c", ECHO]}
    pod = api.create("pods", {"metadata": metadata, "spec": {"nodeName": node, "containers": [container]}})
    name = pod["metadata"]["name"]
    yield eventually(lambda: api.get("pods", name)["status"].get("podIP"))
    api.delete("pods", name, grace=0)


@pytest.mark.long
def test_a_run_that_needs_most_of_its_allowance_scores(own, node, storage, name_server):
    """The zip and its contents together are larger than the allowance."""
    data = storage.source({"blob": random.Random(1).randbytes(6 << 20)})
    scorer = (
        f"SERVER = {name_server!r}{ASKS}"
        "dns = any(answers() for _ in range(20))\n"
        "score(uid=os.getuid(), size=os.path.getsize('/app/input/ref/blob'), dns=dns)"
    )
    run = own.submit(spec("", scorer, scoring={"referenceData": data}, workspaceSize="8Mi"))
    with exact_volume(run, node):
        assert run.scores() == {"uid": ASSIGNED_UID, "size": 6 << 20, "dns": 1}
    names = {container["name"] for pod in own.api.items("pods") for container in pod["spec"]["containers"]}
    assert names == {"controller", "gateway", "runner", "ingestion", "scoring"}


@pytest.mark.long
def test_a_pull_that_fails_once_and_is_then_slow_is_waited_for(own, cluster, node, name_server):
    """The second pull begins after the kubelet's back-off of ten seconds, long after `timeouts.imagePull`."""
    with unreliable_registry(cluster, node) as (registry, image):
        run = own.submit(spec("", None, image=image))
        with exact_volume(run, node):
            eventually(lambda: own.api.items("events", fields="reason=Failed"))
            registry.failing.clear()
            assert "503" in run.waits("ImagePullFailed")["message"]
            eventually(registry.pulling.is_set)
            registry.may_answer.set()
            assert not run.reaches("AwaitingScoring").get("retries")
