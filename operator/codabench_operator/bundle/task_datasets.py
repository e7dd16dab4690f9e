"""Finding out which site dataset a bundle's task names, as a queue would."""

from dataclasses import dataclass

from codabench_operator.api.datasets import PART_TITLES, DataPart
from codabench_operator.bundle.competition import Task
from codabench_operator.bundle.reader import Bundle
from codabench_operator.config.queues import Queue
from codabench_operator.config.settings import Settings
from codabench_operator.errors import CliError
from codabench_operator.formats.placeholder import dataset_in_zip
from codabench_operator.reasons import Failure
from codabench_operator.rules import dataset_choice

COMPONENTS: dict[DataPart, str] = {"inputData": "input_data", "referenceData": "reference_data"}


@dataclass(frozen=True)
class SiteQueue:
    """The queue that `--queue` names, with the settings of its site."""

    name: str
    site: Settings

    @property
    def settings(self) -> Queue:
        return self.site.queues[self.name]


def names_in(bundle: Bundle, task: Task) -> dict[DataPart, str | None]:
    """Returns the name that each part of the task's data gives. It raises CliError if one is unclear."""
    zips = bundle.components(task, COMPONENTS.values())
    try:
        names = {
            part: dataset_in_zip(zips[kind].path, what=PART_TITLES[part])
            for part, kind in COMPONENTS.items()
            if kind in zips
        }
        dataset_choice.check_agreement(names.get("inputData"), names.get("referenceData"))
    except Failure as failure:
        raise CliError(str(failure)) from None
    return names


def named_by(bundle: Bundle, task: Task) -> str | None:
    return next(filter(None, names_in(bundle, task).values()), None)


def chosen_by(bundle: Bundle, task: Task, queue: SiteQueue) -> str | None:
    """Returns the dataset on which the queue would run the task, or raises CliError with its refusal."""
    ingests_first = "ingestion_program" in task.components and not task.during_scoring
    try:
        return dataset_choice.choose(
            dataset_choice.TaskData(names_in(bundle, task), ingests_first), queue.site, queue.name
        )
    except Failure as failure:
        raise CliError(str(failure)) from None


def remark(bundle: Bundle, task: Task, queue: SiteQueue | None) -> str | None:
    """Says which data a task that has a placeholder runs on."""
    name = chosen_by(bundle, task, queue) if queue else named_by(bundle, task)
    if not name:
        return None
    if not queue:
        return (
            f"Task {task.number} names the site dataset {name}. Without --queue it runs on the samples in "
            "its placeholders."
        )
    words = f"Task {task.number} runs on the site dataset {name}."
    folders = queue.site.datasets[name].parts()
    for part, marked in names_in(bundle, task).items():
        if marked and part not in folders:
            words += (
                f" That has no {PART_TITLES[part]}, so the task's own is used, although it names the dataset."
            )
    return words
