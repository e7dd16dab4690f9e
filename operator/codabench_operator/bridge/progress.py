"""The state that the bridge stores in annotations, so that a restarted bridge can resume reporting."""

from datetime import datetime
from enum import StrEnum
from typing import Self

from pydantic import Field, ValidationError

from codabench_operator.admin_api.audit import Sending
from codabench_operator.api import names
from codabench_operator.api.base import Model
from codabench_operator.protocol import CLOSED_STAGES, Stage

DIALECT = f"{names.GROUP}/dialect"
TASKS = {stage: f"{names.GROUP}/{stage}-task" for stage in CLOSED_STAGES}
PROGRESS = f"{names.GROUP}/progress"


class StopCause(StrEnum):
    """Why the bridge cancelled a Submission."""

    REVOKED = "Revoked"
    ENDED = "EndedOnCodabench"
    TAKEN = "ScoredElsewhere"


class ScoresState(StrEnum):
    """Whether the scores have been posted, and how Codabench answered."""

    UNSENT = "Unsent"
    ACCEPTED = "Accepted"
    STORED = "Stored"  # Codabench has said that it has scores, which a reply may hide.
    UNMATCHED = "Unmatched"  # Codabench accepted them, and has shown that it stored none.
    REFUSED = "Refused"


class Progress(Model):
    """What has been reported to Codabench about one Submission. It is stored as JSON."""

    told: str = ""
    """The last status that Codabench confirmed."""
    running: Stage | None = None
    """The last stage that was reported as running."""
    md5_told: bool = False
    lacks_review_status: bool = False
    """The server is too old to know `Awaiting validation`."""
    review_told: bool = False
    """Codabench has confirmed the status text which says that the result awaits review."""

    scoring_asked: bool = False
    """Codabench has certainly been asked for the scoring message."""
    ask_again_time: datetime | None = None
    """An unanswered request for scoring may take effect until this time. It is set before asking."""

    finishing: bool = False
    """It is set before sending `Finished`, to distinguish our `Finished` from another worker's."""
    scores: ScoresState = ScoresState.UNSENT
    score_errors: int = 0
    repost_time: datetime | None = None
    """An unanswered post of the scores may take effect until this time. It is set before posting."""
    resume_time: datetime | None = None
    """Reporting pauses until this time, since the final status on Codabench may still change."""
    settled: bool = False
    """Reporting has paused once, since Codabench's own writes can overwrite the final status."""
    closed: bool = False
    """Nothing is left to report."""

    sendings: int = 0
    """This is raised before each status and each post of scores, so that a second bridge cannot send too."""
    polls: int = 0
    """The status has been read this many times. The receipt gets the count when the report closes."""

    has_live_log: bool = False
    """The audit log has a pending entry for the live log, which the end of the report completes."""
    offsets: dict[str, int] = Field(default_factory=dict)
    """How far each log has been relayed."""
    relayed_bytes: int = 0
    pages_announced: int = 0

    outbox: list[Sending] = Field(default_factory=list)
    """Version 0.1 stored here the receipt entries that the gateway had yet to take. None is added."""

    @classmethod
    def read(cls, text: str) -> Self:
        """Treats invalid text as no progress. That is safe, as Codabench is read before every write."""
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            return cls()

    def text(self) -> str:
        return self.model_dump_json(by_alias=True, exclude_defaults=True)
