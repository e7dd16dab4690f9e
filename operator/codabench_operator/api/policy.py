"""What may leave the cluster. Every sender asks `permission`, and records the answer in the receipt."""

from enum import StrEnum

from pydantic import Field

from codabench_operator.api.base import Model


class Upload(Model):
    logs: bool = True
    """Send logs, with the full message and the notes at the end of stderr, and the live log."""
    predictions: bool = True
    """Send the predictions. Scoring reads them from the workspace either way."""
    detailed_results: bool = True
    """Send the scorer's HTML page."""
    scoring_output: bool = True
    """Send the scorer's output folder."""


class NetworkMode(StrEnum):
    INTERNET = "Internet"
    NONE = "None"


class Network(Model):
    mode: NetworkMode = NetworkMode.INTERNET
    """`Internet` reaches public addresses only. `None` reaches nothing, which is checked each time."""


class Policy(Model):
    confidential: bool = False
    """Let only the status and numeric scores out: no upload, network, node cache or output in pod logs."""
    upload: Upload = Field(default_factory=Upload)
    """Which outputs may be sent. What is not sent is kept in the archive."""
    network: Network = Field(default_factory=Network)
    """What programs can reach."""
    require_approval: bool = False
    """Hold scores and every output until a person approves them."""
    mirror_logs: bool = True
    """Show program output in `kubectl logs`, where log collectors see it too."""


def strictest(*policies: Policy) -> Policy:
    """The policy that forbids whatever any of these forbids."""
    confidential = any(policy.confidential for policy in policies)
    closed = confidential or any(policy.network.mode is NetworkMode.NONE for policy in policies)
    uploads = {
        name: not confidential and all(getattr(policy.upload, name) for policy in policies)
        for name in Upload.model_fields
    }
    return Policy(
        confidential=confidential,
        upload=Upload(**uploads),
        network=Network(mode=NetworkMode.NONE if closed else NetworkMode.INTERNET),
        require_approval=any(policy.require_approval for policy in policies),
        mirror_logs=not confidential and all(policy.mirror_logs for policy in policies),
    )


class Output(StrEnum):
    """Every kind of thing that can leave."""

    STATUS = "status"
    MESSAGE_DETAIL = "messageDetail"
    SCORES = "scores"
    LOG = "log"
    LIVE_LOG = "liveLog"
    POD_LOG = "podLog"
    PREDICTIONS = "predictions"
    DETAILED_RESULTS = "detailedResults"
    SCORING_OUTPUT = "scoringOutput"


class Permission(StrEnum):
    SEND = "Send"
    HOLD = "Hold"  # until a person approves
    WITHHOLD = "Withhold"


def permission(output: Output, policy: Policy, *, approved: bool) -> Permission:
    """Whether `output` may leave now, under a policy that came from `strictest`."""
    if output is Output.STATUS:
        return Permission.SEND
    if output is Output.POD_LOG:  # the reviewer reads it there, so it does not wait for approval
        return Permission.SEND if policy.mirror_logs else Permission.WITHHOLD
    allowed = {
        Output.SCORES: True,
        Output.MESSAGE_DETAIL: policy.upload.logs,
        Output.LOG: policy.upload.logs,
        Output.LIVE_LOG: policy.upload.logs,
        Output.PREDICTIONS: policy.upload.predictions,
        Output.DETAILED_RESULTS: policy.upload.detailed_results,
        Output.SCORING_OUTPUT: policy.upload.scoring_output,
    }[output]
    if not allowed:
        return Permission.WITHHOLD
    return Permission.HOLD if policy.require_approval and not approved else Permission.SEND
