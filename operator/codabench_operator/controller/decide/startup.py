"""Diagnosis of an attempt whose programs have not started: what it waits for, and when it times out."""

import re
from datetime import timedelta

from codabench_operator.api.status import Cause, StageStatus
from codabench_operator.controller.decide import images, placement
from codabench_operator.controller.decide.decision import GATEWAY_NOT_READY, CreateError, Decision
from codabench_operator.controller.views import RUNNER, Container, Pod
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Fault, Reason, Wait, duration_text
from codabench_operator.service.logs import without_urls

# A starting pod often gets transient warnings, so they are ignored for this long.
STARTUP_GRACE_SECONDS = 4
BAD_CONFIGURATION_SECONDS = 15

_PULL_ERRORS = (*images.PULL_ERRORS, "InvalidImageName", "ErrImageNeverPull")
_CONTAINER_ERRORS = (*_PULL_ERRORS, "CreateContainerConfigError", "CreateContainerError")
_PERMANENT_PULL_ERROR = re.compile(
    "not found|manifest unknown|denied|unauthorized|authorization failed|no basic auth|no match for platform",
    re.I,
)
_PULL_PREAMBLE = re.compile(r'rpc error: code = \w+ desc = |failed to [a-z ]+ (image|reference) "[^"]*": ')
_ABOUT_VOLUMES = re.compile("persistentvolumeclaim|VolumeBinding|storage ?class", re.I)


def check(decision: Decision, stage: Stage, current: StageStatus, pod: Pod | None) -> Cause | None:
    """Records what the attempt waits for, or returns the reason why it cannot start."""
    seen, timeouts = decision.seen, decision.settings.timeouts
    job = seen.jobs.get(current.job)
    if pod and current.schedule_time:
        return _check_scheduled_pod(decision, stage, current, pod)
    if decision.elapsed_or_requeue(current.create_time, timeouts.queue):
        waited = f"Gave up after {duration_text(timeouts.queue)}. {decision.status.public_message}"
        return Cause(reason=Reason.WAIT_EXPIRED, message=waited)

    if not job:
        decision.create = stage
        if seen.create_error:
            current.blocked = True
            _requeue_with_backoff(decision, current)
            return _handle_create_error(decision, seen.create_error)
    elif job.suspended or (pod and pod.gated):
        current.blocked = True
        decision.set_reason(Wait.SUSPENDED, f"The Job {job.name} is suspended, and waits to be admitted.")
        return None
    elif not pod:
        if warning := _latest_warning(decision, current, job.uid):
            current.blocked = True
            status = 500 if "Internal error" in warning else 403
            return _handle_create_error(decision, CreateError(status, warning))
    elif _check_unscheduled_pod(decision, stage, current, pod):
        current.blocked = True
        return None
    decision.set_reason(Wait.STARTING, f"Starting the Job {current.job}.")
    return None


def _handle_create_error(decision: Decision, create_error: CreateError) -> Cause | None:
    timeouts, error = decision.settings.timeouts, create_error.message
    if "exceeded quota" in error or "status unknown for quota" in error:
        message = f"Waiting for room in a quota: {error}"
        decision.wait_or_fail(
            Reason.QUOTA_EXCEEDED, message, limit=timeouts.quota, then=Reason.QUOTA_EXCEEDED
        )
    elif create_error.status == 409 or create_error.status >= 500 or "serviceaccount" in error.lower():
        message = f"Waiting for the cluster to accept the run: {error}"
        decision.wait_or_fail(
            Reason.ADMISSION_REFUSED, message, limit=timeouts.unschedulable, then=Reason.ADMISSION_REFUSED
        )
    elif create_error.status == 422 and " is invalid" in error:
        return Cause(
            reason=Reason.INVALID_SPEC, message=f"The spec makes no valid pod: {error}", fault=Fault.ORGANIZER
        )
    else:
        return Cause(reason=Reason.ADMISSION_REFUSED, message=f"The cluster refused the run: {error}")
    return None


def _check_unscheduled_pod(decision: Decision, stage: Stage, current: StageStatus, pod: Pod) -> bool:
    timeouts, workspace = decision.settings.timeouts, decision.status.workspace
    assert workspace
    claim = decision.seen.claims.get(workspace.claim_name)
    storage = _latest_warning(decision, current, claim.uid) if claim and not claim.bound else ""
    if not (storage or pod.unschedulable):
        return False
    if not decision.elapsed_or_requeue(current.create_time, STARTUP_GRACE_SECONDS):
        return False
    error = pod.unschedulable.partition(" preemption:")[0]
    if storage or _ABOUT_VOLUMES.search(error):
        _wait_for_storage(decision, storage or error)
    elif re.search("Insufficient|Too many pods", error) and placement.fits_when_idle(decision, stage):
        decision.set_reason(Wait.NODES_BUSY, f"Waiting for room on a node: {error}")
    else:
        message = f"No node can run the pod: {error}"
        decision.wait_or_fail(
            Reason.UNSCHEDULABLE, message, limit=timeouts.unschedulable, then=Reason.UNSCHEDULABLE
        )
    return True


def _wait_for_storage(decision: Decision, error: str) -> None:
    message, reason = f"Waiting for a volume: {error}", Reason.STORAGE_UNAVAILABLE
    decision.wait_or_fail(reason, message, limit=decision.settings.timeouts.storage, then=reason)


def _check_scheduled_pod(decision: Decision, stage: Stage, current: StageStatus, pod: Pod) -> Cause | None:
    seen, timeouts = decision.seen, decision.settings.timeouts
    report = decision.status.report(stage)
    stuck = next((name for name, it in pod.containers.items() if it.reason in _CONTAINER_ERRORS), None)
    if stuck:
        current.blocked = True
        return _handle_container_error(decision, stuck, pod)
    # The runner's report can arrive before the kubelet's status does.
    has_runner = pod.container(RUNNER).started or (report and report.prepared_time)
    if not has_runner and (warning := _latest_warning(decision, current, pod.uid)):
        current.blocked = True
        _handle_pod_warning(decision, warning)
        return None
    if current.blocked and not seen.has_turn:
        decision.wait_for_turn(stage)
        return None
    if current.blocked:
        current.blocked, current.schedule_time = False, seen.now

    assert current.schedule_time
    if decision.elapsed_or_requeue(current.schedule_time, timeouts.preparation):
        waited = f"Gave up after {duration_text(timeouts.preparation)}. {decision.status.public_message}"
        return Cause(reason=Reason.WAIT_EXPIRED, message=waited)
    if pod.container(RUNNER).started and not seen.gateway_ready:
        decision.set_reason(Wait.GATEWAY_NOT_READY, GATEWAY_NOT_READY, warning=True)
    elif report and report.prepared_time:
        return _wait_for_entrypoint(decision, pod)
    elif pod.container(RUNNER).started:
        decision.set_reason(
            Wait.PREPARING, f"Fetching and checking what the {stage} stage needs, on {pod.node}."
        )
    else:
        decision.set_reason(Wait.STARTING, f"Starting the Job {current.job}.")
    return None


def _handle_container_error(decision: Decision, name: str, pod: Pod) -> Cause | None:
    container = pod.container(name)
    if container.reason in _PULL_ERRORS:
        return _handle_pull_error(decision, name, container)
    message, reason = f"The container {name} cannot be made: {container.message}", Reason.PROGRAM_NOT_STARTED
    decision.wait_or_fail(reason, message, limit=BAD_CONFIGURATION_SECONDS, then=reason)
    return None


def _handle_pod_warning(decision: Decision, warning: str) -> None:
    if re.search("volume", warning, re.I):
        _wait_for_storage(decision, warning)
    else:
        message, limit = f"The node cannot start the pod: {warning}", decision.settings.timeouts.unschedulable
        decision.wait_or_fail(Reason.POD_LOST, message, limit=limit, then=Reason.POD_LOST)


def _handle_pull_error(decision: Decision, name: str, container: Container) -> Cause | None:
    image = "the operator's image" if name == RUNNER else f"the image {decision.submission.spec.image}"
    message = f"Could not pull {image}: {_PULL_PREAMBLE.sub('', without_urls(container.message))}"
    if container.reason == "ImagePullBackOff" and decision.status.reason == Reason.IMAGE_PULL_FAILED:
        # Before Kubernetes 1.32, only the first pull error gives the cause.
        message = decision.status.public_message or message
    cannot_be_pulled = container.reason in ("InvalidImageName", "ErrImageNeverPull")
    if cannot_be_pulled or _PERMANENT_PULL_ERROR.search(container.message):
        fault = Fault.CLUSTER if name == RUNNER else Fault.ORGANIZER
        return Cause(reason=Reason.IMAGE_PULL_FAILED, message=message, fault=fault)
    limit = decision.settings.timeouts.image_pull
    decision.wait_or_fail(Reason.IMAGE_PULL_FAILED, message, limit=limit, then=Reason.IMAGE_PULL_FAILED)
    return None


def _wait_for_entrypoint(decision: Decision, pod: Pod) -> Cause | None:
    """Handles a pod whose runner is ready, but in which a program's shim has not started."""
    image, limit = decision.submission.spec.image, decision.settings.timeouts.entrypoint
    programs = [container for name, container in pod.containers.items() if name != RUNNER]
    if ended := next((container for container in programs if container.ended), None):
        if ended.reason == "OOMKilled":
            message = f"The image {image} ran out of memory before the program started."
            return Cause(reason=Reason.OUT_OF_MEMORY, message=message, fault=Fault.ORGANIZER)
        what = f"exited with code {ended.exit_code}"
        if ended.message:
            what = f"could not be started ({ended.message})"
    elif not all(container.started for container in programs):
        decision.set_reason(Wait.PULLING_IMAGE, f"Pulling the image {image} on {pod.node}.")
        return None
    else:
        since = decision.set_reason(Wait.PREPARING, f"Waiting for the ENTRYPOINT of {image}.")
        if not decision.elapsed_or_requeue(since, limit):
            return None
        what = f"is still busy after {duration_text(limit)}"
    decision.needs_live_read = True
    message = (
        f"The ENTRYPOINT of the image {image} {what}, and did not run its arguments. Set spec.entrypoint."
    )
    return Cause(reason=Reason.PROGRAM_NOT_STARTED, message=message, fault=Fault.ORGANIZER)


def _latest_warning(decision: Decision, current: StageStatus, uid: str) -> str:
    """Returns the object's latest Warning Event, since some failures appear nowhere else."""
    warning = decision.seen.warnings.get(uid)
    if warning and decision.elapsed_or_requeue(current.create_time, STARTUP_GRACE_SECONDS):
        return without_urls(warning)
    return ""


def _requeue_with_backoff(decision: Decision, current: StageStatus) -> None:
    waited = (decision.seen.now - current.create_time).total_seconds()
    decision.requeue(decision.seen.now + timedelta(seconds=min(max(waited / 4, 1), 30)))
