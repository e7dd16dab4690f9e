"""Diagnosis of an attempt whose programs have not started: what it waits for, and when it times out."""

import re
from datetime import timedelta

from codabench_operator.api.policy import NetworkMode
from codabench_operator.api.reports import Cause
from codabench_operator.api.status import StageStatus
from codabench_operator.controller.cluster_objects import RUNNER, Container, Pod, WarningEvent
from codabench_operator.controller.decide import kubelet_errors, placement
from codabench_operator.controller.decide.decision import GATEWAY_NOT_READY, CreateError, Decision
from codabench_operator.notes import capital
from codabench_operator.protocol import SHIM, Stage
from codabench_operator.reasons import NOT_ISOLATED, Fault, Reason, Wait, duration_text

# A starting pod often gets transient warnings, so they are ignored for this long.
STARTUP_GRACE_SECONDS = 4

_ABOUT_VOLUMES = re.compile("persistentvolumeclaim|VolumeBinding|storage ?class", re.I)
_NO_ACCOUNT = re.compile('error looking up service account|serviceaccount "[^"]*" not found')
_LACKS_ROOM = re.compile(
    "Insufficient|Too many pods|max volume count|enough free storage|pods? anti-affinity"
)
_DEVICES_TAKEN = "cannot allocate all claims"  # No node lists such devices as allocatable.


def check(decision: Decision, stage: Stage, current: StageStatus, pod: Pod | None) -> Cause | None:
    """Records what the attempt waits for, or returns the reason why it cannot start."""
    seen, timeouts = decision.seen, decision.timeouts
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
            status = 500 if "Internal error" in warning.message else 403
            return _handle_create_error(decision, CreateError(status, warning.message))
    elif _check_unscheduled_pod(decision, stage, current, pod):
        current.blocked = True
        return None
    decision.set_reason(Wait.STARTING, f"Starting the Job {current.job}.")
    return None


def _handle_create_error(decision: Decision, create_error: CreateError) -> Cause | None:
    timeouts, error = decision.timeouts, create_error.message
    if "exceeded quota" in error or "status unknown for quota" in error:
        message = f"Waiting for room in a quota: {error}"
        decision.wait_or_fail(
            Reason.QUOTA_EXCEEDED, message, limit=timeouts.quota, then=Reason.QUOTA_EXCEEDED
        )
    elif create_error.status == 409 or create_error.status >= 500 or _NO_ACCOUNT.search(error):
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
    timeouts, workspace = decision.timeouts, decision.status.workspace
    assert workspace
    claim = decision.seen.claims.get(workspace.claim_name)
    storage = _latest_warning(decision, current, claim.uid) if claim and not claim.bound else None
    if storage and kubelet_errors.is_stale(decision, storage):
        storage = None
    if not (storage or pod.unschedulable):
        return False
    if not decision.elapsed_or_requeue(current.create_time, STARTUP_GRACE_SECONDS):
        return False
    # The scheduler goes on to say what it tried in vain.
    error = re.split(" preemption:| no new claims to deallocate", pod.unschedulable)[0]
    is_busy = _LACKS_ROOM.search(error) and placement.fits_when_idle(decision, stage, pod)
    if storage or _ABOUT_VOLUMES.search(error):
        reason = Reason.STORAGE_UNAVAILABLE
        message = f"Waiting for a volume: {storage.message if storage else error}"
        decision.wait_or_fail(reason, message, limit=timeouts.storage, then=reason)
    elif is_busy or _DEVICES_TAKEN in error:
        decision.set_reason(Wait.NODES_BUSY, f"Waiting for room on a node: {error}")
    else:
        message = f"No node can run the pod: {error}"
        decision.wait_or_fail(
            Reason.UNSCHEDULABLE, message, limit=timeouts.unschedulable, then=Reason.UNSCHEDULABLE
        )
    return True


def _check_scheduled_pod(decision: Decision, stage: Stage, current: StageStatus, pod: Pod) -> Cause | None:
    seen, timeouts = decision.seen, decision.timeouts
    report = decision.status.report(stage)
    # The runner's first call can arrive long before the kubelet's status does.
    has_runner = bool(pod.container(RUNNER).started or (report and report.pod_uid))
    warning = _latest_warning(decision, current, pod.uid)
    if cause := kubelet_errors.permanent(decision, pod):
        return cause
    if error := kubelet_errors.transient(decision, current, pod, warning, has_runner=has_runner):
        current.blocked = True
        return kubelet_errors.wait_out(decision, current, error)
    if current.blocked and not seen.has_turn_for(stage):
        decision.wait_for_turn(stage)
        return None
    if current.blocked:
        current.blocked, current.schedule_time = False, seen.now

    if report and report.exposed:
        return _wait_for_isolation(decision)
    assert current.schedule_time
    if decision.elapsed_or_requeue(current.schedule_time, timeouts.preparation):
        waited = f"Gave up after {duration_text(timeouts.preparation)}. {decision.status.public_message}"
        return Cause(reason=Reason.WAIT_EXPIRED, message=waited)
    if pod.container(RUNNER).started and not seen.gateway_ready:
        decision.set_reason(Wait.GATEWAY_NOT_READY, GATEWAY_NOT_READY, warning=True)
    elif report and report.prepared_time:
        return _wait_for_entrypoint(decision, pod)
    elif pod.container(RUNNER).started:
        message = f"Fetching and checking what the {stage} stage needs, on {pod.node}."
        decision.set_reason(Wait.PREPARING, message)
    else:
        decision.set_reason(Wait.STARTING, f"Starting the Job {current.job}.")
    return None


def _wait_for_isolation(decision: Decision) -> Cause | None:
    status, limit = decision.status, decision.timeouts.queue
    assert status.policy
    assert status.start_time
    message = NOT_ISOLATED
    if status.policy.network.mode is NetworkMode.INTERNET:
        message += (
            " A site that accepts programs reaching its network sets policy.network.mode: Unrestricted."
        )
    decision.set_reason(Reason.NETWORK_NOT_ISOLATED, message, warning=True)
    if not decision.elapsed_or_requeue(status.start_time, limit):
        return None
    return Cause(
        reason=Reason.NETWORK_NOT_ISOLATED, message=f"Gave up after {duration_text(limit)}. {message}"
    )


def _wait_for_entrypoint(decision: Decision, pod: Pod) -> Cause | None:
    """Handles a pod whose runner is ready, but in which a program's shim has not started."""
    limit = decision.timeouts.entrypoint
    programs = {name: container for name, container in pod.containers.items() if name != RUNNER}
    # The program that matters is one that has ended, or else one that has not started, or else the last.
    name = min(reversed(programs), key=lambda it: (not programs[it].ended, bool(programs[it].started)))
    program, (image, fault) = programs[name], kubelet_errors.image_of(decision, name)
    if program.ended:
        if _lacked_the_shim(program, pod.container(RUNNER)):
            message = f"The node {pod.node} started a program's container before it could start the runner."
            return Cause(reason=Reason.POD_LOST, message=message, fault=Fault.CLUSTER, transient=True)
        if program.reason == "OOMKilled":
            message = f"{capital(image)} ran out of memory before the program started."
            return Cause(reason=Reason.OUT_OF_MEMORY, message=message, fault=fault)
        what = f"exited with code {program.exit_code}"
        if program.message:
            what = f"could not be started ({program.message})"
    elif not program.started:
        decision.set_reason(Wait.PULLING_IMAGE, f"Pulling {image} on {pod.node}.")
        return None
    else:
        since = decision.set_reason(Wait.PREPARING, f"Waiting for the ENTRYPOINT of {image}.")
        if not decision.elapsed_or_requeue(since, limit):
            return None
        what = f"is still busy after {duration_text(limit)}"
    decision.needs_live_read = True
    message = f"The ENTRYPOINT of {image} {what}, and did not run its arguments. Set spec.entrypoint."
    if fault is not Fault.ORGANIZER:
        message = f"No program can run in {image}: its container {what}."
    return Cause(reason=Reason.PROGRAM_NOT_STARTED, message=message, fault=fault)


def _lacked_the_shim(program: Container, runner: Container) -> bool:
    """Whether a container ended before the runner, which the kubelet skips if it fails, gave it the shim."""
    if re.search(rf"{re.escape(SHIM)}[-\w]*/", program.message) or not runner.started:
        return True
    return program.finished is not None and program.finished < runner.started


def _latest_warning(decision: Decision, current: StageStatus, uid: str) -> WarningEvent | None:
    """Returns the object's latest Warning Event, since some failures appear nowhere else."""
    warning = decision.seen.warnings.get(uid)
    if warning and decision.elapsed_or_requeue(current.create_time, STARTUP_GRACE_SECONDS):
        return warning
    return None


def _requeue_with_backoff(decision: Decision, current: StageStatus) -> None:
    waited = (decision.seen.now - current.create_time).total_seconds()
    decision.requeue(decision.seen.now + timedelta(seconds=min(max(waited / 4, 1), 30)))
