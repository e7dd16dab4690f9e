"""The errors that keep a scheduled pod from starting, and when each one ends the attempt.

The kubelet writes a pod's status only between its tries, and nothing withdraws a Warning Event. An error
therefore stays visible while the next try succeeds, which for a large image takes many minutes. So an error
ends an attempt only if it is reported again after its timeout.
"""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

from codabench_operator.api import names
from codabench_operator.api.reports import Cause
from codabench_operator.api.status import StageStatus
from codabench_operator.controller.cluster_objects import RUNNER, Container, Pod, WarningEvent
from codabench_operator.controller.decide.decision import Decision
from codabench_operator.controller.decide.images import PULL_ERRORS
from codabench_operator.notes import capital
from codabench_operator.reasons import Fault, Reason, Wait, duration_text
from codabench_operator.service.logs import without_urls

# The kubelet's rate limit lets a lasting error through at least every five minutes.
STALE_WARNING_SECONDS = 360

_CREATE_ERRORS = ("CreateContainerConfigError", "CreateContainerError")
_NO_SUCH_IMAGE = re.compile(
    "not found|manifest unknown|denied|unauthorized|authorization failed|no basic auth|no match for platform"
    "|unsupported (image-specific operation|config media type)|mismatched image rootfs",
    re.I,
)
# Errors of the node's own disk or content store can have the words above too.
_NODE_PULL_ERROR = re.compile("permission denied|content digest|snapshot", re.I)
_REFERENCE = re.compile(r'"[^" ]*"|\S+[/:]\S+')
_BAD_USER = re.compile("runAsNonRoot|no users found|no groups found|unable to find (user|group)")
_PULL_PREAMBLE = re.compile(r'rpc error: code = \w+ desc = |failed to [a-z ]+ (image|reference) "[^"]*": ')


class TransientError(NamedTuple):
    """An error that the kubelet will retry."""

    reason: Reason | Wait
    message: str
    timeout: int
    reported: datetime | None  # The kubelet does not always say when the error last occurred.


def image_of(decision: Decision, container: str) -> tuple[str, Fault]:
    """Returns the words for a container's image, and the party that chose it."""
    submission = decision.submission
    if container in (RUNNER, "models"):
        return "the operator's image", Fault.CLUSTER
    if submission.has_own_image(container):
        return f"the submission's image {submission.image(container)}", Fault.PARTICIPANT
    return f"the image {submission.spec.image}", Fault.ORGANIZER


def permanent(decision: Decision, pod: Pod) -> Cause | None:
    """Returns an error that no further try can mend, if a container has one."""
    for name, container in pod.containers.items():
        image, fault = image_of(decision, name)
        if container.reason in _CREATE_ERRORS and _BAD_USER.search(container.message):
            image = capital(image)
            message = (
                f"{image} has a USER that is not in its /etc/passwd or /etc/group. Add it, or use a number."
            )
            if "runAsNonRoot" in container.message:
                message = (
                    f"{image} must run as a numeric user other than root here. Set its USER, or runs.user."
                )
            return Cause(reason=Reason.PROGRAM_NOT_STARTED, message=message, fault=fault)
        if not _cannot_be_pulled(container):
            continue
        message = _pull_message(decision, name, container)
        architectures = {it.labels.get(names.ARCHITECTURE_LABEL) for it in decision.seen.nodes.values()}
        if "no match for platform" in container.message and len(architectures) > 1:
            message += f". The nodes differ in {names.ARCHITECTURE_LABEL}: set it in placement.nodeSelector."
            fault = Fault.CLUSTER
        elif container.reason == "ErrImageNeverPull":
            fault = Fault.CLUSTER
        return Cause(reason=Reason.IMAGE_PULL_FAILED, message=message, fault=fault)
    return None


def transient(
    decision: Decision, current: StageStatus, pod: Pod, warning: WarningEvent | None, *, has_runner: bool
) -> TransientError | None:
    """Returns the error that the pod shows. It records a pull error, in order to recognize the next one."""
    timeouts = decision.timeouts
    for name, container in pod.containers.items():
        if container.reason in PULL_ERRORS:
            # Each failed pull shows first as an error and then as a back-off.
            is_new = container.reason not in (current.pull_error, "ImagePullBackOff")
            current.pull_error = container.reason
            message = _pull_message(decision, name, container)
            reported = decision.seen.now if is_new else None
            return TransientError(Reason.IMAGE_PULL_FAILED, message, timeouts.image_pull, reported)
        reported = warning.time if warning else None  # The next two show no back-off between tries.
        if container.reason == "ImageInspectError":
            message = _pull_message(decision, name, container)
            return TransientError(Reason.IMAGE_PULL_FAILED, message, timeouts.image_pull, reported)
        if container.reason in _CREATE_ERRORS:
            message = f"The node cannot make the container {name}: {container.message}"
            return TransientError(Reason.POD_LOST, message, timeouts.container, reported)
    if has_runner or not warning:
        return None
    if "Multi-Attach" in warning.message:  # The kubelet warns once, and waits until the other pod ends.
        message = f"Waiting for a volume that a pod on another node holds: {warning.message}"
        return TransientError(Wait.VOLUME_IN_USE, message, timeouts.storage, None)
    if is_stale(decision, warning):
        return None
    if "volume" in warning.message.lower():
        message = f"Waiting for a volume: {warning.message}"
        return TransientError(Reason.STORAGE_UNAVAILABLE, message, timeouts.storage, warning.time)
    message = f"The node cannot start the pod: {warning.message}"
    return TransientError(Reason.POD_LOST, message, timeouts.container, warning.time)


def wait_out(decision: Decision, current: StageStatus, error: TransientError) -> Cause | None:
    """Shows the error, and returns a transient cause once it is known to last."""
    assert current.schedule_time
    since = decision.set_reason(error.reason, error.message, warning=True)
    lasts = error.reported is not None and error.reported >= since + timedelta(seconds=error.timeout)
    if not (lasts or decision.elapsed_or_requeue(current.schedule_time, decision.timeouts.preparation)):
        return None
    waited = duration_text(round((decision.seen.now - since).total_seconds()))
    reason = Reason.STORAGE_UNAVAILABLE if error.reason is Wait.VOLUME_IN_USE else error.reason
    message = f"Gave up after {waited}. {error.message}"
    return Cause(reason=reason, message=message, fault=Fault.CLUSTER, transient=True)


def is_stale(decision: Decision, warning: WarningEvent) -> bool:
    return decision.elapsed_or_requeue(warning.time, STALE_WARNING_SECONDS)


def _cannot_be_pulled(container: Container) -> bool:
    if container.reason in PULL_ERRORS:
        words = _REFERENCE.sub("", container.message)  # An image can be named `denied` or `app:snapshot`.
        return bool(_NO_SUCH_IMAGE.search(words) and not _NODE_PULL_ERROR.search(words))
    return container.reason in ("InvalidImageName", "ErrImageNeverPull")


def _pull_message(decision: Decision, name: str, container: Container) -> str:
    status = decision.status
    is_backing_off = container.reason == "ImagePullBackOff" and status.reason == Reason.IMAGE_PULL_FAILED
    if is_backing_off and status.public_message:
        return status.public_message  # Before Kubernetes 1.32, a back-off does not give its cause.
    image, _ = image_of(decision, name)
    return f"Could not pull {image}: {_PULL_PREAMBLE.sub('', without_urls(container.message))}"
