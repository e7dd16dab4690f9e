"""The table of commands, and kubectl's own flags. A command is imported on use, so the help is quick."""

import importlib
import logging
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from codabench_operator.cli import flags, terminal

# The command `data put` is the function `main` of `commands/data_put.py`.
COMMANDS = {
    "submit": "Score submissions with a competition bundle, and rank them.",
    "check": "Name what is wrong with a bundle, and run its solutions.",
    "rescore": "Score kept predictions again with a bundle's scorer.",
    "list": "List runs, archived ones included.",
    "describe": "Show a run's outcome, and where its time went.",
    "logs": "Print what a run's programs wrote.",
    "get": "Download the predictions and results that were kept.",
    "receipt": "Show what left the cluster, and what was withheld.",
    "cancel": "Stop runs, and keep their logs so far.",
    "approve": "Release held scores and outputs, or a failed run's held logs.",
    "reject": "Fail runs that await approval, releasing nothing.",
    "rerun": "Run again as new Submissions that upload nothing, and rank them.",
    "install": "Install or upgrade the operator, with values that suit this cluster.",
    "doctor": "Check this site, and say how to fix what is wrong.",
    "ui": "Open the console in a browser, served from this machine.",
    "status": "Show the site on one screen.",
    "pause": "Start no new runs, on the site or on one queue.",
    "resume": "End a pause.",
    "block": "Refuse the submissions of one participant of a queue.",
    "unblock": "End a block.",
    "audit": "Report what left the cluster in a period.",
    "usage": "Sum up runs, outcomes, and CPU, memory and GPU hours.",
    "erase": "Remove runs' logs, outputs, zips and workspaces for good.",
    "backup": "Copy the archive to a file, while the site runs.",
    "restore": "Add a backup's runs and audit log to the archive.",
    "data": "Put, list and delete the data on claims.",
    "data put": "Copy a folder to a claim, which is created if need be.",
    "data ls": "List the files on a claim, or the claims.",
    "data rm": "Delete files from a claim for good.",
}


def summaries(group: str) -> dict[str, str]:
    """Returns the summaries of the commands in a group such as `data`, or with "", of those at the top."""
    return {name.split()[-1]: text for name, text in COMMANDS.items() if name.rpartition(" ")[0] == group}


class _Commands(Mapping[str, Any]):
    """The commands of one group. Each gets kubectl's flags too, so those go before or after it."""

    def __init__(self, group: str, kubectl_flags: list[Any]) -> None:
        self._group = group
        self._kubectl_flags = kubectl_flags
        self.summaries = summaries(group)

    def __iter__(self) -> Iterator[str]:
        return iter(self.summaries)

    def __len__(self) -> int:
        return len(self.summaries)

    def __getitem__(self, name: str) -> Any:
        summary = self.summaries[name]
        if summaries(name):
            return _Group(name=name, help=summary, params=self._kubectl_flags, no_args_is_help=True)
        module_name = f"{self._group}_{name}".lstrip("_")
        module = importlib.import_module(f"codabench_operator.cli.commands.{module_name}")
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        single.command(name, help=summary)(flags.flattened(module.main))
        command = typer.main.get_command(single)
        command.params += self._kubectl_flags
        return command


class _Group(TyperGroup):
    """A command group whose help comes from the table alone."""

    commands: Any

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.rich_markup_mode = None
        self.commands = _Commands(self.name or "", self.params)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self.commands.summaries.items()))


def _kubectl_flag(*spellings: str, metavar: str, help: str) -> Any:
    """Declares a flag that is passed on to kubectl. Commands get it through `options.Cluster`."""

    def remember(context: typer.Context, value: str | None) -> None:
        if value is not None:
            context.meta.setdefault("kubectl", {})[spellings[0].removeprefix("--")] = value

    return typer.Option(*spellings, metavar=metavar, help=help, expose_value=False, callback=remember)


app = typer.Typer(
    cls=_Group,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


@app.callback()
def codabench(
    namespace: Annotated[
        str | None, _kubectl_flag("--namespace", "-n", metavar="NAMESPACE", help="The release's namespace.")
    ] = None,
    context: Annotated[
        str | None, _kubectl_flag("--context", metavar="CONTEXT", help="The kubeconfig context to use.")
    ] = None,
    kubeconfig: Annotated[
        str | None, _kubectl_flag("--kubeconfig", metavar="FILE", help="The kubeconfig file to use.")
    ] = None,
    user: Annotated[str | None, _kubectl_flag("--as", metavar="USER", help="A user to impersonate.")] = None,
) -> None:
    """Run Codabench submissions on this cluster, and see what became of them."""
    logging.getLogger("codabench_operator.client").handlers = [terminal.NoteHandler()]
