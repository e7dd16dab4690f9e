"""The flags of the host's commands. Each imports its module late, to keep help and completion fast."""

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from codabench_operator.cli import filters, options
from codabench_operator.cli.filters import Participant, Phases, Queue, Since, Until
from codabench_operator.cli.options import Names, Output, Results, Selector, Yes, choice, kubectl
from codabench_operator.cli.tables import ResultFormat
from codabench_operator.cli.terminal import Format
from codabench_operator.protocol import MAX_NOTE

if TYPE_CHECKING:
    from codabench_operator.admin_api.history import RunFilter
    from codabench_operator.cli.host.verdicts import Request


class Grouping(StrEnum):
    """The values of `usage --by`."""

    PARTICIPANT = "participant"
    QUEUE = "queue"


def _note(text: str) -> str:
    if len(text) > MAX_NOTE:
        raise typer.BadParameter(f"it has {len(text):,} characters, and the limit is {MAX_NOTE:,}")
    if re.search("[\ud800-\udfff]", text):
        raise typer.BadParameter("it is not UTF-8 text")
    return text.strip()


Message = Annotated[
    str,
    typer.Option(metavar="TEXT", show_default=False, help="Why. Participants can read it.", callback=_note),
]
Comment = Annotated[
    str,
    typer.Option(
        metavar="TEXT", show_default=False, help="For the record. It stays in the cluster.", callback=_note
    ),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would happen.")]
UserId = Annotated[str | None, typer.Argument(metavar="ID", help="The same as --participant.")]


def status(context: typer.Context, output: Results = None) -> None:
    """Show the site on one screen."""
    from codabench_operator.cli.host.status import show

    options.exit_unless(show(kubectl(context), output))


def cancel(
    context: typer.Context,
    names: Names = None,
    message: Message = "",
    since: Since = None,
    until: Until = None,
    phase: Phases = None,
    queue: Queue = None,
    participant: Participant = None,
    dataset: filters.Dataset = None,
    codabench_phase: filters.CodabenchPhase = None,
    selector: Selector = "",
    yes: Yes = False,
    dry_run: DryRun = False,
    output: Output = None,
) -> None:
    """Stop runs, and keep their logs so far."""
    from codabench_operator.cli.host import verdicts

    chosen = filters.run_filter(
        since, until, phase, queue, participant, selector, dataset=dataset, codabench_phase=codabench_phase
    )
    options.exit_unless(
        verdicts.cancel(kubectl(context), _request(names, chosen, yes, dry_run, output), message)
    )


def decide(
    context: typer.Context,
    names: Names = None,
    comment: Comment = "",
    since: Since = None,
    until: Until = None,
    phase: Phases = None,
    queue: Queue = None,
    participant: Participant = None,
    dataset: filters.Dataset = None,
    codabench_phase: filters.CodabenchPhase = None,
    selector: Selector = "",
    yes: Yes = False,
    dry_run: DryRun = False,
    output: Output = None,
) -> None:
    """Serves as both `approve` and `reject`."""
    from codabench_operator.api.spec import Approval
    from codabench_operator.cli.host import verdicts

    verdict = Approval.APPROVED if context.info_name == "approve" else Approval.REJECTED
    chosen = filters.run_filter(
        since, until, phase, queue, participant, selector, dataset=dataset, codabench_phase=codabench_phase
    )
    request = _request(names, chosen, yes, dry_run, output)
    options.exit_unless(verdicts.decide(kubectl(context), request, verdict, comment))


def pause(
    context: typer.Context,
    queue: Queue = None,
    message: Message = "",
    wait: Annotated[
        bool, typer.Option("--wait", help="Return once started runs are scored and reported.")
    ] = False,
    intake: Annotated[
        bool, typer.Option("--intake", help="Leave new entries on the broker instead, and run those here.")
    ] = False,
    output: Output = None,
) -> None:
    """Start no new runs, on the site or on one queue."""
    from codabench_operator.cli.host import orders

    command = orders.pause_intake if intake else orders.pause
    command(kubectl(context), queue or "", message, wait=wait, output=output)


def resume(context: typer.Context, queue: Queue = None, output: Output = None) -> None:
    """End a pause."""
    from codabench_operator.cli.host import orders

    orders.resume(kubectl(context), queue or "", output)


def block(
    context: typer.Context,
    user_id: UserId = None,
    participant: Participant = None,
    queue: Queue = None,
    message: Message = "",
    output: Output = None,
) -> None:
    """Refuse the submissions of one participant of a queue."""
    from codabench_operator.cli.host import orders

    orders.block(kubectl(context), *_participant(queue, participant, user_id), message, output)


def unblock(
    context: typer.Context,
    user_id: UserId = None,
    participant: Participant = None,
    queue: Queue = None,
    output: Output = None,
) -> None:
    """End a block."""
    from codabench_operator.cli.host import orders

    orders.unblock(kubectl(context), *_participant(queue, participant, user_id), output)


def audit(
    context: typer.Context,
    since: Since = None,
    until: Until = None,
    queue: Queue = None,
    totals: Annotated[bool, typer.Option("--totals", help="Show only the totals.")] = False,
    each: Annotated[bool, typer.Option("--each", help="List each record, and not each run.")] = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Look for edited or removed records instead.")
    ] = False,
    head: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT", help="With --verify, a head that an earlier report printed. Repeatable."
        ),
    ] = None,
    allow_pruned: Annotated[
        bool,
        typer.Option("--allow-pruned", help="With --head, accept that retention has removed records since."),
    ] = False,
    output: Results = None,
) -> None:
    """Report what left the cluster in a period."""
    from codabench_operator.admin_api.audit import Scope, Trust
    from codabench_operator.cli.host import audit

    heads = [text.strip().lower() for text in head or ()]
    if allow_pruned and not heads:
        raise typer.BadParameter("it goes with --verify and --head", param_hint="--allow-pruned")
    if heads and not (verify and all(map(audit.is_head, heads))):
        raise typer.BadParameter(
            "give it with --verify, as the 64 digits that a report printed", param_hint="--head"
        )
    if verify and (since or until or queue or totals or each or output is ResultFormat.CSV):
        raise typer.BadParameter(
            "it checks the whole log, so it takes no period or queue, and makes no table",
            param_hint="--verify",
        )
    if verify:
        options.exit_unless(
            audit.verify(kubectl(context), Trust(heads=heads, allow_pruned=allow_pruned), output)
        )
    elif since is None:
        raise typer.BadParameter("give a period, such as --since 30d, or --verify", param_hint="--since")
    else:
        scope = Scope(**dict(filters.period(since, until)), queue=queue)
        audit.report(kubectl(context), scope, totals_only=totals, each=each, output=output)


def usage(
    context: typer.Context,
    since: Since = None,
    until: Until = None,
    by: Annotated[Grouping, choice(among=Grouping, help="What each row is.")] = Grouping.QUEUE,
    output: Results = None,
) -> None:
    """Sum up runs, outcomes, and CPU, memory and GPU hours."""
    from codabench_operator.admin_api.history import UsageQuery
    from codabench_operator.cli.host.usage import show

    show(kubectl(context), UsageQuery.model_validate(dict(filters.period(since, until), by=by.value)), output)


def erase(
    context: typer.Context,
    names: Names = None,
    participant: Participant = None,
    queue: Queue = None,
    owner_of: Annotated[
        str | None, typer.Option(metavar="NAME", help="All runs of the participant whose run this is.")
    ] = None,
    run: options.RunId = None,
    yes: Yes = False,
    output: Output = None,
) -> None:
    """Remove runs' logs, outputs, zips and workspaces for good."""
    from codabench_operator.admin_api.history import RunFilter
    from codabench_operator.cli.host import erase

    ways = [bool(names), bool(owner_of), bool(participant or queue)]
    if sum(ways) != 1 or bool(participant) != bool(queue):
        message = "give either names, or --owner-of, or both --participant and --queue"
        raise typer.BadParameter(message, param_hint="NAME")
    if run is not None and (not run or len(names or ()) != 1):
        raise typer.BadParameter("it takes an id, and goes with exactly one name", param_hint="--run")
    if names:
        chosen = [RunFilter(name=name) for name in names]
    elif owner_of:
        chosen = [erase.owner_of(kubectl(context), owner_of)]
    else:
        chosen = [RunFilter(queue=queue or "", participant=participant or "")]
    options.exit_unless(erase.erase(kubectl(context), chosen, run, yes=yes, output=output))


def backup(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False, help="The .tar.gz file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    output: Output = None,
) -> None:
    """Copy the archive to a file, while the site runs."""
    from codabench_operator.cli.host.backup import backup

    backup(kubectl(context), file, overwrite=force, output=output)


def restore(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", exists=True, dir_okay=False, help="A backup.")],
    output: Output = None,
) -> None:
    """Add a backup's runs and audit log to the archive."""
    from codabench_operator.cli.host.backup import restore

    restore(kubectl(context), file, output)


def _request(
    names: list[str] | None, chosen: "RunFilter", yes: bool, dry_run: bool, output: Format | None
) -> "Request":
    from codabench_operator.cli.host.verdicts import Request

    filters.require_names_or_filter(names, chosen)
    return Request(names or [], chosen, yes, dry_run, output)


def _participant(queue: str | None, flag: str | None, argument: str | None) -> tuple[str, str]:
    if not queue or (flag is None) == (argument is None):
        raise typer.BadParameter("give one --participant and its --queue", param_hint="--participant")
    if not re.fullmatch("[0-9]{1,18}", number := (flag or argument or "").strip()):
        message = "give Codabench's number for the user, which `list -o wide` shows, and not a name"
        raise typer.BadParameter(message, param_hint="--participant")
    return queue, str(int(number))
