"""The life cycle of a stage's attempts: starting one, tracking it, and retrying after a transient fault."""

import re

from codabench_operator.api import names
from codabench_operator.api.policy import NetworkMode, Policy
from codabench_operator.api.reports import Cause
from codabench_operator.api.status import InheritedPlacement, Phase, StageState, StageStatus, Workspace
from codabench_operator.controller.cluster_objects import Pod
from codabench_operator.controller.decide import (
    allocations,
    attempt_result,
    crowding,
    dataset,
    hand_over,
    holds,
    images,
    open_stages,
    startup,
    validation,
    whole_data,
)
from codabench_operator.controller.decide.decision import GATEWAY_NOT_READY, Decision, StageOutcome
from codabench_operator.controller.decide.retries import restart_in_new_workspace, retry, withdraw
from codabench_operator.controller.decide.workspace import check_workspace_and_node, has_predictions_to_lose
from codabench_operator.protocol import SETUP_PARTS, TITLES, Stage
from codabench_operator.reasons import Fault, Reason, Wait

RESOLVE_SECONDS = 10  # If the cache keys take longer than this, the Job is created without the cache.
CACHE_CLAIM_SECONDS = 120  # If a claim is still unbound after this long, it may be the cache's.
REHEARSAL_FAILED = "The rehearsal on the task's samples failed."
STOP_SECONDS = 300  # Clean-up force-deletes a pod long before.
_PHASES = {Stage.INGESTION: Phase.INGESTING, Stage.SCORING: Phase.SCORING}
_WHILE_RUNNING = {Stage.SETUP: Wait.SETTING_UP, Stage.REHEARSAL: Wait.REHEARSING}
_ABOUT_CACHE = re.compile(r'[".-]cache"')  # An error quotes the name of the cache's volume, claim or mount.


def reconcile_stage(decision: Decision, stage: Stage) -> StageOutcome:
    active = decision.status.latest(stage)
    if active and active.state is StageState.ENDED:
        return StageOutcome.ENDED
    pod = decision.seen.pod_of(active.job) if active else None
    if active:
        _note_progress(decision, stage, active, pod)
    if outcome := _replace_if_data_changed(decision, stage, active):
        return outcome
    if active and (outcome := _end_or_withdraw(decision, stage, active, pod)):
        return outcome
    has_started = active is not None and active.state is StageState.RUNNING
    if not has_started and (
        cause := validation.validate(decision.submission, decision.seen, decision.settings)
    ):
        decision.fail(cause)
        return StageOutcome.WAITING
    if outcome := check_workspace_and_node(decision, stage, pod):
        return outcome
    if active:
        return _track_progress(decision, stage, active, pod) or StageOutcome.WAITING
    return StageOutcome.CHANGED if _begin(decision, stage) else StageOutcome.WAITING


def _end_or_withdraw(
    decision: Decision, stage: Stage, active: StageStatus, pod: Pod | None
) -> StageOutcome | None:
    """Returns None if the attempt goes on."""
    if pod and (error := _cache_error(decision, stage, pod)):
        decision.status.cache_bypassed = True
        return withdraw(decision, active, f"The node's cache cannot be used ({error.rstrip('.')})")
    if pod and (outcome := open_stages.replace_if_stale(decision, stage, active, pod)):
        return outcome
    if result := attempt_result.evaluate(decision, stage, pod):
        # The result counts only if the data was whole until now, which a watch may be late to deny.
        decision.needs_live_read |= bool(whole_data.claims_to_watch(decision))
        if result.failure and holds.is_outage(decision, active, result.failure):
            return withdraw(decision, active, holds.STORE_IS_DOWN)
        return _end(decision, stage, result)
    if not (active.job_uid or pod) and holds.present_outage(decision):
        return withdraw(decision, active, holds.STORE_IS_DOWN)
    if why := _too_long_on_node(decision, stage, active):
        return withdraw(decision, active, why)
    if pod and images.refresh_failed(active, pod):
        decision.status.refresh_failed = True
        return withdraw(decision, active, "The image could not be pulled, and the node may have it already")
    if pod and decision.status.entry_digest and images.shared_digest_failed(decision.submission, pod):
        decision.status.entry_digest.state = "Unusable"
        return withdraw(decision, active, "The digest that the node reported is not the registry's")
    return None


def replace_if_too_open(decision: Decision, *, made_under: Policy) -> None:
    """Replaces a pod that was made under another policy. One that runs stays, unless it must lose network."""
    status = decision.status
    assert status.policy
    if _pod_policy(status.policy) == _pod_policy(made_under):
        return
    hand_over.give_up_ahead(decision)
    modes = list(NetworkMode)
    closes = modes.index(status.policy.network.mode) < modes.index(made_under.network.mode)
    for stage, current in status.stages.items():
        report = status.report(stage)
        has_started = current.state is StageState.RUNNING or bool(report and report.start_time)
        has_ended = current.state is StageState.ENDED or bool(report and report.result)
        if not has_ended and (closes or not has_started):
            withdraw(decision, current, "The policy has changed")


def _replace_if_data_changed(
    decision: Decision, stage: Stage, active: StageStatus | None
) -> StageOutcome | None:
    """Starts again from the first stage whose data has changed under it, if there is one."""
    ingestion = decision.status.latest(Stage.INGESTION)
    if ingestion and (folder := whole_data.changed_folder(decision, Stage.INGESTION)):
        withdraw(decision, active or ingestion, f"The data in {folder.text} has changed")
        restart_in_new_workspace(decision)
        return StageOutcome.CHANGED
    if active and (folder := whole_data.changed_folder(decision, stage)):
        return withdraw(decision, active, f"The data in {folder.text} has changed")
    return None


def _too_long_on_node(decision: Decision, stage: Stage, current: StageStatus) -> str | None:
    """Returns what a scheduled pod has waited so long for that its deadline could cut its programs off."""
    report = decision.status.report(stage)
    if current.blocked and decision.status.reason == Wait.QUEUED and not decision.seen.has_turn_for(stage):
        why = "No turn has come free"
    elif report and report.exposed:
        why = "Its NetworkPolicy is still not enforced"
    else:
        return None
    limit = decision.timeouts.preparation
    return (
        why if current.schedule_time and decision.elapsed_or_requeue(current.schedule_time, limit) else None
    )


def _cache_error(decision: Decision, stage: Stage, pod: Pod) -> str | None:
    """Returns why an attempt that has not started cannot use the node's cache, if it cannot."""
    report = decision.status.report(stage)
    warning = decision.seen.warnings.get(pod.uid)
    if not report or not report.datasets or report.start_time:
        return None
    failure = report.result.failure if report.result else None
    if failure and failure.transient and failure.reason == Reason.STORAGE_UNAVAILABLE:
        return failure.message  # The runner gives this reason for nothing else.
    if "unbound immediate" in pod.unschedulable:  # The scheduler does not say which claim it means.
        created = decision.status.stages[stage].create_time
        return pod.unschedulable if decision.elapsed_or_requeue(created, CACHE_CLAIM_SECONDS) else None
    errors = [pod.unschedulable, *(container.message for container in pod.containers.values())]
    if warning and not report.pod_uid:
        errors.append(warning.message)
    return next(filter(_ABOUT_CACHE.search, errors), None)


def _pod_policy(policy: Policy) -> tuple[object, ...]:
    """Returns the parts of a policy that are built into a pod and its runner's plan."""
    return policy.confidential, policy.network.mode, policy.mirror_logs


def _note_progress(decision: Decision, stage: Stage, current: StageStatus, pod: Pod | None) -> None:
    status, seen = decision.status, decision.seen
    assert status.workspace
    if claim := seen.claims.get(status.workspace.claim_name):
        status.workspace.uid = status.workspace.uid or claim.uid
    if job := seen.jobs.get(current.job):
        current.job_uid = current.job_uid or job.uid
    if pod and pod.node:
        # A pod's times are cut to whole seconds.
        scheduled = max(pod.scheduled or seen.now, current.create_time)
        status.node, current.schedule_time = pod.node, current.schedule_time or scheduled
        status.placement = InheritedPlacement(node_selector=pod.node_selector, tolerations=pod.tolerations)
        status.phase = _PHASES.get(stage, Phase.PENDING)
        allocations.open_for(status, stage, pod)
        current.image_digest = pod.image_digest or current.image_digest
        images.note_entry_digest(decision.submission, pod)
    if (report := status.report(stage)) and report.start_time:
        current.state, current.start_time, current.blocked = StageState.RUNNING, report.start_time, False


def take_turn(decision: Decision, stage: Stage) -> bool:
    """Returns whether the Submission may go on. If not, it waits or fails."""
    status, seen = decision.status, decision.seen
    if not status.start_time and _held_by_host(decision, stage):
        return False
    if not seen.has_turn_for(stage):
        decision.wait_for_turn(stage)
        return False
    if not status.start_time:
        status.start_time = seen.now
        status.volumes = decision.settings.volumes(decision.submission)
        status.writable_datasets = decision.settings.writable_datasets(decision.submission)
    return True


def _begin(decision: Decision, stage: Stage) -> StageStatus | None:
    submission, status, seen = decision.submission, decision.status, decision.seen
    earlier = status.stages.get(stage)
    if earlier and any(not pod.ended for pod in seen.pods):  # Clean-up is stopping them.
        message = "Waiting for the pod of the last attempt to stop."
        decision.wait_or_fail(Wait.RETRYING, message, limit=STOP_SECONDS)
        return None
    if dataset.awaits_name(decision) or whole_data.awaits_data(decision) or holds.awaits_store(decision):
        return None
    if not take_turn(decision, stage):
        return None

    whole_data.note_versions(decision)
    if not stage.is_open:
        status.notes += [note for note in open_stages.notes(decision) if note not in status.notes]
    status.since = None  # The next reason must count as a new one.
    status.workspace = status.workspace or Workspace(number=1, claim_name=names.workspace(submission.name, 1))
    status.phase = Phase.SCORING if stage is Stage.SCORING and status.node else Phase.PENDING
    ahead = status.scoring_ahead if stage is Stage.SCORING else None
    if ahead and not ahead.superseded:
        current = ahead.model_copy(update={"create_time": seen.now})
    else:
        current = hand_over.new_attempt(decision, stage, earlier or ahead)
    if stage is Stage.SCORING:
        status.scoring_ahead = None
    status.stages[stage] = current
    return current


def _held_by_host(decision: Decision, stage: Stage) -> bool:
    """Refuses a blocked participant's Submission, or holds back a paused one. Returns whether it did."""
    submission, control = decision.submission, decision.seen.control
    if not submission.origin and (block := control.block(submission.queue, submission.participant)):
        message = (
            f"The host of the compute worker does not run this participant's submissions. {block.message}"
        )
        decision.fail(Cause(reason=Reason.BLOCKED, message=message.strip(), fault=Fault.PARTICIPANT))
        return True
    if pause := control.pause(submission.queue):
        decision.wants_turn = stage  # A paused run keeps its place in line.
        message = f"The host of the compute worker has paused new runs. {pause.message}".strip()
        decision.wait_or_fail(Wait.PAUSED, message, limit=decision.timeouts.queue)
    return pause is not None


def _track_progress(
    decision: Decision, stage: Stage, current: StageStatus, pod: Pod | None
) -> StageOutcome | None:
    report = decision.status.report(stage)
    if holds.awaits_room(decision, current):
        return None
    if current.state is StageState.RESOLVING:
        resolved = report and report.datasets is not None
        if not resolved and not decision.elapsed_or_requeue(current.create_time, RESOLVE_SECONDS):
            decision.set_reason(Wait.STARTING, f"Starting the Job {current.job}.")
            return None
        current.state = StageState.STARTING

    if current.state is StageState.STARTING and not (report and report.result):
        cause = startup.check(decision, stage, current, pod)
        if cause and cause.transient:
            # Without predictions to lose, a new workspace lets the scheduler choose a healthier node.
            return retry(decision, stage, cause, new_workspace=not has_predictions_to_lose(decision, stage))
        if cause:
            return _end(decision, stage, attempt_result.AttemptResult(cause))
    elif pod and not pod.programs_ended:
        titles = [TITLES[role].lower() for role in decision.submission.roles(stage)]
        message = f"Running {' and '.join(titles)} on {pod.node}."
        decision.set_reason(_WHILE_RUNNING.get(stage, Wait.RUNNING), message)
    elif not decision.seen.gateway_ready:  # The work is done, so it is worth a long wait.
        decision.wait_or_fail(Wait.GATEWAY_NOT_READY, GATEWAY_NOT_READY, limit=decision.timeouts.queue)
    else:
        message = "Waiting for the runner to hand its results to the gateway."
        decision.wait_or_fail(Wait.COLLECTING, message, limit=decision.timeouts.preparation)
    return None


def _end(decision: Decision, stage: Stage, outcome: attempt_result.AttemptResult) -> StageOutcome:
    status = decision.status
    cause = outcome.failure
    result = decision.status.result(stage)
    if cause and cause.missing_source in SETUP_PARTS:
        return open_stages.fetch_again(decision, stage, cause)
    if cause and cause.transient:
        # A new workspace lets a crowded run take whichever node is empty first.
        may_move = cause.reason in crowding.REASONS and not has_predictions_to_lose(decision, stage)
        is_lost = cause.reason == Reason.PREDICTIONS_LOST
        return retry(decision, stage, cause, new_workspace=is_lost or may_move)
    if cause and stage is Stage.REHEARSAL:
        cause = cause.model_copy(update={"message": f"{REHEARSAL_FAILED} {cause.message}"})
    current = status.stages[stage]
    current.state, current.finish_time, current.failure = StageState.ENDED, decision.seen.now, cause
    current.exit_codes, current.programs = outcome.exit_codes, outcome.use or None
    notes = [*(result.notes if result else ()), *outcome.notes]
    status.notes += [note for note in notes if note not in status.notes]
    if stage.is_open and not cause:
        return open_stages.move_on(decision, current)
    if result and result.has_command and not cause:
        # This pod did not ask for ingestion's resources, so its node may not suit the command.
        status.runs_command = True
        restart_in_new_workspace(decision)
        return StageOutcome.CHANGED
    return StageOutcome.ENDED
