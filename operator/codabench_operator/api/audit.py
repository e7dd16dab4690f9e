"""The records of the audit log, and the gateway's answers about them."""

from datetime import datetime
from enum import StrEnum
from typing import Self

from pydantic import Field

from codabench_operator.api.base import Model
from codabench_operator.api.history import MAX_PAGE, Period
from codabench_operator.api.policy import Output
from codabench_operator.api.receipt import Outcome, ReceiptEntry
from codabench_operator.api.spec import Approval
from codabench_operator.api.submission import Submission

POLL = "check"  # A request that only reads a submission's status has this name in the receipt.


class Sending(ReceiptEntry):
    """A receipt entry with the content that the audit log keeps besides."""

    text: str | None = None
    """This is the status text, if a status was sent."""
    scores: dict[str, float] | None = None

    @property
    def kind(self) -> str:
        return "poll" if (self.output, self.name) == (Output.STATUS, POLL) else self.output

    def entry(self) -> ReceiptEntry:
        return ReceiptEntry.model_validate(self.model_dump())


class RecordType(StrEnum):
    """The kind of event that an audit record describes."""

    SENDING = "sending"
    REVIEW = "review"
    ERASURE = "erasure"
    PRUNING = "pruning"
    RESTORE = "restore"


class Record(Model):
    """One line of the audit log."""

    number: int | None = None
    """Records are numbered from 1. A sending from before the audit log existed has no number."""
    previous: str | None = None
    """This is the SHA-256 digest of the line before."""
    type: RecordType
    time: datetime
    run: str | None = None
    """This is the run's folder in the archive."""
    queue: str | None = None
    participant: str | None = None
    sending: Sending | None = None
    approval: Approval | None = None
    by: str | None = None
    """This user erased, restored or reviewed. With an `approval`, its absence means an unnamed review."""
    comment: str | None = None
    pruned: dict[str, int] | None = None
    """Retention has removed each of these chains up to the record with this number."""
    heads: dict[str, str] | None = None
    """A restore brought these chains, with these heads."""

    @classmethod
    def about(cls, submission: Submission, record_type: RecordType, time: datetime) -> Self:
        spec = submission.spec
        return cls(
            type=record_type,
            time=time,
            run=submission.archive_path,
            queue=submission.queue or None,
            participant=submission.participant or None,
            approval=spec.approval,
            by=spec.review.reviewer if spec.review else None,
        )

    @classmethod
    def of_sending(cls, submission: Submission, sending: Sending) -> Self:
        record = cls.about(submission, RecordType.SENDING, sending.time)
        record.sending = sending
        return record

    @property
    def is_listed(self) -> bool:
        """Whether a report lists it. Polls and what was withheld are only summed up."""
        return not self.sending or not (
            self.sending.kind == "poll" or self.sending.outcome is Outcome.WITHHELD
        )


class Head(Model):
    """The end of the chain. Its digest depends on every record so far."""

    number: int
    sha256: str


class Total(Model):
    """The sum of the sendings that share a queue, a host, a kind and an outcome."""

    queue: str
    host: str
    kind: str
    outcome: Outcome
    count: int
    bytes: int


class Summary(Model):
    """The totals of a period."""

    totals: list[Total]
    head: Head


class RecordQuery(Period):
    """A request for the next records of a period, oldest first."""

    after: tuple[float, int] = (0, 0)
    limit: int = Field(MAX_PAGE, ge=1, le=MAX_PAGE)


class Records(Model):
    """One page of records."""

    records: list[Record]
    unreadable: int = 0
    """This many are no longer where the index has them, so their file has been changed."""
    after: tuple[float, int] | None = None
    """This asks for the next page, if there is one."""


class Verification(Model):
    """The outcome of checking the audit log."""

    records: int = 0
    unchained: int = 0
    """This many receipt entries are older than the audit log, and cannot be checked."""
    head: Head
    problems: list[str] = Field(default_factory=list)
