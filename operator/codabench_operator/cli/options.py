"""The arguments that commands share, and kubectl's own flags, which go before or after the command."""

from enum import StrEnum
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.cli.terminal import Format


def _without_kind(name: str) -> str:
    """Takes `submission/NAME` too, as `kubectl get -o name` prints it."""
    kind, _, rest = name.rpartition("/")
    if not rest or kind.partition(".")[0].lower() not in ("", "submission", "submissions"):
        raise typer.BadParameter(f"{name!r} is not the name of a Submission")
    return rest


Name = Annotated[str, typer.Argument(metavar="NAME", help="The Submission.", callback=_without_kind)]
RunId = Annotated[
    str | None,
    typer.Option("--run", metavar="ID", help="An older run of this name, from `list`'s RUN column."),
]
Output = Annotated[Format | None, typer.Option("--output", "-o", help="Print data instead of text.")]


class Stream(StrEnum):
    STDOUT = "stdout"
    STDERR = "stderr"


class Program(StrEnum):
    INGESTION = "ingestion"
    SUBMISSION = "submission"
    SCORING = "scoring"


def kubectl(context: typer.Context) -> Kubectl:
    return Kubectl(context.meta.get(__name__, {}))


def kubectl_flag(*spellings: str, help: str) -> Any:
    """An option that no command receives: `kubectl` collects it."""

    def remember(context: typer.Context, value: str | None) -> None:
        if value is not None:
            context.meta.setdefault(__name__, {})[spellings[0].removeprefix("--")] = value

    return typer.Option(*spellings, metavar="TEXT", help=help, expose_value=False, callback=remember)


class Group(TyperGroup):
    """Lends its options to every command."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        for command in self.commands.values():
            command.params += self.params
