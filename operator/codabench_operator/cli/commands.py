"""The plugin's commands and flags. Each command imports its module late, to keep help and completion fast."""

from pathlib import Path
from typing import Annotated

import typer

from codabench_operator.cli import bundle_commands, filters, options
from codabench_operator.cli.data import commands as data
from codabench_operator.cli.host import commands as host
from codabench_operator.cli.options import Image, Name, NewName, Output, RunId, Wait, choice, kubectl
from codabench_operator.protocol import Stage

app = typer.Typer(
    cls=options.Group,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


@app.callback()
def codabench(
    namespace: Annotated[
        str | None,
        options.kubectl_flag("--namespace", "-n", metavar="NAMESPACE", help="The release's namespace."),
    ] = None,
    context: Annotated[
        str | None,
        options.kubectl_flag("--context", metavar="CONTEXT", help="The kubeconfig context to use."),
    ] = None,
    kubeconfig: Annotated[
        str | None, options.kubectl_flag("--kubeconfig", metavar="FILE", help="The kubeconfig file to use.")
    ] = None,
    user: Annotated[
        str | None, options.kubectl_flag("--as", metavar="USER", help="A user to impersonate.")
    ] = None,
) -> None:
    """Run Codabench submissions on this cluster, and see what became of them."""


app.command()(bundle_commands.submit)
app.command()(bundle_commands.check)
app.command()(bundle_commands.rescore)


@app.command("list")
def list_runs(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Only the runs of this name.")] = None,
    since: filters.Since = None,
    until: filters.Until = None,
    phase: filters.Phases = None,
    queue: filters.Queue = None,
    participant: filters.Participant = None,
    dataset: filters.Dataset = None,
    codabench_phase: filters.CodabenchPhase = None,
    selector: options.Selector = "",
    limit: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Only the newest N, or all for 0. A table has 200.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Leave out the runs that only the archive has.")
    ] = False,
    output: Annotated[
        options.ListFormat | None, choice("--output", "-o", among=options.ListFormat, help="Another format.")
    ] = None,
) -> None:
    """List runs, archived ones included."""
    from codabench_operator.cli import listing

    chosen = filters.run_filter(
        since, until, phase, queue, participant, selector, dataset=dataset, codabench_phase=codabench_phase
    )
    chosen.name = name or ""
    listing.show(kubectl(context), chosen, live_only=live, limit=limit, output=output)


@app.command()
def describe(context: typer.Context, name: Name, run: RunId = None, output: Output = None) -> None:
    """Show a run's outcome, and where its time went."""
    from codabench_operator.cli.describe import show

    show(kubectl(context), name, run, output)


@app.command()
def logs(
    context: typer.Context,
    name: Name,
    stage: Annotated[Stage | None, choice(among=Stage, help="Only this stage.")] = None,
    stream: Annotated[
        options.Stream | None,
        choice(
            among=options.Stream, help="Only this stream of the latest attempt: its exact bytes, no header."
        ),
    ] = None,
    program: Annotated[
        options.ProgramChoice | None, choice(among=options.ProgramChoice, help="Only this program.")
    ] = None,
    attempt: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only this attempt.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the run ends.")] = False,
    run: RunId = None,
) -> None:
    """Print what a run's programs wrote."""
    from codabench_operator.cli.logs import Choice, show

    show(kubectl(context), name, run, Choice(stage, stream, program, attempt), follow=follow)


@app.command()
def get(
    context: typer.Context,
    name: Name,
    directory: Annotated[
        Path | None,
        typer.Option("--directory", "-d", metavar="FOLDER", help="Where to. The default is ./NAME."),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also the logs, the receipt and the Submission.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
    run: RunId = None,
) -> None:
    """Download the predictions and results that were kept."""
    from codabench_operator.cli import outputs

    outputs.download(
        kubectl(context), name, run, directory or Path(name), everything=everything, overwrite=force
    )


@app.command()
def receipt(
    context: typer.Context,
    name: Name,
    each: Annotated[bool, typer.Option("--all", help="One line per sending, without sums.")] = False,
    run: RunId = None,
    output: Output = None,
) -> None:
    """Show what left the cluster, and what was withheld."""
    from codabench_operator.cli.receipt import show

    show(kubectl(context), name, run, each=each, output=output)


app.command()(host.cancel)
app.command("approve", help="Release scores and outputs that await approval.")(host.decide)
app.command("reject", help="Fail runs that await approval, releasing nothing.")(host.decide)


@app.command()
def rerun(
    context: typer.Context,
    names: options.Names = None,
    dataset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Run on this site dataset instead.", callback=filters.label_value),
    ] = None,
    since: filters.Since = None,
    until: filters.Until = None,
    phase: filters.Phases = None,
    queue: filters.Queue = None,
    participant: filters.Participant = None,
    from_dataset: filters.Dataset = None,
    codabench_phase: filters.CodabenchPhase = None,
    selector: options.Selector = "",
    last_per_participant: Annotated[
        bool, typer.Option("--last-per-participant", help="Only each participant's newest of these.")
    ] = False,
    rank_by: Annotated[
        str | None, typer.Option(metavar="KEY", help="The score that ranks. The default is the first.")
    ] = None,
    ascending: Annotated[bool, typer.Option("--ascending", help="The lowest score ranks first.")] = False,
    run: RunId = None,
    new_name: NewName = None,
    image: Image = None,
    wait: Wait = True,
    output: options.Results = None,
) -> None:
    """Run again as new Submissions that upload nothing, and rank them."""
    from codabench_operator.cli.rerun.command import Request, rerun

    chosen = filters.run_filter(
        since,
        until,
        phase,
        queue,
        participant,
        selector,
        dataset=from_dataset,
        codabench_phase=codabench_phase,
    )
    if names or not last_per_participant:
        filters.require_names_or_filter(names, chosen)
    if (run or new_name) and len(names or ()) != 1:
        raise typer.BadParameter("it goes with exactly one name", param_hint="--run" if run else "--name")
    request = Request(
        names=names or (),
        run_id=run,
        filter=chosen,
        last_per_participant=last_per_participant,
        dataset=dataset,
        image=image,
        new_name=new_name,
        rank_by=rank_by,
        ascending=ascending,
    )
    options.exit_unless(rerun(kubectl(context), request, wait=wait, output=output))


@app.command()
def doctor(
    context: typer.Context,
    trial: Annotated[bool, typer.Option("--trial/--no-trial", help="Make two small real runs.")] = True,
    image: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="For the trials, with a shell. The default is the operator's."),
    ] = None,
    timeout: Annotated[
        int, typer.Option(min=1, metavar="SECONDS", help="How long the trials may take.")
    ] = 180,
    output: Output = None,
) -> None:
    """Check this site, and say how to fix what is wrong."""
    from codabench_operator.cli.doctor import checks

    healthy = checks.report(kubectl(context), image=image, timeout=timeout if trial else None, output=output)
    options.exit_unless(healthy)


@app.command()
def ui(
    context: typer.Context,
    port: Annotated[
        int,
        typer.Option(min=0, max=65535, metavar="N", show_default=False, help="The default is a free one."),
    ] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the link.")] = False,
) -> None:
    """Open the console in a browser, served from this machine."""
    from codabench_operator.cli.console.server import serve

    serve(kubectl(context), port, open_browser=not no_browser)


app.command()(host.status)
app.command()(host.pause)
app.command()(host.resume)
app.command()(host.block)
app.command()(host.unblock)
app.command()(host.audit)
app.command()(host.usage)
app.command()(host.erase)
app.command()(host.backup)
app.command()(host.restore)
app.add_typer(data.app, name="data")
