"""Gives a run its site dataset, once, from its spec or from what its task's placeholders name."""

from codabench_operator.api.datasets import PART_TITLES, DataPart, UsedDataset
from codabench_operator.api.reports import Cause
from codabench_operator.controller.decide.decision import GATEWAY_NOT_READY, Decision
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Failure, Wait
from codabench_operator.rules import dataset_choice
from codabench_operator.rules.dataset_choice import TaskData, refusal


def take_dataset(decision: Decision) -> None:
    """Records the dataset as soon as it is known, or fails a run that cannot have one whole dataset."""
    submission, status, settings = decision.submission, decision.status, decision.settings
    try:
        name = submission.spec.dataset
        if settings.reads_placeholders(submission) and not settings.unread_placeholders(submission):
            found = (status.gateway.placeholders or {}).values()
            if unreadable := next((it.failure for it in found if it.failure), None):
                return decision.fail(unreadable)
            name = _named_by_task(decision)
        if name and not status.dataset:
            status.dataset = _look_up(decision, name)
        _check_claims_in_spec(decision)
    except Failure as failure:
        decision.fail(Cause(reason=failure.reason, message=failure.message, fault=failure.fault))


def awaits_name(decision: Decision) -> bool:
    """Returns whether the run must wait for its placeholders to be read, and records that in the status."""
    if not decision.settings.unread_placeholders(decision.submission):
        return False
    found = (decision.status.gateway.placeholders or {}).values()
    message = " ".join(
        ["Reading which site dataset the task names.", *(it.failure.message for it in found if it.failure)]
    )
    decision.keeps_turn = decision.seen.has_turn
    if not decision.seen.gateway_ready:
        message = GATEWAY_NOT_READY
    decision.wait_or_fail(Wait.PREPARING, message, limit=decision.timeouts.queue)
    return True


def possible_claims(decision: Decision) -> list[str]:
    """Returns the bound claims that scoring may turn out to need, on the node that ingestion chooses."""
    submission, settings, claims = decision.submission, decision.settings, decision.seen.site_claims
    if submission.spec.scoring or submission.status.dataset or not settings.reads_placeholders(submission):
        return []
    ingests_first = bool(submission.roles(Stage.INGESTION))
    datasets = dataset_choice.nameable_later(settings, submission.queue, ingests_first=ingests_first)
    names = {folder.name for name in datasets for folder in settings.datasets[name].parts().values()}
    return sorted(name for name in names if name in claims and claims[name].bound)


def _named_by_task(decision: Decision) -> str | None:
    submission, status = decision.submission, decision.status
    names = {part: _name_of(decision, part) for part in submission.task_data()}
    if status.dataset:  # The queue's list may have changed since, and no longer counts.
        dataset_choice.check_agreement(status.dataset.name, names.get("referenceData"))
        return status.dataset.name
    task = TaskData(
        names,
        ingests_first=bool(submission.roles(Stage.INGESTION)),
        is_complete=submission.spec.scoring is not None,
    )
    name = dataset_choice.choose(task, decision.settings, submission.queue)
    ingested_elsewhere = submission.spec.predictions and not submission.ingestion.during_scoring
    if name and ingested_elsewhere and decision.settings.datasets[name].input:
        raise refusal(
            f"Another worker on the queue made the predictions, so they need not be for the site dataset "
            f"{name}. A queue whose datasets have input data can have only one worker."
        )
    return name


def _name_of(decision: Decision, part: DataPart) -> str | None:
    """Returns the dataset that a placeholder names. A claim in its place names the one with that folder."""
    submission, settings = decision.submission, decision.settings
    if claim := submission.task_data()[part].claim:
        listed = settings.queue(submission.queue).datasets
        owners = [name for name in listed if claim.is_same(settings.datasets[name].parts().get(part))]
        return owners[0] if len(owners) == 1 else None
    found = (submission.status.gateway.placeholders or {}).get(part)
    return found.dataset if found else None


def _look_up(decision: Decision, name: str) -> UsedDataset:
    datasets = decision.settings.datasets
    if name not in datasets:
        raise refusal(f"The site has no dataset {name}. It has: {', '.join(datasets) or 'none'}.")
    return UsedDataset(name=name, input=datasets[name].input, reference=datasets[name].reference)


def _check_claims_in_spec(decision: Decision) -> None:
    """A dataset replaces a placeholder, but not another folder of the site's, which would be a mistake."""
    dataset, given = decision.status.dataset, decision.submission.task_data()
    for part, folder in dataset.parts().items() if dataset else ():
        claim = given[part].claim if part in given else None
        if dataset and claim and not claim.is_same(folder):
            raise refusal(
                f"The {PART_TITLES[part]} is {claim.text}, but that of the dataset {dataset.name} is "
                f"{folder.text}. A run uses one whole dataset, so give only one of the two."
            )
