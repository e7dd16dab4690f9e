"""The chart values that the services read."""

from fnmatch import fnmatchcase
from typing import Literal

from pydantic import Field

from codabench_operator.api.base import Model, Quantity
from codabench_operator.api.policy import Policy, strictest
from codabench_operator.api.queues import Queue
from codabench_operator.api.sources import Claim
from codabench_operator.api.spec import Placement, PullPolicy, Reference, Resources, TimeLimit, Volumes
from codabench_operator.api.submission import Submission
from codabench_operator.protocol import Role
from codabench_operator.quantities import amount


class Image(Model):
    repository: str = "codabench-operator"
    """The operator's image, which also runs beside each program."""
    tag: str = ""
    """Empty means the chart's `appVersion`."""
    pull_policy: PullPolicy = "IfNotPresent"
    """As in a container."""


class SitePolicy(Policy):
    confidential_during_scoring: bool = False
    """Accept `ingestion.duringScoring` under `confidential`, although links made while both programs run
    cannot be checked."""


class Allow(Model):
    hosts: list[str] = Field(default_factory=list)
    """Hosts that the gateway may download from and upload to, such as `*.example.org`. Empty allows all."""
    images: list[str] = Field(default_factory=list)
    """Images that Submissions may name, such as `codalab/*`. Empty allows all."""
    claims: list[str] = Field(default_factory=list)
    """Claims that Submissions may mount, such as `mri-*`. Empty allows all but the operator's own."""
    confidential_claims: list[str] = Field(default_factory=list)
    """Claims that only a Submission under the `confidential` policy may mount, such as `mri-*`."""

    def is_confidential(self, claim: str) -> bool:
        return any(fnmatchcase(claim, pattern) for pattern in self.confidential_claims)


class StageDefaults(Model):
    time_limit_seconds: TimeLimit = 600
    """For a Submission that gives none."""
    resources: Resources = Resources(requests={"cpu": "100m", "memory": "256Mi"}, limits={"memory": "8Gi"})
    """For each resource that a Submission does not name."""


class Defaults(Model):
    ingestion: StageDefaults = Field(default_factory=StageDefaults)
    """For the program that makes predictions."""
    scoring: StageDefaults = Field(default_factory=StageDefaults)
    """For the scorer."""
    placement: Placement = Field(default_factory=Placement)
    """For each of its three fields that a Submission leaves out."""
    volumes: Volumes = Field(default_factory=Volumes)
    """Claims for `/app/data` and `/app/reference`."""
    image_pull_policy: PullPolicy | Literal[""] = ""
    """For competition images. Empty leaves it to Kubernetes, which pulls `latest` every time."""
    priority_class_name: str = ""
    """For run pods."""


class Proxy(Model):
    http: str = ""
    """The proxy for `http` URLs."""
    https: str = ""
    """The proxy for `https` URLs."""
    no_proxy: str = ""
    """Hosts to reach directly, separated by commas."""


class Runs(Model):
    restricted: bool = False
    """Run every container as `user`, which passes Pod Security `restricted`. Turns the node cache off."""
    user: int = Field(65532, ge=1)
    """The uid and gid in restricted mode."""
    runtime_class_name: str = ""
    """A sandbox such as gVisor or Kata. Turns the node cache off, whose locks do not cross a sandbox."""
    labels: dict[str, str] = Field(default_factory=dict)
    """Extra labels for Jobs and their pods, such as `kueue.x-k8s.io/queue-name`."""
    annotations: dict[str, str] = Field(default_factory=dict)
    """Extra annotations for Jobs and their pods."""
    proxy: Proxy = Field(default_factory=Proxy)
    """For programs, in the `Internet` mode. List a private proxy in `networkPolicy.extraEgress` too."""
    runner_resources: Resources = Resources(
        requests={"cpu": "20m", "memory": "64Mi"}, limits={"memory": "3Gi"}
    )
    """For our container in each run pod. The memory limit fits a zip of `limits.entries`, at 1 KB each."""


class WorkspaceSettings(Model):
    size: Quantity = "20Gi"
    """A Submission's volume and disk allowance. The same allowance holds for a program's `/tmp`."""
    storage_class_name: str = ""
    """Empty means the cluster's default. The class should bind on first use."""


class ArchiveSettings(Model):
    size: Quantity = "50Gi"
    """The volume for logs, kept outputs and stored zips. It outlives `helm uninstall`."""
    storage_class_name: str = ""
    """Empty means the cluster's default."""
    existing_claim: str = ""
    """Use this claim instead of making one."""
    output_quota: Quantity = "30Gi"
    """The share of kept outputs and stored zips, so that they cannot crowd out logs."""
    retention_days: float = Field(0, ge=0)
    """Delete runs this long after their last change, once their Submission is gone. 0 keeps them for ever."""


class CacheSettings(Model):
    enabled: bool = True
    """Keep unpacked datasets on each node. Turn it off where host paths are forbidden."""
    host_path: str = "/var/lib/codabench-operator"
    """The folder on each node, under which each namespace gets its own."""
    size: Quantity = "50Gi"
    """Above this, a node evicts the least recently used datasets that no pod uses."""


class Cleanup(Model):
    enabled: bool = True
    """Off keeps Jobs, workspaces and Submissions for debugging."""
    after_seconds: int = Field(120, ge=0)
    """From a Submission's end to the deletion of its Jobs and workspace. A cancelled one does not wait."""
    expire_after_seconds: int = Field(7 * 24 * 3600, ge=0)
    """From its end to the deletion of the Submission itself. 0 keeps it. The archive is not touched."""


class LimitSettings(Model):
    max_running: int = Field(20, ge=0)
    """Submissions that may run at once. The rest take turns by priority and participant. 0 means no limit."""
    retries: int = Field(3, ge=0)
    """Further attempts that a Submission gets after transient faults."""
    log_size: Quantity = "64Mi"
    """Of each stream. A longer log keeps its start and its end."""
    entries: int = Field(2_000_000, ge=1)
    """Files and folders in one archive, and in a workspace."""
    codabench_calls_per_second: float = Field(5, gt=0)
    """The rate of the bridge's calls to one Codabench server. Four seconds' worth may go out at once."""


class Timeouts(Model):
    queue: int = Field(4 * 24 * 3600, ge=1)
    """Seconds to wait for a turn, for Kueue or for a busy node. Codabench's URLs last five days."""
    unschedulable: int = Field(300, ge=1)
    """Seconds to wait when no node could run the pod even if idle. Allow for an autoscaler."""
    quota: int = Field(3600, ge=1)
    """Seconds to wait for room in a ResourceQuota."""
    storage: int = Field(120, ge=1)
    """Seconds to wait for a volume that reports an error."""
    image_pull: int = Field(45, ge=1)
    """Seconds to keep trying a pull that fails. An image that does not exist fails at once."""
    preparation: int = Field(2 * 3600, ge=1)
    """Seconds for pulling and downloading before a program, and for packing after it."""
    entrypoint: int = Field(120, ge=1)
    """Seconds for an image's ENTRYPOINT to get to its arguments."""
    download: int = Field(60, ge=1)
    """Seconds to keep trying a download that makes no progress."""
    upload: int = Field(6 * 3600, ge=1)
    """Seconds to keep trying an upload while the storage is down."""
    isolation: int = Field(20, ge=1)
    """Seconds for a NetworkPolicy to take effect."""
    node: int = Field(60, ge=1)
    """Seconds to wait for a node that is not ready before starting again elsewhere."""
    scoring: int = Field(24 * 3600, ge=1)
    """Seconds to wait in `AwaitingScoring`."""
    approval: int = Field(4 * 24 * 3600, ge=1)
    """Seconds to wait in `AwaitingApproval`."""
    deletion: int = Field(60, ge=1)
    """Seconds that deleting a Submission waits for its logs to be saved."""


class Settings(Model):
    image: Image = Field(default_factory=Image)
    """The operator's image."""
    image_pull_secrets: list[Reference] = Field(default_factory=list)
    """Logins for the operator's image and for competition images."""
    queues: dict[str, Queue] = Field(default_factory=dict)
    """The Codabench queues to serve, by a short name of your choice."""
    policy: SitePolicy = Field(default_factory=SitePolicy)
    """The ceiling: a queue or a Submission can tighten it, never loosen it."""
    allow: Allow = Field(default_factory=Allow)
    """What Submissions may name. `*` matches any text."""
    defaults: Defaults = Field(default_factory=Defaults)
    """For what a Submission leaves out."""
    runs: Runs = Field(default_factory=Runs)
    """How run pods are made."""
    workspace: WorkspaceSettings = Field(default_factory=WorkspaceSettings)
    """The volume that a Submission's stages share."""
    archive: ArchiveSettings = Field(default_factory=ArchiveSettings)
    """The gateway's volume."""
    cache: CacheSettings = Field(default_factory=CacheSettings)
    """The dataset cache."""
    cleanup: Cleanup = Field(default_factory=Cleanup)
    """What happens after the end."""
    limits: LimitSettings = Field(default_factory=LimitSettings)
    """Bounds on load and size."""
    timeouts: Timeouts = Field(default_factory=Timeouts)
    """The deadline of every wait."""

    def ceiling(self, queue: str) -> Policy:
        """The release's policy, tightened by that of the queue, if there is one of that name."""
        return strictest(self.policy, self.queues[queue].policy if queue in self.queues else self.policy)

    def caches(self, submission: Submission) -> bool:
        return (
            self.cache.enabled
            and not self.runs.restricted
            and not self.runs.runtime_class_name
            and not submission.policy(self).confidential
        )

    def role_defaults(self, role: Role) -> StageDefaults:
        return self.defaults.scoring if role == "scoring" else self.defaults.ingestion

    def time_limit(self, submission: Submission, role: Role) -> int:
        return submission.role_spec(role).time_limit_seconds or self.role_defaults(role).time_limit_seconds

    def disk_limit(self, submission: Submission) -> int:
        return int(amount(submission.spec.workspace_size or self.workspace.size))

    def volumes(self, submission: Submission) -> Volumes:
        return self.defaults.volumes.overridden_by(submission.spec.volumes)

    def claims(self, submission: Submission) -> dict[str, Claim]:
        """Every claim that the Submission mounts, by the name of the source or volume that it serves."""
        volumes = self.volumes(submission)
        claims: dict[str, Claim | None] = {
            **{name: source.claim for name, source in submission.all_sources().items()},
            "volumes.data": volumes.data,
            "volumes.reference": volumes.reference,
        }
        return {name: claim for name, claim in claims.items() if claim}

    def priority_class_name(self, submission: Submission) -> str:
        return submission.spec.priority_class_name or self.defaults.priority_class_name

    def placement(self, submission: Submission) -> Placement:
        return self.defaults.placement.overridden_by(submission.spec.placement)
