"""The sections of the chart's values that the services read."""

from fnmatch import fnmatchcase
from typing import Literal

from pydantic import Field

from codabench_operator.api.base import Model, Quantity, TimeLimit
from codabench_operator.api.datasets import DatasetFolders
from codabench_operator.api.env import Env
from codabench_operator.api.policy import Policy
from codabench_operator.api.spec import Placement, PullPolicy, Resources, Volumes, WritableDatasets
from codabench_operator.config.services import SetupRules


class Image(Model):
    """The reference to the operator's container image."""

    repository: str = "codabench-operator"
    """The operator's image comes from this repository. It also runs beside each program."""
    tag: str = ""
    """This is the image's tag. Empty means the chart's `appVersion`."""
    pull_policy: PullPolicy = "IfNotPresent"
    """This sets when the kubelet pulls the operator's image."""

    @property
    def name(self) -> str:
        return f"{self.repository}:{self.tag}"


class SitePolicy(Policy):
    """The release's policy, with the options that only the site can set."""

    confidential_during_scoring: bool = False
    """If true, `ingestion.seesScoringFiles` is accepted under `confidential`, although it shows the reference
    data to participants' code."""


class Allow(Model):
    """The allow lists of the hosts, images and claims that Submissions may use."""

    hosts: list[str] = Field(default_factory=list)
    """The gateway may download from and upload to these hosts, such as `*.example.org`. Empty allows all."""
    images: list[str] = Field(default_factory=list)
    """Submissions may name only the operator's own image and these, such as `codalab/*`. A name is matched as
    it is written, before a missing registry is filled in. Empty allows all."""
    claims: list[str] = Field(default_factory=list)
    """Submissions may mount only these claims, such as `mri-*`. Empty allows all but the operator's own."""
    confidential_claims: list[str] = Field(default_factory=list)
    """Only a confidential Submission may mount these claims, such as `mri-*`. Those of a dataset or of a
    confidential queue are guarded without it."""

    secrets: list[str] = Field(default_factory=list)
    """A Submission's `scoring.env` may read only these Secrets, besides those that its queue or the defaults
    give it. Empty allows all but those that hold the operator's own credentials."""

    def is_confidential(self, claim: str) -> bool:
        return any(fnmatchcase(claim, pattern) for pattern in self.confidential_claims)


class StageDefaults(Model):
    """The default time limit and resources of the program that makes predictions."""

    time_limit_seconds: TimeLimit = 600
    """The program may run for this many seconds if its Submission sets no limit."""
    resources: Resources = Resources(requests={"cpu": "1", "memory": "3Gi"}, limits={"memory": "8Gi"})
    """These requests and limits apply to each resource that a Submission does not name. The requests decide
    how many runs share a node, and how many threads a program's libraries start."""
    env: Env = Field(default_factory=list)
    """The program gets these variables, each with a `name` and a `value`, unless its Submission or its queue
    sets the same name."""


class ScoringDefaults(StageDefaults):
    """The default time limit and resources of the scoring program."""

    resources: Resources = Resources(requests={"cpu": "500m", "memory": "1536Mi"}, limits={"memory": "8Gi"})
    """These apply as ingestion's do. Together the two fit a machine with two cores and 8 GB."""


class SetupDefaults(SetupRules, StageDefaults):
    """The limits of the setup stage, and the rules that apply unless a queue has its own."""

    time_limit_seconds: TimeLimit = 1800
    """Fetching an entry's packages and models may take this many seconds."""
    resources: Resources = Resources(requests={"cpu": "100m", "memory": "256Mi"}, limits={"memory": "8Gi"})
    """The installation of packages and the download of models each get these requests and limits."""


class RehearsalDefaults(Model):
    """The defaults of the rehearsal, which otherwise has ingestion's."""

    time_limit_seconds: TimeLimit = 300
    """A rehearsal may take this many seconds, but no longer than ingestion."""
    env: Env = Field(default_factory=list)
    """A rehearsal gets these variables on top of ingestion's."""


class Defaults(Model):
    """The values for fields that a Submission leaves out."""

    setup: SetupDefaults = Field(default_factory=SetupDefaults)
    """These values apply to the setup stage, where a queue or a Submission turns it on."""
    rehearsal: RehearsalDefaults = Field(default_factory=RehearsalDefaults)
    """These defaults apply to the rehearsal, where a queue or a Submission turns it on."""
    ingestion: StageDefaults = Field(default_factory=StageDefaults)
    """These defaults apply to the program that makes predictions."""
    scoring: ScoringDefaults = Field(default_factory=ScoringDefaults)
    """These defaults apply to the scoring program."""
    exclusive: bool = False
    """If true, each run has its node to itself unless its Submission or its queue says otherwise."""
    placement: Placement = Field(default_factory=Placement)
    """Each of these three fields applies to a Submission whose `spec.placement` leaves it out."""
    volumes: Volumes = Field(default_factory=Volumes)
    """These claims are mounted at `/app/data` and `/app/reference` unless a Submission names others."""
    image_pull_policy: PullPolicy | Literal[""] = ""
    """This sets when competition images are pulled. If it is empty, a run from a queue or from `submit`
    pulls, and uses the node's copy if that fails. Any other run gets the default of Kubernetes."""
    writable_datasets: WritableDatasets = WritableDatasets.AUTO
    """This says which datasets a run from a queue or from `submit` gets a writable copy of. `Auto` copies
    those whose zip is at most 1 GiB, and mounts larger ones read-only. `Always` also copies the
    submission."""
    priority_class_name: str = ""
    """Run pods get this PriorityClass unless their Submission names another."""


class ProxyLogin(Model):
    """Where the services' proxy has its password. They get its URLs as environment variables."""

    secret_name: str = ""
    """For URLs with a password, this Secret has the key `http_proxy` or `https_proxy`. Each counts where
    `http` or `https` is empty."""


class Proxy(Model):
    """The settings of an HTTP proxy."""

    http: str = ""
    """Requests to `http` URLs go through this proxy."""
    https: str = ""
    """Requests to `https` URLs go through this proxy."""
    no_proxy: str = ""
    """These hosts, separated by commas, are reached without the proxy."""


class Runs(Model):
    """The settings of run pods, which are the pods that run a Submission's programs."""

    restricted: bool = False
    """If true, every container runs as `user`, which passes Pod Security `restricted`. This turns the node
    cache off."""
    user: int = Field(65532, ge=1)
    """Containers run with this uid and gid in restricted mode."""
    runtime_class_name: str = ""
    """Run pods use this RuntimeClass, such as `gvisor`, `kata` or `nvidia`."""
    sandboxed: Literal["Auto", "Always", "Never"] = "Auto"
    """This says whether the RuntimeClass is a sandbox. That turns the node cache off, since its locks do not
    cross a sandbox. `Auto` takes every class for one, unless its name starts with `nvidia`."""
    protect_from_autoscalers: bool = True
    """If true, run pods have the annotations that keep Karpenter and the Cluster Autoscaler from evicting
    them."""
    labels: dict[str, str] = Field(default_factory=dict)
    """These labels are added to Jobs and their pods. An example is `kueue.x-k8s.io/queue-name`."""
    annotations: dict[str, str] = Field(default_factory=dict)
    """These annotations are added to Jobs and their pods."""
    proxy: Proxy = Field(default_factory=Proxy)
    """Programs use this proxy in the `Internet` mode. List a private one in `networkPolicy.extraEgress`."""
    runner_resources: Resources = Resources(
        requests={"cpu": "20m", "memory": "64Mi"}, limits={"memory": "3Gi"}
    )
    """The runner, the operator's container in each run pod, gets these resources. The memory limit fits a zip
    of `limits.entries` entries, at 1 KB each."""

    @property
    def in_sandbox(self) -> bool:
        if self.sandboxed == "Auto":
            return bool(self.runtime_class_name) and not self.runtime_class_name.startswith("nvidia")
        return self.sandboxed == "Always"


class WorkspaceSettings(Model):
    """The settings of the volume that each Submission gets."""

    size: Quantity = "20Gi"
    """This is each Submission's disk allowance. A program's `/tmp` has the same limit."""
    headroom_percent: int = Field(100, ge=0, le=1000)
    """The volume is this much larger than the allowance, which leaves room for zips and writable copies."""
    storage_class_name: str = ""
    """Workspaces use this StorageClass, which should bind on first use. Empty means the cluster's default."""


class ArchiveSettings(Model):
    """The settings of the gateway's volume of logs and outputs."""

    size: Quantity = "50Gi"
    """The volume for logs, kept outputs and stored zips has this size. It outlives `helm uninstall`."""
    storage_class_name: str = ""
    """The archive uses this StorageClass. Empty means the cluster's default."""
    existing_claim: str = ""
    """If this is set, the archive uses that claim and the chart creates none."""
    output_quota: Quantity = "30Gi"
    """Kept outputs, stored zips and what setups have fetched may take this much of the volume, so that they
    cannot crowd out logs."""
    retention_days: float = Field(0, ge=0)
    """A run is deleted this many days after its last change, once its Submission is gone. 0 keeps all. Each
    of the next three replaces this for its part of a run."""
    log_retention_days: float | None = Field(None, ge=0)
    """Logs are deleted this many days after their run ended. 0 keeps them."""
    output_retention_days: float | None = Field(None, ge=0)
    """Kept outputs are deleted this many days after their run ended. 0 keeps them."""
    receipt_retention_days: float | None = Field(None, ge=0)
    """Receipts and audit records are deleted after this many days, a receipt only once its Submission is
    gone. 0 keeps them."""


class CacheSettings(Model):
    """The settings of the dataset cache on each node."""

    enabled: bool = True
    """If true, each node keeps unpacked datasets. Turn it off where host paths are forbidden."""
    host_path: str = "/var/lib/codabench-operator"
    """The cache is in this folder on each node, with a subfolder for each namespace."""
    size: Quantity = "50Gi"
    """Above this size, a node evicts the least recently used datasets that no pod uses."""
    min_free_percent: int = Field(20, ge=0, le=75)
    """The cache leaves this much of its disk free. It evicts at a quarter above that, to make room. Keep it
    above the kubelet's eviction thresholds, which are 10 and 15 by default."""


class Cleanup(Model):
    """The settings for deleting what a finished Submission leaves behind."""

    enabled: bool = True
    """If false, Jobs, workspaces and Submissions are kept for debugging."""
    after_seconds: int = Field(120, ge=0)
    """Jobs and the workspace are deleted this long after a Submission ends, or at once if it is cancelled."""
    expire_after_seconds: int = Field(7 * 24 * 3600, ge=0)
    """The Submission itself is deleted this long after it ends. 0 keeps it. The archive is not touched."""


class LimitSettings(Model):
    """The limits on load and size."""

    max_running: int = Field(20, ge=0)
    """This many Submissions may run at once, and as many more may be in their setup. The rest queue by
    priority and participant. 0 means no limit."""
    max_running_per_participant: int = Field(0, ge=0)
    """One participant of a queue may have this many Submissions running at once. 0 means no limit."""
    retries: int = Field(3, ge=0)
    """A Submission is retried at most this many times after transient faults."""
    log_size: Quantity = "64Mi"
    """Each log stream is limited to this size. A longer log keeps its start and its end."""
    entries: int = Field(2_000_000, ge=1)
    """A zip file, and a workspace, may hold at most this many files and folders."""
    processes: int = Field(10_000, ge=1)
    """A program is stopped once it has more than this many processes and threads."""
    codabench_calls_per_second: float = Field(50, gt=0)
    """The bridge never calls a Codabench server faster than this, apart from short bursts. Below it, the rate
    follows how well the server answers."""


class Timeouts(Model):
    """The timeout of each wait, in seconds."""

    queue: int = Field(4 * 24 * 3600, ge=1)
    """A run waits this long for a turn, for Kueue, for a busy node, for `data put`, or for the `Internet`
    mode to be enforced. Codabench's URLs last five days."""
    unschedulable: int = Field(1200, ge=1)
    """A run waits this long when no node could run its pod even if idle. A new GPU node can take 15
    minutes."""
    quota: int = Field(3600, ge=1)
    """A run waits this long for room in a ResourceQuota."""
    storage: int = Field(600, ge=1)
    """A run waits this long for a volume that reports an error."""
    image_pull: int = Field(300, ge=1)
    """A pod is replaced if a pull fails again after this long. An image that does not exist fails at once."""
    container: int = Field(600, ge=1)
    """A pod is replaced if its node still cannot make its sandbox or a container after this long."""
    preparation: int = Field(2 * 3600, ge=1)
    """Pulling and downloading before a program may take this long, and so may packing after it."""
    entrypoint: int = Field(120, ge=1)
    """An image's ENTRYPOINT may take this long before it runs its arguments."""
    download: int = Field(60, ge=1)
    """A download that makes no progress is retried for this long."""
    outage: int = Field(6 * 3600, ge=1)
    """A run waits this long, without a pod, for a store that does not serve its sources."""
    upload: int = Field(6 * 3600, ge=1)
    """An upload is retried for this long while the storage is down."""
    isolation: int = Field(20, ge=1)
    """A run with the network mode `None` waits this long for its NetworkPolicy to take effect."""
    node: int = Field(60, ge=1)
    """A run waits this long for a node that is not ready, and then starts again elsewhere."""
    scoring: int = Field(24 * 3600, ge=1)
    """A Submission may stay in `AwaitingScoring` for this long."""
    approval: int = Field(24 * 3600, ge=1)
    """An alert reminds the reviewers once results have awaited approval for this long. None fails for it."""
    deletion: int = Field(60, ge=1)
    """Deleting a Submission waits this long for its logs to be saved."""


class DatasetPolicy(Policy):
    """The policy of a site dataset."""

    confidential: bool = True
    """If true, only the status and numeric scores of a run on this dataset leave the cluster."""


class Dataset(DatasetFolders):
    """A site dataset, as the chart's values declare it."""

    policy: DatasetPolicy = Field(default_factory=DatasetPolicy)
    """This tightens the policy of every run on the dataset. No looser Submission may mount its folders."""
