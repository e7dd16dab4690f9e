"""What the controller tells the plugin about the work in hand."""

from datetime import datetime

from pydantic import Field

from codabench_operator.admin_api.control import Control
from codabench_operator.api.base import Model

# The ConfigMap RELEASE-line has under this key the names of the first so many runs that wait for a turn.
LINE_KEY = "names"
MAX_PLACE = 1000


class QueueActivity(Model):
    """The limits and counts of one queue."""

    is_configured: bool = False
    """If false, the chart has no such queue, and only Submissions name it."""
    max_running: int = 0
    max_running_per_participant: int = 0
    priority: int = 0
    waiting: int = 0
    """This many Submissions hold no turn, and have yet to be scored."""
    waiting_since: datetime | None = None
    """The oldest of those was created at this time."""
    running: int = 0
    """This many hold a turn for a stage."""
    draining: int = 0
    """This many have started, and have yet to be scored, saved or reported. None of them needs a person."""
    reviews_due: int = 0


class Activity(Model):
    """The state of the whole release."""

    control: Control
    max_running: int
    queues: dict[str, QueueActivity]
    """The empty name stands for the Submissions that came from no queue."""
    gpus_in_use: int
    gpus: int
    """The cluster's ready nodes have this many GPUs."""
    line: list[str] = Field(default_factory=list)
    """These Submissions wait for a turn, and would get one in this order."""
