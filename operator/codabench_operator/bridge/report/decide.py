"""Pure functions that decide the next step in reporting a Submission to Codabench.

Codabench stores any status over any other, so every write follows a reply that shows no end. It saves whole
rows, so a read can show an older status than the last one written: that alone never proves that a write was
lost.

A short run takes five calls: a read when its message comes, `Scoring`, `Finished`, the scores, and a read
that checks the end. The two statuses carry the worker's name.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from codabench_operator.api.names import REFUSAL_ANNOTATION, STOPPED_ANNOTATION
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.spec import Dialect
from codabench_operator.api.status import Phase, StageState
from codabench_operator.api.submission import Submission
from codabench_operator.bridge.codabench import RemoteSubmission, State
from codabench_operator.bridge.progress import DIALECT, Progress, ScoresState, StopCause
from codabench_operator.bridge.rate_limit import Lane
from codabench_operator.config.settings import Settings
from codabench_operator.messages import footer, status_text
from codabench_operator.messages.status_text import Text
from codabench_operator.protocol import Stage

REPORT_TIMEOUT = timedelta(days=5)  # as long as Codabench's own URLs last
FOOTER_WAIT = timedelta(seconds=15)  # the final status waits this long for the log's footer to be uploaded
# A status that only shows progress waits this long, so a run that is over by then never sends it.
PREPARING_DELAY = timedelta(seconds=5)
RUNNING_DELAY = timedelta(seconds=3)
ERRORS_OF_A_DELETED_ROW = 3
# With more open reports than this, a Submission costs no call but slow polls until it starts. It stays
# `Submitted` on Codabench, as it would while it waited for the stock worker.
LONG_BACKLOG = 100
_ENDS = (State.FINISHED, State.FAILED, State.CANCELLED)


@dataclass(frozen=True)
class ReadStatus:
    """Read the submission's status from Codabench."""


@dataclass(frozen=True)
class SendStatus:
    """Set the submission's status on Codabench."""

    state: State
    text: Text
    stage: Stage | None = None
    """The text names the worker of this stage."""


@dataclass(frozen=True)
class PostScores:
    """Post the scores to Codabench."""

    scores: dict[str, float]
    stored_keys: frozenset[str] = frozenset()
    """Codabench has these already. They matter where the archive holds more scores than the status."""


@dataclass(frozen=True)
class ProbeScores:
    """Find out whether Codabench has stored scores that its replies do not show."""


@dataclass(frozen=True)
class Stop:
    """Cancel the Submission in the cluster."""

    cause: StopCause


@dataclass(frozen=True)
class Pause:
    """Pause, briefly unless `until` is given, and then check the final status once more."""

    until: datetime | None = None


@dataclass(frozen=True)
class Close:
    """Stop reporting on the Submission."""

    gave_up: bool = False


@dataclass(frozen=True)
class Idle:
    """Do nothing until the Submission changes, a check is due, or `until` is reached."""

    until: datetime | None = None


Call = ReadStatus | SendStatus | PostScores | ProbeScores
Step = Call | Stop | Pause | Close | Idle


@dataclass(frozen=True)
class Situation:
    """The inputs to `decide`."""

    submission: Submission
    progress: Progress
    remote: RemoteSubmission | None
    """Codabench's latest reply, if it still holds."""
    site: Settings
    worker: str
    now: datetime
    server_errors: int = 0
    """How many calls in a row have been answered with HTTP 500."""
    open_reports: int = 1


def has_ended(submission: Submission) -> bool:
    metadata = submission.metadata
    return submission.status.phase.final or submission.spec.cancelled or bool(metadata.deletion_timestamp)


def end_is_unreported(submission: Submission, progress: Progress) -> bool:
    """Whether the Submission has ended, and Codabench has yet to confirm its final status or scores."""
    lacks_scores = progress.told == State.FINISHED and progress.scores is ScoresState.UNSENT
    return has_ended(submission) and not progress.closed and (progress.told not in _ENDS or lacks_scores)


def affects_leaderboard(step: Call, progress: Progress) -> bool:
    """Whether a call can move rows on or off the leaderboard, or is about a row that such a call can move.

    A post of scores moves the participant's other rows that have ended, the failed tasks of an entry among
    them. Even a read saves the whole row, and would undo that.
    """
    return isinstance(step, PostScores | ProbeScores) or progress.told in _ENDS or bool(progress.repost_time)


def lane(submission: Submission, *, polling: bool, prompted: bool = False) -> Lane:
    """Returns the priority of the next call. A poll is `prompted` if there is a cause to expect news."""
    status = submission.status
    if not status.start_time and status.phase in (Phase.PENDING, Phase.CANCELLED):
        return Lane.BACKLOG_POLL if polling else Lane.BACKLOG
    if polling and not prompted:
        return Lane.POLL
    return Lane.RESULT if has_ended(submission) or _has_predictions(submission) else Lane.PROGRESS


def decide(at: Situation) -> Step:
    if at.progress.closed:
        return Idle()
    if at.submission.metadata.annotations.get(STOPPED_ANNOTATION) in (StopCause.ENDED, StopCause.TAKEN):
        return Close()
    return _decide_after_end(at) if has_ended(at.submission) else _decide_while_running(at)


def check_interval(submission: Submission, usual: float, now: datetime) -> float:
    """Returns the seconds between two polls of Codabench when there is nothing to report."""
    status = submission.status
    if status.phase is Phase.AWAITING_SCORING:
        # Codabench sends the scoring message within moments. If it is late, another worker may have it.
        return min(usual, max(3, (now - (status.since or now)).total_seconds() / 2))
    if status.phase in (Phase.PENDING, Phase.AWAITING_APPROVAL):
        return usual * 10
    age = (now - (status.start_time or now)).total_seconds()
    return min(max(usual, age / 20), usual * 10)


def preparing_time(submission: Submission) -> datetime:
    """Returns the time from which Codabench is told that a run waits, for its turn or after it."""
    return (submission.status.start_time or submission.metadata.creation_timestamp) + PREPARING_DELAY


def _is_older(submission: Submission) -> bool:
    return submission.metadata.annotations.get(DIALECT) == Dialect.OLDER


def _decide_while_running(at: Situation) -> Step:
    submission, remote = at.submission, at.remote
    if remote and remote.over:
        return Stop(StopCause.ENDED)
    if remote and not submission.spec.scoring and _is_being_scored(remote):
        return Stop(StopCause.TAKEN)
    if _has_predictions(submission):
        return _ask_for_scoring(at)
    update = _progress_to_report(at)
    return update if remote or isinstance(update, Idle) else ReadStatus()


def _is_being_scored(remote: RemoteSubmission) -> bool:
    """A newer server's re-run starts from the same row, whose text may still name its last scorer."""
    has_begun = remote.state in (State.PREPARING, State.RUNNING, State.SCORING)
    return has_begun and status_text.names_a_scorer(remote.details)


def _has_predictions(submission: Submission) -> bool:
    """Whether ingestion succeeded, even before the kubelet confirms it, so the two waits overlap."""
    status = submission.status
    if status.phase is Phase.AWAITING_SCORING:
        return True
    is_uploaded = status.delivery(Stage.INGESTION) is not None
    return is_uploaded and status.ends_well(Stage.INGESTION) and Stage.SCORING not in status.stages


def _ask_for_scoring(at: Situation) -> Step:
    """Sets `Scoring`. Each one makes Codabench queue a message, so a retry waits for `ask_again_time`."""
    progress = at.progress
    if at.submission.spec.scoring or progress.scoring_asked:
        return Idle()
    if progress.ask_again_time and at.now < progress.ask_again_time:
        return Idle(progress.ask_again_time)
    if not at.remote:
        return ReadStatus()
    return SendStatus(State.SCORING, status_text.worker(Stage.INGESTION, at.worker))


def _progress_to_report(at: Situation) -> SendStatus | Idle:
    status, progress = at.submission.status, at.progress
    if status.phase is Phase.AWAITING_APPROVAL:
        return _review_status_to_report(at)
    is_scoring = status.phase is Phase.SCORING or at.submission.spec.predictions
    stage = Stage.SCORING if is_scoring else Stage.INGESTION
    current = status.stages.get(stage)
    reported_running = progress.told == State.RUNNING and progress.running is stage
    if current and current.state is StageState.RUNNING:
        if reported_running:
            return Idle()
        due = (current.start_time or current.create_time) + RUNNING_DELAY
        return Idle(due) if at.now < due else _running(at, stage)
    if at.now < preparing_time(at.submission):
        return Idle(preparing_time(at.submission))
    if not status.start_time and at.open_reports > LONG_BACKLOG:
        return Idle()
    is_waiting = status.phase is Phase.PENDING or bool(current and current.state is not StageState.ENDED)
    # A lost reply to `Scoring` leaves `told` as it was, which is no reason to go back.
    is_retry = reported_running and is_waiting
    if not (progress.told or progress.ask_again_time) or is_retry:
        return SendStatus(State.PREPARING, status_text.worker(stage, at.worker), stage)
    return Idle()


def _review_status_to_report(at: Situation) -> SendStatus | Idle:
    lacks_status = _is_older(at.submission) or at.progress.lacks_review_status
    # The fallback is `Preparing`, since Codabench fails a submission that is `Running` for a day.
    state = State.PREPARING if lacks_status else State.IN_REVIEW
    is_known = at.progress.told == state and (state is State.IN_REVIEW or at.progress.review_told)
    return Idle() if is_known else SendStatus(state, Text(status_text.IN_REVIEW))


def _decide_after_end(at: Situation) -> Step:
    submission, progress, remote = at.submission, at.progress, at.remote
    ended = submission.status.completion_time or submission.metadata.deletion_timestamp
    if ended and at.now > ended + REPORT_TIMEOUT:
        return Close(gave_up=True)
    if progress.resume_time and at.now < progress.resume_time:
        return Idle(progress.resume_time)
    if at.server_errors >= ERRORS_OF_A_DELETED_ROW and _zip_is_gone(submission):
        return Close(gave_up=True)
    if ended and at.now < ended + FOOTER_WAIT and footer.is_due(submission, at.site):
        return Idle(ended + FOOTER_WAIT)
    failure = _failure_to_report(at)
    is_held = submission.permission(Output.SCORES, at.site) is not Permission.SEND
    if not failure and is_held and progress.scores is ScoresState.UNSENT:
        return Idle()  # `Finished` must not leave unless the scores may follow it.
    if remote is None:
        return ReadStatus()
    if remote.over and not (remote.state == State.FINISHED and progress.finishing):
        return _done(progress)
    return failure or _finish(at, remote)


def _zip_is_gone(submission: Submission) -> bool:
    """A participant's deletion removes the zip but keeps the row, for which Codabench answers HTTP 500."""
    failures = (submission.entry.failure, *(current.failure for current in submission.status.stages.values()))
    return any(failure and failure.missing_source == "submission" for failure in failures)


def _failure_to_report(at: Situation) -> SendStatus | None:
    submission = at.submission
    annotations = submission.metadata.annotations
    if annotations.get(STOPPED_ANNOTATION) == StopCause.REVOKED and at.progress.scores is ScoresState.UNSENT:
        # `Cancelled` is sent only if one of our writes crossed the cancellation and undid it.
        return SendStatus(State.CANCELLED, Text())
    if submission.is_erased and at.progress.scores is ScoresState.UNSENT:
        return SendStatus(State.FAILED, Text(status_text.ERASED))
    if REFUSAL_ANNOTATION in annotations:
        return SendStatus(State.FAILED, status_text.refusal(annotations[REFUSAL_ANNOTATION]))
    if submission.status.phase is Phase.FAILED:
        return _unnamed_worker(at) or SendStatus(State.FAILED, status_text.failure(submission, at.site))
    if submission.status.phase is not Phase.SUCCEEDED:
        return SendStatus(State.FAILED, status_text.stopped_by_host(submission))
    if at.progress.scores is ScoresState.REFUSED:
        return SendStatus(State.FAILED, status_text.with_remark(status_text.SCORES_REFUSED))
    status = submission.status
    if status.scores and not (status.score_count or submission.outgoing_scores(status.scores, at.site)):
        return SendStatus(State.FAILED, status_text.with_remark(status_text.NO_SCORE_MAY_LEAVE))
    return None


def _unnamed_worker(at: Situation) -> SendStatus | None:
    """Returns a brief status with the worker's name, for an end whose own text leaves no room for it."""
    progress = at.progress
    if progress.told in _ENDS or progress.finishing or progress.running is Stage.SCORING:
        return None
    if at.submission.status.phase is Phase.SUCCEEDED or Stage.SCORING in at.submission.status.stages:
        return _running(at, Stage.SCORING)
    return None if progress.told else _running(at, Stage.INGESTION)


def _finish(at: Situation, remote: RemoteSubmission) -> Step:
    """`Finished` goes first, since the `Force_Best` of servers before v1.38 may skip any other status."""
    progress = at.progress
    scores = at.submission.outgoing_scores(at.submission.status.scores or {}, at.site)
    if remote.state != State.FINISHED:
        notes = status_text.notes(at.submission, at.site)
        if not notes.words and progress.running is not Stage.SCORING:
            return SendStatus(State.FINISHED, status_text.worker(Stage.SCORING, at.worker), Stage.SCORING)
        return _unnamed_worker(at) or SendStatus(State.FINISHED, notes)
    if progress.scores is ScoresState.UNSENT:
        # Posting a key twice would store it twice.
        stored = remote.score_keys or frozenset()
        missing = {key: value for key, value in scores.items() if key not in stored}
        has_more = at.submission.status.score_count is not None
        if (missing or has_more) and progress.repost_time and at.now < progress.repost_time:
            return Pause(progress.repost_time)
        if missing or has_more:
            return PostScores(missing, stored if has_more else frozenset())
    elif progress.settled and remote.score_keys == frozenset() and progress.scores is not ScoresState.STORED:
        # An older server's reply has every score. A newer one may leave out those of hidden columns.
        if progress.scores is ScoresState.ACCEPTED and not _is_older(at.submission):
            return ProbeScores()
        return SendStatus(State.FAILED, status_text.no_column(at.submission, at.site))
    return _done(progress)


def _running(at: Situation, stage: Stage) -> SendStatus:
    return SendStatus(State.RUNNING, status_text.worker(stage, at.worker), stage)


def _done(progress: Progress) -> Step:
    return Pause() if progress.told in _ENDS and not progress.settled else Close()
