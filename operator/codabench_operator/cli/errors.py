"""The one exception that the plugin shows to its user."""


class CliError(Exception):
    """What went wrong and, where we know it, what to do about it. Shown as text, with exit code 1."""


class Forbidden(CliError):
    """The user's RBAC roles do not allow it."""


class UnreadableSubmission(CliError):
    """The Submission exists, but this release's models refuse it."""
