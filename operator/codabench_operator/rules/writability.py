"""Which of a run's files a program may change. The pod's mounts and the runner's plan both follow it."""

from codabench_operator import protocol
from codabench_operator.api.spec import Dialect, WritableDatasets
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.protocol import Role, SourceName, Stage, SubmissionView

# Under `Auto`, a cached dataset whose zip is larger than this takes too long to copy for each run.
MAX_COPIED_ZIP_BYTES = 1 << 30

_ALWAYS = "the setting writableDatasets: Always"
_WRITABLE = "writable: true on its source"


def dataset_is_writable(submission: Submission, stage: Stage, name: SourceName) -> bool:
    source, rule = submission.all_sources().get(name), submission.status.writable_datasets
    if stage is Stage.REHEARSAL:  # The samples stand for a claim.
        return False
    if not source or source.writable:
        return True
    if source.claim or rule in (None, WritableDatasets.NEVER):
        return False
    # A dataset that is not cached has no size here. The run unpacks a copy of its own in any case.
    report = submission.status.report(stage)
    size = (report.dataset_sizes or {}).get(name, 0) if report else 0
    return rule is WritableDatasets.ALWAYS or size <= MAX_COPIED_ZIP_BYTES


def submission_view(submission: Submission, stage: Stage, role: Role, settings: Settings) -> SubmissionView:
    """Returns what a program has at `/app/ingested_program`. The original is never writable."""
    source, is_older = submission.spec.submission, submission.spec.dialect is Dialect.OLDER
    ingests_beside_scorer = role == "ingestion" and stage is Stage.SCORING
    if is_older and ingests_beside_scorer and (not source or settings.submission_in_results(submission)):
        return "results"
    if not source or not submission.copies("submission"):
        return "original"
    always = submission.status.writable_datasets is WritableDatasets.ALWAYS
    return "copy" if source.writable or always or (is_older and role == "ingestion") else "original"


def sees_scoring_files(submission: Submission, stage: Stage, role: Role) -> bool:
    return stage is Stage.SCORING and (role == "scoring" or submission.ingestion.sees_scoring_files)


def has_relay(submission: Submission, stage: Stage) -> bool:
    """Whether participants' code runs beside a scorer whose files it may not see."""
    return len(submission.roles(stage)) > 1 and not submission.ingestion.sees_scoring_files


def datasets(submission: Submission, stage: Stage, role: Role) -> dict[str, SourceName]:
    """Returns the datasets that a program has, by their paths in its container."""
    found: dict[str, SourceName] = {}
    if role != "scoring" or submission.ingestion.during_scoring:
        found[protocol.APP_INPUT_DATA] = "inputData"
    if sees_scoring_files(submission, stage, role):
        found[protocol.APP_INPUT_REF] = "referenceData"
    # Codabench's own worker makes no folder for a dataset that the task lacks.
    given = submission.all_sources()
    return {path: name for path, name in found.items() if name in given or not submission.spec.dialect}


def read_only_folders(submission: Submission, stage: Stage, role: Role, settings: Settings) -> dict[str, str]:
    """Maps each read-only folder of a program to a sentence that names the setting behind it."""
    sources = {
        path: name
        for path, name in datasets(submission, stage, role).items()
        if not dataset_is_writable(submission, stage, name)
    }
    if submission.spec.submission and submission_view(submission, stage, role, settings) == "original":
        sources[protocol.APP_SUBMISSION] = "submission"
    folders = {}
    for path, name in sources.items():
        follows_rule = submission.status.writable_datasets and not submission.all_sources()[name].claim
        folders[path] = f"A run gets a writable copy of {path} with {_ALWAYS if follows_rule else _WRITABLE}."
    folders[protocol.APP_DATA] = f"The folder {protocol.APP_DATA} (volumes.data) is always read-only."
    if role == "scoring" and settings.volumes(submission).reference:
        folders[protocol.APP_REFERENCE] = (
            f"The folder {protocol.APP_REFERENCE} (volumes.reference) is always read-only."
        )
    return folders
