"""The `reject` command."""

from codabench_operator.api.spec import Approval
from codabench_operator.api.submission import Submission
from codabench_operator.cli import options, verdicts
from codabench_operator.client.actions import Actions
from codabench_operator.client.queries import SiteClient


def main(
    kubectl: options.Cluster,
    request: verdicts.ChosenVerdicts,
    comment: options.Comment = "",
    message: options.Message = "",
) -> None:
    outcomes, actions = verdicts.Outcomes(request, "rejected"), Actions(kubectl)

    def reject(submission: Submission) -> None:
        if not submission.spec.approval:  # Otherwise the user repeats their own rejection.
            actions.decide(submission, Approval.REJECTED, comment=comment, message=message)

    with SiteClient(kubectl) as site:
        chosen = verdicts.undecided(site, actions, outcomes, Approval.REJECTED)
    verdicts.confirm_filter(request, chosen, "Reject")
    outcomes.apply(chosen, reject)
    outcomes.finish()
