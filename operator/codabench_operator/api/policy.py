"""The policy on what may leave the cluster. Every sender asks `permission`, and writes a receipt entry."""

from enum import StrEnum

from pydantic import Field

from codabench_operator.api.base import Model


class Upload(Model):
    """The switches that allow each kind of output to be uploaded."""

    logs: bool = True
    """If true, the logs and the live log are sent. Stderr ends with the full message and the notes."""
    predictions: bool = True
    """If true, the predictions are sent. Scoring reads them from the workspace either way."""
    detailed_results: bool = True
    """If true, the scoring program's HTML results page is sent."""
    scoring_output: bool = True
    """If true, the scoring program's output folder is sent."""


class NetworkMode(StrEnum):
    """The network access that a program has, from the strictest to the loosest."""

    NONE = "None"
    INTERNET = "Internet"
    UNRESTRICTED = "Unrestricted"


class Network(Model):
    """The network part of a policy."""

    mode: NetworkMode = NetworkMode.INTERNET
    """`None` reaches nothing, and `Internet` only public addresses. Each run verifies that. `Unrestricted`
    reaches the cluster and its network too. Only the site's policy can choose it, and it then takes the place
    of a Submission's `Internet`."""


class Policy(Model):
    """The restrictions on a run and its outputs, which the chart, a queue and a Submission can each set."""

    confidential: bool = False
    """If true, only the status and numeric scores leave the cluster. Uploads, network access, the node cache
    and program output in pod logs are all turned off."""
    upload: Upload = Field(default_factory=Upload)
    """These switches choose which outputs may be sent. The archive keeps what is not sent."""
    network: Network = Field(default_factory=Network)
    """This sets what programs can reach over the network."""
    require_approval: bool = False
    """If true, the scores and every output are held until a reviewer approves them."""
    mirror_logs: bool = True
    """If true, program output appears in `kubectl logs`, where log collectors see it too. Logs that are
    withheld or need approval never do."""


def strictest(*policies: Policy) -> Policy:
    """Returns the policy that forbids whatever any of these forbids."""
    confidential = any(policy.confidential for policy in policies)
    modes = {policy.network.mode for policy in policies}
    mode = NetworkMode.NONE if confidential else next(mode for mode in NetworkMode if mode in modes)
    require_approval = any(policy.require_approval for policy in policies)
    uploads = {
        name: not confidential and all(getattr(policy.upload, name) for policy in policies)
        for name in Upload.model_fields
    }
    return Policy(
        confidential=confidential,
        upload=Upload(**uploads),
        network=Network(mode=mode),
        require_approval=require_approval,
        mirror_logs=uploads["logs"] and not require_approval and all(it.mirror_logs for it in policies),
    )


def tightened(policy: Policy, other: Policy) -> Policy:
    """Tightens a policy by a queue's or a dataset's, whose network mode counts only if it is given."""
    if "mode" not in other.network.model_fields_set:
        other = other.model_copy(update={"network": policy.network})
    return strictest(policy, other)


def shortfall(policy: Policy, required: Policy) -> list[str]:
    """Names the settings that a policy from `strictest` lacks to be as strict as `required`."""
    needed = tightened(policy, required)
    lacking = []
    if needed.confidential != policy.confidential:
        lacking.append("confidential: true")
        policy = strictest(policy, Policy(confidential=True))
    if needed.network != policy.network:
        lacking.append(f"network.mode: {needed.network.mode}")
    allowed = policy.upload.dump()
    lacking += [f"upload.{name}: false" for name, it in needed.upload.dump().items() if it != allowed[name]]
    if needed.require_approval != policy.require_approval:
        lacking.append("requireApproval: true")
    if policy.mirror_logs and not required.mirror_logs:
        lacking.append("mirrorLogs: false")
    return lacking


class Output(StrEnum):
    """A kind of data that can leave the cluster."""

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
    """The policy's decision on one output."""

    SEND = "Send"
    HOLD = "Hold"  # The output waits until a reviewer approves.
    WITHHOLD = "Withhold"


def permission(output: Output, policy: Policy, *, approved: bool) -> Permission:
    """Returns whether `output` may leave now, under a policy that came from `strictest`."""
    if output is Output.STATUS:
        return Permission.SEND
    if output is Output.POD_LOG:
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
