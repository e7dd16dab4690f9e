"""What the controller, the gateway and a runner agree on."""

from enum import StrEnum
from typing import Literal, TypedDict

from codabench_operator.reasons import Fault


class Stage(StrEnum):
    INGESTION = "ingestion"
    SCORING = "scoring"


Role = Literal["ingestion", "submission", "scoring"]
SourceName = Literal[
    "submission", "predictions", "ingestionProgram", "inputData", "scoringProgram", "referenceData"
]
OutputName = Literal["predictions", "scoringOutput", "detailedResults"]

RUN_PORT = 8080
PROBE_PORT = 8081  # open on the gateway, and forbidden to run pods by their NetworkPolicy
BRIDGE_PORT = 8082
ADMIN_PORT = 8090  # on loopback, so it takes `pods/portforward` to reach it
METRICS_PORT = 9090

# Paths in the runner's container.
WORKSPACE = "/workspace"
STAGING = f"{WORKSPACE}/staging"  # the runner's own copies of outputs, while it hands them over
CONTROL = "/control"  # a folder per program
CLAIMS = "/claims"  # a folder per source
CACHE = "/cache"  # a folder per source

# Where a program's container sees its folder of CONTROL.
SHIM = "/.codabench"

STREAMS = ("stdout", "stderr")
RUNNER_LOG = "runner.log"

# A source's folder within its attempt's folder.
FOLDERS: dict[SourceName, str] = {
    "submission": "submission",
    "predictions": "output",
    "ingestionProgram": "ingestion-program",
    "inputData": "input-data",
    "scoringProgram": "scoring-program",
    "referenceData": "ref",
}


TITLES: dict[Role, str] = {
    "ingestion": "The ingestion program",
    "submission": "The submission",
    "scoring": "The scoring program",
}


def blame(role: Role) -> Fault:
    """Whose fault a program's behaviour is. Ingestion spends its time in the participant's code."""
    return Fault.ORGANIZER if role == "scoring" else Fault.PARTICIPANT


def attempt_folder(stage: Stage, attempt: int) -> str:
    """An attempt's folder, in the workspace and in the archive."""
    return f"{stage}-{attempt}"


class Refusal(TypedDict):
    """The body of the gateway's answer when it cannot fetch a source."""

    reason: str
    message: str
    fault: str
    retry: Literal["never", "request", "attempt"]
    missing: bool  # the server has no such file


class SourcePlan(TypedDict):
    files: dict[str, str] | None
    claim: bool
    sha256: str | None
    copy: bool  # the program gets a copy in the workspace, not the claim itself
    cached: bool


class ProgramPlan(TypedDict):
    role: Role
    time_limit: int


class Earlier(TypedDict):
    """The ingestion stage, for scoring's runner."""

    attempt: int
    exit_code: int | None
    seconds: float | None
    role: Role | None
    submission_on_claim: bool
    made_elsewhere: bool


class Plan(TypedDict):
    """All that a runner is told."""

    image: str
    entrypoint: list[str]
    sources: dict[SourceName, SourcePlan]
    programs: list[ProgramPlan]
    ingestion: Earlier | None
    looks_for_command: bool
    submission_in_results: bool
    fail_on_error: bool
    sees_scoring_files: bool
    confidential: bool
    isolated: bool
    mirror_logs: bool
    uploads: list[OutputName]  # wanted as soon as they exist; the rest are saved at the end
    disk_limit: int
    entry_limit: int
    log_limit: int
    score_count_limit: int
    score_key_limit: int
    isolation_timeout: int
    download_timeout: int
