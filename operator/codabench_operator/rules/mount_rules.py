"""The rules that travel with the site's data: under which policy, and by which program, it may be mounted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from codabench_operator.api.datasets import DatasetFolders
from codabench_operator.api.policy import Policy, shortfall, tightened
from codabench_operator.api.sources import Claim
from codabench_operator.api.submission import Submission
from codabench_operator.config.queues import Queue
from codabench_operator.config.settings import Settings

_SCORERS_MOUNTS = ("referenceData", "volumes.reference", "scoringProgram")


@dataclass(frozen=True)
class Restriction:
    """A folder that may be mounted only under a policy at least as strict as this one."""

    folder: Claim
    policy: Policy
    owner: str


def restrictions_of(folder: Claim, settings: Settings, *, is_own: bool = False) -> list[Restriction]:
    """Returns the restrictions on a mount. `is_own` says that it is of the run's own dataset.

    One claim can hold datasets with different policies, so a folder of a dataset has only those that
    overlap it. Any other folder has all those of its claim, since nothing says what it holds.
    """
    on_claim = [rule for rule in _restrictions(settings) if rule.folder.name == folder.name]
    if is_own or any(rule.folder.contains(folder) for rule in on_claim):
        return [rule for rule in on_claim if rule.folder.overlaps(folder)]
    return on_claim


def _restrictions(settings: Settings) -> list[Restriction]:
    of_datasets = [
        Restriction(folder, dataset.policy, f"the dataset {name}")
        for name, dataset in settings.datasets.items()
        for folder in dataset.parts().values()
    ]
    of_queues = [
        Restriction(folder, queue.policy, f"the confidential queue {name}")
        for name, queue in settings.queues.items()
        for folder in settings.queue_volumes(queue).folders()
        if queue.policy.confidential and not any(rule.folder.contains(folder) for rule in of_datasets)
    ]
    return of_datasets + of_queues


def required_policy(policy: Policy, folders: Iterable[Claim], settings: Settings) -> Policy:
    """Tightens a policy as far as mounting these folders demands."""
    for folder in folders:
        if settings.allow.is_confidential(folder.name):
            policy = tightened(policy, Policy(confidential=True))
        for rule in restrictions_of(folder, settings):
            policy = tightened(policy, rule.policy)
    return policy


def violation(submission: Submission, settings: Settings) -> str | None:
    """Returns why the Submission may not have its mounts, or None if it may."""
    return next(_policy_violations(submission, settings), None) or next(
        _exposures(submission, settings), None
    )


def _policy_violations(submission: Submission, settings: Settings) -> Iterator[str]:
    policy = submission.policy(settings)
    dataset = submission.status.dataset or DatasetFolders()
    for folder in settings.claims(submission).values():
        if settings.allow.is_confidential(folder.name) and not policy.confidential:
            yield (
                f"The claim {folder.name} is in the site's allow.confidentialClaims, so only a confidential "
                "Submission may mount it."
            )
        is_own = folder in dataset.parts().values()
        for rule in restrictions_of(folder, settings, is_own=is_own):
            if lacking := shortfall(policy, rule.policy):
                yield (
                    f"The claim {folder.name} holds data of {rule.owner}, so {folder.text} may be mounted "
                    f"only under a policy with {' and '.join(lacking)}. Data that needs less belongs in a "
                    "dataset of its own, with folders that no stricter one shares."
                )


def _exposures(submission: Submission, settings: Settings) -> Iterator[str]:
    """Yields a message for each mount through which participants' code could read what is the scorer's."""
    mounts = settings.claims(submission)
    own_references = [mounts[name] for name in _SCORERS_MOUNTS if name in mounts]
    inputs, references = _declared_folders(submission, settings)
    visible = {name: folder for name, folder in mounts.items() if name not in _SCORERS_MOUNTS}
    for name, folder in visible.items():
        exposed = [it for it in own_references if folder.contains(it)]
        exposed += [it for it in references if folder.overlaps(it) and not _is_set_apart(folder, it, inputs)]
        if exposed:
            yield (
                f"Through {folder.text}, which is mounted as {name}, participants' code could read "
                f"{exposed[0].text}, which is for the scorer alone. Put the two in sibling folders."
            )
    queue_allows = settings.queue(submission.queue).ingestion.sees_scoring_files
    if submission.ingestion.sees_scoring_files and not queue_allows:
        reference = mounts.get("referenceData")
        if reference and any(map(reference.overlaps, references)):
            yield (
                f"With ingestion.seesScoringFiles, participants' code could read {reference.text}, which the "
                "site keeps for the scorer alone. Only a queue's own setting can allow that."
            )


def _is_set_apart(folder: Claim, reference: Claim, inputs: list[Claim]) -> bool:
    """Whether the folder is input data that the site itself keeps below the scorer's folder."""
    return any(it.contains(folder) and not it.contains(reference) for it in inputs)


def _declared_folders(submission: Submission, settings: Settings) -> tuple[list[Claim], list[Claim]]:
    """Returns the folders that the site's values give to every program, and those for the scorer alone."""
    datasets = [*settings.datasets.values(), submission.status.dataset or DatasetFolders()]
    volumes = [settings.queue_volumes(queue) for queue in (Queue(), *settings.queues.values())]
    inputs = [it.input for it in datasets] + [it.data for it in volumes]
    references = [it.reference for it in datasets] + [it.reference for it in volumes]
    return list(filter(None, inputs)), list(filter(None, references))
