"""The life cycle of a stage's attempts: starting one, tracking it, and retrying after a transient fault."""

import re

from codabench_operator.api import names
from codabench_operator.api.policy import Policy
from codabench_operator.api.reports import Cause
from codabench_operator.api.status import InheritedPlacement, Phase, Retry, StageState, StageStatus, Workspace
from codabench_operator.controller.decide import (
    allocations,
    attempt_result,
    hand_over,
    images,
    placement,
    startup,
    validation,
)
from codabench_operator.controller.decide.decision import GATEWAY_NOT_READY, Decision, Event
from codabench_operator.controller.views import RUNNER, Pod
from codabench_operator.protocol import TITLES, Stage
from codabench_operator.reasons import Fault, Reason, Wait

RESOLVE_SECONDS = 10  # If the cache keys take longer than this, the Job is created without the cache.
CACHE_CLAIM_SECONDS = 120  # If a claim is still unbound after this long, it may be the cache's.
STOP_SECONDS = 300  # This is well beyond the time at which clean-up force-deletes the pod.
_ABOUT_CACHE = re.compile(r'[".-]cache"')  # This matches the name of its volume, its claim or their mount.


def reconcile_stage(decision: Decision, stage: Stage) -> None:
    status = decision.status
    current = status.stages.get(stage)
    if current and not current.superseded and current.state is StageState.ENDED:
        return None
    active = current if current and not current.superseded else None
    pod = decision.seen.pod_of(active.job) if active else None
    if active:
        _note_progress(decision, stage, active, pod)
    if active and pod and (error := _cache_error(decision, stage, pod)):
        status.cache_bypassed = True
        _withdraw(decision, active, f"The node's cache cannot be used ({error.rstrip('.')})")
        active, pod = None, None
    if active and (outcome := attempt_result.evaluate(decision, stage, pod)):
        return _end(decision, stage, outcome)
    if active and _waited_too_long_on_node(decision, active):
        _withdraw(decision, active, "No turn has come free")
        active, pod = None, None
    if active and pod and images.refresh_failed(active, pod):
        status.refresh_failed = True
        _withdraw(decision, active, "The image could not be pulled, and the node may have it already")
        active, pod = None, None
    if not active or active.state is not StageState.RUNNING:
        violation = validation.validate(decision.submission, decision.seen, decision.settings)
        if violation:
            return decision.fail(violation)
    if not _check_workspace_and_node(decision, stage, pod):
        return None
    if active:
        _track_progress(decision, stage, active, pod)
    elif _begin(decision, stage):
        reconcile_stage(decision, stage)  # Its pod may have been started ahead.


def replace_if_too_open(decision: Decision, *, made_under: Policy) -> None:
    """Replaces an attempt that has not started, if its pod was made under a looser policy."""
    status = decision.status
    assert status.policy
    if _pod_policy(status.policy) == _pod_policy(made_under):
        return
    hand_over.give_up_ahead(decision)
    for stage, current in status.stages.items():
        report = status.report(stage)
        has_begun = report is not None and bool(report.start_time or report.result)
        if current.state in (StageState.RESOLVING, StageState.STARTING) and not has_begun:
            _withdraw(decision, current, "The policy was tightened")


def _withdraw(decision: Decision, current: StageStatus, why: str) -> None:
    """Gives up an attempt whose programs have not started. That costs none of the Submission's retries."""
    current.state, current.superseded, current.finish_time = StageState.ENDED, True, decision.seen.now
    message = f"{why}, so the Job {current.job} is replaced before it starts."
    decision.events.append(Event(Wait.RETRYING, message, warning=False))


def _waited_too_long_on_node(decision: Decision, current: StageStatus) -> bool:
    """Whether a scheduled pod has waited so long for a turn that its deadline could cut its programs off."""
    waits_for_turn = current.blocked and decision.status.reason == Wait.QUEUED and not decision.seen.has_turn
    if not waits_for_turn or not current.schedule_time:
        return False
    return decision.elapsed_or_requeue(current.schedule_time, decision.settings.timeouts.preparation)


def _cache_error(decision: Decision, stage: Stage, pod: Pod) -> str | None:
    """Returns why an attempt that has not started cannot use the node's cache, if it cannot."""
    report, warning = decision.status.report(stage), decision.seen.warnings.get(pod.uid)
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
        status.phase = Phase.INGESTING if stage is Stage.INGESTION else Phase.SCORING
        allocations.open_for(status, stage, pod)
        current.image_digest = pod.image_digest or current.image_digest
    hand_over.note_shared_pod(status, current)
    if (report := status.report(stage)) and report.start_time:
        current.state, current.start_time, current.blocked = StageState.RUNNING, report.start_time, False


def _check_workspace_and_node(decision: Decision, stage: Stage, pod: Pod | None) -> bool:
    """Returns whether the workspace and its node are usable. If not, it waits, retries or fails."""
    status, seen, timeouts = decision.status, decision.seen, decision.settings.timeouts
    workspace, scoring = status.workspace, _has_predictions_to_lose(decision, stage)
    if not workspace:
        return True
    lost = Reason.PREDICTIONS_LOST if scoring else Reason.NODE_LOST
    loss = " The predictions were there." if scoring else ""

    # A claim outlives the pods that mount it.
    mounted = stage is Stage.SCORING and pod and pod.container(RUNNER).started
    if _claim_was_deleted(decision, workspace, is_mounted=bool(mounted)):
        decision.needs_live_read = True
        message = f"The workspace claim {workspace.claim_name} was deleted.{loss}"
        if scoring:
            decision.fail(Cause(reason=lost, message=message))
        else:
            cause = Cause(reason=Reason.STORAGE_UNAVAILABLE, message=message)
            _retry(decision, stage, cause, new_workspace=True)
        return False
    if not status.node:
        return True

    node = seen.nodes.get(status.node)
    if not node:
        decision.needs_live_read = True
        message = f"The node {status.node} was removed."
    elif node.not_ready_since:
        message = f"The node {status.node} is not ready."
        if not decision.elapsed_or_requeue(node.not_ready_since, timeouts.node):
            decision.set_reason(Wait.NODE_NOT_READY, message, warning=True)
            return False
    elif pod and pod.node:
        return True
    elif node.is_being_removed:
        message = f"The node {status.node} is being removed."
    elif node.cordoned or placement.has_new_taint(decision, node):
        message = f"The node {status.node} is {'cordoned' if node.cordoned else 'tainted'}."
        if scoring and not placement.other_node_fits(decision):
            message += f"{loss} No other node can take the Submission."
            decision.wait_or_fail(Wait.NODE_CORDONED, message, limit=timeouts.unschedulable, then=lost)
            return False
    else:
        return True
    # If no node is left, an autoscaler adds one only when it sees a pod that waits for it.
    _retry(decision, stage, Cause(reason=lost, message=message + loss), new_workspace=True, node_lost=True)
    return False


def _has_predictions_to_lose(decision: Decision, stage: Stage) -> bool:
    return stage is Stage.SCORING and not hand_over.needs_no_ingestion_pod(decision)


def _claim_was_deleted(decision: Decision, workspace: Workspace, *, is_mounted: bool) -> bool:
    seen = decision.seen
    if claim := seen.claims.get(workspace.claim_name):
        return bool(workspace.uid and (claim.uid != workspace.uid or (claim.deleted and not is_mounted)))
    # A claim can go before the status has its uid. It is made before any Job, so a Job proves that it was.
    has_job = any(it.job in seen.jobs for it in decision.status.stages.values() if not it.superseded)
    return bool(workspace.uid) or has_job


def take_turn(decision: Decision, stage: Stage) -> bool:
    """Returns whether the Submission may go on. If not, it waits or fails."""
    status, seen = decision.status, decision.seen
    if not status.start_time and _held_by_host(decision, stage):
        return False
    if not seen.has_turn:
        decision.wait_for_turn(stage)
        return False
    if not status.start_time:
        status.start_time = seen.now
        status.writable_datasets = decision.settings.writable_datasets(decision.submission)
    return True


def _begin(decision: Decision, stage: Stage) -> StageStatus | None:
    submission, status, seen = decision.submission, decision.status, decision.seen
    earlier = status.stages.get(stage)
    if earlier and any(not pod.ended for pod in seen.pods):  # Clean-up is stopping them.
        message = "Waiting for the pod of the last attempt to stop."
        decision.wait_or_fail(Wait.RETRYING, message, limit=STOP_SECONDS)
        return None
    if not take_turn(decision, stage):
        return None

    status.since = None  # This makes the next reason count as a new one.
    status.workspace = status.workspace or Workspace(number=1, claim_name=names.workspace(submission.name, 1))
    status.phase = Phase.SCORING if stage is Stage.SCORING and status.node else Phase.PENDING
    ahead = status.scoring_ahead if stage is Stage.SCORING else None
    if ahead and not ahead.superseded:
        current = ahead.model_copy(update={"create_time": seen.now})
    else:
        current = hand_over.new_attempt(decision, stage, earlier or ahead)
    if stage is Stage.SCORING:
        status.scoring_ahead = None
        if hand_over.needs_no_ingestion_pod(decision):
            hand_over.ingest_in_scoring_pod(decision, current)
    status.stages[stage] = current
    return current


def _held_by_host(decision: Decision, stage: Stage) -> bool:
    """Refuses a blocked participant's Submission, or holds back a paused one. Returns whether it did."""
    submission, control = decision.submission, decision.seen.control
    if block := control.block(submission.queue, submission.participant):
        message = (
            f"The host of the compute worker does not run this participant's submissions. {block.message}"
        )
        decision.fail(Cause(reason=Reason.BLOCKED, message=message.strip(), fault=Fault.PARTICIPANT))
        return True
    if pause := control.pause(submission.queue):
        decision.wants_turn = stage  # It keeps its place in line.
        message = f"The host of the compute worker has paused new runs. {pause.message}".strip()
        decision.wait_or_fail(Wait.PAUSED, message, limit=decision.settings.timeouts.queue)
    return pause is not None


def _track_progress(decision: Decision, stage: Stage, current: StageStatus, pod: Pod | None) -> None:
    report = decision.status.report(stage)
    if current.state is StageState.RESOLVING:
        resolved = report and report.datasets is not None
        if not resolved and not decision.elapsed_or_requeue(current.create_time, RESOLVE_SECONDS):
            decision.set_reason(Wait.STARTING, f"Starting the Job {current.job}.")
            return
        current.state = StageState.STARTING

    if current.state is StageState.STARTING and not (report and report.result):
        cause = startup.check(decision, stage, current, pod)
        if cause and cause.transient:
            # Without predictions to lose, a new workspace lets the scheduler choose a healthier node.
            _retry(decision, stage, cause, new_workspace=not _has_predictions_to_lose(decision, stage))
        elif cause:
            _end(decision, stage, attempt_result.AttemptResult(cause))
    elif pod and not pod.programs_ended:
        titles = [TITLES[role].lower() for role in decision.submission.roles(stage)]
        decision.set_reason(Wait.RUNNING, f"Running {' and '.join(titles)} on {pod.node}.")
    else:
        message = "Waiting for the runner to hand its results to the gateway."
        if not decision.seen.gateway_ready:
            message = GATEWAY_NOT_READY
        decision.wait_or_fail(Wait.COLLECTING, message, limit=decision.settings.timeouts.preparation)


def _end(decision: Decision, stage: Stage, outcome: attempt_result.AttemptResult) -> None:
    status, cause, result = decision.status, outcome.failure, decision.status.result(stage)
    if cause and cause.transient:
        return _retry(decision, stage, cause, new_workspace=cause.reason == Reason.PREDICTIONS_LOST)
    current = status.stages[stage]
    current.state, current.finish_time, current.failure = StageState.ENDED, decision.seen.now, cause
    current.exit_codes = outcome.exit_codes
    results = [status.result(Stage.INGESTION), result] if status.ingests_in_scoring_pod else [result]
    notes = [*(note for it in results if it for note in it.notes), *outcome.notes]
    status.notes += [note for note in notes if note not in status.notes]
    if result and result.has_command and not cause:
        # This pod did not ask for ingestion's resources, so its node may not suit the command.
        status.runs_command = True
        _restart_in_new_workspace(decision)


def _retry(
    decision: Decision, stage: Stage, cause: Cause, *, new_workspace: bool, node_lost: bool = False
) -> None:
    status, seen = decision.status, decision.seen
    current = status.stages.get(stage)
    retry = Retry(
        stage=stage,
        attempt=current.attempt if current else 0,
        reason=cause.reason,
        message=cause.message,
        time=seen.now,
    )
    if node_lost and _just_lost_pod(decision, stage):
        # The pod and its node were taken by one disruption, which costs one retry.
        first = status.retries.pop()
        retry.attempt, retry.message = first.attempt, f"{first.message} {cause.message}"
    elif len(status.retries) >= decision.settings.limits.retries:
        message = f"{cause.message} No retries are left after {len(status.retries)}."
        return decision.fail(cause.model_copy(update={"message": message, "fault": Fault.CLUSTER}))
    status.retries.append(retry)
    what = "from ingestion, in a new workspace" if new_workspace else f"with {stage}"
    decision.events.append(Event(Wait.RETRYING, f"{cause.message} Starting again {what}.", warning=True))
    if current:
        current.state, current.superseded, current.failure = StageState.ENDED, True, cause
        current.finish_time = current.finish_time or seen.now
    if new_workspace:
        _restart_in_new_workspace(decision)


def _just_lost_pod(decision: Decision, stage: Stage) -> bool:
    """Whether the last retry was for a lost pod of this stage, and no program has started since."""
    retries, current = decision.status.retries, decision.status.stages.get(stage)
    if not (retries and current and retries[-1].stage is stage and retries[-1].reason == Reason.POD_LOST):
        return False
    attempts_since = current.attempt - retries[-1].attempt
    return attempts_since == 0 or (attempts_since == 1 and not current.start_time)


def _restart_in_new_workspace(decision: Decision) -> None:
    status = decision.status
    assert status.workspace
    for current in status.stages.values():
        current.state, current.superseded = StageState.ENDED, True
    number = status.workspace.number + 1
    status.workspace = Workspace(number=number, claim_name=names.workspace(decision.submission.name, number))
    status.phase, status.node, status.placement = Phase.PENDING, None, None
