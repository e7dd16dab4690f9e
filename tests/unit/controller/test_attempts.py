"""Which faults lead to a new attempt, from which stage, and in which workspace."""

import pytest

from codabench_operator.controller.cluster_objects import Container
from tests.unit.controller.builders import EXITED, START, Scene, at_stage, node
from tests.unit.tables import table

EVICTED = "EvictionByEvictionAPI: Eviction API: evicting"
PREEMPTED = "PreemptionByScheduler: default-scheduler: preempting to accommodate a higher priority pod"
DATASET = {"url": "https://storage.test/data.zip"}
SPARE = node("spare")


def running(stage, site=None):
    return at_stage(stage, site).pod().report().after()


def without_pod(scene):
    return scene.sees(pods=scene.seen.pods[:-1])


def transient(reason):
    return {"failure": {"reason": reason, "message": "It may pass.", "fault": "Cluster", "passing": True}}


@pytest.mark.parametrize("stage", ["ingestion", "scoring"])
@table(
    "fault",
    {
        "the pod is evicted": lambda it: it.pod(disruption=EVICTED),
        "the pod is preempted": lambda it: it.pod(disruption=PREEMPTED),
        "the pod is being deleted": lambda it: it.pod(deleted=START),
        "the pod is gone": without_pod,
        "the Job is being deleted": lambda it: it.job(deleted=START),
        "the Job is gone": lambda it: it.sees(jobs={}),
        "another Job has taken its name": lambda it: it.job(uid="another"),
        "the runner ends without a result": lambda it: it.pod(runner=Container(START, 1, "Error")),
    },
)
def test_a_lost_pod_is_a_new_attempt_at_the_same_stage_in_the_same_workspace(fault, stage):
    scene = fault(running(stage)).after()
    assert [(it.stage, it.attempt, it.reason) for it in scene.status.retries] == [(stage, 1, "PodLost")]
    assert scene.decision.needs_live_read

    status = scene.sees(pods=[]).step()
    assert (status.stages[stage].attempt, status.stages[stage].job) == (2, f"s-{stage}-2")
    assert (scene.decision.create, status.workspace.claim_name, status.node) == (stage, "s-workspace", "node")


def test_a_new_attempt_waits_until_the_last_ones_pod_has_stopped():
    scene = running("ingestion").pod(disruption=EVICTED)
    assert (scene.step().reason, scene.decision.create, scene.deleted) == ("Retrying", None, ["s-ingestion"])
    assert (scene.step(299).reason, scene.step(1).reason) == ("Retrying", "WaitExpired")


@table(
    ("stage", "fault", "reason"),
    {
        "ingestion's node is removed": ("ingestion", lambda it: it.nodes(SPARE), "NodeLost"),
        "ingestion's node stays not ready": (
            "ingestion",
            lambda it: it.nodes(node(ready=False), SPARE).after(60),
            "NodeLost",
        ),
        "ingestion's claim is gone": ("ingestion", lambda it: it.sees(claims={}), "StorageUnavailable"),
        "ingestion's claim is being deleted": (
            "ingestion",
            lambda it: it.claim(deleted=START),
            "StorageUnavailable",
        ),
        "another claim has taken its name": (
            "ingestion",
            lambda it: it.claim(uid="another"),
            "StorageUnavailable",
        ),
        "scoring's node is removed": ("scoring", lambda it: it.nodes(SPARE), "PredictionsLost"),
        "scoring's node stays not ready": (
            "scoring",
            lambda it: it.nodes(node(ready=False), SPARE).after(60),
            "PredictionsLost",
        ),
        "a prediction was changed in place": (
            "scoring",
            lambda it: it.report(transient("PredictionsLost")),
            "PredictionsLost",
        ),
    },
)
def test_a_lost_workspace_starts_again_from_ingestion_on_any_node(stage, fault, reason):
    scene = fault(running(stage)).after()
    status = scene.sees(pods=[]).step()
    assert [(it.stage, it.reason) for it in status.retries] == [(stage, reason)]
    assert (status.phase, status.node, status.workspace.claim_name) == ("Pending", None, "s-workspace-2")
    assert (scene.decision.create, status.stages["ingestion"].job) == ("ingestion", "s-ingestion-2")


def test_a_claim_that_goes_before_the_status_has_its_uid_is_replaced():
    scene = Scene().pending_pod('persistentvolumeclaim "s-workspace" not found').sees(claims={})
    assert scene.status.workspace.uid is None
    assert [it.reason for it in scene.step().retries] == ["StorageUnavailable"]
    assert scene.decision.needs_live_read
    status = scene.sees(pods=[]).step()
    assert (scene.decision.create, status.workspace.claim_name) == ("ingestion", "s-workspace-2")


@table(
    ("fault", "waits"),
    {
        "the claim is gone": (lambda it: it.sees(claims={}), "PredictionsLost"),
        "the claim is being deleted": (lambda it: it.claim(deleted=START), "PredictionsLost"),
        "the only node is cordoned": (lambda it: it.nodes(node(unschedulable=True)), "NodeCordoned"),
    },
)
def test_predictions_that_cannot_be_made_again_end_the_submission(fault, waits):
    scene = fault(at_stage("scoring"))
    assert scene.step().reason == waits
    status = scene.run_out_the_clock()
    assert (status.reason, status.fault, status.retries) == ("PredictionsLost", "Cluster", [])


def test_a_node_that_is_cordoned_before_scoring_is_left_for_another():
    status = at_stage("scoring").nodes(node(unschedulable=True), SPARE).step()
    assert (status.workspace.number, status.stages["ingestion"].attempt, status.node) == (2, 2, None)


@table(
    ("stage", "event"),
    {
        "its node is cordoned": ("ingestion", lambda it: it.nodes(node(unschedulable=True), SPARE)),
        "its node is back in time": (
            "ingestion",
            lambda it: it.nodes(node(ready=False), SPARE).after(59).nodes(node()),
        ),
        "the claim that the scorer has mounted is deleted": ("scoring", lambda it: it.claim(deleted=START)),
    },
)
def test_a_running_program_is_left_alone(stage, event):
    scene = event(running(stage))
    assert (scene.step().reason, scene.status.retries, scene.decision.create) == ("Running", [], None)


@pytest.mark.parametrize("retries", [0, 1, 3])
def test_the_retries_run_out_and_the_fault_is_the_clusters(retries):
    scene = Scene({"limits": {"retries": retries}})
    for _ in range(retries + 1):
        assert not scene.status.phase.final
        without_pod(scene.pod().after()).step()
    status = scene.status
    assert (status.reason, status.fault, len(status.retries)) == ("PodLost", "Cluster", retries)


def test_both_stages_draw_on_the_same_retries():
    scene = without_pod(running("ingestion", {"limits": {"retries": 1}})).ingested()
    status = without_pod(scene.pod().after()).step()
    assert (status.phase, [it.stage for it in status.retries]) == ("Failed", ["ingestion"])


def test_a_transient_failure_of_the_runner_is_tried_again_and_its_report_does_not_count_twice():
    status = Scene().ingested(transient("DownloadFailed")).pod().step()
    assert [it.reason for it in status.retries] == ["DownloadFailed"]
    assert (status.stages["ingestion"].attempt, status.reason) == (2, "Preparing")


def test_a_stage_that_ended_well_is_not_run_again_for_a_late_eviction():
    scene = Scene().pod(EXITED, EXITED, EVICTED).report({"programs": {"ingestion": {"exitCode": 0}}})
    assert (scene.step().retries, scene.decision.create) == ([], "scoring")


@table(
    ("site", "dataset", "waits"),
    {
        "a URL": ({}, DATASET, True),
        "a claim": ({}, {"claim": {"name": "data"}}, False),
        "a writable copy": ({}, DATASET | {"writable": True}, False),
        "the cache is off": ({"cache": {"enabled": False}}, DATASET, False),
        "restricted mode": ({"runs": {"restricted": True}}, DATASET, False),
        "a sandbox": ({"runs": {"runtimeClassName": "gvisor"}}, DATASET, False),
        "a GPU's RuntimeClass": ({"runs": {"runtimeClassName": "nvidia"}}, DATASET, True),
        "a class that is no sandbox": (
            {"runs": {"runtimeClassName": "crun", "sandboxed": "Never"}},
            DATASET,
            True,
        ),
        "assigned uids": ({"assignedUids": True}, DATASET, False),
        "a confidential site": ({"policy": {"confidential": True}}, DATASET, False),
    },
)
def test_the_job_waits_for_cache_keys_only_if_a_dataset_may_be_cached(site, dataset, waits):
    scene = Scene(site, ingestion={"inputData": dataset}).after()
    assert scene.decision.create == (None if waits else "ingestion")


@table(
    "go_on",
    {
        "the gateway answers": lambda it: it.report(start_time=None, pod_uid=None, datasets={}).after(),
        "the gateway stays silent": lambda it: it.after(60),
    },
)
def test_the_wait_for_cache_keys_ends(go_on):
    assert go_on(Scene(ingestion={"inputData": DATASET}).after()).decision.create == "ingestion"
