"""What keeps a pod from starting. The messages are worded as Kubernetes and containerd word them."""

from codabench_operator.controller.cluster_objects import Container
from tests.unit.controller.builders import CREATING, EXITED, GPU, START, Scene, node, refused
from tests.unit.tables import table

# No two deadlines are alike, so each case shows which setting it obeys.
TIMEOUTS = {
    "queue": 9000,
    "unschedulable": 310,
    "quota": 700,
    "storage": 130,
    "preparation": 4000,
    "entrypoint": 170,
}
FORBIDDEN = 'Error creating: pods "s-ingestion-x" is forbidden: '
QUOTA = FORBIDDEN + "exceeded quota: small, requested: pods=1, used: pods=2, limited: pods=2"
POD_SECURITY = FORBIDDEN + 'violates PodSecurity "restricted:latest": runAsNonRoot != true'
NO_ACCOUNT = FORBIDDEN + 'error looking up service account n/runs: serviceaccount "runs" not found'
WEBHOOK_DOWN = 'Internal error occurred: failed calling webhook "policy.test": connection refused'
NO_CPU = "0/1 nodes are available: 1 Insufficient cpu. preemption: 0/1 nodes are available."
NO_GPU = f"0/1 nodes are available: 1 Insufficient {GPU}."
NO_MATCH = "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector."
NO_CLAIM = '0/1 nodes are available: persistentvolumeclaim "data" not found.'
NO_CLASS = 'storageclass.storage.k8s.io "fast" not found'
NO_MOUNT = 'MountVolume.SetUp failed for volume "data" : mount failed: exit status 32'
ARCH = "kubernetes.io/arch"
PULL = 'rpc error: code = Unknown desc = failed to pull and unpack image "registry.test/a:1": '
WANTS_GPU = {"resources": {"limits": {GPU: 1}}}


def scene(**changes):
    return Scene({"timeouts": TIMEOUTS}, **changes)


def pulling(reason, message=""):
    return Container(reason=reason, message=PULL + message)


@table(
    ("trouble", "waits", "timeout", "ends"),
    {
        "the Job is suspended": (lambda: scene().job(suspended=True), "Suspended", "queue", "WaitExpired"),
        "the pod is gated": (lambda: scene().pending_pod(gated=True), "Suspended", "queue", "WaitExpired"),
        "the scheduler is silent": (lambda: scene().pending_pod(), "Starting", "queue", "WaitExpired"),
        "the node's CPUs are taken": (
            lambda: scene().pending_pod(NO_CPU),
            "NodesBusy",
            "queue",
            "WaitExpired",
        ),
        "the node's GPU is taken": (
            lambda: scene(ingestion=WANTS_GPU).nodes(node(allocatable={GPU: "1"})).pending_pod(NO_GPU),
            "NodesBusy",
            "queue",
            "WaitExpired",
        ),
        "the node has all the disks that it can take": (
            lambda: scene().pending_pod("0/1 nodes are available: 1 node(s) exceed max volume count."),
            "NodesBusy",
            "queue",
            "WaitExpired",
        ),
        "the node's storage is taken": (
            lambda: scene().pending_pod(
                "0/1 nodes are available: 1 node(s) did not have enough free storage."
            ),
            "NodesBusy",
            "queue",
            "WaitExpired",
        ),
        "the devices that DRA hands out are taken": (
            lambda: scene(ingestion=WANTS_GPU).pending_pod(
                "0/1 nodes are available: 1 cannot allocate all claims."
            ),
            "NodesBusy",
            "queue",
            "WaitExpired",
        ),
        "no node has a GPU": (
            lambda: scene(ingestion=WANTS_GPU).pending_pod(NO_GPU),
            "Unschedulable",
            "unschedulable",
            "Unschedulable",
        ),
        "no node matches": (
            lambda: scene().pending_pod(NO_MATCH),
            "Unschedulable",
            "unschedulable",
            "Unschedulable",
        ),
        "a quota refuses the pod": (
            lambda: scene().job().warned("s-ingestion", QUOTA),
            "QuotaExceeded",
            "quota",
            "QuotaExceeded",
        ),
        "a webhook is down": (
            lambda: scene().job().warned("s-ingestion", f"Error creating: {WEBHOOK_DOWN}"),
            "AdmissionRefused",
            "unschedulable",
            "AdmissionRefused",
        ),
        "the service account is missing": (
            lambda: scene().job().warned("s-ingestion", NO_ACCOUNT),
            "AdmissionRefused",
            "unschedulable",
            "AdmissionRefused",
        ),
        "a claim is missing": (
            lambda: scene().pending_pod(NO_CLAIM),
            "StorageUnavailable",
            "storage",
            "StorageUnavailable",
        ),
        "the StorageClass is missing": (
            lambda: scene().pending_pod().claim(bound=False).warned("s-workspace", NO_CLASS),
            "StorageUnavailable",
            "storage",
            "StorageUnavailable",
        ),
        "the kubelet is silent": (
            lambda: scene().pod(CREATING, CREATING),
            "Starting",
            "preparation",
            "WaitExpired",
        ),
        "the downloads go on": (lambda: scene().pod(), "Preparing", "preparation", "WaitExpired"),
        "the pull goes on": (
            lambda: scene().pod(program=CREATING).prepared(),
            "PullingImage",
            "preparation",
            "WaitExpired",
        ),
        "the gateway is not ready": (
            lambda: scene().pod().sees(gateway_ready=False),
            "GatewayNotReady",
            "preparation",
            "WaitExpired",
        ),
    },
)
def test_a_trouble_that_may_pass_is_waited_for_until_its_own_deadline(trouble, waits, timeout, ends):
    # Some deadlines count from the attempt's start, and some from when the trouble is first believed.
    troubled = trouble()
    assert troubled.step(10).reason == waits
    assert not troubled.step(TIMEOUTS[timeout] - 11).phase.final
    status = troubled.step(11)
    assert (status.phase, status.reason, status.fault) == ("Failed", ends, "Cluster")


@table(
    ("trouble", "reason", "fault", "words"),
    {
        "the API server finds the Job invalid": (
            lambda: refused(422, 'Job.batch "s-ingestion" is invalid: requests: Invalid value: "2Gi"'),
            "InvalidSpec",
            "Organizer",
            "Invalid value",
        ),
        "a webhook denies the Job": (
            lambda: refused(400, 'admission webhook "policy.test" denied the request: no owner label'),
            "AdmissionRefused",
            "Cluster",
            "no owner label",
        ),
        "Pod Security refuses the pod": (
            lambda: scene().job().warned("s-ingestion", POD_SECURITY),
            "AdmissionRefused",
            "Cluster",
            "violates PodSecurity",
        ),
        "OpenShift refuses the pod": (
            lambda: scene().job().warned("s-ingestion", FORBIDDEN + "not usable by user or serviceaccount"),
            "AdmissionRefused",
            "Cluster",
            "not usable",
        ),
        "the image's user does not exist": (
            lambda: scene().pod(program=Container(reason="CreateContainerError", message="no users found")),
            "ProgramNotStarted",
            "Organizer",
            "python:3.11-slim has a USER that is not in its /etc/passwd",
        ),
        "the image is for another platform than only some nodes have": (
            lambda: (
                scene()
                .nodes(node(labels={ARCH: "arm64"}), node("other", labels={ARCH: "amd64"}))
                .pod(program=pulling("ErrImagePull", "no match for platform in manifest"))
            ),
            "ImagePullFailed",
            "Cluster",
            "placement.nodeSelector",
        ),
        "the image does not exist": (
            lambda: scene().pod(program=pulling("ErrImagePull", "registry.test/a:1: not found")),
            "ImagePullFailed",
            "Organizer",
            "not found",
        ),
        "the image is private": (
            lambda: scene().pod(program=pulling("ImagePullBackOff", "pull access denied")),
            "ImagePullFailed",
            "Organizer",
            "access denied",
        ),
        "the image is for another platform": (
            lambda: scene().pod(program=pulling("ErrImagePull", "no match for platform in manifest")),
            "ImagePullFailed",
            "Organizer",
            "platform",
        ),
        "the image's name is malformed": (
            lambda: scene().pod(program=Container(reason="InvalidImageName", message="must be lowercase")),
            "ImagePullFailed",
            "Organizer",
            "lowercase",
        ),
        "the operator's own image does not exist": (
            lambda: scene().pod(pulling("ErrImagePull", "not found"), CREATING),
            "ImagePullFailed",
            "Cluster",
            "the operator's image",
        ),
        "the ENTRYPOINT ignores its arguments": (
            lambda: scene().pod(program=EXITED).prepared(),
            "ProgramNotStarted",
            "Organizer",
            "spec.entrypoint",
        ),
        "the ENTRYPOINT is not in the image": (
            lambda: scene().pod(program=Container(START, 128, "StartError", "no such file")).prepared(),
            "ProgramNotStarted",
            "Organizer",
            "no such file",
        ),
        "the ENTRYPOINT runs out of memory": (
            lambda: scene().pod(program=Container(START, 137, "OOMKilled")).prepared(),
            "OutOfMemory",
            "Organizer",
            "before the program started",
        ),
        "a claim lacks its folder": (
            lambda: scene(volumes={"data": {"name": "site", "path": "2029"}}).pod(preflight_code=64),
            "InvalidSpec",
            "Organizer",
            "site has no folder '2029'",
        ),
    },
)
def test_a_trouble_that_cannot_pass_fails_within_seconds(trouble, reason, fault, words):
    status = trouble().step(10)
    assert (status.phase, status.reason, status.fault, status.retries) == ("Failed", reason, fault, [])
    assert words in status.message


def test_an_entrypoint_that_never_gets_to_its_arguments_is_the_organizers_fault():
    busy = scene().pod().prepared().after()
    assert busy.step(TIMEOUTS["entrypoint"] - 1).reason == "Preparing"
    assert (busy.step(1).reason, busy.status.fault) == ("ProgramNotStarted", "Organizer")


@table(
    ("code", "message", "waits"),
    {
        "a full quota": (403, "exceeded quota: small", "QuotaExceeded"),
        "a quota that is not counted yet": (403, "status unknown for quota: small", "QuotaExceeded"),
        "a name that is still taken": (409, "the name is still taken", "AdmissionRefused"),
        "a webhook that is down": (500, WEBHOOK_DOWN, "AdmissionRefused"),
    },
)
def test_a_refusal_that_may_pass_gives_up_the_turn_and_is_tried_again_soon(code, message, waits):
    waiting = refused(code, message)
    status = waiting.step()
    assert status.reason == waits
    assert status.stages["ingestion"].blocked
    assert waiting.decision.create == "ingestion"
    assert 0 < (waiting.decision.requeue_at - START).total_seconds() <= 30


@table(
    "complaint",
    {
        "of the scheduler": lambda: scene().pending_pod(NO_CLAIM),
        "of the Job controller": lambda: scene().job().warned("s-ingestion", POD_SECURITY),
        "of the kubelet": lambda: scene().pod(CREATING, CREATING).warned("s-ingestion-pod", NO_MOUNT),
    },
)
def test_a_complaint_in_the_first_second_is_not_believed_yet(complaint):
    status = complaint().step(1)
    assert status.reason == "Starting"
    assert not status.stages["ingestion"].blocked


def test_a_back_off_keeps_the_cause_that_the_first_pull_gave():
    waiting = scene().pod(program=pulling("ErrImagePull", "i/o timeout"))
    waiting.pod(program=Container(reason="ImagePullBackOff", message='Back-off pulling image "a:1"'))
    assert "i/o timeout" in waiting.step().message


def test_a_registrys_signed_url_is_not_shown():
    failure = pulling("ErrImagePull", 'Get "https://blobs.test/layer?Signature=SIGNED": i/o timeout')
    status = scene().pod(program=failure).step()
    assert status.reason == "ImagePullFailed"
    assert "SIGNED" not in status.model_dump_json()
