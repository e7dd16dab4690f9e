"""The log that a participant gets of the setup and the rehearsal, under every policy.

It is made only of what those two stages wrote, and their pods never have private data.
"""

from pathlib import Path

from codabench_operator.api.submission import Submission
from codabench_operator.gateway.archive.files import file_size
from codabench_operator.messages import footer
from codabench_operator.protocol import OPEN_STAGES, Stage, attempt_folder, log_name


def text(submission: Submission, run_folder: Path, stream: str) -> bytes:
    status, parts = submission.status, []
    for stage in OPEN_STAGES:
        if not (current := status.stages.get(stage)):
            continue
        for role in submission.roles(stage):
            title = f"Setup: {role}" if stage is Stage.SETUP else "Rehearsal on the task's samples"
            log = run_folder / attempt_folder(stage, current.attempt) / log_name(role, stream)
            if file_size(log):
                parts.append(f"----- {title} -----\n".encode() + log.read_bytes())
    if stream == "stdout":
        pins = [pin for fetched in status.fetched.values() for pin in fetched.pins]
        ending = ["These versions are used:", *pins] if pins else []
    else:
        ending = [status.open_failure.full] if status.open_failure else []
    if ending:
        parts.append("\n".join([footer.HEADING, *ending, ""]).encode())
    return b"\n".join(parts)
