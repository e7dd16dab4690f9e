"""The chart values of one Codabench queue."""

from pydantic import Field

from codabench_operator.api.base import Model, Quantity
from codabench_operator.api.policy import Policy
from codabench_operator.api.sources import ValueFrom
from codabench_operator.api.spec import Placement, Resources, Volumes


class QueueIngestion(Model):
    resources: Resources | None = None
    """For this queue's ingestion programs."""
    sees_scoring_files: bool = False
    """As in a Submission."""
    fail_on_error: bool = False
    """As in a Submission."""


class QueueScoring(Model):
    resources: Resources | None = None
    """For this queue's scorers."""
    submission_in_results: bool = True
    """As in a Submission."""


class UrlRewrite(Model):
    prefix: str = Field(pattern=r"^https?://\S+$")
    """How Codabench's storage URLs begin, such as `http://localhost:9000`."""
    replacement: str = Field(pattern=r"^https?://\S+$")
    """What to put in its place."""


class Queue(Model):
    broker_url: str = ""
    """The URL on the queue's page in Codabench. The chart puts it in a Secret."""
    broker_url_from: ValueFrom | None = None
    """The same from a Secret of yours, which may change without a restart."""
    broker_tls: bool = False
    """Use TLS although the URL starts with `pyamqp://`. Certificates are verified."""
    url_rewrite: UrlRewrite | None = None
    """For a storage that this cluster reaches under another address than Codabench does."""
    status_check_seconds: int = Field(30, ge=1)
    """How often to ask Codabench whether a running submission was cancelled or deleted without notice. One
    that waits, or has run for hours, is asked about a tenth as often."""
    policy: Policy = Field(default_factory=Policy)
    """Tightens the release's policy for this queue, and for the Submissions that it has already brought."""
    ingestion: QueueIngestion = Field(default_factory=QueueIngestion)
    """For the stage that makes predictions."""
    scoring: QueueScoring = Field(default_factory=QueueScoring)
    """For the stage that scores them."""
    placement: Placement | None = None
    """As in a Submission."""
    volumes: Volumes | None = None
    """As in a Submission."""
    workspace_size: Quantity | None = None
    """As in a Submission."""
