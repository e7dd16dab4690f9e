"""Building the Submission for one task of a bundle. This needs no cluster."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from codabench_operator.api import names
from codabench_operator.api.base import MAX_TIME_LIMIT, Json
from codabench_operator.api.manifest import manifest
from codabench_operator.api.sources import Source, Stored
from codabench_operator.api.spec import Dialect, Ingestion, Resources, Scoring, Spec, WritableDatasets
from codabench_operator.bundle import naming, task_datasets
from codabench_operator.bundle.competition import Competition, CompetitionPhase, Task
from codabench_operator.bundle.reader import Bundle
from codabench_operator.bundle.task_datasets import SiteQueue
from codabench_operator.bundle.zips import Zip
from codabench_operator.config.queues import Queue
from codabench_operator.errors import CliError

TASK_NUMBERS = f"{names.GROUP}/task-numbers"
GPU = "nvidia.com/gpu"


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The flags that say how to run a bundle's programs."""

    image: str | None = None
    time_limit: int | None = None
    gpus: int = 0
    memory: str | None = None
    sees_scoring_files: bool = False
    dialect: Dialect = Dialect.NEWER
    writable_datasets: WritableDatasets | None = None
    queue: SiteQueue | None = None

    @property
    def queue_settings(self) -> Queue:
        return self.queue.settings if self.queue else Queue()


@dataclass(frozen=True)
class PlannedRun:
    """One submission on one task, with the zips that its spec names."""

    label: str  # Messages call the submission by its label.
    competition: Competition
    phase: CompetitionPhase
    task: Task
    spec: Spec
    zips: Sequence[Zip]
    queue: SiteQueue | None

    def manifest(self, name: str) -> Json:
        labels = {names.COMPETITION_LABEL: stem(self.competition)}
        if self.queue:
            labels[names.QUEUE_LABEL] = self.queue.name
        annotations = task_annotations(self.competition, self.phase, self.task)
        return manifest(name, self.spec, labels=labels, annotations=annotations)


def stem(competition: Competition) -> str:
    """Returns the start of the names of a competition's Submissions."""
    return naming.slug(competition.title) or "submission"


def task_annotations(competition: Competition, phase: CompetitionPhase, task: Task) -> dict[str, str]:
    return {
        names.TASK_ANNOTATION: f"{competition.title} / {phase.name} / {task.name}",
        TASK_NUMBERS: f"{phase.number} / {task.number}",
    }


def task_endings(tasks: Sequence[Task]) -> list[str]:
    """Returns what tells the names of one submission's Submissions apart."""
    return naming.endings([str(task.number) for task in tasks], "-task")


def stored(part: Zip | None) -> Source | None:
    return Source(stored=Stored(sha256=part.sha256)) if part else None


def time_limit(phase: CompetitionPhase, options: RunOptions) -> int:
    return min(options.time_limit or phase.time_limit, MAX_TIME_LIMIT)


def image(competition: Competition, options: RunOptions) -> str:
    try:
        return Spec(image=options.image or competition.image).image
    except ValidationError as error:
        first = error.errors()[0]
        raise CliError(f"{first['input']!r} cannot be a run's image: {first['msg']}") from None


def scoring(parts: dict[str, Zip], phase: CompetitionPhase, options: RunOptions) -> Scoring:
    of_queue = options.queue_settings.scoring
    return Scoring(
        program=Source(stored=Stored(sha256=parts["scoring_program"].sha256)),
        reference_data=stored(parts.get("reference_data")),
        time_limit_seconds=time_limit(phase, options),
        resources=with_limits(of_queue.resources, memory=options.memory),
        env=of_queue.env,
        submission_in_results=of_queue.submission_in_results,
    )


def with_limits(resources: Resources | None, *, memory: str | None, gpus: int = 0) -> Resources | None:
    """Returns the resources with the flags' limits in place of their own requests and limits."""
    limits = {name: amount for name, amount in (("memory", memory), (GPU, gpus)) if amount}
    if not limits:
        return resources
    resources = resources or Resources()
    requests = {name: amount for name, amount in (resources.requests or {}).items() if name not in limits}
    return Resources(requests=requests or None, limits={**(resources.limits or {}), **limits})


def runs_own_command(task: Task, options: RunOptions) -> bool:
    return options.dialect == Dialect.OLDER and "ingestion_program" not in task.components


def plan_run(
    bundle: Bundle, phase: CompetitionPhase, task: Task, submission: Zip, options: RunOptions
) -> PlannedRun:
    if submission.empty:
        raise CliError(f"{submission.label} has no files in it")
    parts, queue = bundle.components(task), options.queue_settings
    dataset = task_datasets.chosen_by(bundle, task, options.queue) if options.queue else None
    if options.queue and dataset:
        has_samples = queue.rehearsal and task_datasets.names_in(bundle, task).get("inputData")
        for part in options.queue.site.datasets[dataset].parts():
            if not (part == "inputData" and has_samples):
                parts.pop(task_datasets.COMPONENTS[part], None)
    sees_scoring_files = options.sees_scoring_files or queue.ingestion.sees_scoring_files
    spec = Spec(
        **queue.spec_fields(),
        image=image(bundle.competition, options),
        submission=stored(submission),
        dataset=dataset,
        dialect=options.dialect,
        run_submission_command=runs_own_command(task, options),
        ingestion=Ingestion(
            program=stored(parts.get("ingestion_program")),
            input_data=stored(parts.get("input_data")),
            during_scoring=task.during_scoring,
            sees_scoring_files=sees_scoring_files and task.during_scoring and "ingestion_program" in parts,
            fail_on_error=queue.ingestion.fail_on_error,
            time_limit_seconds=time_limit(phase, options),
            resources=with_limits(queue.ingestion.resources, memory=options.memory, gpus=options.gpus),
            env=queue.ingestion.env,
        ),
        scoring=scoring(parts, phase, options),
    )
    if options.writable_datasets:
        spec.writable_datasets = options.writable_datasets
    zips = [submission, *parts.values()]
    return PlannedRun(
        submission.label, bundle.competition, phase, task, spec=spec, zips=zips, queue=options.queue
    )
