"""The command line. Each command imports its module when it runs, so that help and completion are quick."""

from typing import Annotated

import typer

from codabench_operator.cli.options import Group, Name, Program, RunId, Stream, kubectl, kubectl_flag
from codabench_operator.protocol import Stage

app = typer.Typer(
    cls=Group,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def codabench(
    namespace: Annotated[
        str | None, kubectl_flag("--namespace", "-n", help="The release's namespace.")
    ] = None,
    context: Annotated[str | None, kubectl_flag("--context", help="The kubeconfig context to use.")] = None,
    kubeconfig: Annotated[
        str | None, kubectl_flag("--kubeconfig", help="The kubeconfig file to use.")
    ] = None,
    user: Annotated[str | None, kubectl_flag("--as", help="A user to impersonate.")] = None,
) -> None:
    """Run Codabench submissions on this cluster, and see what became of them."""


@app.command()
def logs(
    context: typer.Context,
    name: Name,
    stage: Annotated[Stage | None, typer.Option(help="Only this stage.")] = None,
    stream: Annotated[
        Stream | None,
        typer.Option(help="Only this stream of the latest attempt, exactly and with no header."),
    ] = None,
    program: Annotated[Program | None, typer.Option(help="Only this program.")] = None,
    attempt: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only this attempt.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the run ends.")] = False,
    run: RunId = None,
) -> None:
    """Print what a run's programs wrote, also after it is deleted."""
    from codabench_operator.cli.logs import Choice, show

    show(kubectl(context), name, run, Choice(stage, stream, program, attempt), follow=follow)
