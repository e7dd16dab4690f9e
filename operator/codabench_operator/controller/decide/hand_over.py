"""The two ways in which a run avoids waiting between its pods.

A run with no program to ingest has only scoring's pod. Otherwise, it starts while ingestion's is ending.
Ingestion never waits for that pod, so a full node or quota only loses the head start.
"""

from codabench_operator.api import names
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.status import StageState, StageStatus
from codabench_operator.controller.decide import crowding, images, placement, validation, whole_data
from codabench_operator.controller.decide.decision import Decision
from codabench_operator.protocol import CLOSED_STAGES, Stage

AHEAD_SECONDS = 60  # A program can fake its end. Scoring's pod holds its resources only this long for it.


def stages_to_run(decision: Decision) -> list[Stage]:
    submission = decision.submission
    # Any worker may take Codabench's scoring message, so predictions that are uploaded must be there first.
    uploads = submission.permission(Output.PREDICTIONS, decision.settings) is Permission.SEND
    can_wait = submission.spec.scoring is not None or (submission.from_codabench and not uploads)
    return [Stage.SCORING] if can_wait and submission.takes_entry(Stage.SCORING) else list(CLOSED_STAGES)


def new_attempt(decision: Decision, stage: Stage, earlier: StageStatus | None) -> StageStatus:
    submission, attempt = decision.submission, earlier.attempt + 1 if earlier else 1
    datasets = submission.cacheable(stage) | submission.cacheable(Stage.SCORING)
    uses_cache = datasets and not stage.is_open and decision.settings.caches(submission)
    return StageStatus(
        attempt=attempt,
        state=StageState.RESOLVING if uses_cache else StageState.STARTING,
        job=names.job(submission.name, stage, attempt),
        create_time=decision.seen.now,
        exclusive=crowding.needs_own_node(submission, stage, decision.settings) or None,
        refreshes_image=images.should_refresh(submission, stage, decision.settings),
    )


def start_scoring_ahead(decision: Decision) -> None:
    """Starts scoring's pod, or gives it up, while the kubelet has yet to confirm that ingestion has ended."""
    status = decision.status
    if not status.scoring_ahead and _may_start_ahead(decision):
        status.scoring_ahead = new_attempt(decision, Stage.SCORING, None)
        status.scoring_ahead.started_ahead = True
    ahead = status.scoring_ahead
    if not ahead or ahead.superseded:
        return
    is_wanted = _is_ending_well(decision) and _has_its_data(decision)
    if not is_wanted or decision.elapsed_or_requeue(ahead.create_time, AHEAD_SECONDS):
        give_up_ahead(decision)
        return
    report = status.with_scoring_begun().report(Stage.SCORING)
    if report and report.datasets is not None:
        ahead.state = StageState.STARTING
    if ahead.state is StageState.STARTING and ahead.job not in decision.seen.jobs:
        decision.create = None if decision.seen.create_error else Stage.SCORING


def give_up_ahead(decision: Decision) -> None:
    """The attempt stays on record, so that the next one gets another number and another Job."""
    if ahead := decision.status.scoring_ahead:
        ahead.state, ahead.superseded = StageState.ENDED, True


def _is_ending_well(decision: Decision) -> bool:
    status = decision.status
    return status.ends_well(Stage.INGESTION) and status.stages[Stage.INGESTION].state is StageState.RUNNING


def _has_its_data(decision: Decision) -> bool:
    """Whether scoring's pod would mount the folders that the attempt is going to need, as they will be."""
    is_changing = whole_data.unfinished(decision) or whole_data.changed_folder(decision, Stage.SCORING)
    return not (is_changing or decision.settings.unread_placeholders(decision.submission))


def _may_start_ahead(decision: Decision) -> bool:
    submission, status, seen = decision.submission, decision.status, decision.seen
    node = seen.nodes.get(status.node or "")
    if not (submission.spec.scoring and node and _is_ending_well(decision)) or Stage.SCORING in status.stages:
        return False
    return (
        not seen.quota_full
        and _has_its_data(decision)
        and placement.fits_beside_ingestion(decision, node)
        and not validation.validate(submission, seen, decision.settings)
    )
