"""Autoscalers, admission plugins, Kueue, meshes and sandboxes, which change pods and take nodes away."""

from codabench_operator.controller.cluster_objects import Container
from codabench_operator.controller.specs.affinity import REQUIRED
from codabench_operator.controller.specs.jobs import saver_job
from tests.unit.controller.builders import (
    EXITED,
    FINE,
    GPU,
    START,
    Scene,
    at_stage,
    container,
    node,
    pod_spec,
)
from tests.unit.tables import table

TOLERATION = {"key": GPU, "operator": "Exists", "effect": "NoSchedule"}
EVICTED = "EvictionByEvictionAPI: evicted"


def taint(key):
    return {"key": key, "effect": "NoSchedule"}


def metadata(job):
    return job["spec"]["template"]["metadata"]


def test_scoring_gets_what_admission_and_kueue_gave_the_first_pod():
    own = {"nodeSelector": {"zone": "a"}, "tolerations": [{"key": "own", "operator": "Exists"}]}
    admitted = {
        "node_selector": {"zone": "a", "flavor": "gpu"},
        "tolerations": [*own["tolerations"], TOLERATION],
    }
    scene = Scene(placement=own).pod(EXITED, EXITED, **admitted).report(FINE).after()
    scoring = pod_spec(scene.built_job())
    assert (scoring["nodeSelector"], scoring["tolerations"]) == tuple(admitted.values())

    again = pod_spec(scene.nodes(node("other")).sees(pods=[]).after().built_job())
    assert (again["nodeSelector"], again["tolerations"]) == tuple(own.values())


def test_a_busy_gpu_is_waited_for_on_a_node_whose_taint_admission_tolerated():
    scene = Scene(ingestion={"resources": {"limits": {GPU: 1}}}).nodes(
        node(allocatable={GPU: "1"}, taints=[taint(GPU)])
    )
    assert scene.pending_pod(f"1 Insufficient {GPU}.", tolerations=[TOLERATION]).step(5).reason == "NodesBusy"


LOSSES = {
    "Karpenter's taint": lambda it: it.nodes(node(taints=[taint("karpenter.sh/disrupted")])),
    "the Cluster Autoscaler's taint": lambda it: it.nodes(
        node(taints=[taint("ToBeDeletedByClusterAutoscaler")])
    ),
    "its removal": lambda it: it.nodes(),
    "its death": lambda it: it.nodes(node(ready=False)).after(60),
}


@table("loss", LOSSES)
def test_the_loss_of_the_only_node_starts_again_and_waits_for_a_new_one(loss):
    scene = loss(at_stage("scoring")).sees(pods=[]).after().nodes().pending_pod("no nodes available")
    assert scene.step(15 * 60).reason == "Unschedulable"
    assert scene.step(15 * 60).reason == "Unschedulable"
    assert scene.nodes(node()).ingested().scored().status.phase == "Succeeded"


@table("loss", LOSSES)
def test_a_pod_and_then_its_node_cost_one_retry_even_if_it_is_the_last(loss):
    scene = Scene({"limits": {"retries": 1}}).pod().report().after().pod(disruption=EVICTED).after()
    status = loss(scene.sees(pods=[]).after()).step()
    assert ([it.reason for it in status.retries], status.phase, status.node) == (
        ["NodeLost"],
        "Pending",
        None,
    )


def test_a_node_that_is_lost_after_the_next_attempt_started_costs_another_retry():
    scene = Scene().pod().report().after().pod(disruption=EVICTED).after().sees(pods=[])
    assert len(scene.pod().report().after().nodes().step().retries) == 2


def test_a_program_runs_on_while_its_node_is_only_marked():
    scene = LOSSES["Karpenter's taint"](Scene().pod().report().after())
    assert (scene.step().reason, scene.status.retries) == ("Running", [])


@table(
    ("site", "protected"),
    {"by default": ({}, True), "if turned off": ({"protectFromAutoscalers": False}, False)},
)
def test_autoscalers_are_told_to_leave_run_pods_alone(site, protected):
    annotations = metadata(Scene({"runs": site}).after().built_job())["annotations"]
    marks = {"karpenter.sh/do-not-disrupt": "true", "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    assert (marks.items() <= annotations.items()) is protected


def test_a_site_can_put_run_pods_in_its_mesh():
    labels = metadata(Scene({"runs": {"labels": {"sidecar.istio.io/inject": "true"}}}).after().built_job())[
        "labels"
    ]
    assert (labels["sidecar.istio.io/inject"], labels["istio.io/dataplane-mode"]) == ("true", "none")


def test_kueue_does_not_hold_back_the_saver():
    scene = at_stage("scoring", {"runs": {"labels": {"kueue.x-k8s.io/queue-name": "gpus"}}})
    assert "kueue" in str(scene.built_job())
    assert "kueue" not in str(saver_job(scene.submission, scene.release))


def test_no_uid_is_asked_for_where_they_are_assigned():
    job = str(Scene({"assignedUids": True}).after().built_job())
    assert [it for it in ("runAsUser", "runAsGroup", "'fsGroup'", "CHOWN") if it in job] == []
    assert "runAsNonRoot" in job


def test_a_sandbox_shares_the_pipes_and_keeps_the_shim_read_only():
    job = Scene({"runs": {"runtimeClassName": "gvisor"}}).after().built_job()
    shared = {key for key, value in metadata(job)["annotations"].items() if value == "pod"}
    assert shared == {f"dev.gvisor.spec.mount.{name}-ingestion.share" for name in ("control", "pipes")}
    read_only = {it["mountPath"]: it["readOnly"] for it in container(job, "ingestion")["volumeMounts"]}
    assert read_only["/.codabench"]
    assert not read_only["/.codabench/pipes"]


def test_a_disk_limit_that_the_cluster_lowered_is_quoted_and_is_its_fault():
    eviction = "Evicted: Pod ephemeral local storage usage exceeds the total limit of containers 1Gi."
    lowered = {"ingestion": {"ephemeral-storage": "1Gi"}}
    status = Scene().pod().report().after().pod(disruption=eviction, limits=lowered).step()
    assert (status.reason, status.fault) == ("DiskLimitExceeded", "Cluster")
    assert "allowance of 1 GiB" in status.message


def test_a_container_that_was_killed_with_its_shim_ran_out_of_memory():
    status = Scene().ingested({"programs": {"ingestion": {}}}, Container(START, 137, "Error")).status
    assert (status.phase, status.reason, status.fault) == ("Failed", "OutOfMemory", "Participant")


def test_beside_a_scorer_the_kubelet_is_heard_before_such_a_kill_is_named():
    stopped = {"reason": "IngestionFailed", "message": "The scorer was stopped.", "fault": "Participant"}
    result = {"programs": {"ingestion": {}, "scoring": {"stopped": True}}, "failure": stopped}
    scene = at_stage("scoring", ingestion={"duringScoring": True}).pod().report(result)
    assert not scene.step().phase.final
    assert scene.pod(EXITED, Container(START, 137, "Error")).step().reason == "OutOfMemory"


def test_a_memory_limit_that_the_cluster_lowered_is_its_fault():
    scene = Scene(ingestion={"resources": {"limits": {"memory": "8Gi"}}})
    scene.pod(EXITED, Container(START, 137, "OOMKilled"), limits={"ingestion": {"memory": "2Gi"}})
    status = scene.report({"programs": {"ingestion": {}}}).step()
    assert (status.reason, status.fault) == ("OutOfMemory", "Cluster")
    assert "limit of 2Gi" in status.message


@table(
    ("key", "retries"),
    {
        "an administrator's": ("maintenance", ["PredictionsLost"]),
        "one that the first pod tolerated": (GPU, []),
        "one that passes by itself": ("node.kubernetes.io/disk-pressure", []),
    },
)
def test_a_taint_that_would_keep_scoring_off_its_node_moves_the_run(key, retries):
    scene = Scene().pod(EXITED, EXITED, tolerations=[TOLERATION]).report(FINE).after()
    status = scene.nodes(node(taints=[taint(key)]), node("other")).step()
    assert [it.reason for it in status.retries] == retries


@table(
    ("memory", "excluded"),
    {"both fit": ("8Gi", []), "one fits": ("32Gi", [["small"]]), "none fits": ("1Ti", [])},
)
def test_ingestion_avoids_a_node_that_is_too_small_for_the_scorer(memory, excluded):
    scene = Scene(scoring={"resources": {"limits": {"memory": memory}}}).nodes(
        node("small", labels={"kubernetes.io/hostname": "small"}), node("big", allocatable={"memory": "64Gi"})
    )
    required = pod_spec(scene.after().built_job())["affinity"]["nodeAffinity"].get(REQUIRED, {})
    expressions = [it for term in required.get("nodeSelectorTerms", ()) for it in term["matchExpressions"]]
    assert [it["values"] for it in expressions if it["operator"] == "NotIn"] == excluded


@table(("stage", "fault"), {"ingestion": ("ingestion", "Participant"), "scoring": ("scoring", "Organizer")})
def test_a_sandbox_that_is_killed_whole_ran_out_of_memory_and_is_not_tried_again(stage, fault):
    """These are the states that gVisor's shim reports."""
    killed = Container(START, 128, "OOMKilled")
    status = at_stage(stage, {"runs": {"runtimeClassName": "gvisor"}}).pod(killed, killed).report().step()
    assert (status.reason, status.fault, status.retries) == ("OutOfMemory", fault, [])
