"""Deciding whether and on which task a run can be rescored, and drafting the Submission that does it."""

from dataclasses import dataclass

from codabench_operator.api import names
from codabench_operator.api.policy import Policy, strictest
from codabench_operator.api.sources import Source
from codabench_operator.api.spec import Dialect, Ingestion
from codabench_operator.api.submission import Submission
from codabench_operator.bundle import plan, task_datasets
from codabench_operator.bundle.competition import CompetitionPhase, Task
from codabench_operator.bundle.plan import RunOptions
from codabench_operator.bundle.reader import Bundle
from codabench_operator.bundle.zips import Zip
from codabench_operator.client import copies
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.config.settings import Settings
from codabench_operator.errors import CliError
from codabench_operator.protocol import OUTPUT_FILES, Stage
from codabench_operator.rules import mount_rules
from codabench_operator.views import run_facts

PREDICTIONS = OUTPUT_FILES["predictions"]


@dataclass(frozen=True)
class Draft:
    """A Submission that lacks only its name and its predictions."""

    original: Submission
    submission: Submission
    parts: dict[str, Zip]
    summary: str


def made_predictions(run: Submission) -> bool:
    """Whether the run came as far as having something to score."""
    if run.spec.predictions:
        return True
    ingestion = run.status.latest(Stage.INGESTION)
    return run.status.has_predictions and not (ingestion and ingestion.failure)


def require_predictions(kubectl: Kubectl, archive: ArchiveClient, run: Submission) -> None:
    """Raises CliError unless the run's predictions can be scored without running ingestion again."""
    if run.ingestion.during_scoring and (run.ingestion.program or not run.spec.scoring):
        raise CliError("its ingestion runs during scoring, so the two cannot be separated. Submit it again.")
    if run.spec.predictions:
        if not copies.available(kubectl, archive, run, run.spec.predictions):
            raise CliError("it scored predictions that were made elsewhere, and they are no longer there.")
    elif not made_predictions(run):
        raise CliError(f"it is {run.status.phase}, and has made no predictions.")
    elif PREDICTIONS not in (files := archive.files(run.archive_path)):
        advice = [f"For later runs, set queues.{run.queue}.keep: [predictions]."] if run.queue else []
        raise CliError(
            " ".join(["its predictions were not kept.", *run_facts.absences(run.status, files), *advice])
        )


def find_task(
    bundle: Bundle, run: Submission, phase: str | None, task: str | None
) -> tuple[CompetitionPhase, Task]:
    """Returns the task that the flags name, or else the one that the run was made for, or the only one."""
    competition = bundle.competition
    if task:
        chosen, tasks = competition.choose(phase, [task])
        return chosen, tasks[0]
    phases = [competition.choose(phase, ())[0]] if phase else competition.phases
    found = [(each, it) for each in phases for it in each.tasks]
    annotations = run.metadata.annotations
    if origin := annotations.get(names.TASK_ANNOTATION):
        same_title = origin.startswith(f"{competition.title} / ")
        named = [(each, it) for each, it in found if origin.endswith(f" / {each.name} / {it.name}")]
        found = named or (found if same_title or phase else [])
        # The numbers tell equal names apart, and find a task that was renamed.
        numbers = annotations.get(plan.TASK_NUMBERS)
        numbered = [
            pair for pair in found if plan.task_annotations(competition, *pair)[plan.TASK_NUMBERS] == numbers
        ]
        found = numbered or (found if named or phase else [])
    if run.dataset and len({it.where for _, it in found}) > 1:
        found = [(each, it) for each, it in found if task_datasets.named_by(bundle, it) == run.dataset]
    if len({it.where for _, it in found}) == 1:
        return found[0]
    known = f"it was run on {origin}, which the bundle lacks" if origin else "it does not say its task"
    choices = ", ".join(f"{it.number} ({it.name})" for it in competition.tasks.values())
    raise CliError(f"{known}. Choose with --task: {choices}")


def build(
    bundle: Bundle,
    phase: CompetitionPhase,
    task: Task,
    original: Submission,
    *,
    options: RunOptions,
    settings: Settings,
    has_files: bool,
) -> Draft:
    """Drafts the Submission. `has_files` says whether the participant's own files are still available."""
    ran_nothing = not original.roles(Stage.INGESTION)
    if not has_files and ran_nothing and original.spec.dialect is Dialect.NEWER and original.spec.submission:
        raise CliError("its predictions are the submission's own files, and those are no longer there.")
    # With this flag and no ingestion program, it is the scorer that gets the input data.
    reads_input = task.during_scoring and "ingestion_program" not in task.components
    on_site = {name for name, source in original.all_sources().items() if source.claim}
    wanted = [kind for part, kind in task_datasets.COMPONENTS.items() if part not in on_site]
    kinds = {"scoring_program", *wanted} - (set() if reads_input else {"input_data"})
    parts = bundle.components(task, kinds)
    if "referenceData" not in on_site:
        _check_reference(bundle, task, original)

    draft = copies.detached(original)
    policy = strictest(original.spec, original.status.policy or original.spec)
    draft.spec = spec = draft.spec.model_copy(update=dict(policy))
    scoring = plan.scoring(parts, phase, options)
    if earlier := spec.scoring:
        scoring.submission_in_results, scoring.env = earlier.submission_in_results, earlier.env
        scoring.resources = plan.with_limits(earlier.resources, memory=options.memory)
    image = plan.image(bundle.competition, options)
    spec.image, spec.entrypoint = image, spec.entrypoint if image == spec.image else None
    spec.submission = spec.submission if has_files else None
    spec.scoring, spec.run_submission_command, spec.ingestion = scoring, False, None
    spec.setup = spec.rehearsal = spec.participant_images = spec.pinned = None
    if reads_input:
        spec.ingestion = Ingestion(during_scoring=True, input_data=plan.stored(parts.get("input_data")))
    _use_same_data(draft, original, settings)
    annotations = draft.metadata.annotations
    annotations[names.RESCORE_ANNOTATION] = annotations.pop(names.RERUN_ANNOTATION)
    annotations |= plan.task_annotations(bundle.competition, phase, task)

    summary = (
        f"rescores {original.name} on phase {phase.number} ({phase.name}), task {task.number} ({task.name})."
    )
    if reference := original.all_sources().get("referenceData"):
        summary += f" The reference data is {reference.claim.text}, as before." if reference.claim else ""
    if original.spec.submission and not has_files:
        summary += " The submission's own files are gone, so the scorer sees only the predictions."
    return Draft(original, draft, parts, summary)


def _use_same_data(draft: Submission, original: Submission, settings: Settings) -> None:
    """Gives the draft the site's folders that the original had, in place of the bundle's placeholders."""
    used, spec = original.status.dataset, draft.spec
    if used and used.name in settings.datasets and used.has_same_folders(settings.datasets[used.name]):
        return copies.use_dataset(draft, original, used.name, settings)
    # The run had no dataset, or the name has come to mean other folders.
    spec.dataset = None
    folders = {part: source.claim for part, source in original.all_sources().items() if source.claim}
    if spec.scoring and (reference := folders.get("referenceData")):
        spec.scoring.reference_data = Source(claim=reference)
    if spec.ingestion and (inputs := folders.get("inputData")):
        spec.ingestion.input_data = Source(claim=inputs)
    if used:
        policy = mount_rules.required_policy(spec, settings.claims(draft).values(), settings)
        draft.spec = spec.model_copy(update={name: getattr(policy, name) for name in Policy.model_fields})


def _check_reference(bundle: Bundle, task: Task, original: Submission) -> None:
    """Refuses the bundle's own reference data if it is not what a queue would have scored the run on."""
    named = task_datasets.named_by(bundle, task)
    if named and original.queue and named != original.dataset:
        ran_on = f"the site dataset {original.dataset}" if original.dataset else "no site dataset"
        raise CliError(f"it ran on {ran_on}, but task {task.number} names {named}. Choose another --task.")
