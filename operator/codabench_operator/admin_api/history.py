"""The questions about many runs that the plugin asks the gateway, and their answers."""

from datetime import datetime
from typing import Literal, Self

from pydantic import AwareDatetime, Field

from codabench_operator.api import names
from codabench_operator.api.base import Model
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import Submission, WorkState
from codabench_operator.reasons import Reason

MAX_PAGE = 1000
UNDETERMINED = "Undetermined"


class Period(Model):
    """A span of time, which includes its start and excludes its end. Either may be open."""

    since: AwareDatetime | None = None
    until: AwareDatetime | None = None

    @property
    def seconds(self) -> tuple[float, float]:
        """The bounds as Unix times."""
        return self.since.timestamp() if self.since else 0, self.until.timestamp() if self.until else 1e12


class RunSummary(Model):
    """One row of a list of runs."""

    path: str
    name: str
    uid: str
    created: datetime
    labels: dict[str, str] | None = None
    phase: str
    reason: str | None = None
    node: str | None = None
    scores: dict[str, float] | None = None
    score_count: int | None = None
    completed: datetime | None = None
    live: bool = False
    """If true, its Submission still exists."""
    fault: str | None = None
    message: str | None = None
    """This is the public message, which quotes no program."""
    dataset: str | None = None
    codabench_phase: str | None = None
    """This is Codabench's id of the competition's phase."""
    file_name: str | None = None
    """Codabench stores the participant's zip under this name."""
    origin: str | None = None
    """A rerun or a rescoring has the path of its original here."""
    state: WorkState | None = None
    """Every count of runs goes by this."""
    crashed: bool | None = None
    """If true, the program that was to make the predictions exited with an error."""
    erased: bool = False
    place: int | None = None
    """A run that waits for a turn has this place in line, counted from 1."""

    @classmethod
    def of(cls, submission: Submission, *, live: bool) -> Self:
        metadata, status = submission.metadata, submission.status
        return cls(
            path=submission.archive_path,
            name=metadata.name,
            uid=metadata.uid,
            created=metadata.creation_timestamp,
            labels=metadata.labels,
            phase=status.phase.value,
            reason=status.reason,
            node=status.node,
            scores=status.scores,
            score_count=status.score_count,
            completed=status.completion_time,
            live=live,
            fault=status.fault,
            message=status.public_message,
            dataset=submission.dataset or None,
            codabench_phase=submission.codabench_phase or None,
            file_name=metadata.annotations.get(names.FILE_ANNOTATION),
            origin=submission.origin,
            state=submission.work_state if live else "ended",
            crashed=bool(status.crashed_programs) or None,
        )

    @property
    def queue(self) -> str:
        return (self.labels or {}).get(names.QUEUE_LABEL, "")

    @property
    def participant(self) -> str:
        return (self.labels or {}).get(names.PARTICIPANT_LABEL, "")

    @property
    def competition(self) -> str:
        """The title of the bundle that `submit` or `check` ran it with."""
        return (self.labels or {}).get(names.COMPETITION_LABEL, "")

    @property
    def outcome(self) -> str:
        """What reports count it under: the party at fault if it failed, and otherwise how it ended."""
        if self.reason == Reason.REJECTED:
            return self.reason
        if self.phase == Phase.FAILED:
            return self.fault or UNDETERMINED
        return self.phase if Phase(self.phase).final else "Unfinished"

    @property
    def codabench_id(self) -> int:
        """Codabench's id of the submission, or 0 for a run that did not come from there."""
        text = (self.labels or {}).get(names.ID_LABEL, "")
        return int(text) if text.isdecimal() else 0


class RunFilter(Period):
    """A choice of runs. The period applies to a run's creation, and each empty field allows anything."""

    name: str = ""
    name_part: str = ""
    phases: list[Phase] = Field(default_factory=list)
    state: WorkState | None = None
    queue: str = ""
    participant: str = ""
    dataset: str = ""
    codabench_phase: str = ""
    labels: dict[str, str] = Field(default_factory=dict)

    def matches(self, run: RunSummary) -> bool:
        since, until = self.seconds
        return (
            since <= run.created.timestamp() < until
            and self.name in ("", run.name)
            and self.name_part in run.name
            and (not self.phases or run.phase in self.phases)
            and self.state in (None, run.state)
            and self.queue in ("", run.queue)
            and self.participant in ("", run.participant)
            and self.dataset in ("", run.dataset)
            and self.codabench_phase in ("", run.codabench_phase)
            and self.labels.items() <= (run.labels or {}).items()
        )


class Board(Model):
    """The runs whose scores compare, since they share a queue, a phase, a dataset and a competition."""

    queue: str = ""
    codabench_phase: str = ""
    dataset: str = ""
    competition: str = ""
    runs: int = 0
    """This many of them have scores."""


class Search(Model):
    """A request for one page of runs, which are newest first unless they are sorted by a score."""

    filter: RunFilter = Field(default_factory=RunFilter)
    first: list[str] = Field(default_factory=list, max_length=MAX_PAGE)
    """The runs with these names come first, in this order."""
    board: Board | None = None
    """Only the best scored run of each of this board's participants is wanted."""
    score: str = ""
    ascending: bool = False
    offset: int = Field(0, ge=0, le=1 << 40)
    limit: int = Field(MAX_PAGE, ge=0, le=MAX_PAGE)


class Page(Model):
    """One page of the runs that match a search."""

    runs: list[RunSummary]
    total: int


Grouping = Literal["participant", "queue"]


class UsageQuery(Period):
    """A request for the usage in a period."""

    by: Grouping = "queue"


class Usage(Model):
    """What one queue or participant ran. Runs count by their creation, and hours by when they were held."""

    queue: str
    participant: str | None = None
    runs: int = 0
    succeeded: int = 0
    failed: int = 0
    cancelled: int = 0
    unfinished: int = 0
    failures: dict[str, int] = Field(default_factory=dict)
    """The failed runs count here under the party at fault, `Undetermined` or `Rejected`."""
    cpu_hours: float = 0
    memory_gib_hours: float = 0
    gpu_hours: float = 0
    seconds: float = 0
    cpu_seconds: float = 0
    peak_memory_bytes: int = 0
    """The programs of the runs' last attempts took the sum of those two times, and one held this much."""
    unknown_runs: int = 0
    """This many of the runs have no record of their resources, so the hours leave them out."""


class Bucket(Model):
    """The runs that were created in one interval of a trend."""

    start: datetime
    outcomes: dict[str, int] = Field(default_factory=dict)
    """Each run counts under its `RunSummary.outcome`."""
    mean_wait: float | None = None
    longest_wait: float | None = None
    """These are the seconds that the runs waited for their first turn, among those that got one."""


class Trend(Model):
    """A period, divided into intervals of `step` seconds."""

    step: int
    buckets: list[Bucket]


class Removal(Model):
    """What has been removed from a run's folder, and when."""

    logs: datetime | None = None
    outputs: datetime | None = None
    receipt: datetime | None = None
    erased: datetime | None = None
    erased_by: str | None = None


class Space(Model):
    """The archive's disk space and output quota, in bytes."""

    size: int
    free: int
    output_bytes: int
    output_quota: int


class Restored(Model):
    """What a restore has added to the archive."""

    runs: int = 0
    """This many runs got some of their files, or all."""
    skipped: int = 0
    """This many runs lacked nothing but what has been erased or has expired."""
    open_runs: list[RunSummary] = Field(default_factory=list)
    """These had not ended at the backup, and have no Submission here."""
    control: dict[str, str] = Field(default_factory=dict)
    """These are the backup's blocks and erasures that the control ConfigMap lacks."""
