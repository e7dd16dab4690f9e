"""The rule by which a task's placeholders choose a site dataset. A queue and `submit --queue` share it."""

from collections.abc import Mapping
from dataclasses import dataclass

from codabench_operator.api.datasets import DataPart
from codabench_operator.config.settings import Settings
from codabench_operator.protocol import MAX_PLACEHOLDER_BYTES, PLACEHOLDER_FILE
from codabench_operator.reasons import Failure, Fault, Reason, size_text


@dataclass(frozen=True)
class TaskData:
    """What is known of a task's data."""

    names: Mapping[DataPart, str | None]  # A part without a placeholder gives no name.
    ingests_first: bool  # A program reads the input data before Codabench sends the reference data.
    is_complete: bool = True  # Otherwise the scoring message has yet to come.


def refusal(message: str) -> Failure:
    return Failure(Reason.DATASET_REFUSED, message, fault=Fault.ORGANIZER)


def choose(task: TaskData, settings: Settings, queue_name: str) -> str | None:
    """Returns the task's dataset, or None if it has none or has not named it yet. It may raise `Failure`."""
    check_agreement(task.names.get("inputData"), task.names.get("referenceData"))
    listed = settings.queue(queue_name).datasets
    name = task.names.get("inputData") or task.names.get("referenceData")
    if not name:
        _check_unmarked(task, settings, queue_name)
        return None
    if name not in listed:
        raise refusal(
            f"The task names the site dataset {name}, which its queue does not list. The queue lists "
            f"{', '.join(listed) or 'none'}. Correct {PLACEHOLDER_FILE}, or have the host add the name to "
            f"queues.{queue_name}.datasets."
        )
    if settings.datasets[name].input and task.ingests_first and not task.names.get("inputData"):
        raise refusal(
            f"The task's reference data names the site dataset {name}, but its input data does not, and "
            f"ingestion comes first. Give the task input data with the same {PLACEHOLDER_FILE}."
        )
    return name


def check_agreement(input_name: str | None, reference_name: str | None) -> None:
    if input_name and reference_name and input_name != reference_name:
        raise refusal(
            f"The task's input data names the site dataset {input_name}, and its reference data names "
            f"{reference_name}. A run uses one dataset, so put one name in both {PLACEHOLDER_FILE} files."
        )


def _check_unmarked(task: TaskData, settings: Settings, queue_name: str) -> None:
    queue = settings.queue(queue_name)
    if queue.allow_unmarked_tasks or not queue.datasets:
        return
    if not task.is_complete and nameable_later(settings, queue_name, ingests_first=task.ingests_first):
        return
    raise refusal(
        f"The task names no site dataset, and its queue needs one of: {', '.join(queue.datasets)}. Put the "
        f"name in a file {PLACEHOLDER_FILE} at the top of the task's input data and reference data, each a "
        f"zip of at most {size_text(MAX_PLACEHOLDER_BYTES)}. To run tasks on Codabench's own data, the host "
        f"sets queues.{queue_name}.allowUnmarkedTasks."
    )


def nameable_later(settings: Settings, queue_name: str, *, ingests_first: bool) -> list[str]:
    """Returns the queue's datasets that the scoring message can still name, if the first one named none."""
    listed = settings.queue(queue_name).datasets
    return [name for name in listed if not (ingests_first and settings.datasets[name].input)]
