"""The `approve` command, which shows what would leave before it asks."""

from functools import partial

import typer

from codabench_operator.api.spec import Approval
from codabench_operator.api.submission import Submission
from codabench_operator.cli import options, terminal, verdicts
from codabench_operator.client.actions import Actions
from codabench_operator.client.queries import SiteClient
from codabench_operator.errors import CliError
from codabench_operator.views import review


def main(kubectl: options.Cluster, request: verdicts.ChosenVerdicts, comment: options.Comment = "") -> None:
    outcomes = verdicts.Outcomes(request, "approved")
    approve = partial(Actions(kubectl).decide, verdict=Approval.APPROVED, comment=comment)
    with SiteClient(kubectl) as site:
        chosen = verdicts.undecided(site, outcomes, Approval.APPROVED)
        if request.asks or request.dry_run:
            for submission in chosen:
                if submission.spec.approval or _shows_and_asks(site, outcomes, submission):
                    outcomes.apply([submission], approve)
        else:
            outcomes.apply(chosen, approve)
    outcomes.finish()


def _shows_and_asks(site: SiteClient, outcomes: verdicts.Outcomes, submission: Submission) -> bool:
    """Shows what an approval would send, and returns whether to go on."""
    request, name = outcomes.request, submission.name
    try:
        preview = site.preview(name)
    except CliError as error:
        outcomes.fail(name, CliError(f"what {name} would send cannot be shown: {error}"))
        return False
    if request.dry_run and request.output:
        outcomes.results[name] = {"preview": preview.dump()}
    else:
        heading = f"{name} ({about})" if (about := review.subject(submission)) else name
        (terminal.say if request.dry_run else terminal.note)(f"{heading}\n{review.text(preview)}\n")
    return request.dry_run or typer.confirm(f"Approve {name}?", err=True)
