"""The ports, paths and JSON bodies that the controller, the gateway and the runner share."""

import hmac
import re
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple, Self, TypedDict, get_args

from codabench_operator.reasons import Fault


class Stage(StrEnum):
    """A step of a run that has a pod of its own. The members are in the order in which they run."""

    SETUP = "setup"
    REHEARSAL = "rehearsal"
    INGESTION = "ingestion"
    SCORING = "scoring"

    @property
    def is_open(self) -> bool:
        """Whether its pod and its workspace never have private data, so that its log may leave."""
        return self in (Stage.SETUP, Stage.REHEARSAL)

    @property
    def position(self) -> int:
        return list(Stage).index(self)


OPEN_STAGES = tuple(stage for stage in Stage if stage.is_open)
CLOSED_STAGES = tuple(stage for stage in Stage if not stage.is_open)

# Each of these is a program of the setup stage, and then a source of the programs that run the entry.
SetupPart = Literal["models", "packages"]
SETUP_PARTS: tuple[SetupPart, ...] = get_args(SetupPart)
TaskRole = Literal["ingestion", "submission", "scoring"]
Role = Literal[SetupPart, TaskRole]
ENTRY_ROLES: tuple[Role, ...] = ("ingestion", "submission")  # These run the participant's code.
SourceName = Literal[
    "submission", "predictions", "ingestionProgram", "inputData", "scoringProgram", "referenceData", SetupPart
]
ENTRY_SOURCES: tuple[SourceName, ...] = ("submission", "predictions")
OutputName = Literal["predictions", "scoringOutput", "detailedResults"]
OUTPUTS: dict[Stage, list[OutputName]] = {
    Stage.SETUP: [],
    Stage.REHEARSAL: [],
    Stage.INGESTION: ["predictions"],
    Stage.SCORING: ["detailedResults", "scoringOutput"],
}
# What a program has at APP_SUBMISSION: the read-only original, a copy of its own, or APP_INPUT_RES.
SubmissionView = Literal["original", "copy", "results"]

RUN_PORT = 8080
PROBE_PORT = 8081  # The gateway listens here, and a run pod's NetworkPolicy must block it.
BRIDGE_PORT = 8082
SERVICE_PORT = 8083
SERVICE_CONNECTIONS = 128  # The programs of a pod may make this many calls at once. Further ones wait.
CALLER_HEADER = "Codabench-Caller"  # A runner adds a signed `Caller` to each request for that port.
ADMIN_PORT = 8090  # The port is on loopback, so only `pods/portforward` reaches it.
METRICS_PORT = 9090

MAX_SCORES, MAX_SCORE_KEY = 100_000, 128
MAX_OPEN_LOG = 1 << 20  # Each log of an open stage is cut to this, since they are uploaded as one.
MAX_NOTE = 1000  # A host's message or a reviewer's comment may have this many characters.

# A run pod's init container says by its exit code what is wrong.
NOT_ISOLATED_CODE = 63
FIRST_MISSING_PATH = 64  # The index of the folder that a claim lacks is added.

PLACEHOLDER_FILE = "site-dataset.txt"  # In a task's data, this file names the site dataset to use instead.
MAX_PLACEHOLDER_BYTES = 256 << 20
DATASET_NAME = "[a-z0-9]([-_.a-z0-9]{0,61}[a-z0-9])?"

# The runner's container has the following paths.
WORKSPACE = "/workspace"
STAGING = f"{WORKSPACE}/staging"  # The runner keeps its copies of outputs here while it sends them.
CONTROL = "/control"  # Each program has a folder here.
PIPES = "pipes"  # A program's folder under CONTROL has its FIFOs in this subfolder.
CLAIMS = "/claims"  # Each source has a folder here.
CACHE = "/cache"  # Each source has a folder here.

LOADED_CLAIM = "/claim"  # The pod of `data put` has its claim here.

# A program's container has the following paths. All but the first two are those of Codabench's own worker.
SHIM = "/.codabench"  # The program's folder under CONTROL is mounted here.
APP_FETCHED: dict[SetupPart, str] = {"models": "/app/models", "packages": "/app/packages"}
APP_PROGRAM = "/app/program"
APP_SUBMISSION = "/app/ingested_program"
APP_INPUT_DATA = "/app/input_data"
APP_OUTPUT = "/app/output"
APP_SHARED = "/app/shared"
APP_INPUT = "/app/input"
APP_INPUT_REF = "/app/input/ref"
APP_INPUT_RES = "/app/input/res"
APP_DATA = "/app/data"
APP_REFERENCE = "/app/reference"

Stream = Literal["stdout", "stderr"]
STREAMS: tuple[Stream, ...] = get_args(Stream)

# These files are in a run's folder in the archive.
RECORD = "submission.json"
REMOVED = "removed.json"
OUTPUT_FILES: dict[OutputName, str] = {
    "predictions": "outputs/predictions.zip",
    "scoringOutput": "outputs/scoring-output.zip",
    "detailedResults": "outputs/detailed-results.html",
}
FILTERED_OUTPUT = "outputs/scoring-output-without-{}.zip"  # Such a copy lasts until one has been sent.
SCORE_FILES = ("scores.json", "scores.txt")  # The scorer writes one of these. The first is preferred.
RUNNER_LOG = "runner.log"
# A log's path in a Submission's archive folder reads like `scoring-1/scoring.stderr`.
LOG_PATH = (
    rf"({'|'.join(Stage)})-([1-9]\d{{0,3}})/"
    rf"(?:({'|'.join(get_args(Role))})\.({'|'.join(STREAMS)})|{re.escape(RUNNER_LOG)})"
)

# Each source has this folder within its attempt's folder.
FOLDERS: dict[SourceName, str] = {
    "submission": "submission",
    "predictions": "output",
    "ingestionProgram": "ingestion-program",
    "inputData": "input-data",
    "scoringProgram": "scoring-program",
    "referenceData": "input/ref",
    "models": "models",
    "packages": "packages",
}
RESULTS_FOLDER = "input/res"
SHARED_FOLDER = "shared"
# An ingestion beside the scorer has its own copy of each of the folders that they share.
INGESTIONS_COPIES = {RESULTS_FOLDER: "ingestion-output", SHARED_FOLDER: "ingestion-shared"}


TITLES: dict[Role, str] = {
    "models": "The download of models",
    "packages": "The installation of packages",
    "ingestion": "The ingestion program",
    "submission": "The submission",
    "scoring": "The scoring program",
}


def blame(role: Role) -> Fault:
    """Returns who must keep the program within its limits. Ingestion's are the rules for an entry."""
    return Fault.ORGANIZER if role == "scoring" else Fault.PARTICIPANT


def listed_stage(stage: Stage, role: str) -> Stage:
    """Returns the stage that a program counts as. An ingestion beside the scorer is ingestion still."""
    return stage if stage.is_open or role == "scoring" else Stage.INGESTION


def key_matches(key: str, pattern_lists: list[list[str]]) -> bool:
    """Whether a score's key matches a pattern in each list, and so may leave."""
    return all(any(fnmatchcase(key, pattern) for pattern in patterns) for patterns in pattern_lists)


def output_stage(name: OutputName) -> Stage:
    """Returns the stage whose destinations the output is uploaded to."""
    return next(stage for stage, names in OUTPUTS.items() if name in names)


def attempt_folder(stage: Stage, attempt: int) -> str:
    """Returns the name of an attempt's folder, in the workspace and in the archive."""
    return f"{stage}-{attempt}"


def submission_copy_folder(role: Role) -> str:
    """Returns the name of a program's own copy of the submission, within the attempt's folder."""
    return f"{role}-submission"


def scores_path(attempt: int) -> str:
    """Returns the path, within a run's folder in the archive, of scores that are too many for a status."""
    return f"{attempt_folder(Stage.SCORING, attempt)}/scores.json"


def open_log_name(stream: str) -> str:
    """Returns the key, in ingestion's Secret of destinations, for the logs of the open stages."""
    return f"open.{stream}"


def log_name(role: Role, stream: str) -> str:
    """Returns the name of a log file, which is also its key in a Secret of destinations."""
    return f"{role}.{stream}"


LOG_NAMES = tuple(log_name(role, stream) for role in get_args(TaskRole) for stream in STREAMS)


class LogPath(NamedTuple):
    """The parts of a log's path. The runner's own log has no program and no stream."""

    path: str
    stage: Stage
    attempt: int
    program: str | None
    stream: str | None

    @classmethod
    def parse(cls, path: str) -> Self | None:
        match = re.fullmatch(LOG_PATH, path)
        return cls(path, Stage(match[1]), int(match[2]), match[3], match[4]) if match else None


class Caller(NamedTuple):
    """The program that calls a service. A program of the setup stage calls the service of its own name."""

    submission: str
    stage: Stage
    attempt: int
    role: str
    service: str

    def signed(self, token: str) -> str:
        """Returns a header that allows these calls alone, unlike the stage's token that signs it."""
        text = " ".join(map(str, self))
        return f"{text} {hmac.new(token.encode(), text.encode(), 'sha256').hexdigest()}"

    @classmethod
    def parse(cls, header: str) -> Self:
        """Raises ValueError if the header is malformed. It does not check the signature."""
        submission, stage, attempt, role, service, _ = header.split(" ")
        return cls(submission, Stage(stage), int(attempt), role, service)


class DownloadError(TypedDict):
    """The body of the gateway's answer when it cannot fetch a source."""

    reason: str
    message: str
    fault: str
    retry: Literal["never", "request", "attempt"]
    missing: bool  # The server has no such file.


class SourcePlan(TypedDict):
    """The part of a `Plan` that says how to obtain one source."""

    files: dict[str, str] | None
    claim: bool
    sha256: str | None
    copy: bool  # The program gets a copy in the workspace, not the claim itself.
    cached: bool
    keep: bool  # The gateway is offered its zip, which it stores for later runs.
    refuse_placeholder: bool  # The run has no site dataset to put in the place of one.
    writable: bool  # If it is cached too, the program gets a copy of the cache's entry.


class ProgramPlan(TypedDict):
    """The part of a `Plan` that names one program to run."""

    role: Role
    image: str
    has_own_image: bool  # The participant chose the image.
    entrypoint: list[str]
    services: list[str]
    time_limit: int
    cpu_limit: float | None
    threads: int | None  # Its libraries' thread pools get this size, unless it has the node.
    submission_view: SubmissionView
    read_only: dict[str, str]  # A read-only folder comes with what to say if the program trips on it.


class Figures(TypedDict):
    """What a program used. The last two are None where the runner could not watch its container."""

    seconds: float
    cpuSeconds: float | None
    peakMemoryBytes: int | None


class IngestionSummary(TypedDict):
    """The part of a `Plan` that tells scoring's runner how the ingestion stage went."""

    attempt: int
    exit_code: int | None
    figures: Figures | None
    role: Role | None
    submission_on_claim: bool
    made_elsewhere: bool


class SetupRequest(TypedDict):
    """The part of a `Plan` that tells one program of the setup stage what to fetch."""

    lines: list[str]
    pins: list[str]  # A rerun has the exact versions of its original.
    names_sources: bool  # The entry chose a server, so the site is not to blame if one does not answer.


class Plan(TypedDict):
    """The instructions for one attempt, which a runner fetches from the gateway."""

    sources: dict[SourceName, SourcePlan]
    programs: list[ProgramPlan]
    requests: dict[SetupPart, SetupRequest]
    ingestion: IngestionSummary | None
    takes_entry: bool  # Scoring has no ingestion before it, so it fetches the submission or the predictions.
    looks_for_command: bool
    submission_in_results: bool
    submission_via_output: bool  # Its files reach the scorer through ingestion's output folder.
    uploads_only_metadata: bool  # The predictions are the submission itself, which the server has already.
    fail_on_error: bool
    sees_scoring_files: bool
    relayed: bool  # The two programs have a copy each of the folders that they share.
    confidential: bool  # No program may be able to write to the pod's log.
    isolated: bool  # The pod's NetworkPolicy must be enforced.
    mirror_logs: bool
    holds_node: bool  # The pod stays until the next stage's has the node, so that no other run slips in.
    uploads: list[OutputName]  # An upload is handed over at once. Other outputs are saved later.
    disk_limit: int
    entry_limit: int
    process_limit: int
    log_limit: int
    score_count_limit: int
    score_key_limit: int
    score_patterns: list[
        list[str]
    ]  # The two limits above are for the keys that match, since only those leave.
    cache_min_free_percent: int
    isolation_timeout: int
    download_timeout: int


class RemarkBody(TypedDict):
    """A note in a runner's result. This type and those below are the JSON of the models in `api.status`."""

    message: str
    detail: str


class HintBody(RemarkBody):
    """A likely cause of a failure."""

    fault: Fault | None
    decisive: bool


class ForgivenBody(RemarkBody):
    """A mistake that only this operator forgives."""

    column: str | None


class CauseBody(RemarkBody):
    """The failure that ended a stage early."""

    reason: str
    fault: Fault | None
    passing: bool
    missingSource: SourceName | None


class ProgramRunBody(Figures):
    """The outcome of one program."""

    exitCode: int | None
    cpuWaitSeconds: float | None
    stopped: bool
    outOfMemory: bool
    nodeOutOfMemory: bool | None
    lastWords: str


class FetchedBody(TypedDict):
    """What one program of the setup stage has left in the archive."""

    sha256: str
    pins: list[str]


class StageResultBody(TypedDict):
    """The result that a runner posts after its stage. The last two keys go elsewhere in the status."""

    programs: dict[Role, ProgramRunBody]
    failure: CauseBody | None
    notes: list[RemarkBody]
    hints: list[HintBody]
    forgiven: list[ForgivenBody] | None
    scores: dict[str, float] | None
    fetched: dict[SetupPart, FetchedBody] | None
    hasCommand: bool
    hasEntry: bool
    cacheHits: int
    keepingSeconds: float | None
    submissionMd5: str | None
    logsSaved: bool


class DataRequest(TypedDict):
    """What a `data` command asks of the pod that has the claim."""

    path: str  # The command is about this folder or file of the claim.
    changes: bool  # Otherwise it only lists.


class DataFile(TypedDict):
    """One file or folder that `data put` offers. A folder's path ends with a slash."""

    path: str
    size: int
    sha256: str
