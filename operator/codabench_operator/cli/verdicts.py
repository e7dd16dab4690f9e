"""What `cancel`, `approve` and `reject` share: choosing runs by names or filters, and reporting on each."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated

import typer

from codabench_operator.admin_api.history import RunSummary
from codabench_operator.api.base import Json
from codabench_operator.api.spec import Approval
from codabench_operator.api.submission import Submission
from codabench_operator.cli import filters, options, printing, terminal
from codabench_operator.cli.flags import From
from codabench_operator.client import runs
from codabench_operator.client.actions import Actions, check_decidable
from codabench_operator.client.queries import SiteClient
from codabench_operator.errors import CliError
from codabench_operator.views import listing

PARALLEL = 4


@dataclass(frozen=True, kw_only=True)
class VerdictFlags:
    """The flags that the three commands share."""

    names: options.RunNames = None
    filter: filters.ChosenRuns
    yes: options.Yes = False
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would happen.")] = False
    output: options.OutputFlag = None

    def __post_init__(self) -> None:
        filters.require_names_or_filter(self.names, self.filter)

    @property
    def asks(self) -> bool:
        """Whether to ask first. A script, which has no terminal, cannot be asked."""
        return not (self.yes or self.dry_run) and sys.stdin.isatty()


ChosenVerdicts = Annotated[VerdictFlags, From(VerdictFlags)]


class Outcomes:
    """Collects what became of each run. As kubectl does, it continues after an error."""

    def __init__(self, request: VerdictFlags, done: str) -> None:
        self.request, self._done = request, done
        self.results: dict[str, Json] = {}

    def succeed(self, name: str) -> None:
        result = f"would be {self._done}" if self.request.dry_run else self._done
        self.results[name] = {"name": name, "result": result, **self.results.get(name, {})}
        if not self.request.output:
            terminal.say(f"{name} {result}")

    def fail(self, name: str, error: CliError) -> None:
        terminal.complain(str(error))
        self.results[name] = {"name": name, "result": "error", "error": str(error)}

    def apply(self, submissions: list[Submission], action: Callable[[Submission], None]) -> None:
        pool = ThreadPoolExecutor(PARALLEL)
        try:
            calls = {it.name: None if self.request.dry_run else pool.submit(action, it) for it in submissions}
            for name, call in calls.items():
                error = call and call.exception()
                if isinstance(error, CliError):
                    self.fail(name, error)
                elif error:
                    raise error
                else:
                    self.succeed(name)
        finally:
            pool.shutdown(cancel_futures=True)

    def finish(self) -> None:
        if self.request.output:
            printing.dump(list(self.results.values()), self.request.output)
        options.exit_unless(not any("error" in result for result in self.results.values()))


def choose(
    site: SiteClient,
    outcomes: Outcomes,
    check: Callable[[Submission], None],
    applies: Callable[[Submission], bool],
) -> Iterator[Submission]:
    request = outcomes.request
    for name in dict.fromkeys(request.names or ()):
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


def undecided(site: SiteClient, actions: Actions, outcomes: Outcomes, verdict: Approval) -> list[Submission]:
    request = outcomes.request
    if not (request.names or request.yes or request.dry_run or request.asks):
        raise CliError(
            "a verdict cannot be taken back, and there is no terminal to ask in. To decide on all that the "
            "filters match, add --yes. To see them first, add --dry-run."
        )

    def check(submission: Submission) -> None:
        if not actions.has_decided(submission, verdict):
            check_decidable(submission)

    def applies(submission: Submission) -> bool:
        """A filter takes the held logs of failed runs only if it asks for that phase."""
        return submission.awaits_review or (submission.is_reviewable and bool(request.filter.phases))

    return list(choose(site, outcomes, check, applies))


def confirm_filter(request: VerdictFlags, chosen: list[Submission], verb: str) -> None:
    if request.asks and chosen and not request.names:
        terminal.note(listing.table([RunSummary.of(it, live=True) for it in chosen], wide=True))
        typer.confirm(f"{verb} these {len(chosen)}?", abort=True, err=True)
