"""The two ways in which a run avoids waiting between its pods.

An ingestion with no program to run gets no pod. Otherwise, scoring's pod starts while ingestion's is ending.
Ingestion never waits for that pod, so a full node or quota only loses the head start.
"""

from codabench_operator.api import names
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.status import StageState, StageStatus, Status
from codabench_operator.controller.decide import images, placement, validation, whole_data
from codabench_operator.controller.decide.decision import Decision
from codabench_operator.protocol import Stage

AHEAD_SECONDS = 60  # A program can fake its end. Scoring's pod holds its resources only this long for it.


def needs_no_ingestion_pod(decision: Decision) -> bool:
    submission, current = decision.submission, decision.status.stages.get(Stage.INGESTION)
    if current and not current.superseded:
        return current.in_scoring_pod
    # Any worker may take Codabench's scoring message, so predictions that are uploaded must be there first.
    uploads = submission.permission(Output.PREDICTIONS, decision.settings) is Permission.SEND
    can_wait = submission.spec.scoring is not None or (submission.from_codabench and not uploads)
    return can_wait and not submission.roles(Stage.INGESTION)


def new_attempt(decision: Decision, stage: Stage, earlier: StageStatus | None) -> StageStatus:
    submission, attempt = decision.submission, earlier.attempt + 1 if earlier else 1
    datasets = submission.cacheable(stage) | submission.cacheable(Stage.SCORING)
    uses_cache = datasets and decision.settings.caches(submission)
    return StageStatus(
        attempt=attempt,
        state=StageState.RESOLVING if uses_cache else StageState.STARTING,
        job=names.job(submission.name, stage, attempt),
        create_time=decision.seen.now,
        refreshes_image=images.should_refresh(submission, stage, decision.settings),
    )


def ingest_in_scoring_pod(decision: Decision, scoring: StageStatus) -> None:
    """Records an attempt at ingestion for this pod to make, unless an earlier pod has completed one."""
    status, now = decision.status, decision.seen.now
    if status.ingests_in_scoring_pod and status.is_staged:
        return
    earlier = status.stages.get(Stage.INGESTION)
    status.stages[Stage.INGESTION] = StageStatus(
        attempt=earlier.attempt + 1 if earlier else 1,
        state=StageState.ENDED,
        job=scoring.job,
        create_time=now,
        finish_time=now,
        in_scoring_pod=True,
    )


def note_shared_pod(status: Status, current: StageStatus) -> None:
    """Gives an ingestion without a pod of its own the same fields as one that has a pod."""
    ingestion = status.stages.get(Stage.INGESTION)
    if ingestion and ingestion.in_scoring_pod and ingestion.job == current.job:
        ingestion.job_uid, ingestion.schedule_time = current.job_uid, current.schedule_time
        ingestion.finish_time = current.schedule_time or ingestion.finish_time


def start_scoring_ahead(decision: Decision) -> None:
    """Starts scoring's pod, or gives it up, while the kubelet has yet to confirm that ingestion has ended."""
    status = decision.status
    if not status.scoring_ahead and _may_start_ahead(decision):
        status.scoring_ahead = new_attempt(decision, Stage.SCORING, None)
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
    current, result = status.stages.get(Stage.INGESTION), status.result(Stage.INGESTION)
    if not current or current.state is not StageState.RUNNING or not result:
        return False
    return status.is_staged and all(run.exit_code == 0 for run in result.programs.values())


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
