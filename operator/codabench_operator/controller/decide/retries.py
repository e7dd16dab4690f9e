"""The ways of giving up an attempt so that another can take its place."""

from codabench_operator.api import names
from codabench_operator.api.reports import Cause
from codabench_operator.api.status import Phase, Retry, StageState, StageStatus, Workspace
from codabench_operator.controller.decide.decision import Decision, Event, StageOutcome
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Fault, Reason, Wait


def withdraw(decision: Decision, current: StageStatus, why: str) -> StageOutcome:
    """Gives up an attempt that nothing has gone wrong with. That costs none of the Submission's retries."""
    when = "and its programs start again" if current.state is StageState.RUNNING else "before it starts"
    current.state, current.superseded, current.finish_time = StageState.ENDED, True, decision.seen.now
    message = f"{why}, so the Job {current.job} is replaced {when}."
    decision.events.append(Event(Wait.RETRYING, message, warning=False))
    return StageOutcome.CHANGED


def retry(
    decision: Decision, stage: Stage, cause: Cause, *, new_workspace: bool, node_lost: bool = False
) -> StageOutcome:
    status, seen = decision.status, decision.seen
    current = status.stages.get(stage)
    if current and current.started_ahead and not current.start_time and cause.reason == Reason.POD_LOST:
        return withdraw(decision, current, "The pod that was started ahead has been lost")
    record = Retry(
        stage=stage,
        attempt=current.attempt if current else 0,
        reason=cause.reason,
        message=cause.message,
        time=seen.now,
    )
    if node_lost and _just_lost_pod(decision, stage):
        # The pod and its node were taken by one disruption, which costs one retry.
        first = status.retries.pop()
        record.attempt, record.message = first.attempt, f"{first.message} {cause.message}"
    elif len(status.retries) >= decision.settings.limits.retries:
        message = f"{cause.message} No retries are left after {len(status.retries)}."
        decision.fail(cause.model_copy(update={"message": message, "fault": Fault.CLUSTER}))
        return StageOutcome.WAITING
    status.retries.append(record)
    first_stage = stage if stage.is_open else Stage.INGESTION
    what = f"from {first_stage}, in a new workspace" if new_workspace else f"with {stage}"
    decision.events.append(Event(Wait.RETRYING, f"{cause.message} Starting again {what}.", warning=True))
    if current:
        current.state, current.superseded, current.failure = StageState.ENDED, True, cause
        current.finish_time = current.finish_time or seen.now
    if new_workspace:
        restart_in_new_workspace(decision)
    return StageOutcome.CHANGED


def _just_lost_pod(decision: Decision, stage: Stage) -> bool:
    """Whether the last retry was for a lost pod of this stage, and no program has started since."""
    retries, current = decision.status.retries, decision.status.stages.get(stage)
    if not (retries and current and retries[-1].stage is stage and retries[-1].reason == Reason.POD_LOST):
        return False
    attempts_since = current.attempt - retries[-1].attempt
    return attempts_since == 0 or (attempts_since == 1 and not current.start_time)


def restart_in_new_workspace(decision: Decision) -> None:
    status = decision.status
    assert status.workspace
    for current in status.stages.values():
        current.state, current.superseded = StageState.ENDED, not current.passed
    number = status.workspace.number + 1
    status.workspace = Workspace(number=number, claim_name=names.workspace(decision.submission.name, number))
    status.phase, status.node, status.placement = Phase.PENDING, None, None
