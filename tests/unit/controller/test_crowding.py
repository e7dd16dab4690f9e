"""Neighbours change no result: what is reserved, who is blamed, and who gets a node to itself."""

from datetime import timedelta

import pytest

from codabench_operator.config.settings import Settings
from codabench_operator.config.values import Values
from codabench_operator.controller.cluster_objects import Container
from codabench_operator.controller.fair_queue import FairQueue, Line, Owner
from codabench_operator.controller.node_waits import EMPTY_SECONDS, NodeNeed, NodeWaits
from codabench_operator.quantities import amount
from codabench_operator.rules.resources import resources_of, thread_count
from tests.unit.controller.builders import EXITED, START, Scene, at_stage
from tests.unit.tables import table

LATE = {"reason": "TimeLimitExceeded", "message": "Late.", "fault": "Participant"}
KILLED = Container(START, 137, "OOMKilled")
EVICTED = (
    "Evicted: The node was low on resource: memory. Threshold quantity: 100Mi, available: 9Mi. Container "
    "ingestion was using 6Gi, request is 3Gi, has larger consumption of memory."
)


def late(waited, cpu):
    run = {"stopped": True, "seconds": 600, "cpuSeconds": cpu, "cpuWaitSeconds": waited}
    return {"programs": {"ingestion": run}, "failure": LATE}


def killed(**facts):
    return {"programs": {"ingestion": {"outOfMemory": True, **facts}}}


def test_the_defaults_of_both_programs_and_the_services_fit_two_cores_and_8_gb():
    values = Values()
    parts = [
        values.defaults.ingestion,
        values.defaults.scoring,
        values.controller,
        values.gateway,
        values.bridge,
    ]
    requests = [*(part.resources.requests for part in parts), *[values.runs.runner_resources.requests] * 2]
    # The rest is left for the cluster's own pods, and for what a managed node keeps back.
    assert 1.5 <= sum(amount(it["cpu"]) for it in requests) <= 1.75
    assert 4 << 30 <= sum(amount(it["memory"]) for it in requests) <= 5.5 * (1 << 30)


def test_a_sites_limit_lowers_the_charts_own_request():
    resources = {"requests": {"cpu": "1", "memory": "3Gi"}, "limits": {"cpu": "500m", "memory": "1Gi"}}
    scene = Scene({"defaults": {"ingestion": {"resources": resources}}})
    found = resources_of(scene.submission, "ingestion", scene.settings)["requests"]
    assert (found["cpu"], found["memory"]) == ("500m", "1Gi")


@table(
    ("resources", "exclusive", "threads"),
    {
        "the default": ({}, False, 1),
        "a request": ({"requests": {"cpu": "2500m"}}, False, 3),
        "a limit": ({"requests": {"cpu": 1}, "limits": {"cpu": 4}}, False, 4),
        "the whole node": ({}, True, None),
        "a limit on a node of its own": ({"limits": {"cpu": 4}}, True, 4),
    },
)
def test_thread_pools_get_the_share(resources, exclusive, threads):
    scene = Scene(ingestion={"resources": resources}, exclusive=exclusive)
    assert thread_count(scene.submission, "ingestion", scene.settings) == threads


@table(
    ("result", "exclusive", "is_retried"),
    {
        "it waited for a CPU": (late(400, 200), False, True),
        "it hardly waited": (late(10, 590), False, False),
        "it was not measured": (late(None, None), False, False),
        "alone, it had its share": (late(100, 900), True, False),
        "alone, something else took its share": (late(400, 200), True, True),
        "it outgrew its memory limit": (killed(), False, False),
        "the node ran out of memory": (killed(nodeOutOfMemory=True), False, True),
    },
)
def test_only_a_crowded_program_is_tried_again_and_then_alone(result, exclusive, is_retried):
    scene = Scene(exclusive=exclusive).ingested(result, KILLED)

    assert bool(scene.status.retries) is is_retried
    if is_retried:
        assert scene.sees(pods=[]).step().stages["ingestion"].exclusive
        assert "codabench.org/exclusive" in scene.built_job()["spec"]["template"]["metadata"]["labels"]
    else:
        assert (scene.status.phase, scene.status.fault) == ("Failed", "Participant")


def test_without_a_retry_a_crowded_run_is_the_clusters_fault():
    status = Scene({"limits": {"retries": 0}}).ingested(late(400, 200), KILLED).status
    assert (status.reason, status.fault) == ("TimeLimitExceeded", "Cluster")


def test_a_program_that_is_evicted_alone_too_needs_a_larger_node():
    scene = Scene().pod().report().after().pod(disruption=EVICTED).after()
    assert [retry.reason for retry in scene.status.retries] == ["OutOfMemory"]
    status = scene.sees(pods=[]).pod().report().after().pod(disruption=EVICTED).step()
    assert (status.phase, status.reason, status.fault) == ("Failed", "OutOfMemory", "Cluster")


def test_a_crowded_scorer_keeps_its_predictions_and_ingestion_is_not_run_again():
    result = late(400, 200)
    result["programs"] = {"scoring": result["programs"]["ingestion"]}
    status = at_stage("scoring").scored(result, KILLED).sees(pods=[]).step()
    assert [(it.attempt, it.exclusive) for it in status.stages.values()] == [(1, None), (2, True)]


@pytest.mark.parametrize(("cpu", "seconds"), [(None, 4), (0.01, 0.04)])
def test_the_kubelet_gives_the_time_of_a_program_that_the_runner_could_not_watch(cpu, seconds):
    ended = Container(START, 0, finished=START + timedelta(seconds=4))
    result = {"programs": {"ingestion": {"exitCode": 0, "seconds": 0.04, "cpuSeconds": cpu}}}
    assert Scene().pod(EXITED, ended).report(result).step().program_use["ingestion"].seconds == seconds


def test_each_wait_is_on_record_with_its_times():
    scene = Scene().sees(has_turn=False).after().sees(has_turn=True).after(7)
    scene.pending_pod("0/1 nodes are available: 1 node(s) didn't match pod anti-affinity rules.").after(5)
    waits = scene.after(10).pod().step().waits
    found = [(it.reason, (it.start_time - START).seconds, (it.finish_time - START).seconds) for it in waits]
    assert found == [("Queued", 0, 7), ("NodesBusy", 12, 22)]


class Site:
    """Names that begin with X are exclusive. All but those that end in `g` can run on the node `a` alone."""

    def __init__(self):
        self.clock, self.placed, self.granted = 0, {}, []
        self._waits = NodeWaits(lambda: self.placed, lambda: self.clock)
        self._turns = FairQueue(Settings(), lambda _: False, self.granted.append, self._waits)
        self._turns.open()

    def ask(self, *names):
        for name in names:
            self.clock += 1
            need = NodeNeed(frozenset("g" if name.endswith("g") else "a"), name.startswith("X"))
            self._turns.ask(name, Line(Owner("", ""), need=need), START + timedelta(seconds=self.clock))
        return self.granted

    def place(self, *names):
        self.placed = dict.fromkeys(names, "a")
        for name in names:
            self._waits.discard(name)
        self._turns.grant()
        return self.granted


def test_exclusive_and_shared_runs_get_their_nodes_in_order():
    site = Site()
    assert site.ask("s1", "X1", "s2", "X2", "s3", "sg") == ["s1", "sg"]
    assert site.place("s1")[2:] == ["X1"]
    assert site.place("X1")[3:] == ["s2"]
    assert site.place("s2")[4:] == ["X2"]
    assert site.place("X2")[5:] == ["s3"]


def test_a_pod_that_does_not_take_an_empty_node_stops_holding_others_back():
    site = Site()
    site.ask("s1")
    site.place("s1")
    site.ask("X1", "s2")
    site.clock += 10 * EMPTY_SECONDS
    assert site.place("s1") == site.place() == ["s1", "X1"]
    site.clock += EMPTY_SECONDS
    assert site.place() == ["s1", "X1", "s2"]
