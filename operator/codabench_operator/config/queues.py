"""The chart values of one Codabench queue."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from codabench_operator.api.base import Json, Model, Quantity, TimeLimit
from codabench_operator.api.datasets import DatasetName
from codabench_operator.api.env import Env
from codabench_operator.api.open_stages import ImagePatterns, Rehearsal, Setup
from codabench_operator.api.policy import Policy
from codabench_operator.api.sources import ValueFrom
from codabench_operator.api.spec import Placement, Resources, Volumes, WritableDatasets
from codabench_operator.config.services import Service, SetupRules


def _from_switch(value: object) -> object:
    return {"enabled": value} if isinstance(value, bool) else value


class QueueSetup(SetupRules, Setup):
    """The setup stage of a queue's Submissions. What it leaves out comes from `defaults.setup`."""

    time_limit_seconds: TimeLimit | None = None
    """Fetching an entry's packages and models may take this many seconds."""


class QueueIngestion(Model):
    """The ingestion settings of a queue's Submissions."""

    resources: Resources | None = None
    """This queue's ingestion programs get these requests and limits."""
    env: Env | None = None
    """They get these variables, each with a `name` and a `value`."""
    sees_scoring_files: bool = False
    """If true, ingestion that runs during scoring sees the reference data and the scoring output."""
    fail_on_error: bool = False
    """If true, an ingestion program that exits with an error fails the Submission, unscored."""


class QueueScoring(Model):
    """The scoring settings of a queue's Submissions."""

    resources: Resources | None = None
    """This queue's scoring programs get these requests and limits."""
    env: Env | None = None
    """They get these variables, each with a `name` and either a `value` or a `valueFrom.secretKeyRef`."""
    submission_in_results: bool = True
    """If true, `/app/input/res` holds the submission's files as well as the predictions."""


class UrlRewrite(Model):
    """A rule that replaces the beginning of Codabench's storage URLs."""

    prefix: str = Field(pattern=r"^https?://\S+$")
    """Storage URLs that begin with this prefix, such as `http://localhost:9000`, are rewritten."""
    replacement: str = Field(pattern=r"^https?://\S+$")
    """This text replaces the prefix."""


class Queue(Model):
    """A queue connects the operator to one Codabench broker, and configures the Submissions from it."""

    broker_url: str = ""
    """This is the broker URL from the queue's page in Codabench. The chart puts it in a Secret."""
    broker_url_from: ValueFrom | None = None
    """This reads the broker URL from a Secret of yours, which may change without a restart."""
    broker_tls: bool = False
    """If true, TLS is used although the URL starts with `pyamqp://`. Certificates are verified."""
    url_rewrite: UrlRewrite | None = None
    """Set this if the cluster reaches Codabench's storage at another address than Codabench does."""
    status_check_seconds: int = Field(30, ge=1)
    """The bridge asks Codabench this often whether a running submission was cancelled or deleted without
    notice. It asks a tenth as often about one that waits or has run for hours."""
    max_running: int = Field(0, ge=0)
    """This many of the queue's Submissions may run at once. 0 leaves only `limits.maxRunning`."""
    max_running_per_participant: int | None = Field(None, ge=0)
    """This replaces `limits.maxRunningPerParticipant` for the queue."""
    priority: int = 0
    """When turns are short, a queue with a higher priority goes first. Nothing is preempted."""
    share_backlog: bool = False
    """If true, submissions that cannot start yet are left on the broker, where other workers can take
    them."""
    datasets: list[DatasetName] = Field(default_factory=list)
    """The queue's tasks may ask for these of the site's `datasets`. Each task must then name one, in a file
    `site-dataset.txt` at the top of its input data and its reference data."""
    allow_unmarked_tasks: bool = False
    """If true, a task that names none of `datasets` runs on the data that Codabench has."""
    keep: list[Literal["submission", "predictions"]] = Field(default_factory=list)
    """The archive keeps these past the five days of Codabench's URLs, within `archive.outputQuota`.
    `submission` keeps the entry and its task's programs, for `rerun`. `predictions` is for `rescore`."""
    policy: Policy = Field(default_factory=Policy)
    """This tightens the release's policy for the queue's Submissions, including existing ones."""
    participant_images: ImagePatterns | None = None
    """An entry may bring its own image if that matches one of these patterns, such as
    `registry.example.org/entries/*`. It is pulled with the site's logins."""
    setup: QueueSetup = Field(default_factory=QueueSetup)
    """The setup stage fetches the packages and models that an entry asks for."""
    rehearsal: Annotated[Rehearsal | None, BeforeValidator(_from_switch)] = None
    """With `true` or these settings, ingestion is first tried on the samples in the task's placeholder."""
    services: dict[str, Service] = Field(default_factory=dict)
    """Programs may call these services through the gateway. Each key is a short name, such as `llm`."""
    ingestion: QueueIngestion = Field(default_factory=QueueIngestion)
    """These settings apply to the stage that makes predictions."""
    scoring: QueueScoring = Field(default_factory=QueueScoring)
    """These settings apply to the stage that scores the predictions."""
    exclusive: bool | None = None
    """If true, each of the queue's runs has its node to itself. This replaces `defaults.exclusive`."""
    placement: Placement | None = None
    """This chooses the nodes that may run the queue's Submissions, as `spec.placement` does."""
    volumes: Volumes | None = None
    """These claims are mounted into the queue's Submissions, as `spec.volumes` are."""
    workspace_size: Quantity | None = None
    """Each of the queue's Submissions gets this disk allowance instead of `workspace.size`."""
    writable_datasets: WritableDatasets | None = None
    """This replaces `defaults.writableDatasets` for the queue's Submissions."""

    def spec_fields(self) -> Json:
        """Returns the top-level fields of a spec that the queue sets."""
        return {
            **dict(self.policy),
            "participant_images": self.participant_images or None,
            "setup": Setup(enabled=True, env=self.setup.env) if self.setup.enabled else None,
            "rehearsal": self.rehearsal,
            "writable_datasets": self.writable_datasets,
            "exclusive": self.exclusive,
            "placement": self.placement,
            "volumes": self.volumes,
            "workspace_size": self.workspace_size,
        }
