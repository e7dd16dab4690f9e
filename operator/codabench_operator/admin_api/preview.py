"""What a reviewer is shown before deciding."""

from codabench_operator.api.base import Model
from codabench_operator.api.policy import Output


class PreviewItem(Model):
    """One log or output, as it would be uploaded or as it stays in the archive."""

    name: str
    output: Output
    path: str
    """This is the file's path within the run's folder in the archive."""
    bytes: int
    sha256: str | None = None
    host: str | None = None
    """An approval sends it to this host."""
    why: str | None = None
    """This says why an approval does not send it."""


class Preview(Model):
    """Everything that an approval sends, beside what stays in the cluster."""

    name: str
    uid: str
    codabench: str | None = None
    """This server is sent the scores and the status text. Only a Submission from a queue has one."""
    has_failed: bool = False
    """If true, Codabench has been told of the failure already, and an approval sends only files."""
    scores: dict[str, float]
    all_scores: dict[str, float] | None = None
    """The scorer wrote these, if the policy lets only some of their keys or digits leave."""
    status_text: str
    footer: str
    """This text is added to the end of the uploaded stderr."""
    live_log: bool
    """If true, parts of the logs may also be shown in Codabench's live view."""
    leaves: list[PreviewItem]
    stays: list[PreviewItem]
