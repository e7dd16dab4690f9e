"""Errors of a scheduled pod, which stay visible after they have passed."""

from codabench_operator.controller.cluster_objects import Container, WarningEvent
from tests.unit.controller.builders import CREATING, EXITED, START, Scene, at_stage
from tests.unit.tables import table

SITE = {"timeouts": {"storage": 130, "imagePull": 50, "container": 90, "preparation": 4000}}
POD = "s-ingestion-pod"
NO_MOUNT = 'MountVolume.SetUp failed for volume "data" : mount failed: exit status 32'
NO_SANDBOX = "Failed to create pod sandbox: plugin type=aws-cni failed: failed to assign an IP address"
HELD = 'Multi-Attach error for volume "pvc-1" Volume is already used by pod(s) other'
RESET = Container(reason="ErrImagePull", message="connection reset by peer")
BACKING_OFF = Container(reason="ImagePullBackOff", message="Back-off pulling image")
DATASET = {"inputData": {"url": "https://storage.test/data.zip"}}


def uncreated(reason, message):
    return lambda it: it.pod(program=Container(reason=reason, message=message)).warned(
        POD, f"Error: {message}"
    )


ERRORS = {
    "a mount fails": (lambda it: it.pod(CREATING, CREATING).warned(POD, NO_MOUNT), "StorageUnavailable", 130),
    "the sandbox fails": (lambda it: it.pod(CREATING, CREATING).warned(POD, NO_SANDBOX), "PodLost", 90),
    "the disk is slow": (uncreated("CreateContainerError", "context deadline exceeded"), "PodLost", 90),
    "the kubelet is starved": (
        uncreated("CreateContainerConfigError", "failed to sync secret cache"),
        "PodLost",
        90,
    ),
    "a pull fails": (
        lambda it: it.pod(program=BACKING_OFF).after().pod(program=RESET),
        "ImagePullFailed",
        50,
    ),
    "the runtime cannot look at the image": (
        uncreated("ImageInspectError", 'Failed to inspect image "": layer not found'),
        "ImagePullFailed",
        50,
    ),
    "the image's signature is refused": (
        lambda it: (
            it.pod(program=BACKING_OFF)
            .after()
            .pod(program=Container(reason="SignatureValidationFailed", message="A signature was required"))
        ),
        "ImagePullFailed",
        50,
    ),
    "the node's content store fails": (
        lambda it: it.pod(program=BACKING_OFF).pod(
            program=Container(reason="ErrImagePull", message="content digest sha256:1: not found")
        ),
        "ImagePullFailed",
        50,
    ),
}


@table(("occurs", "reason", "timeout"), ERRORS)
def test_an_error_that_does_not_recur_never_ends_a_pod_that_is_slow_to_start(occurs, reason, timeout):
    scene = occurs(Scene(SITE).after().after(5))
    assert scene.step().reason == reason
    scene.step(20 * timeout)
    status = scene.pod().report().step()
    assert (status.reason, status.retries, status.stages["ingestion"].attempt) == ("Running", [], 1)


@table(("occurs", "reason", "timeout"), ERRORS)
def test_an_error_that_recurs_after_its_timeout_costs_a_retry_on_any_node(occurs, reason, timeout):
    scene = occurs(Scene(SITE).after().after(5)).after()
    assert not occurs(scene.after(timeout - 1)).step().retries
    status = occurs(scene.after(1)).step()
    assert ([it.reason for it in status.retries], status.node, status.fault) == ([reason], None, None)


def test_a_pull_that_never_ends_is_given_up_with_the_preparation():
    scene = Scene(SITE).pod(program=RESET).after().sees(has_turn=False)
    assert not scene.step(3999).retries
    assert [it.reason for it in scene.step(1).retries] == ["ImagePullFailed"]


def test_scoring_keeps_its_workspace_when_its_pod_is_replaced():
    scene = at_stage("scoring", SITE).pod(program=BACKING_OFF).after().after(50)
    status = scene.pod(program=RESET).step()
    assert (len(status.retries), status.workspace.number, status.node) == (1, 1, "node")


@table(
    "recovery",
    {
        "the runner has called": lambda it: it.report(start_time=None),
        "the warning is old": lambda it: it.after(360),
    },
)
def test_a_warning_is_no_longer_shown(recovery):
    scene = Scene(SITE).pod(CREATING, CREATING).warned(POD, NO_MOUNT).after(5)
    assert recovery(scene).step().reason == "Starting"


def test_a_volume_that_another_node_holds_is_waited_for_without_a_turn():
    scene = Scene(SITE).pod(CREATING, CREATING).warned(POD, HELD).after(5)
    status = scene.after(3000).warned(POD, HELD).step()
    assert status.reason == "VolumeInUse"
    assert status.retries == []
    assert status.stages["ingestion"].blocked


@table(
    "program",
    {
        "it ended first": Container(START, 127, finished=START.replace(year=2029)),
        "its command was missing": Container(START, 128, "StartError", "/.codabench/busybox: no such file"),
    },
)
def test_a_program_that_started_before_the_runner_is_tried_again(program):
    status = Scene().pod(program=program).prepared().step()
    assert ([it.reason for it in status.retries], status.fault) == (["PodLost"], None)


def with_cache():
    return Scene(ingestion=DATASET).after().report(start_time=None, pod_uid=None, datasets={"inputData": "k"})


@table(
    "trouble",
    {
        "it cannot be mounted": lambda it: it.pod(CREATING, CREATING).warned(
            POD, 'MountVolume.SetUp failed for volume "codabench.lab.cache" : read-only file system'
        ),
        "its folder cannot be made": uncreated(
            "CreateContainerConfigError", 'failed to create subPath directory for volumeMount "cache"'
        ),
        "its claim is missing": lambda it: it.pending_pod(
            'persistentvolumeclaim "codabench-cache" not found'
        ),
        "its claim stays unbound": lambda it: it.pending_pod(
            "pod has unbound immediate PersistentVolumeClaims"
        ).after(120),
        "the runner cannot write it": lambda it: it.pod(EXITED, EXITED).report(
            {
                "failure": {
                    "reason": "StorageUnavailable",
                    "message": "It cannot be written.",
                    "passing": True,
                }
            },
            start_time=None,
            datasets={"inputData": "k"},
        ),
    },
)
def test_a_run_does_without_a_cache_that_it_cannot_use_and_spends_no_retry(trouble):
    scene = trouble(with_cache()).after().sees(pods=[]).after()
    assert scene.status.cache_bypassed
    assert scene.status.retries == []
    assert scene.decision.create == "ingestion"
    assert "'cache'" not in str(scene.built_job())


@table(
    ("message", "final"),
    {
        "a tag named snapshot": (
            'failed to resolve reference "r.test/a:snapshot": r.test/a:snapshot: not found',
            True,
        ),
        "an image named denied": ('failed to resolve reference "r.test/denied:1": i/o timeout', False),
    },
)
def test_an_images_name_is_not_taken_for_the_registrys_answer(message, final):
    assert Scene().pod(program=Container(reason="ErrImagePull", message=message)).step().phase.final is final


def test_only_a_warning_that_can_block_a_pod_counts():
    blocking = ["FailedMount", "FailedCreate", "ProvisioningFailed", "NetworkNotReady", "Failed"]
    harmless = ["DNSConfigForming", "PolicyViolation", "FailedToRetrieveImagePullSecret"]
    assert list(filter(WarningEvent.can_block, blocking + harmless)) == blocking
