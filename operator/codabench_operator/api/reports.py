"""The models of `status.gateway`, in which the gateway passes on what the runners report."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import Field

from codabench_operator.api.base import Json, Model, rules
from codabench_operator.api.open_stages import Fetched
from codabench_operator.protocol import SETUP_PARTS, SetupPart, Stage
from codabench_operator.reasons import Fault


def _keyed_by(keys: Sequence[str], what: str) -> Json:
    """A CRD cannot list the keys of a map, so a rule does."""
    rule = f"self.all(key, key in {list(keys)})", f"the keys must be {what}"
    return {"max_length": len(keys), "json_schema_extra": rules(rule)}


BY_STAGE = _keyed_by([stage.value for stage in Stage], "stages")
_BY_PART = _keyed_by(SETUP_PARTS, "parts of a setup")


class Remark(Model):
    """A remark is a message for users, with a public part and a private part."""

    message: str
    """This part of the text quotes no program or file, so it may leave the cluster under any policy."""
    detail: str = ""
    """This part of the text may quote a program or a file, so it leaves only where logs may."""

    @property
    def full(self) -> str:
        return f"{self.message} {self.detail}".strip()


class Hint(Remark):
    """A hint gives a likely cause of a failure."""

    fault: Fault | None = None
    """This party is at fault if the scoring program then fails."""
    decisive: bool = False
    """If true, the run shows that this is the cause, so `fault` applies however the program then failed."""


class ForgivenMistake(Remark):
    """A mistake that Codabench's own worker would have failed on."""

    column: str | None = None
    """It matters only if the leaderboard has a column with this key."""


class Cause(Remark):
    """The reason and message with which an attempt or a Submission ended."""

    reason: str
    """This names the failure with one of the values of `status.reason`."""
    fault: Fault | None = None
    """This says who is responsible for the failure, as `status.fault` does."""
    transient: bool = Field(False, alias="passing")
    """If true, the failure is transient, so another attempt may succeed."""
    missing_source: str | None = None
    """This names the source that its storage reported as missing, if that caused the failure."""


class ProgramUse(Model):
    """What one program used, as measured from outside its container."""

    seconds: float = 0
    """This many seconds passed from the program's start until no process was left in its container."""
    cpu_seconds: float | None = None
    """Its processes used this much CPU time. It is absent if the runtime shows no cgroup, as in gVisor."""
    peak_memory_bytes: int | None = None
    """Its processes together held at most this much memory, without the file cache. It is absent as
    `cpuSeconds` is."""


class ProgramRun(ProgramUse):
    """A program run records how one program ended, as the runner saw it."""

    exit_code: int | None = None
    """The program exited with this code. It is absent if the program was stopped or never started."""
    cpu_wait_seconds: float | None = None
    """Other work on the node delayed the program by about this many seconds."""
    stopped: bool = False
    """If true, the runner stopped the program."""
    out_of_memory: bool = False
    """If true, the kernel killed one of the program's processes for lack of memory. The kubelet can miss that
    when it was not the first process."""
    node_out_of_memory: bool | None = None
    """If true, the program had stayed within its own limit, so it was the node that lacked memory."""
    last_words: str = ""
    """This quotes the program's exception, or else the end of its output, if the program failed."""


class StageResult(Model):
    """The outcome of a stage, as its runner reported it."""

    programs: dict[str, ProgramRun] = Field(default_factory=dict)
    """This lists the programs that were started, such as `ingestion`, `submission` or `scoring`."""
    failure: Cause | None = None
    """This failure ended the stage early."""
    notes: list[Remark] = Field(default_factory=list)
    """These notes describe irregularities that did not stop the stage."""
    hints: list[Hint] = Field(default_factory=list)
    """These likely causes are shown only if the Submission fails."""
    forgiven: list[ForgivenMistake] | None = None
    """Codabench's own worker would have failed on these. `check` reports them."""
    scores: dict[str, float] | None = None
    """The runner read these scores from the scoring program's output."""
    score_count: int | None = None
    """There are this many scores. It is set only if `scores` has just some of them."""
    fetched: dict[SetupPart, Fetched] | None = Field(default=None, **_BY_PART)
    """The setup stage has left these `packages` and `models` in the archive."""
    has_command: bool = False
    """If true, the submission has its own command, so it needs a pod with the competition's image."""
    has_entry: bool = False
    """If true, this scoring had no ingestion before it, and has unpacked what it is to score."""
    cache_hits: int = 0
    """This many datasets were already in the node's cache."""
    keeping_seconds: float | None = None
    """The runner took this long to hand the predictions to the archive, before it started the scorer."""


class Placeholder(Model):
    """What the gateway found in a task's input data or reference data."""

    dataset: str | None = None
    """Its `site-dataset.txt` names this dataset. This is absent if it has no such file."""
    failure: Cause | None = None
    """This says why it could not be read. The gateway tries again after a transient failure."""


class Entry(Model):
    """What the gateway found that a submission asks for."""

    failure: Cause | None = None
    """This says why it cannot be read or is refused. The gateway tries again after a transient failure."""
    image: str | None = None
    """Its `metadata.yaml` names this image, which is written here in full."""
    runs_command: bool = False
    """If true, its own command runs in place of an ingestion program."""
    requests: dict[SetupPart, list[str]] = Field(default_factory=dict, **_BY_PART)
    """This has the lines of its `requirements.txt` as `packages`, and of its `models.txt` as `models`."""
    files_sha256: str | None = None
    """This digest of its files is set if a requirement may refer to them, so that pip needs them."""
    names_sources: bool = False
    """If true, a requirement names an index or a URL."""
    notes: list[Remark] = Field(default_factory=list)
    """These notes describe what it asks for in vain."""
    keys: dict[SetupPart, str] = Field(default_factory=dict, **_BY_PART)
    """Each request has this key, which only the same participant's same request shares."""
    cached: dict[SetupPart, Fetched] | None = Field(default=None, **_BY_PART)
    """The archive already has these. It is absent while another run is fetching the same."""


class Report(Model):
    """A report holds the gateway's record of one attempt of a stage."""

    attempt: int
    """The report is about the attempt with this number."""
    datasets: dict[str, str] | None = None
    """This maps each dataset that can be cached to its cache key."""
    dataset_sizes: dict[str, int] | None = None
    """This maps each of `datasets` to the size of its zip in bytes, if its server gave one."""
    pod_uid: str | None = None
    """Only the pod with this uid may run the attempt."""
    exposed: bool = False
    """If true, the runner waits because its pod can reach a port that its NetworkPolicy forbids."""
    prepared_time: datetime | None = None
    """The runner had all sources in place at this time."""
    start_time: datetime | None = None
    """The runner started the programs at this time."""
    result_time: datetime | None = None
    """The gateway received the result at this time."""
    result: StageResult | None = None
    """The runner reported this outcome of the stage."""
    logs_saved: bool = False
    """If true, the archive has all of the attempt's logs."""


class Delivery(Model):
    """A delivery records that the gateway has finished uploading a stage's outputs."""

    attempt: int
    """The outputs came from the attempt with this number."""
    error: str | None = None
    """This says why the gateway gave up an upload, if it did."""


class Outage(Model):
    """An outage is a time in which the store that has a run's sources does not serve them."""

    message: str
    """This says how the gateway's latest request failed."""
    end_time: datetime | None = None
    """The store served the sources again at this time."""


class GatewayStatus(Model):
    """The part of the status that the gateway writes for the controller to read."""

    reports: dict[Stage, Report] = Field(default_factory=dict, **BY_STAGE)
    """This holds what each stage's runner has reported, by stage."""
    deliveries: dict[Stage, Delivery] = Field(default_factory=dict, **BY_STAGE)
    """A stage is listed here once all of its outputs have been sent or withheld."""
    room: Literal["Reserved", "Lacking"] | None = None
    """The run gets no pod until the archive has `Reserved` room for its logs and records."""
    outage: Outage | None = None
    """This is the run's latest outage. No attempt begins while it lasts."""
    placeholders: dict[str, Placeholder] | None = None
    """This says which site dataset the task's `inputData` and `referenceData` name."""
    entry: Entry | None = None
    """This says what the submission asks for, if it may ask for anything."""
    kept_sources: dict[str, str] | None = None
    """The gateway stores the zips of these sources under these digests, for the queue's `keep`."""
    submission_md5: str | None = None
    """This is the MD5 digest of the submission's zip, which Codabench asks for."""
    outputs: Literal["Saved", "InWorkspace"] | None = None
    """Outputs that were not uploaded are `Saved` in the archive, or `InWorkspace` if they did not fit."""
    urls_expire_time: datetime | None = None
    """The first upload URL of a result that needs approval expires at this time, if its signature says."""
    footer_sha256: str | None = None
    """This is the digest of the footer that the gateway added to the uploaded stderr, or gave up adding."""
    archived: bool = False
    """If true, the archive has the Submission's final status."""
