"""The `cancel` command."""

from functools import partial

from codabench_operator.cli import options, verdicts
from codabench_operator.client.actions import Actions, check_cancellable
from codabench_operator.client.queries import SiteClient


def main(kubectl: options.Cluster, request: verdicts.ChosenVerdicts, message: options.Message = "") -> None:
    outcomes = verdicts.Outcomes(request, "cancelled")
    with SiteClient(kubectl) as site:
        chosen = list(
            verdicts.choose(site, outcomes, check_cancellable, lambda it: not it.status.phase.final)
        )
    verdicts.confirm_filter(request, chosen, "Cancel")
    outcomes.apply(chosen, partial(Actions(kubectl).cancel, message=message))
    outcomes.finish()
