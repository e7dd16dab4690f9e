"""What the bridge writes down, so that another process can carry on where this one stopped."""

from datetime import datetime
from enum import StrEnum
from typing import Self

from pydantic import Field, ValidationError

from codabench_operator.api import names
from codabench_operator.api.base import Model
from codabench_operator.api.policy import Output
from codabench_operator.api.status import ReceiptEntry
from codabench_operator.protocol import Stage

ID_LABEL = f"{names.GROUP}/id"

SITE = f"{names.GROUP}/site"
DIALECT = f"{names.GROUP}/dialect"
TASKS = {stage: f"{names.GROUP}/{stage}-task" for stage in Stage}
UNREPORTED = names.UNREPORTED_ANNOTATION  # keeps the Submission from expiring
STOPPED = f"{names.GROUP}/stopped"  # a StopCause
REFUSAL = f"{names.GROUP}/refusal"  # why its message was set aside
PROGRESS = f"{names.GROUP}/progress"


class StopCause(StrEnum):
    """Why the bridge cancelled a Submission."""

    REVOKED = "Revoked"
    ENDED = "EndedOnCodabench"
    TAKEN = "ScoredElsewhere"


class ScoresState(StrEnum):
    UNSENT = "Unsent"
    ACCEPTED = "Accepted"
    REFUSED = "Refused"


class Progress(Model):
    told: str = ""
    """The last status that Codabench confirmed."""
    running: Stage | None = None
    """The last stage that it was told is running."""
    md5_told: bool = False
    lacks_review_status: bool = False
    """The server is too old to know `Awaiting validation`."""
    review_told: bool = False
    """It has confirmed the text that says that the result waits for a review."""

    scoring_asked: bool = False
    """Codabench has certainly been asked for the scoring message."""
    ask_again_time: datetime | None = None
    """Set before asking. A request that got no reply may take effect until then."""

    finishing: bool = False
    """Set before sending `Finished`, to tell ours from another worker's."""
    scores: ScoresState = ScoresState.UNSENT
    score_errors: int = 0
    repost_time: datetime | None = None
    """Set before posting. Scores that got no reply may still be stored until then."""
    resume_time: datetime | None = None
    """Until then, what Codabench shows of the end may still change."""
    settled: bool = False
    """The end has had its time to be overwritten by one of the server's own writes."""
    closed: bool = False
    """There is nothing more to tell."""

    offsets: dict[str, int] = Field(default_factory=dict)
    """How far each log has been relayed."""
    relayed_bytes: int = 0
    pages_announced: int = 0

    withheld: list[Output] = Field(default_factory=list)
    """What the receipt already lists as withheld."""
    outbox: list[ReceiptEntry] = Field(default_factory=list)
    """Receipt entries that the gateway has yet to take."""

    @classmethod
    def read(cls, text: str) -> Self:
        """Text that is no progress counts as none, which is safe since every write follows a read."""
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            return cls()

    def text(self) -> str:
        return self.model_dump_json(by_alias=True, exclude_defaults=True)
