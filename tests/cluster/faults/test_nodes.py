"""Nodes and the API server go away. The services stay on the first node, and runs prefer the second."""

from contextlib import contextmanager

import pytest

from tests.support.resources import one_device
from tests.support.specs import program, spec
from tests.support.waiting import eventually

pytestmark = [pytest.mark.disruptive, pytest.mark.long]

HOSTNAME = "kubernetes.io/hostname"


@pytest.fixture(scope="module")
def own(install_for_module, cluster):
    safe = {"nodeSelector": {HOSTNAME: cluster.node_names[0]}}
    values = {"timeouts": {"node": 1}, "cleanup": {"afterSeconds": 0}}
    return install_for_module({"controller": safe, "gateway": safe, "cache": {"enabled": False}, **values})


@pytest.fixture
def node(cluster):
    return cluster.node_names[1]


@contextmanager
def cordoned(release, node):
    release.kubectl("cordon", node)
    try:
        yield
    finally:
        release.kubectl("uncordon", node)


@contextmanager
def tainted(release, node, key):
    release.kubectl("taint", "node", node, f"{key}:NoSchedule")
    try:
        yield
    finally:
        release.run("kubectl", "taint", "node", node, f"{key}-", check=False)  # A new node has none.


def submit_on(release, node, *specs):
    with cordoned(release, release.cluster.node_names[0]):
        runs = [release.submit(it) for it in specs]
        for run in runs:
            assert run.until(lambda status: status.get("node"))["node"] == node
    return runs


def add_scoring(run):
    run.patch(scoring={"program": program("score(ok=1)")})


def test_a_drained_node(own, node):
    bound = {"placement": {"nodeSelector": {HOSTNAME: node}}}
    running, free, stuck = submit_on(own, node, spec("gate()"), spec(score=None), spec(score=None, **bound))
    running.running("ingestion")
    for run in (free, stuck):
        run.reaches("AwaitingScoring")
    with cordoned(own, node):
        own.kubectl("drain", node, "--pod-selector=codabench.org/submission", "--delete-emptydir-data")
        add_scoring(free)
        add_scoring(stuck)
        assert "cordoned" in stuck.waits("NodeCordoned")["message"]
        assert running.running("ingestion", attempt=2)["node"] != node
        running.unblock("ingestion")
        assert running.scores() == free.scores() == {"ok": 1}
        assert free.status["node"] != node
        stuck.patch(cancelled=True)
        eventually(
            lambda: not own.api.items("persistentvolumeclaims", "codabench.org/submission"), own.describe
        )


def test_a_node_dies_and_is_removed(own, cluster, node):
    bound = {"placement": {"nodeSelector": {HOSTNAME: node}}}
    scoring, stuck = submit_on(
        own, node, spec(score="print('began'); gate(); score(ok=1)"), spec(score=None, **bound)
    )
    scoring.running("scoring")
    eventually(lambda: scoring.log("scoring") == b"began\n")
    stuck.reaches("AwaitingScoring")
    cluster.kill_node(node)
    try:
        status = scoring.running("scoring", attempt=2)
        assert status["node"] != node
        assert "not ready" in status["retries"][0]["message"]
        scoring.unblock("scoring")
        assert scoring.scores() == {"ok": 1}
        assert scoring.log("scoring", "stdout", "--attempt", "1") == b"began\n"

        own.api.delete("nodes", node)
        eventually(lambda: not own.api.items("pods", "codabench.org/submission"), own.describe)
        add_scoring(stuck)
        assert f"{node} was removed" in stuck.waits("Unschedulable")["retries"][0]["message"]
    finally:
        cluster.start_node(node)
    assert stuck.scores() == {"ok": 1}


def test_an_autoscalers_eviction_costs_one_retry(own, node):
    (run,) = submit_on(own, node, spec("gate()", None))
    run.running("ingestion")
    assert run.pod("ingestion")["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] == "true"
    with tainted(own, node, "karpenter.sh/disrupted"):
        own.api.delete("pods", run.pod("ingestion")["metadata"]["name"])
        status = run.running("ingestion", attempt=2)
    assert status["node"] != node
    assert len(status["retries"]) == 1
    run.patch(cancelled=True)


def test_scoring_follows_ingestion_to_a_node_whose_taint_only_a_gpu_request_tolerates(own, node):
    with one_device(own, node) as gpu, tainted(own, node, gpu):
        first, second = (
            own.submit(spec(it, ingestion={"resources": {"limits": {gpu: 1}}})) for it in ("gate()",) * 2
        )
        holder = eventually(lambda: [it for it in (first, second) if it.status.get("node")])[0]
        waiter = first if holder is second else second
        waiter.waits("NodesBusy")
        waiter.patch(cancelled=True)
        holder.running("ingestion")
        holder.unblock("ingestion")
        assert holder.scores() == {"ok": 1}


def test_the_api_server_restarts(own, cluster):
    run = own.submit(spec("print('before'); gate(); print('after')"))
    run.running("ingestion")
    starting = own.submit(spec())
    cluster.restart_api_server()
    own.api.session.close()
    eventually(lambda: own.run("kubectl", "get", "nodes", check=False).returncode == 0)
    run.unblock("ingestion")
    assert run.scores() == starting.scores() == {"ok": 1}
    assert run.log("ingestion") == b"before\nafter\n"
    assert not run.status.get("retries")
    assert not starting.status.get("retries")
