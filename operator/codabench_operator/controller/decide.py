"""The ladder that every Submission climbs. Pure: the same facts give the same decision."""

from codabench_operator.api import names
from codabench_operator.api.settings import Settings
from codabench_operator.api.spec import Approval
from codabench_operator.api.status import Cause, Condition, Phase, StageState, Status
from codabench_operator.api.submission import Submission
from codabench_operator.controller import attempts, cleanup
from codabench_operator.controller.decision import Decision, Observed
from codabench_operator.controller.vetting import vet
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Fault, Reason, Wait

# How long a failure waits for its logs to be uploaded, so that whoever is told of it finds them there.
LOGS_BEFORE_FAILURE = 15
# Codabench sends scoring moments after ingestion. A turn given away meanwhile may not come back for hours.
TURN_KEPT_FOR_SCORING = 60
SUMMARY_SCORES = 3


def decide(submission: Submission, seen: Observed, settings: Settings) -> Decision:
    status, spec = Status.model_validate(submission.status.model_dump()), submission.spec  # a quick deep copy
    decision = Decision(submission.model_copy(update={"status": status}), seen, settings)
    status.archive_path = submission.archive_path
    if not status.phase.final:
        status.policy = submission.policy(settings.policy)
        if submission.metadata.deletion_timestamp or spec.cancelled:
            verb = "cancelled" if spec.cancelled else "deleted"
            decision.finish(
                Phase.CANCELLED, Cause(reason=Reason.CANCELLED, message=f"The Submission was {verb}.")
            )
        elif spec.approval is Approval.REJECTED:
            message = "The results were rejected by a reviewer."
            decision.fail(Cause(reason=Reason.REJECTED, message=message, fault=Fault.ORGANIZER))
        elif objection := vet(submission, seen, settings):
            decision.fail(objection)
        else:
            _advance(decision)
    cleanup.tidy(decision)
    _set_condition(decision)
    return decision


def _advance(decision: Decision) -> None:
    submission, status = decision.submission, decision.status
    for stage in Stage:
        if stage is Stage.SCORING and not submission.spec.scoring:
            return _await_scoring(decision)
        retries = len(status.retries), status.runs_command
        attempts.drive(decision, stage)
        if status.phase.final:
            return None
        if retries != (len(status.retries), status.runs_command):
            return _advance(decision)
        current = status.stages.get(stage)
        if not current or current.superseded or current.state is not StageState.ENDED:
            return None
        if current.failure:
            assert current.finish_time
            if _uploading(decision) and not decision.elapsed(current.finish_time, LOGS_BEFORE_FAILURE):
                decision.say(Wait.UPLOADING, "Uploading the logs.")
                return None
            return decision.fail(current.failure)
    return _conclude(decision)


def _await_scoring(decision: Decision) -> None:
    finished = decision.status.stages[Stage.INGESTION].finish_time
    if finished and names.QUEUE_LABEL in decision.submission.metadata.labels:
        decision.keeps_turn = not decision.elapsed(finished, TURN_KEPT_FOR_SCORING)
    if _delivered(decision):
        decision.status.phase = Phase.AWAITING_SCORING
        message = "The predictions are ready, and wait for spec.scoring."
        decision.wait(Wait.AWAITING_SCORING, message, limit=decision.settings.timeouts.scoring)


def _conclude(decision: Decision) -> None:
    status, result = decision.status, decision.status.result(Stage.SCORING)
    assert result
    assert status.policy
    status.scores = scores = result.scores or {}
    shown = [f"{key}={value:.6g}" for key, value in sorted(scores.items())[:SUMMARY_SCORES]]
    status.summary = " ".join(shown + ["..."] * (len(scores) > SUMMARY_SCORES))
    if status.policy.require_approval and not decision.submission.spec.approval:
        status.phase = Phase.AWAITING_APPROVAL
        message = "The results wait for a reviewer: `kubectl codabench approve` or `reject`."
        decision.wait(Wait.AWAITING_APPROVAL, message, limit=decision.settings.timeouts.approval)
    elif _delivered(decision):
        decision.finish(Phase.SUCCEEDED, Cause(reason=Reason.SUCCEEDED, message="The submission was scored."))


def _uploading(decision: Decision) -> bool:
    return any(decision.submission.delivery_due(stage, decision.settings.policy) for stage in Stage)


def _delivered(decision: Decision) -> bool:
    if _uploading(decision):
        # The gateway gives up first, and says why. This deadline is for a gateway that is gone.
        limit = decision.settings.timeouts.upload + 300
        decision.wait(Wait.UPLOADING, "Uploading logs and outputs.", limit=limit)
        return False
    for delivery in filter(None, map(decision.status.delivery, Stage)):
        if delivery.error:
            decision.fail(Cause(reason=Reason.UPLOAD_FAILED, message=delivery.error))
            return False
    return True


def _set_condition(decision: Decision) -> None:
    status = decision.status
    condition = Condition(
        type="Succeeded",
        status="Unknown"
        if not status.phase.final
        else "True"
        if status.phase is Phase.SUCCEEDED
        else "False",
        reason=status.reason or Wait.QUEUED,
        message=status.public_message or "",
        last_transition_time=decision.seen.now.replace(microsecond=0),
    )
    if status.conditions and status.conditions[0].status == condition.status:
        condition.last_transition_time = status.conditions[0].last_transition_time
    status.conditions = [condition]
