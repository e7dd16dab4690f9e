import json
from types import SimpleNamespace

import pytest

from codabench_operator.admin_api.history import Space
from codabench_operator.client.doctor import claims, gpus, processes, site, trials
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.config.settings import Settings
from tests.unit.cli.samples import submission

KUBECTL = Kubectl({"namespace": "lab"})
READY = {"conditions": [{"type": "Ready", "status": "True"}]}


def check(finding, verdict, words):
    assert finding.verdict == verdict
    assert words in f"{finding.message} {finding.fix}"
    assert bool(finding.fix) == (verdict in ("warn", "fail"))


def storage_class(name, default=False, **fields):
    annotations = {"storageclass.kubernetes.io/is-default-class": str(default).lower()}
    return {
        "metadata": {"name": name, "annotations": annotations},
        "volumeBindingMode": "WaitForFirstConsumer",
        **fields,
    }


@pytest.mark.parametrize(
    ("wanted", "classes", "verdict", "words"),
    [
        ("", [storage_class("a"), storage_class("b", True)], "ok", "StorageClass b"),
        (
            "",
            [storage_class("a")],
            "fail",
            "no default StorageClass Set workspace.storageClassName to one of: a",
        ),
        ("c", [storage_class("a", True)], "fail", "no StorageClass c"),
        ("a", [storage_class("a", volumeBindingMode="Immediate")], "warn", "WaitForFirstConsumer"),
        ("a", [storage_class("a", reclaimPolicy="Retain")], "warn", "reclaimPolicy: Delete"),
    ],
)
def test_workspaces(wanted, classes, verdict, words):
    check(site.workspaces(Settings(workspace={"storageClassName": wanted}), classes), verdict, words)


@pytest.mark.parametrize(
    ("free", "outputs", "verdict", "words"),
    [
        (50, 1, "ok", "50 GiB"),
        (5, 1, "warn", "Enlarge"),
        (0, 1, "fail", "Enlarge"),
        (50, 10, "warn", "outputQuota"),
    ],
)
def test_archive_space(free, outputs, verdict, words):
    space = Space(size=100 << 30, free=free << 30, output_bytes=outputs, output_quota=10)
    check(site.archive_space(space), verdict, words)


def test_an_unbound_archive():
    claim = {"metadata": {"name": "archive"}, "status": {"phase": "Pending"}}
    check(site.archive_claim(KUBECTL, claim), "fail", "kubectl describe pvc archive --namespace=lab")


def test_a_service_whose_image_cannot_be_pulled():
    waiting = {"state": {"waiting": {"reason": "ImagePullBackOff", "message": "not found"}}}
    pod = {"metadata": {"name": "p"}, "status": {"containerStatuses": [waiting]}}
    check(site.service(KUBECTL, "gateway", [pod]), "fail", "not found Set image.repository")


@pytest.mark.parametrize(
    ("count", "placement", "verdict", "words"),
    [
        (4, {}, "fail", "device plugin"),
        (1, {"nodeSelector": {"zone": "b"}}, "fail", "nodeSelector"),
        (1, {}, "fail", "toleration for reserved"),
        (
            2,
            {"nodeSelector": {"zone": "a"}, "tolerations": [{"key": "reserved", "operator": "Exists"}]},
            "ok",
            "fit: 1",
        ),
        (0, {}, "ok", "the nodes offer 2"),
    ],
)
def test_gpus(count, placement, verdict, words):
    node = {
        "metadata": {"labels": {"zone": "a"}},
        "spec": {"taints": [{"key": "reserved", "value": "ml", "effect": "NoSchedule"}]},
        "status": {**READY, "allocatable": {"cpu": "8", "nvidia.com/gpu": "2"}},
    }
    queue = {"ingestion": {"resources": {"limits": {"nvidia.com/gpu": count}}}, "placement": placement}
    (finding,) = gpus.check(Settings(queues={"lab": queue}), [node])
    check(finding, verdict, words)


def test_queues():
    settings = Settings(queues={"down": {}, "shared": {}, "private": {"policy": {"confidential": True}}})
    shared = {"connected": True, "messages": 3, "consumers": 2}
    states = {"down": {"connected": False, "error": "login refused"}, "shared": shared, "private": shared}
    down, harmless, harmful = site.queues(settings, states)
    check(down, "fail", "login refused Compare queues.down.brokerUrl")
    check(harmless, "ok", "waiting: 3")
    check(harmful, "warn", "other workers")


def test_another_worker_on_a_queue_whose_predictions_await_a_review():
    settings = Settings(queues={"lab": {"policy": {"requireApproval": True}}})
    (finding,) = site.queues(settings, {"lab": {"connected": True, "consumers": 2}})
    check(finding, "warn", "other workers")


WORKED = submission(phase="Succeeded", scores={"answer": 42, "lookup": 1}, node="n1")
OPEN = submission(phase="Failed", reason="NetworkNotIsolated")
NO_ROOM = submission(phase="Pending", reason="Unschedulable", message="No node fits.")


@pytest.mark.parametrize(
    ("trial", "verdict", "words"),
    [
        (WORKED, "ok", "node n1"),
        (NO_ROOM, "fail", "No node fits. Make defaults.placement"),
        (submission(phase="Pending", reason="NodesBusy", message="No room."), "warn", "longer --timeout"),
        (submission(), "fail", "controller's log"),
        (submission(phase="Failed", reason="InternalError"), "fail", "kubectl codabench logs one"),
    ],
)
def test_trial(trial, verdict, words):
    check(trials.judge_trial(KUBECTL, Settings(), trial), verdict, words)


@pytest.mark.parametrize(
    ("cpu_seconds", "pids_limit", "verdict", "words"),
    [(0.1, -1, "ok", "above 10,000"), (None, 4096, "warn", "4,096"), (None, -1, "fail", "podPidsLimit")],
)
def test_something_must_stop_a_flood_of_processes(cpu_seconds, pids_limit, verdict, words):
    stage = {"attempt": 1, "state": "Ended", "job": "job", "createTime": "2030-01-01T00:00:00Z"}
    report = {"attempt": 1, "result": {"programs": {"scoring": {"cpuSeconds": cpu_seconds}}}}
    trial = submission(
        scores={"answer": 42}, stages={"scoring": stage}, gateway={"reports": {"scoring": report}}
    )
    kubectl = SimpleNamespace(run=lambda *_: json.dumps({"kubeletconfig": {"podPidsLimit": pids_limit}}))
    check(processes.judge(kubectl, Settings(), trial), verdict, words)


UNRESTRICTED = {"policy": {"network": {"mode": "Unrestricted"}}}


@pytest.mark.parametrize(
    ("values", "isolated", "plain", "verdict", "words"),
    [
        ({}, WORKED, WORKED, "ok", "is enforced"),
        ({}, OPEN, OPEN, "fail", "policy.network.mode: Unrestricted"),
        ({}, WORKED, OPEN, "fail", "extraBlockedCidrs"),
        (UNRESTRICTED, OPEN, WORKED, "warn", "lets programs reach"),
        ({**UNRESTRICTED, "datasets": {"a": {}}}, OPEN, WORKED, "fail", "will fail"),
        ({"queues": {"a": {"policy": {"confidential": True}}}}, OPEN, WORKED, "fail", "will fail"),
        ({}, NO_ROOM, NO_ROOM, "skip", "needs a trial"),
        ({}, NO_ROOM, WORKED, "fail", "No node fits"),
    ],
)
def test_isolation(values, isolated, plain, verdict, words):
    check(trials.judge_isolation(KUBECTL, Settings(**values), isolated, plain), verdict, words)


def local_volume(node):
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    return {"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}}


@pytest.mark.parametrize(
    ("labels", "apart"), [(local_volume("one"), False), ({"spec": {}}, False), (local_volume("two"), True)]
)
def test_claims_that_no_node_can_mount_together_are_named_once(labels, apart):
    datasets = {"scans": {"input": {"name": "images"}, "reference": {"name": "labels"}}}
    settings = Settings(datasets=datasets, queues={"lab": {"datasets": ["scans"]}})
    nodes = [{"metadata": {"name": it, "labels": {"kubernetes.io/hostname": it}}} for it in ("one", "two")]
    found = list(claims.apart(settings, {"images": local_volume("one"), "labels": labels}, nodes))
    assert len(found) == apart
    if apart:
        check(found[0][1], "fail", "dataset scans: images is on one, and labels is on two")


GPU = {"resources": {"limits": {"nvidia.com/gpu": 1}}}


def plain_node(allocatable=None, **labels):
    return {"metadata": {"labels": labels}, "spec": {}, "status": {**READY, "allocatable": allocatable}}


def test_a_pool_at_zero_is_only_a_warning_under_an_autoscaler():
    (finding,) = gpus.check(Settings(defaults={"ingestion": GPU}), [plain_node()], autoscaled=True)
    check(finding, "warn", "no such node is up")


def test_a_scorer_that_alone_needs_a_gpu_needs_a_node_selector():
    (finding,) = gpus.check(
        Settings(defaults={"scoring": GPU}), [plain_node(), plain_node({"nvidia.com/gpu": "1"})]
    )
    check(finding, "warn", "ingestion may choose a node that has none")


@pytest.mark.parametrize(
    ("seen", "verdict", "words"), [(1, "ok", "scored"), (0, "warn", "runtimeClassName: nvidia")]
)
def test_a_gpu_must_reach_the_program(seen, verdict, words):
    trial = submission(phase="Succeeded", scores={"answer": 42, "scoring_gpu": seen})
    check(trials.judge_trial(KUBECTL, Settings(defaults={"scoring": GPU}), trial), verdict, words)


def test_a_cache_that_the_trial_had_to_do_without():
    check(trials.judge_cache(submission(phase="Succeeded", cacheBypassed=True)), "warn", "cache.hostPath")


def test_nodes_of_two_architectures():
    nodes = [plain_node(**{"kubernetes.io/arch": it}) for it in ("amd64", "arm64")]
    check(*site.architectures(Settings(), nodes), "warn", "amd64 or arm64")
    selected = Settings(defaults={"placement": {"nodeSelector": {"kubernetes.io/arch": "amd64"}}})
    assert not list(site.architectures(selected, nodes))


@pytest.mark.parametrize(
    ("mode", "topology", "nodes", "verdict", "words"),
    [
        ("ReadOnlyMany", "topology.kubernetes.io/zone", 2, "ok", "ReadOnlyMany"),
        ("ReadWriteOnce", "topology.kubernetes.io/zone", 2, "warn", "a second node waits"),
        ("ReadWriteOnce", "topology.kubernetes.io/zone", 1, "ok", "ReadWriteOnce"),
        ("ReadWriteOnce", "kubernetes.io/hostname", 2, "ok", "ReadWriteOnce"),
        ("ReadWriteOncePod", "kubernetes.io/hostname", 1, "warn", "only one run"),
    ],
)
def test_the_access_modes_of_a_claim(mode, topology, nodes, verdict, words):
    required = {"nodeSelectorTerms": [{"matchExpressions": [{"key": topology}]}]}
    volume = {"spec": {"csi": {}, "nodeAffinity": {"required": required}}}
    check(claims.access_modes("scans", {"spec": {"accessModes": [mode]}}, volume, nodes), verdict, words)
