"""The Submission's state machine. `decide` is pure, so the same input always gives the same decision."""

from typing import Literal

from codabench_operator.api.reports import Cause, Remark
from codabench_operator.api.spec import Approval
from codabench_operator.api.status import Condition, Phase, Status
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.controller.decide import (
    allocations,
    attempts,
    cleanup,
    dataset,
    hand_over,
    open_stages,
    waits,
)
from codabench_operator.controller.decide.decision import GATEWAY_NOT_READY, Decision, Observed, StageOutcome
from codabench_operator.controller.decide.retries import restart_in_new_workspace
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Reason, Wait

# A failure waits this long for its logs to be uploaded, so that they are there when it is reported.
LOGS_BEFORE_FAILURE = 15
# Codabench sends scoring moments after ingestion. A turn given away meanwhile may not come back for hours.
TURN_KEPT_FOR_SCORING = 60
SUMMARY_SCORES = 3

SCORED = "The submission was scored."
REJECTED = "The results were rejected by a reviewer."
SCORED_DESPITE_CRASH = "The scores come from whatever the crashed program left, and from the submitted files."


def decide(submission: Submission, seen: Observed, settings: Settings) -> Decision:
    # Dumping and validating is a fast deep copy.
    status, spec = Status.model_validate(submission.status.model_dump()), submission.spec
    decision = Decision(submission.model_copy(update={"status": status}), seen, settings)
    status.archive_path = submission.archive_path
    if status.has_late_review:
        status.phase, status.completion_time = Phase.AWAITING_APPROVAL, None
        status.gateway.archived = False
    if not status.phase.final:
        status.policy = decision.submission.policy(settings)
        if submission.metadata.deletion_timestamp or spec.cancelled:
            verb = "cancelled" if spec.cancelled else "deleted"
            message = f"The Submission was {verb}. {spec.cancellation.message if spec.cancellation else ''}"
            decision.finish(Phase.CANCELLED, Cause(reason=Reason.CANCELLED, message=message.strip()))
        elif spec.approval is Approval.REJECTED:
            why = spec.review.message if spec.review else None
            decision.fail(Cause(reason=Reason.REJECTED, message=f"{REJECTED} {why or ''}".strip()))
        else:
            dataset.take_dataset(decision)
            status.policy = decision.submission.policy(settings)
        if status.phase is Phase.AWAITING_APPROVAL:
            _finish_with_scores(decision)
        elif not status.phase.final:
            if submission.status.policy:
                attempts.replace_if_too_open(decision, made_under=submission.status.policy)
            _migrate_listed_ingestion(decision)
            while _advance(decision) is StageOutcome.CHANGED:
                continue
    if status.phase.final:
        hand_over.give_up_ahead(decision)
    else:
        hand_over.start_scoring_ahead(decision)
    cleanup.clean_up(decision)
    allocations.close_ended(status, seen)
    waits.note(status, seen.now)
    _set_condition(decision)
    return decision


def _advance(decision: Decision) -> StageOutcome:
    """Goes through the stages, up to the first that has not succeeded."""
    status = decision.status
    if open_stages.awaits_entry(decision):
        return StageOutcome.WAITING
    for stage in (*open_stages.stages_to_run(decision), *hand_over.stages_to_run(decision)):
        if stage is Stage.SCORING and not decision.submission.spec.scoring:
            if status.start_time or attempts.take_turn(decision, Stage.INGESTION):
                _await_scoring(decision)
            return StageOutcome.WAITING
        if (outcome := attempts.reconcile_stage(decision, stage)) is not StageOutcome.ENDED:
            return outcome
        if failure := status.stages[stage].failure:
            _fail_after_logs(decision, stage, failure)
            return StageOutcome.ENDED
    _finish_with_scores(decision)
    return StageOutcome.ENDED


def _fail_after_logs(decision: Decision, stage: Stage, failure: Cause) -> None:
    finished = decision.status.stages[stage].finish_time
    assert finished
    if _uploading(decision) and not decision.elapsed_or_requeue(finished, LOGS_BEFORE_FAILURE):
        decision.set_reason(Wait.UPLOADING, "Uploading the logs.")
    else:
        decision.fail(failure)


def _migrate_listed_ingestion(decision: Decision) -> None:
    """Version 0.1 listed as ended an ingestion that scoring's runner had yet to do. No program has run."""
    ingestion = decision.status.latest(Stage.INGESTION)
    if ingestion and ingestion.in_scoring_pod and not decision.status.has_predictions:
        restart_in_new_workspace(decision)


def _await_scoring(decision: Decision) -> None:
    last = decision.status.stages.get(Stage.INGESTION) or decision.status.stages.get(Stage.SETUP)
    finished = last.finish_time if last else decision.status.start_time
    if finished and decision.submission.from_codabench:
        decision.keeps_turn = not decision.elapsed_or_requeue(finished, TURN_KEPT_FOR_SCORING)
    if decision.status.phase is not Phase.AWAITING_SCORING:
        if _awaits_uploads(decision):
            return
        if (errors := _upload_errors(decision)) and not decision.submission.from_codabench:
            # No queue will add a scorer, so the uploads may be the whole purpose of this run.
            decision.fail(Cause(reason=Reason.UPLOAD_FAILED, message=" ".join(errors)))
            return
    decision.status.phase = Phase.AWAITING_SCORING
    message = "The predictions are ready, and wait for spec.scoring."
    decision.wait_or_fail(Wait.AWAITING_SCORING, message, limit=decision.timeouts.scoring)


def _finish_with_scores(decision: Decision) -> None:
    status, result = decision.status, decision.status.result(Stage.SCORING)
    assert result
    assert status.policy
    status.scores = scores = result.scores or {}
    status.score_count = result.score_count
    shown = [f"{key}={value:.6g}" for key, value in sorted(scores.items())[:SUMMARY_SCORES]]
    if len(scores) > SUMMARY_SCORES:
        shown.append("...")
    status.summary = " ".join(shown)
    crash_note = Remark(message=SCORED_DESPITE_CRASH)
    if status.crashed_programs and crash_note not in status.notes:
        status.notes.append(crash_note)
    submission = decision.submission
    if status.policy.require_approval and not (submission.spec.approval or submission.skips_review):
        status.phase = Phase.AWAITING_APPROVAL
        decision.set_reason(Wait.AWAITING_APPROVAL, _review_message(status))
    elif not _awaits_uploads(decision):
        errors = [Remark(message=error) for error in _upload_errors(decision)]
        status.notes += [error for error in errors if error not in status.notes]
        decision.finish(Phase.SUCCEEDED, Cause(reason=Reason.SUCCEEDED, message=SCORED))


def _review_message(status: Status) -> str:
    message = "The results wait for a reviewer."
    if expiry := status.gateway.urls_expire_time:
        message += (
            f" The upload URLs expire at {expiry:%Y-%m-%d %H:%M} UTC. After that, an approval sends only "
            "the scores."
        )
    return message


def _uploading(decision: Decision) -> bool:
    return any(decision.submission.delivery_due(stage, decision.settings) for stage in Stage)


def _awaits_uploads(decision: Decision) -> bool:
    """Returns whether the Submission must wait for its uploads, and records that wait in the status."""
    if not _uploading(decision):
        return False
    # The gateway gives up on a store that is down, and says why. One that is slow goes on after this limit.
    status, limit = decision.status, decision.timeouts.upload + 300
    overdue = (
        status.reason == Wait.UPLOADING and status.since and decision.elapsed_or_requeue(status.since, limit)
    )
    if overdue and (status.scores is not None or decision.submission.from_codabench):
        return False
    message = "Uploading logs and outputs." if decision.seen.gateway_ready else GATEWAY_NOT_READY
    decision.wait_or_fail(Wait.UPLOADING, message, limit=max(limit, decision.timeouts.queue))
    return True


def _upload_errors(decision: Decision) -> list[str]:
    deliveries = filter(None, map(decision.status.delivery, Stage))
    errors = [delivery.error for delivery in deliveries if delivery.error]
    if _uploading(decision):
        errors.append("Some logs and outputs had not been uploaded by the end of the run.")
    return errors


def _set_condition(decision: Decision) -> None:
    status = decision.status
    succeeded: Literal["True", "False", "Unknown"] = "Unknown"
    if status.phase.final:
        succeeded = "True" if status.phase is Phase.SUCCEEDED else "False"
    condition = Condition(
        type="Succeeded",
        status=succeeded,
        reason=status.reason or Wait.QUEUED,
        message=status.public_message or "",
        last_transition_time=decision.seen.now.replace(microsecond=0),
    )
    if status.conditions and status.conditions[0].status == condition.status:
        condition.last_transition_time = status.conditions[0].last_transition_time
    status.conditions = [condition]
