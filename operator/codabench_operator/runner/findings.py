"""What an attempt has found out, and the JSON in which that is reported."""

from dataclasses import dataclass, field

from codabench_operator.protocol import (
    CauseBody,
    FetchedBody,
    HintBody,
    ProgramRunBody,
    RemarkBody,
    Role,
    SetupPart,
    StageResultBody,
)
from codabench_operator.reasons import Failure, FailureHint, Forgiven, Note, Problem
from codabench_operator.runner.download import MissingSource, TransientFailure
from codabench_operator.runner.sources import Sources

MAX_REMARKS = 30
MAX_REMARK_LENGTH = 1000


@dataclass
class Findings:
    """The outcome of an attempt so far."""

    sources: Sources
    failure: Failure | None = None
    notes: list[Note] = field(default_factory=list)
    hints: list[Note] = field(default_factory=list)
    forgiven: list[Forgiven] = field(default_factory=list)  # `check` finds those of zips and commands itself.
    scores: dict[str, float] | None = None
    fetched: dict[SetupPart, FetchedBody] = field(default_factory=dict)
    has_command: bool = False
    has_entry: bool = False
    keeping_seconds: float | None = None

    @property
    def all_notes(self) -> list[Note]:
        """The scorer's copy of the predictions and their zip may give the same note, which counts once."""
        notes = [*self.notes, *self.sources.notes]
        return list({str(note): note for note in notes if not isinstance(note, Forgiven)}.values())

    def body(self, programs: dict[Role, ProgramRunBody], *, logs_saved: bool) -> StageResultBody:
        return {
            "programs": programs,
            "failure": _cause(self.failure) if self.failure else None,
            "notes": [_remark(note) for note in self.all_notes[:MAX_REMARKS]],
            "hints": [_hint(hint) for hint in (*self.hints, *self.sources.hints)],
            "forgiven": [{**_remark(it), "column": it.column} for it in self.forgiven] or None,
            "scores": self.scores,
            "fetched": self.fetched or None,
            "hasCommand": self.has_command,
            "hasEntry": self.has_entry,
            "cacheHits": len(self.sources.cache_hits),
            "keepingSeconds": self.keeping_seconds,
            "submissionMd5": self.sources.submission_md5,
            "logsSaved": logs_saved,
        }


def _cause(failure: Failure) -> CauseBody:
    return {
        **_remark(failure),
        "reason": failure.reason,
        "fault": failure.fault,
        "passing": isinstance(failure, TransientFailure),
        "missingSource": failure.source if isinstance(failure, MissingSource) else None,
    }


def _hint(hint: Note) -> HintBody:
    if isinstance(hint, FailureHint):
        return {**_remark(hint), "fault": hint.fault, "decisive": hint.decisive}
    return {**_remark(hint), "fault": None, "decisive": False}


def _remark(problem: Problem) -> RemarkBody:
    def text(value: str) -> str:  # A file name can hold bytes that JSON cannot.
        return value[:MAX_REMARK_LENGTH].encode(errors="replace").decode()

    return {"message": text(problem.message), "detail": text(problem.detail)}
