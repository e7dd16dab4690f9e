"""The site on one screen, as `status` and the console's overview show it."""

from pydantic import Field

from codabench_operator.admin_api.activity import QueueActivity
from codabench_operator.admin_api.control import Order
from codabench_operator.admin_api.history import Space
from codabench_operator.api.base import Model
from codabench_operator.views import figures


class QueueStatus(QueueActivity):
    """One queue's counts, with its pause and its connection."""

    name: str
    """It is empty for the Submissions that came from no queue."""
    connected: bool | None = None
    error: str | None = None
    on_broker: int | None = None
    """This many messages wait on the broker."""
    pause: Order | None = None
    intake_pause: Order | None = None
    blocked: dict[str, Order] = Field(default_factory=dict)


class SiteStatus(Model):
    """The site on one screen. What a service could not tell is absent, and `problems` says why."""

    pause: Order | None = None
    max_running: int | None = None
    queues: list[QueueStatus] = Field(default_factory=list)
    has_counts: bool = True
    """If false, the controller did not answer, so the queues' counts and limits mean nothing."""
    gpus_in_use: int | None = None
    gpus: int | None = None
    reviews_due: int | None = None
    archive: Space | None = None
    problems: list[str] = Field(default_factory=list)


def connection(queue: QueueStatus) -> str | None:
    if not queue.is_configured:
        return None
    return {True: "connected", False: "disconnected", None: "unknown"}[queue.connected]


def order_text(order: Order) -> str:
    since = f" since {figures.moment(order.time)}" if order.time else ""
    return f"by {order.by or 'someone'}{since}. {order.message}".strip()


def remarks(status: SiteStatus, queue: QueueStatus) -> list[str]:
    """Returns a queue's connection error, its own pause and its blocks."""
    found = [queue.error] if queue.error else []
    if queue.pause and queue.pause != status.pause:
        found.append(f"paused {order_text(queue.pause)}")
    if queue.intake_pause:
        found.append(f"intake paused {order_text(queue.intake_pause)}")
    return found + [f"participant {who} blocked {order_text(order)}" for who, order in queue.blocked.items()]
