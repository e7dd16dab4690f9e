"""The `approve` command, which shows what would leave before it asks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import typer

from codabench_operator.admin_api.preview import Preview
from codabench_operator.api.policy import Output
from codabench_operator.api.spec import WITHHOLDABLE, Approval
from codabench_operator.api.submission import Submission
from codabench_operator.cli import options, terminal, verdicts
from codabench_operator.client.actions import Actions
from codabench_operator.client.outgoing import Outgoing, hidden_kinds
from codabench_operator.client.queries import SiteClient
from codabench_operator.errors import CliError
from codabench_operator.views import escapes, review
from codabench_operator.views.page_text import PageText

PAGE = Output.DETAILED_RESULTS.value


def _outputs(typed: list[str] | None) -> list[str]:
    known = {name.lower(): name for name in WITHHOLDABLE} | {"logs": Output.LOG.value}
    names = [name.strip().lower() for each in typed or () for name in each.split(",")]
    if unknown := [name for name in names if name not in known]:
        advice = (
            "To keep the scores, use reject." if "scores" in unknown else f"Give {', '.join(WITHHOLDABLE)}."
        )
        raise typer.BadParameter(f"{unknown[0]!r} cannot be withheld. {advice}")
    return [known[name] for name in names]


def main(
    kubectl: options.Cluster,
    request: verdicts.ChosenVerdicts,
    comment: options.Comment = "",
    withhold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OUTPUT",
            help="Keep log, predictions, detailedResults, scoringOutput, or one log such as scoring.stdout. "
            "Repeatable.",
            callback=_outputs,
        ),
    ] = None,
    release_page: Annotated[
        bool, typer.Option("--release-page", help="Send a results page that has scripts or hidden parts too.")
    ] = False,
) -> None:
    outcomes = verdicts.Outcomes(request, "approved")
    with SiteClient(kubectl) as site:
        approver = _Approver(
            site,
            Actions(kubectl),
            outcomes,
            comment=comment,
            withhold=withhold or [],
            release_page=release_page,
        )
        chosen = verdicts.undecided(site, approver.actions, outcomes, Approval.APPROVED)
        if request.asks or request.dry_run:
            for submission in chosen:
                try:
                    (approver.ask if request.asks else approver.rehearse)(submission)
                except CliError as error:
                    outcomes.fail(submission.name, error)
        else:
            outcomes.apply(chosen, approver.approve_unseen)
    outcomes.finish()


@dataclass
class _Approver:
    """Approves with the choices of one command line."""

    site: SiteClient
    actions: Actions
    outcomes: verdicts.Outcomes
    comment: str
    withhold: list[str]
    release_page: bool

    def approve_unseen(self, submission: Submission) -> None:
        withhold = list(self.withhold)
        if self._page_is_in_doubt(submission) and (
            hidden := hidden_kinds(self._outgoing(submission).pages())
        ):
            withhold.append(PAGE)
            terminal.note(f"{submission.name}: {_withheld_page(hidden)}")
        self._approve(submission, withhold)

    def ask(self, submission: Submission) -> None:
        withhold = self.withhold
        if not submission.spec.approval:
            terminal.note(_heading(submission))
            sends_page = partial(typer.confirm, "Send that page too?", err=True)
            withhold, preview = self._examine(submission, terminal.note, sends_page)
            terminal.note(f"{review.text(preview)}\n")
            if not typer.confirm(f"Approve {submission.name}?", err=True):
                return
        self.outcomes.apply([submission], partial(self._approve, withhold=withhold))

    def rehearse(self, submission: Submission) -> None:
        if not submission.spec.approval and self.outcomes.request.output:
            _, preview = self._examine(submission, terminal.note, sends_page=lambda: False)
            self.outcomes.results[submission.name] = {"preview": preview.dump()}
        elif not submission.spec.approval:
            terminal.say(_heading(submission))
            _, preview = self._examine(submission, terminal.say, sends_page=lambda: False)
            terminal.say(f"{review.text(preview)}\n")
        self.outcomes.succeed(submission.name)

    def _examine(
        self, submission: Submission, show: Callable[[str], None], sends_page: Callable[[], bool]
    ) -> tuple[list[str], Preview]:
        """Shows any hidden parts of the results page. Returns what to withhold, and what then leaves."""
        outgoing = self._outgoing(submission)
        pages = outgoing.pages() if self._page_is_in_doubt(submission) else {}
        if hidden := hidden_kinds(pages):
            show(_hidden_text(pages, hidden))
            if not sends_page():
                show(_withheld_page(hidden))
                withhold = [*self.withhold, PAGE]
                return withhold, self.site.preview(submission.name, withhold)
        return self.withhold, outgoing.preview

    def _approve(self, submission: Submission, withhold: list[str]) -> None:
        earlier = submission.spec.review
        if submission.spec.approval and set(withhold) <= set((earlier and earlier.withhold) or ()):
            return  # The user repeats their own approval.
        self.actions.decide(submission, Approval.APPROVED, comment=self.comment, withhold=withhold)
        if withhold:
            self.outcomes.results[submission.name] = {"withheld": withhold}

    def _page_is_in_doubt(self, submission: Submission) -> bool:
        policy, scoring = submission.status.policy, submission.spec.scoring
        may_leave = bool(policy and policy.upload.detailed_results and scoring and scoring.destinations_from)
        return may_leave and not (self.release_page or PAGE in self.withhold or submission.spec.approval)

    def _outgoing(self, submission: Submission) -> Outgoing:
        try:
            preview = self.site.preview(submission.name, self.withhold)
        except CliError as error:
            raise CliError(f"what {submission.name} would send cannot be shown: {error}") from None
        return Outgoing(self.site.archive, submission.archive_path, preview)


def _heading(submission: Submission) -> str:
    about = review.subject(submission)
    return f"{submission.name} ({about})" if about else submission.name


def _withheld_page(hidden: str) -> str:
    return f"The results page is withheld, since it has {hidden}. --release-page would send it."


def _hidden_text(pages: dict[str, PageText], hidden: str) -> str:
    lines = [f"  {escapes.one_line(f'{where}: {text}')}" for where, text in review.undrawn(pages)]
    return "\n".join(
        [f"The results page has {hidden}. A picture of it does not show, among other things:", *lines]
    )
