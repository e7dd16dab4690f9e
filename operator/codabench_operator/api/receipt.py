"""The models of a receipt, which lists what left the cluster and what was withheld."""

from datetime import datetime
from enum import StrEnum

from pydantic import Field

from codabench_operator.api.base import Model
from codabench_operator.api.policy import Output
from codabench_operator.protocol import Stage


class Outcome(StrEnum):
    """The fate of an output that was due to leave the cluster."""

    SENT = "Sent"
    FAILED = "Failed"
    WITHHELD = "Withheld"


class ReceiptEntry(Model):
    """A receipt entry records an output that was sent, failed to be sent, or was withheld."""

    output: Output
    """The entry is about this kind of output."""
    name: str = Field("", max_length=128)
    """This names the particular output, such as `scoring.stderr`."""
    stage: Stage | None = None
    """This stage produced the output."""
    outcome: Outcome
    """This says what became of the output. `Failed` means that the receiver did not confirm all of it, so
    some or all of it may have arrived."""
    host: str = Field("", max_length=300)
    """The output was addressed to this host."""
    bytes: int = 0
    """This is the output's size. In the status, it is the sum over all `count` occurrences."""
    received_bytes: int | None = None
    """A service answered with this many bytes, which the status sums up too."""
    sha256: str = Field("", max_length=64)
    """This is the output's SHA-256 digest. In the status, it is that of the latest occurrence."""
    time: datetime
    """The output was sent or withheld at this time. The status shows the latest occurrence."""
    count: int = 1
    """The entry stands for this many occurrences."""
    why: str = Field("", max_length=500)
    """This says why the output was withheld, or why sending it failed."""

    @property
    def row_key(self) -> tuple[object, ...]:
        """Entries that share this are summed up in one row."""
        return self.output, self.name, self.stage, self.outcome, self.host

    def added_to(self, row: "ReceiptEntry | None") -> "ReceiptEntry":
        if not row:
            return self
        total = self.model_copy(update={"bytes": row.bytes + self.bytes, "count": row.count + self.count})
        if row.received_bytes is not None:
            total.received_bytes = row.received_bytes + (self.received_bytes or 0)
        return total
