"""The footer: a Submission's full message, notes and figures, which go at the end of its uploaded stderr.

They may quote a program, so they must not go in a status text. Codabench shows that text even in a phase that
hides output, whereas it applies the phase's rules to logs. The archive's copy of the log has no footer.
"""

import hashlib

from codabench_operator.api import names
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.reports import ProgramUse
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import SitePolicies, Submission
from codabench_operator.protocol import Role, Stage, log_name

HEADING = "----- From codabench-operator, not from the program -----"


def text(submission: Submission) -> str:
    """Returns the footer. A scored run has it before its end, so that its log is seldom uploaded twice."""
    status = submission.status
    if not (status.phase.final or status.ends_well(Stage.SCORING)):
        return ""
    # The details quote the logs, of which a reviewer may have withheld another than this one.
    may_quote = not submission.reviewer_withheld(Output.MESSAGE_DETAIL)
    message = (status.message if may_quote else status.public_message) or ""
    lines = [f"The run failed ({status.reason}). {message}"] if status.phase is Phase.FAILED else []
    notes = [note for note in status.notes if note.message not in message]
    lines += [f"Note: {note.full if may_quote else note.message}" for note in notes]
    if remark := submission.metadata.annotations.get(names.REMARK_ANNOTATION):
        lines.append(remark)
    # A program can choose its figures, so they can tell as much as its log.
    if may_quote and status.phase is not Phase.CANCELLED:
        lines += [_use_text(role, use) for role, use in status.program_use.items()]
    return "\n".join(["", HEADING, *lines, ""]) if lines else ""


def _use_text(role: str, use: ProgramUse) -> str:
    figures = use.model_dump(by_alias=True, exclude_none=True, include=set(ProgramUse.model_fields))
    return f"Measured for {role}: " + " ".join(f"{key}={value}" for key, value in figures.items())


def sha256(submission: Submission) -> str:
    return hashlib.sha256(text(submission).encode()).hexdigest()


def log(submission: Submission) -> tuple[Stage, str]:
    """Returns the stage and name of the log that gets the footer: the stderr of the last program tried."""
    if submission.status.latest(Stage.SCORING) or not submission.ingestion.destinations_from:
        return Stage.SCORING, log_name("scoring", "stderr")
    role: Role = "submission" if submission.status.runs_command else "ingestion"
    return Stage.INGESTION, log_name(role, "stderr")


def is_due(submission: Submission, site: SitePolicies) -> bool:
    """Whether the gateway should now upload the stderr with its footer."""
    gateway = submission.status.gateway
    remarked = names.REMARK_ANNOTATION in submission.metadata.annotations
    # A Submission that an earlier release has archived and reported is left as it is.
    closed = gateway.archived and not submission.unreported and not remarked
    if closed or not submission.status.phase.final:
        return False
    if not text(submission) or gateway.footer_sha256 == sha256(submission):
        return False
    stage, name = log(submission)
    addressed = submission.stage_spec(stage).destinations_from is not None
    return addressed and submission.permission(Output.LOG, site, name) is Permission.SEND
