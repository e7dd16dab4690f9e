"""What a reviewer is shown before deciding."""

from codabench_operator.api.base import Model


class PreviewItem(Model):
    """One log or output, as it would be uploaded or as it stays in the archive."""

    name: str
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
    scores: dict[str, float]
    status_text: str
    footer: str
    """This text is added to the end of the uploaded stderr."""
    live_log: bool
    """If true, parts of the logs may also be shown in Codabench's live view."""
    leaves: list[PreviewItem]
    stays: list[PreviewItem]
