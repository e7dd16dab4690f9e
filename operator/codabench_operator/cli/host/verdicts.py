"""The `cancel`, `approve` and `reject` commands, which take names or filters."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import typer

from codabench_operator.admin_api.history import RunFilter, RunSummary
from codabench_operator.api.base import Json
from codabench_operator.api.spec import Approval
from codabench_operator.api.submission import Submission
from codabench_operator.cli import listing, review, runs, terminal
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.cli.site.actions import Actions, check_cancellable, check_decidable
from codabench_operator.cli.site.queries import Site

PARALLEL = 4


@dataclass(frozen=True)
class Request:
    """The flags that the three commands share."""

    names: list[str]
    filter: RunFilter
    yes: bool
    dry_run: bool
    output: terminal.Format | None

    @property
    def asks(self) -> bool:
        """Whether to ask first. A script, which has no terminal, cannot be asked."""
        return not (self.yes or self.dry_run) and sys.stdin.isatty()


def cancel(kubectl: Kubectl, request: Request, message: str) -> bool:
    actions, outcomes = Actions(kubectl), _Outcomes(request, "cancelled")
    with Site(kubectl) as site:
        chosen = list(_choose(site, outcomes, check_cancellable, lambda it: not it.status.phase.final))
    _confirm_filter(request, chosen, "Cancel")
    outcomes.apply(chosen, partial(actions.cancel, message=message))
    return outcomes.finish()


def decide(kubectl: Kubectl, request: Request, verdict: Approval, comment: str) -> bool:
    if not (request.names or request.yes or request.dry_run or request.asks):
        raise CliError(
            "a verdict cannot be taken back, and there is no terminal to ask in. To decide on all that the "
            "filters match, add --yes. To see them first, add --dry-run."
        )
    actions, outcomes = Actions(kubectl), _Outcomes(request, verdict.lower())
    act = partial(actions.decide, verdict=verdict, comment=comment)
    with Site(kubectl) as site:
        check = partial(check_decidable, verdict=verdict)
        chosen = list(_choose(site, outcomes, check, lambda it: it.awaits_review))
        if verdict is Approval.REJECTED:
            _confirm_filter(request, chosen, "Reject")
        if verdict is Approval.APPROVED and (request.asks or request.dry_run):
            for submission in chosen:
                if submission.spec.approval or _shows_and_asks(site, outcomes, submission):
                    outcomes.apply([submission], act)
        else:
            outcomes.apply(chosen, act)
    return outcomes.finish()


class _Outcomes:
    """Collects what became of each run. As kubectl does, it continues after an error."""

    def __init__(self, request: Request, done: str) -> None:
        self.request, self._done = request, done
        self.results: dict[str, Json] = {}

    def fail(self, name: str, error: CliError) -> None:
        terminal.complain(str(error))
        self.results[name] = {"name": name, "result": "error", "error": str(error)}

    def apply(self, submissions: list[Submission], action: Callable[[Submission], None]) -> None:
        result = f"would be {self._done}" if self.request.dry_run else self._done
        pool = ThreadPoolExecutor(PARALLEL)
        try:
            calls = {it.name: None if self.request.dry_run else pool.submit(action, it) for it in submissions}
            for name, call in calls.items():
                error = call and call.exception()
                if isinstance(error, CliError):
                    self.fail(name, error)
                    continue
                if error:
                    raise error
                self.results[name] = {"name": name, "result": result, **self.results.get(name, {})}
                if not self.request.output:
                    terminal.say(f"{name} {result}")
        finally:
            pool.shutdown(cancel_futures=True)

    def finish(self) -> bool:
        if self.request.output:
            terminal.dump(list(self.results.values()), self.request.output)
        return not any("error" in result for result in self.results.values())


def _choose(
    site: Site,
    outcomes: _Outcomes,
    check: Callable[[Submission], None],
    applies: Callable[[Submission], bool],
) -> Iterator[Submission]:
    request = outcomes.request
    for name in dict.fromkeys(request.names):
        try:
            check(submission := runs.require_live(site.kubectl, name))
            yield submission
        except CliError as error:
            outcomes.fail(name, error)
    if not request.names:
        found = list(filter(applies, site.live(request.filter)))
        queues = sorted({submission.queue for submission in found})
        if request.filter.participant and len(queues) > 1:
            raise CliError(
                f"the queues {' and '.join(queues)} each have such a participant. Name one with --queue."
            )
        if not found:
            terminal.note("No run that this applies to matches the filters.")
        yield from found


def _confirm_filter(request: Request, chosen: list[Submission], verb: str) -> None:
    if request.asks and chosen and not request.names:
        terminal.note(listing.table([RunSummary.of(it, live=True) for it in chosen], wide=True))
        typer.confirm(f"{verb} these {len(chosen)}?", abort=True, err=True)


def _shows_and_asks(site: Site, outcomes: _Outcomes, submission: Submission) -> bool:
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
