"""The arguments that commands share, and kubectl's own flags, which go before or after the command."""

import re
from enum import StrEnum
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.cli.tables import ResultFormat
from codabench_operator.cli.terminal import Format
from codabench_operator.quantities import amount


def _valid_name(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?", name):
        raise typer.BadParameter("use up to 63 lower-case letters, digits, dashes and dots")
    return name


def _without_kind(name: str) -> str:
    """Strips the kind from `submission/NAME`, which is how `kubectl get -o name` prints a name."""
    kind, _, rest = name.rpartition("/")
    if not rest or kind.partition(".")[0].lower() not in ("", "submission", "submissions"):
        raise typer.BadParameter(f"{name!r} is not the name of a Submission")
    return rest


def quantity(text: str | None) -> str | None:
    try:
        if text:
            amount(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    return text


def choice(*spellings: str, among: type[StrEnum], help: str) -> Any:
    """Declares an option with fixed values. Help and completion both read them from the metavar."""
    return typer.Option(*spellings, metavar="|".join(among), help=help)


def each_without_kind(names: list[str] | None) -> list[str]:
    return list(map(_without_kind, names or ()))


class Stream(StrEnum):
    """The values of `logs --stream`."""

    STDOUT = "stdout"
    STDERR = "stderr"


class ProgramChoice(StrEnum):
    """The values of `logs --program`."""

    INGESTION = "ingestion"
    SUBMISSION = "submission"
    SCORING = "scoring"


class DialectChoice(StrEnum):
    """The values of `--dialect`."""

    OLDER = "older"
    NEWER = "newer"


class WritableChoice(StrEnum):
    """The values of `--writable-datasets`."""

    AUTO = "auto"
    ALWAYS = "always"
    NEVER = "never"


class ListFormat(StrEnum):
    """The values of `list --output`."""

    WIDE = "wide"
    NAME = "name"
    CSV = "csv"
    JSON = "json"
    YAML = "yaml"


Name = Annotated[str, typer.Argument(metavar="NAME", help="The Submission.", callback=_without_kind)]
Names = Annotated[
    list[str] | None, typer.Argument(metavar="NAME", help="Submissions.", callback=each_without_kind)
]
RunId = Annotated[
    str | None,
    typer.Option("--run", metavar="ID", help="An older run of this name, from the RUN column of list."),
]
Output = Annotated[Format | None, choice("--output", "-o", among=Format, help="Print data instead of text.")]
Results = Annotated[
    ResultFormat | None, choice("--output", "-o", among=ResultFormat, help="Print data instead of text.")
]
NewName = Annotated[
    str | None, typer.Option("--name", metavar="TEXT", help="Name the new Submission.", callback=_valid_name)
]
Image = Annotated[str | None, typer.Option("--image", metavar="IMAGE", help="Run in this image instead.")]
Wait = Annotated[bool, typer.Option("--wait/--no-wait", help="Follow the run and print its scores.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Selector = Annotated[
    str, typer.Option("--selector", "-l", metavar="KEY=VALUE,...", help="Only runs with these labels.")
]


def labels(selector: str) -> dict[str, str]:
    pairs = [
        re.fullmatch(r"\s*([-\w./]+)\s*==?\s*([-\w.]*)\s*", term) for term in selector.split(",") if term
    ]
    if not all(pairs):
        raise typer.BadParameter("give KEY=VALUE pairs, separated by commas", param_hint="--selector")
    return {pair[1]: pair[2] for pair in pairs if pair}


def exit_unless(good: bool) -> None:
    if not good:
        raise typer.Exit(1)


def kubectl(context: typer.Context) -> Kubectl:
    return Kubectl(context.meta.get(__name__, {}))


def kubectl_flag(*spellings: str, metavar: str, help: str) -> Any:
    """Declares a flag that is passed to kubectl. Commands get it through `kubectl()`, not as an argument."""

    def remember(context: typer.Context, value: str | None) -> None:
        if value is not None:
            context.meta.setdefault(__name__, {})[spellings[0].removeprefix("--")] = value

    return typer.Option(*spellings, metavar=metavar, help=help, expose_value=False, callback=remember)


class Group(TyperGroup):
    """A command group that adds its own options to every command."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        for command in self.commands.values():
            for each in (command, *getattr(command, "commands", {}).values()):
                each.params += self.params
