"""What keeps a queue from being shared with other workers, any of which may take a scoring message."""

from codabench_operator.api.policy import Output, Permission, permission
from codabench_operator.config.settings import Settings


def withholds_predictions(settings: Settings, queue: str) -> bool:
    """Whether the queue's predictions are still in the cluster when Codabench asks for scoring."""
    return permission(Output.PREDICTIONS, settings.ceiling(queue), approved=False) is not Permission.SEND


def needs_one_worker(settings: Settings, queue: str) -> bool:
    """Whether another worker would lack the predictions or the data."""
    return withholds_predictions(settings, queue) or bool(settings.queues[queue].datasets)
