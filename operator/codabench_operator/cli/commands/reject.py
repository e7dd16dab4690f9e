"""The `reject` command."""

from functools import partial

from codabench_operator.api.spec import Approval
from codabench_operator.cli import options, verdicts
from codabench_operator.client.actions import Actions
from codabench_operator.client.queries import SiteClient


def main(kubectl: options.Cluster, request: verdicts.ChosenVerdicts, comment: options.Comment = "") -> None:
    outcomes = verdicts.Outcomes(request, "rejected")
    with SiteClient(kubectl) as site:
        chosen = verdicts.undecided(site, outcomes, Approval.REJECTED)
    verdicts.confirm_filter(request, chosen, "Reject")
    outcomes.apply(chosen, partial(Actions(kubectl).decide, verdict=Approval.REJECTED, comment=comment))
    outcomes.finish()
