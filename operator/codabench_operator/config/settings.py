"""The chart values that the services read, and what they mean for one Submission."""

from pydantic import Field

from codabench_operator.api.base import Model
from codabench_operator.api.datasets import DataPart
from codabench_operator.api.policy import NetworkMode, Policy, strictest, tightened
from codabench_operator.api.sources import Claim, Source
from codabench_operator.api.spec import Dialect, Placement, Reference, Volumes, WritableDatasets
from codabench_operator.api.submission import Submission
from codabench_operator.config import sections
from codabench_operator.config.queues import Queue
from codabench_operator.config.services import Service, SetupRules
from codabench_operator.protocol import SETUP_PARTS, Role, SourceName, Stage, listed_stage
from codabench_operator.quantities import amount

_NO_QUEUE = Queue()


class Settings(Model):
    """The chart values that the controller, the gateway and the bridge read."""

    image: sections.Image = Field(default_factory=sections.Image)
    """The services and the runner use this image."""
    image_pull_secrets: list[Reference] = Field(default_factory=list)
    """These Secrets hold the registry logins for the operator's image and for competition images."""
    assigned_uids: bool = False
    """If true, no pod asks for a uid or gid, since the cluster assigns them, as OpenShift does. This implies
    `runs.restricted`."""
    queues: dict[str, Queue] = Field(default_factory=dict)
    """The operator serves these Codabench queues. Each key is a short name of your choice."""
    datasets: dict[str, sections.Dataset] = Field(default_factory=dict)
    """These are the site's private datasets, each with its folders and its policy. Each key is the name by
    which a task or a Submission asks for it."""
    policy: sections.SitePolicy = Field(default_factory=sections.SitePolicy)
    """This policy applies to every Submission. A queue or a Submission can tighten it, never loosen it."""
    allow: sections.Allow = Field(default_factory=sections.Allow)
    """These lists limit what Submissions may name. In a pattern, `*` matches any text."""
    defaults: sections.Defaults = Field(default_factory=sections.Defaults)
    """These values apply where a Submission leaves a field out."""
    runs: sections.Runs = Field(default_factory=sections.Runs)
    """These settings apply to run pods, which are the pods that run a Submission's programs."""
    workspace: sections.WorkspaceSettings = Field(default_factory=sections.WorkspaceSettings)
    """Each Submission gets a workspace, which is a volume that its two stages share."""
    archive: sections.ArchiveSettings = Field(default_factory=sections.ArchiveSettings)
    """The archive is the gateway's volume, which keeps logs and outputs after a run."""
    cache: sections.CacheSettings = Field(default_factory=sections.CacheSettings)
    """The node cache keeps datasets on each node, so that later runs need not download them."""
    cleanup: sections.Cleanup = Field(default_factory=sections.Cleanup)
    """These settings say when a finished Submission and its objects are deleted."""
    limits: sections.LimitSettings = Field(default_factory=sections.LimitSettings)
    """These limits bound the load on the cluster and on Codabench, and the size of files."""
    timeouts: sections.Timeouts = Field(default_factory=sections.Timeouts)
    """Every wait has one of these timeouts. All are in seconds."""
    proxy: sections.ProxyLogin = Field(default_factory=sections.ProxyLogin)
    """No Submission may read the Secret that this names."""

    def ceiling(self, queue: str, dataset: str = "") -> Policy:
        """Returns the release's policy, tightened by those of the queue and the dataset if they exist."""
        policy = strictest(self.policy)
        if queue in self.queues:
            policy = tightened(policy, self.queues[queue].policy)
        if dataset in self.datasets:
            policy = tightened(policy, self.datasets[dataset].policy)
        return policy

    def queue(self, name: str) -> Queue:
        """Returns the named queue's settings, or the defaults if the release has no such queue."""
        return self.queues.get(name) or _NO_QUEUE

    def participant_cap(self, queue: str) -> int:
        own = self.queue(queue).max_running_per_participant
        return self.limits.max_running_per_participant if own is None else own

    def adopt_limits(self, other: "Settings") -> None:
        """Takes over the values that change without a restart. The chart's checksum leaves out the same."""
        self.limits.max_running = other.limits.max_running
        self.limits.max_running_per_participant = other.limits.max_running_per_participant
        for name in self.queues.keys() & other.queues.keys():
            for field in ("max_running", "max_running_per_participant", "priority", "share_backlog"):
                setattr(self.queues[name], field, getattr(other.queues[name], field))

    def queue_volumes(self, queue: Queue) -> Volumes:
        return self.defaults.volumes.overridden_by(queue.volumes)

    def queue_claims(self, queue: Queue) -> set[str]:
        """Returns the names of the claims that a queue's Submissions may mount."""
        folders = self.queue_volumes(queue).folders()
        for name in queue.datasets:
            folders += self.datasets[name].parts().values()
        return {folder.name for folder in folders}

    def reads_placeholders(self, submission: Submission) -> bool:
        """Whether the run's task says which dataset it uses. That is settled once scoring has begun."""
        status = submission.status
        has_datasets = bool(self.queue(submission.queue).datasets or status.dataset)
        is_settled = submission.spec.dataset or status.phase.final or Stage.SCORING in status.stages
        return submission.from_codabench and has_datasets and not is_settled

    def unread_placeholders(self, submission: Submission) -> dict[DataPart, Source]:
        """Returns the parts of the task's data in which the gateway has yet to look for a dataset's name."""
        if not self.reads_placeholders(submission):
            return {}
        found = submission.status.gateway.placeholders or {}
        read = [part for part, it in found.items() if not (it.failure and it.failure.transient)]
        return {part: it for part, it in submission.task_data().items() if it.url_from and part not in read}

    @property
    def restricted(self) -> bool:
        return self.runs.restricted or self.assigned_uids

    def caches(self, submission: Submission) -> bool:
        return (
            self.cache.enabled
            and not self.restricted
            and not self.runs.in_sandbox
            and not submission.status.cache_bypassed
            and not submission.policy(self).confidential
        )

    def sources_to_keep(self, submission: Submission) -> set[SourceName]:
        """Returns the downloaded sources whose zips the run's queue wants stored."""
        keep = self.queue(submission.queue).keep
        wanted = set[SourceName]()
        if "submission" in keep:
            wanted |= {"submission", "ingestionProgram", "scoringProgram"}
        if "predictions" in keep:
            wanted.add("predictions")
            if submission.spec.dialect is Dialect.NEWER and not submission.roles(Stage.INGESTION):
                wanted.add("submission")  # Its files are the predictions.
        return {name for name, source in submission.all_sources().items() if source.url_from} & wanted

    def writable_datasets(self, submission: Submission) -> WritableDatasets | None:
        spec = submission.spec
        return spec.writable_datasets or (self.defaults.writable_datasets if spec.dialect else None)

    def submission_in_results(self, submission: Submission) -> bool:
        """Returns the setting. Before a queue's scoring message has come, only the queue has it."""
        scoring = submission.spec.scoring or self.queue(submission.queue).scoring
        return scoring.submission_in_results

    def role_defaults(self, role: Role) -> sections.StageDefaults:
        if role in SETUP_PARTS:
            return self.defaults.setup
        return self.defaults.scoring if role == "scoring" else self.defaults.ingestion

    def time_limit(self, submission: Submission, stage: Stage, role: Role) -> int:
        given = self.queue(submission.queue).setup if stage is Stage.SETUP else submission.role_spec(role)
        limit = given.time_limit_seconds or self.role_defaults(role).time_limit_seconds
        if stage is Stage.REHEARSAL and (rehearsal := submission.spec.rehearsal):
            return min(limit, rehearsal.time_limit_seconds or self.defaults.rehearsal.time_limit_seconds)
        return limit

    def setup_rules(self, submission: Submission) -> SetupRules:
        """Returns the rules of the Submission's queue, with the defaults for what that leaves out."""
        layers = (self.defaults.setup, self.queue(submission.queue).setup)
        given = {name: value for layer in layers for name, value in layer if value is not None}
        return SetupRules.model_validate(given)

    def services(self, submission: Submission, stage: Stage, role: str) -> dict[str, Service]:
        """Returns the services that a program may call."""
        services = self.queue(submission.queue).services
        return {
            name: service for name, service in services.items() if listed_stage(stage, role) in service.stages
        }

    def network_mode(self, submission: Submission, stage: Stage) -> NetworkMode:
        """Returns the policy's mode. A setup has the one that it needs, since it has no private data."""
        mode = submission.policy(self).network.mode
        if stage is not Stage.SETUP or mode is NetworkMode.UNRESTRICTED:
            return mode
        rules = self.setup_rules(submission)
        is_served = all(rules.server(part) for part in SETUP_PARTS if part in submission.roles(stage))
        return NetworkMode.NONE if is_served else NetworkMode.INTERNET

    def isolation_timeout(self, submission: Submission, stage: Stage) -> int | None:
        """Returns how long a pod waits for its NetworkPolicy to be enforced, or None if it has no need to."""
        limits = {NetworkMode.NONE: self.timeouts.isolation, NetworkMode.INTERNET: self.timeouts.queue}
        return limits.get(self.network_mode(submission, stage))

    def disk_limit(self, submission: Submission) -> int:
        return int(amount(submission.spec.workspace_size or self.workspace.size))

    def volumes(self, submission: Submission) -> Volumes:
        return submission.status.volumes or self.defaults.volumes.overridden_by(submission.spec.volumes)

    def claims(self, submission: Submission) -> dict[str, Claim]:
        """Returns every claim that the Submission mounts, by the name of its source or volume."""
        volumes = self.volumes(submission)
        claims: dict[str, Claim | None] = {
            **{name: source.claim for name, source in submission.all_sources().items()},
            "volumes.data": volumes.data,
            "volumes.reference": volumes.reference,
        }
        return {name: claim for name, claim in claims.items() if claim}

    def priority_class_name(self, submission: Submission) -> str:
        return submission.spec.priority_class_name or self.defaults.priority_class_name

    def exclusive(self, submission: Submission) -> bool:
        own = submission.spec.exclusive
        return self.defaults.exclusive if own is None else own

    def placement(self, submission: Submission) -> Placement:
        return self.defaults.placement.overridden_by(submission.spec.placement)
