"""The policy on what may leave the cluster. Every sender asks `permission`, and writes a receipt entry."""

import json
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from codabench_operator.api.base import Model
from codabench_operator.protocol import key_matches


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


Patterns = Annotated[list[Annotated[str, Field(max_length=128)]], Field(min_length=1, max_length=256)]


class ScoreRules(Model):
    """The limits on the scores that leave. The archive keeps every key and digit."""

    keys: Patterns | None = None
    """Only the keys that match one of these patterns leave, such as `dice` or `mean_*`. Case matters."""
    further_keys: list[Patterns] | None = Field(None, max_length=16)
    """A key must match each of these lists too. Where several policies have `keys`, the others stand here."""
    decimals: int | None = Field(None, ge=0, le=10)
    """Each score is rounded to this many decimals before it leaves."""

    @property
    def pattern_lists(self) -> list[list[str]]:
        return [patterns for patterns in (self.keys, *(self.further_keys or ())) if patterns]

    def applied_to(self, scores: dict[str, float]) -> dict[str, float]:
        lists = self.pattern_lists
        allowed = {key: value for key, value in scores.items() if key_matches(key, lists)}
        if self.decimals is None:
            return allowed
        return {key: round(value, self.decimals) for key, value in allowed.items()}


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
    scores: ScoreRules | None = None
    """These rules limit the keys and the digits of the scores that leave."""


def _strictest_rules(policies: tuple[Policy, ...]) -> ScoreRules | None:
    given = [policy.scores for policy in policies if policy.scores]
    lists = sorted({tuple(sorted(patterns)) for rules in given for patterns in rules.pattern_lists})
    decimals = min((rules.decimals for rules in given if rules.decimals is not None), default=None)
    if not lists and decimals is None:
        return None
    return ScoreRules(
        keys=list(lists[0]) if lists else None,
        further_keys=[list(patterns) for patterns in lists[1:]] or None,
        decimals=decimals,
    )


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
        scores=_strictest_rules(policies),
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
    if needed.scores and needed.scores != policy.scores:
        lacking.append(f"scores: {json.dumps(needed.scores.dump())}")
    if policy.mirror_logs and not required.mirror_logs:
        lacking.append("mirrorLogs: false")
    return lacking


class Output(StrEnum):
    """A kind of data that can leave the cluster."""

    STATUS = "status"
    MESSAGE_DETAIL = "messageDetail"
    SCORES = "scores"
    LOG = "log"
    OPEN_LOG = "openLog"  # It comes from the stages that never have private data.
    LIVE_LOG = "liveLog"
    POD_LOG = "podLog"
    PREDICTIONS = "predictions"
    DETAILED_RESULTS = "detailedResults"
    SCORING_OUTPUT = "scoringOutput"
    SERVICE_CALL = "serviceCall"
    ON_SITE_CALL = "onSiteCall"  # The site has declared that this service is inside it.


# These outputs are files, which go to the storage.
FILE_OUTPUTS = (Output.LOG, Output.PREDICTIONS, Output.DETAILED_RESULTS, Output.SCORING_OUTPUT)


class Permission(StrEnum):
    """The policy's decision on one output."""

    SEND = "Send"
    HOLD = "Hold"  # The output waits until a reviewer approves.
    WITHHOLD = "Withhold"


def permission(output: Output, policy: Policy, *, approved: bool) -> Permission:
    """Returns whether `output` may leave now, under a policy that came from `strictest`."""
    if output in (Output.STATUS, Output.OPEN_LOG, Output.ON_SITE_CALL):
        return Permission.SEND
    if output is Output.POD_LOG:
        return Permission.SEND if policy.mirror_logs else Permission.WITHHOLD
    allowed = {
        Output.SCORES: True,
        Output.SERVICE_CALL: not policy.confidential,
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
