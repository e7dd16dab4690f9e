"""The records of the audit log, and the gateway's answers about them."""

from datetime import datetime
from enum import StrEnum
from typing import Self

from pydantic import Field

from codabench_operator.admin_api.history import MAX_PAGE, Period
from codabench_operator.api.base import Model, now
from codabench_operator.api.policy import Output
from codabench_operator.api.receipt import Outcome, ReceiptEntry
from codabench_operator.api.spec import Approval
from codabench_operator.api.submission import Submission

POLL = "check"  # The requests that only read a submission's status have this name in the receipt.
UNCONFIRMED = "No outcome is on record: it is under way, or its sender was stopped."


class Sending(ReceiptEntry):
    """A receipt entry with the content that the audit log keeps besides."""

    text: str | None = None
    """This is the status text, if a status was sent."""
    scores: dict[str, float] | None = None
    pending: bool | None = None
    """If true, it was recorded before it left. A later record with the same time has its outcome."""

    @property
    def kind(self) -> str:
        return "poll" if (self.output, self.name) == (Output.STATUS, POLL) else self.output

    def entry(self) -> ReceiptEntry:
        return ReceiptEntry.model_validate(self.model_dump(include=set(ReceiptEntry.model_fields)))

    def ended(self, outcome: Outcome, why: str = "") -> Self:
        """Returns the entry that completes a pending one."""
        return self.model_copy(update={"outcome": outcome, "why": why, "pending": None})


class RecordType(StrEnum):
    """The kind of event that an audit record describes."""

    SENDING = "sending"
    REVIEW = "review"
    ERASURE = "erasure"
    PRUNING = "pruning"
    RESTORE = "restore"
    BACKUP = "backup"
    READING = "reading"
    PAUSE = "pause"
    RESUME = "resume"
    BLOCK = "block"
    UNBLOCK = "unblock"


class Record(Model):
    """One line of the audit log."""

    number: int | None = None
    """Records are numbered from 1."""
    previous: str | None = None
    """This is the SHA-256 digest of the line before."""
    type: RecordType
    time: datetime
    run: str | None = None
    """This is the run's folder in the archive."""
    queue: str | None = None
    participant: str | None = None
    sending: Sending | None = None
    completes: int | None = None
    """It takes the place of the pending record with this number, in the same chain."""
    imported: bool | None = None
    """If true, it was copied from a receipt that is older than the audit log."""
    approval: Approval | None = None
    by: str | None = None
    """This user acted, or approved the sending. With an `approval`, its absence means an unnamed review."""
    comment: str | None = None
    withheld: list[str] | None = None
    """The reviewer approved everything but these outputs."""
    pruned: dict[str, int] | None = None
    """Retention has removed each of these chains up to the record with this number."""
    heads: dict[str, str] | None = None
    """A restore brought these chains, with these heads."""
    order: str | None = None
    """A pause or a block has this key in the control ConfigMap."""
    signature: str | None = None
    """The ConfigMap had this signature for that key."""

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
    def of_sending(cls, submission: Submission, sending: Sending, time: datetime) -> Self:
        record = cls.about(submission, RecordType.SENDING, time)
        record.sending = sending
        return record

    @classmethod
    def of_action(cls, submission: Submission, record_type: RecordType, user: str) -> Self:
        """Returns the record of what a user does to a run now."""
        record = cls.about(submission, record_type, now())
        record.approval, record.by = None, user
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


class Scope(Period):
    """What a report covers. With a queue, that is the queue's records and the whole site's pauses."""

    queue: str | None = None


class RecordQuery(Scope):
    """A request for the next records of a report, oldest first."""

    kind: str | None = None
    """This is a type of record, such as `review`, or the kind of a sending, such as `log`."""
    run_name: str | None = None
    user: str | None = None
    after: tuple[float, int] = (0, 0)
    limit: int = Field(MAX_PAGE, ge=1, le=MAX_PAGE)


class Records(Model):
    """One page of records."""

    records: list[Record]
    unreadable: int = 0
    """This many are no longer where the index has them, so their file has been changed."""
    after: tuple[float, int] | None = None
    """This asks for the next page, if there is one."""


class Trust(Model):
    """What a verification may rely on, besides the files that it checks."""

    heads: list[str] = Field(default_factory=list)
    """These digests were noted outside the cluster."""
    allow_pruned: bool = False
    """If true, retention may since have removed records that those heads cover."""


class Verification(Model):
    """The outcome of checking the audit log."""

    records: int = 0
    unchained: int = 0
    """This many records were imported from older receipts, and are protected only since then."""
    pruned: dict[str, int] = Field(default_factory=dict)
    """Each of these chains has lost its records up to this number, and a pruning accounts for that."""
    head: Head
    problems: list[str] = Field(default_factory=list)
