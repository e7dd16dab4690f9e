"""The exceptions that the plugin shows to its user."""


class CliError(Exception):
    """An error that is shown as text, with exit code 1. Its message includes the fix where one is known."""


class Forbidden(CliError):
    """A request that the user's RBAC roles do not allow."""


class RunNotFound(CliError):
    """A run that neither the cluster nor the archive has."""


class UnreadableSubmission(CliError):
    """A Submission that exists but fails this release's validation."""


class NotRunning(CliError):
    """An error because one of the operator's services has no ready pod."""
