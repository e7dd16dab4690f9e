"""Deciding whether and on which task a run can be rescored, and drafting the Submission that does it."""

from dataclasses import dataclass
from datetime import timedelta

from codabench_operator.api import names
from codabench_operator.api.base import now
from codabench_operator.api.policy import strictest
from codabench_operator.api.sources import Source
from codabench_operator.api.spec import Dialect, Ingestion, Resources
from codabench_operator.api.submission import Submission
from codabench_operator.cli import outputs, plan, rerun
from codabench_operator.cli.archive import ArchiveClient
from codabench_operator.cli.bundle import Bundle, Zip
from codabench_operator.cli.competition import Competition, CompetitionPhase, Task
from codabench_operator.cli.errors import CliError, Forbidden
from codabench_operator.cli.kubectl import SUBMISSIONS, Kubectl
from codabench_operator.cli.plan import RunOptions
from codabench_operator.protocol import OUTPUT_FILES, Stage

PREDICTIONS = OUTPUT_FILES["predictions"]
URL_LIFETIME = timedelta(days=5)  # Codabench signs its URLs for this long.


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
    return run.status.is_staged and not run.status.stages[Stage.INGESTION].failure


def require_predictions(kubectl: Kubectl, archive: ArchiveClient, run: Submission) -> None:
    """Raises CliError unless the run's predictions can be scored without running ingestion again."""
    if run.ingestion.during_scoring and (run.ingestion.program or not run.spec.scoring):
        raise CliError("its ingestion runs during scoring, so the two cannot be separated. Submit it again.")
    if run.spec.predictions:
        if not available(kubectl, archive, run, run.spec.predictions):
            raise CliError("it scored predictions that were made elsewhere, and they are no longer there.")
    elif not made_predictions(run):
        raise CliError(f"it is {run.status.phase}, and has made no predictions.")
    elif PREDICTIONS not in archive.files(run.archive_path):
        raise CliError(" ".join(["its predictions were not kept.", *outputs.absences(run.status)]))


def available(kubectl: Kubectl, archive: ArchiveClient, run: Submission, source: Source | None) -> bool:
    """Whether a new Submission could still fetch one of the run's sources."""
    if source and source.stored:
        return archive.has_stored(source.stored.sha256.lower())
    if source and source.url_from:
        if run.queue and now() - run.metadata.creation_timestamp > URL_LIFETIME:
            return False
        reference = source.url_from.secret_key_ref
        try:
            secret = kubectl.get("secret", reference.name)
        except Forbidden:  # A queue's Secret lasts exactly as long as its Submission.
            return not run.queue or kubectl.get(SUBMISSIONS, run.name) is not None
        return reference.key in (secret or {}).get("data", {})
    return source is not None


def find_task(
    competition: Competition, run: Submission, phase: str | None, task: str | None
) -> tuple[CompetitionPhase, Task]:
    """Returns the task that the flags name, or else the one that the run was made for, or the only one."""
    if task:
        chosen, tasks = competition.choose(phase, [task])
        return chosen, tasks[0]
    phases = [competition.choose(phase, ())[0]] if phase else competition.phases
    found = [(each, it) for each in phases for it in each.tasks]
    annotations = run.metadata.annotations
    if origin := annotations.get(plan.TASK_NAMES):
        same_title = origin.startswith(f"{competition.title} / ")
        named = [(each, it) for each, it in found if origin.endswith(f" / {each.name} / {it.name}")]
        found = named or (found if same_title or phase else [])
        # The numbers tell equal names apart, and find a task that was renamed.
        numbers = annotations.get(plan.TASK_NUMBERS)
        numbered = [
            pair for pair in found if plan.task_annotations(competition, *pair)[plan.TASK_NUMBERS] == numbers
        ]
        found = numbered or (found if named or phase else [])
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
    options: RunOptions,
    *,
    has_files: bool,
) -> Draft:
    """Drafts the Submission. `has_files` says whether the participant's own files are still available."""
    ran_nothing = not original.roles(Stage.INGESTION)
    if not has_files and ran_nothing and original.spec.dialect is Dialect.NEWER and original.spec.submission:
        raise CliError("its predictions are the submission's own files, and those are no longer there.")
    # With this flag and no ingestion program, it is the scorer that gets the input data.
    reads_input = task.during_scoring and "ingestion_program" not in task.components
    parts = bundle.components(task, ["scoring_program", "reference_data", *["input_data"] * reads_input])

    draft = rerun.detached(original)
    policy = strictest(original.spec, original.status.policy or original.spec)
    draft.spec = spec = draft.spec.model_copy(update=dict(policy))
    scoring = plan.scoring(parts, phase, options)
    if earlier := spec.scoring:
        scoring.submission_in_results = earlier.submission_in_results
        scoring.resources = _with_memory(earlier.resources, options.memory)
    image = plan.image(bundle.competition, options)
    spec.image, spec.entrypoint = image, spec.entrypoint if image == spec.image else None
    spec.submission = spec.submission if has_files else None
    spec.scoring, spec.run_submission_command, spec.ingestion = scoring, False, None
    if reads_input:
        spec.ingestion = Ingestion(during_scoring=True, input_data=plan.stored(parts.get("input_data")))
    annotations = draft.metadata.annotations
    annotations[names.RESCORE_ANNOTATION] = annotations.pop(names.RERUN_ANNOTATION)
    annotations |= plan.task_annotations(bundle.competition, phase, task)

    summary = (
        f"rescores {original.name} on phase {phase.number} ({phase.name}), task {task.number} ({task.name})."
    )
    if original.spec.submission and not has_files:
        summary += " The submission's own files are gone, so the scorer sees only the predictions."
    return Draft(original, draft, parts, summary)


def _with_memory(resources: Resources | None, memory: str | None) -> Resources | None:
    if not memory:
        return resources
    requests, limits = (resources.requests, resources.limits) if resources else (None, None)
    others = {name: amount for name, amount in (requests or {}).items() if name != "memory"}
    return Resources(requests=others or None, limits={**(limits or {}), "memory": memory})
