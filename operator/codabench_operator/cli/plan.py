"""Building the Submission for one task of a bundle. This needs no cluster."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from codabench_operator.api import names
from codabench_operator.api.base import Json
from codabench_operator.api.manifest import manifest
from codabench_operator.api.sources import Source, Stored
from codabench_operator.api.spec import (
    MAX_TIME_LIMIT,
    Dialect,
    Ingestion,
    Resources,
    Scoring,
    Spec,
    WritableDatasets,
)
from codabench_operator.cli import creation
from codabench_operator.cli.bundle import Bundle, Zip
from codabench_operator.cli.competition import Competition, CompetitionPhase, Task
from codabench_operator.cli.errors import CliError

COMPETITION_LABEL = f"{names.GROUP}/competition"
TASK_NAMES = f"{names.GROUP}/task"
TASK_NUMBERS = f"{names.GROUP}/task-numbers"
GPU = "nvidia.com/gpu"


@dataclass(frozen=True)
class RunOptions:
    """The flags that say how to run a bundle's programs."""

    image: str | None = None
    time_limit: int | None = None
    gpus: int = 0
    memory: str | None = None
    sees_scoring_files: bool = False
    dialect: str = Dialect.OLDER
    writable_datasets: str | None = None


@dataclass(frozen=True)
class PlannedRun:
    """One submission on one task, with the zips that its spec names."""

    label: str  # This names the submission for the user.
    competition: Competition
    phase: CompetitionPhase
    task: Task
    spec: Spec
    zips: Sequence[Zip]

    def manifest(self, name: str) -> Json:
        labels = {COMPETITION_LABEL: stem(self.competition)}
        annotations = task_annotations(self.competition, self.phase, self.task)
        return manifest(name, self.spec, labels=labels, annotations=annotations)


def stem(competition: Competition) -> str:
    """Returns the start of the names of a competition's Submissions."""
    return creation.slug(competition.title) or "submission"


def task_annotations(competition: Competition, phase: CompetitionPhase, task: Task) -> dict[str, str]:
    return {
        TASK_NAMES: f"{competition.title} / {phase.name} / {task.name}",
        TASK_NUMBERS: f"{phase.number} / {task.number}",
    }


def task_endings(tasks: Sequence[Task]) -> list[str]:
    """Returns what tells the names of one submission's Submissions apart."""
    return creation.endings([str(task.number) for task in tasks], "-task")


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
    return Scoring(
        program=Source(stored=Stored(sha256=parts["scoring_program"].sha256)),
        reference_data=stored(parts.get("reference_data")),
        time_limit_seconds=time_limit(phase, options),
        resources=Resources(limits={"memory": options.memory}) if options.memory else None,
    )


def runs_own_command(task: Task, options: RunOptions) -> bool:
    return options.dialect == Dialect.OLDER and "ingestion_program" not in task.components


def plan_run(
    bundle: Bundle, phase: CompetitionPhase, task: Task, submission: Zip, options: RunOptions
) -> PlannedRun:
    if submission.empty:
        raise CliError(f"{submission.label} has no files in it")
    parts = bundle.components(task)
    limits: dict[str, int | str] = {"memory": options.memory} if options.memory else {}
    if options.gpus:
        limits[GPU] = options.gpus
    writable = options.writable_datasets
    spec = Spec(
        image=image(bundle.competition, options),
        submission=stored(submission),
        dialect=Dialect(options.dialect),
        writable_datasets=WritableDatasets(writable.capitalize()) if writable else None,
        run_submission_command=runs_own_command(task, options),
        ingestion=Ingestion(
            program=stored(parts.get("ingestion_program")),
            input_data=stored(parts.get("input_data")),
            during_scoring=task.during_scoring,
            sees_scoring_files=options.sees_scoring_files
            and task.during_scoring
            and "ingestion_program" in parts,
            time_limit_seconds=time_limit(phase, options),
            resources=Resources(limits=limits) if limits else None,
        ),
        scoring=scoring(parts, phase, options),
    )
    return PlannedRun(submission.label, bundle.competition, phase, task, spec, [submission, *parts.values()])
