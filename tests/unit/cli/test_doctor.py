import pytest

from codabench_operator.api.settings import Settings
from codabench_operator.cli.archive import Space
from codabench_operator.cli.doctor import site, trials
from codabench_operator.cli.kubectl import Kubectl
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
    (finding,) = site.gpus(Settings(queues={"lab": queue}), [node])
    check(finding, verdict, words)


def test_queues():
    settings = Settings(queues={"down": {}, "shared": {}, "private": {"policy": {"confidential": True}}})
    shared = {"connected": True, "messages": 3, "consumers": 2}
    states = {"down": {"connected": False, "error": "login refused"}, "shared": shared, "private": shared}
    down, harmless, harmful = site.queues(settings, states)
    check(down, "fail", "login refused Compare queues.down.brokerUrl")
    check(harmless, "ok", "waiting: 3")
    check(harmful, "warn", "other workers")


WORKED = submission(phase="Succeeded", scores=trials.SCORES, node="n1")
OPEN = submission(phase="Failed", reason="NetworkNotIsolated")
NO_ROOM = submission(phase="Pending", reason="Unschedulable", message="No node fits.")


@pytest.mark.parametrize(
    ("trial", "verdict", "words"),
    [
        (WORKED, "ok", "node n1"),
        (NO_ROOM, "fail", "No node fits. Make defaults.placement"),
        (submission(), "fail", "controller's log"),
        (submission(phase="Failed", reason="InternalError"), "fail", "kubectl codabench logs one"),
    ],
)
def test_trial(trial, verdict, words):
    check(trials.judge_trial(KUBECTL, trial), verdict, words)


@pytest.mark.parametrize(
    ("values", "isolated", "plain", "verdict", "words"),
    [
        ({}, WORKED, WORKED, "ok", "is enforced"),
        ({}, OPEN, WORKED, "warn", "can reach the cluster"),
        ({"queues": {"a": {"policy": {"confidential": True}}}}, OPEN, WORKED, "fail", "will fail"),
        ({}, NO_ROOM, NO_ROOM, "skip", "needs a trial"),
        ({}, NO_ROOM, WORKED, "fail", "No node fits"),
    ],
)
def test_isolation(values, isolated, plain, verdict, words):
    check(trials.judge_isolation(KUBECTL, Settings(**values), isolated, plain), verdict, words)


@pytest.mark.parametrize(
    ("values", "confidential", "verdict", "words"),
    [
        ({}, True, "warn", "Add labels and scans to allow.confidentialClaims"),
        ({"allow": {"confidentialClaims": ["sc*"]}}, True, "warn", "Add labels to"),
        ({"allow": {"confidentialClaims": ["*"]}}, True, "ok", "only confidential"),
        ({"policy": {"confidential": True}}, False, "ok", "only confidential"),
        ({"allow": {"confidentialClaims": ["scans"]}}, False, "fail", "queues.lab.policy.confidential"),
    ],
)
def test_the_claims_of_a_confidential_queue(values, confidential, verdict, words):
    queue = {"policy": {"confidential": confidential}, "volumes": {"data": {"name": "scans"}}}
    settings = Settings(
        queues={"lab": queue}, defaults={"volumes": {"reference": {"name": "labels"}}}, **values
    )
    (finding,) = site.confidential_claims(settings)
    check(finding, verdict, words)
