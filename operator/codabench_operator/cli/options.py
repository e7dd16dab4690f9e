"""The arguments and flags that several commands share."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

import typer

from codabench_operator.cli.flags import From
from codabench_operator.cli.printing import Format, ResultFormat
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.protocol import MAX_NOTE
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


def choice(*spellings: str, among: Iterable[str], help: str) -> Any:
    """Declares an option with fixed values. Help and completion both read them from the metavar."""
    return typer.Option(*spellings, metavar="|".join(among), help=help)


def _note(text: str) -> str:
    if len(text) > MAX_NOTE:
        raise typer.BadParameter(f"it has {len(text):,} characters, and the limit is {MAX_NOTE:,}")
    if re.search("[\ud800-\udfff]", text):
        raise typer.BadParameter("it is not UTF-8 text")
    return text.strip()


def _kubectl(context: typer.Context) -> Kubectl:
    return Kubectl(context.meta.get("kubectl", {}))


def each_without_kind(names: list[str] | None) -> list[str]:
    return list(map(_without_kind, names or ()))


Cluster = Annotated[Kubectl, From(_kubectl)]
RunName = Annotated[str, typer.Argument(metavar="NAME", help="The Submission.", callback=_without_kind)]
RunNames = Annotated[
    list[str] | None, typer.Argument(metavar="NAME", help="Submissions.", callback=each_without_kind)
]
RunId = Annotated[
    str | None,
    typer.Option("--run", metavar="ID", help="An older run of this name, from the RUN column of list."),
]
OutputFlag = Annotated[
    Format | None, choice("--output", "-o", among=Format, help="Print data instead of text.")
]
ResultsFlag = Annotated[
    ResultFormat | None, choice("--output", "-o", among=ResultFormat, help="Print data instead of text.")
]
NewName = Annotated[
    str | None, typer.Option("--name", metavar="TEXT", help="Name the new Submission.", callback=_valid_name)
]
ImageFlag = Annotated[str | None, typer.Option("--image", metavar="IMAGE", help="Run in this image instead.")]
WaitFlag = Annotated[bool, typer.Option("--wait/--no-wait", help="Follow the run and print its scores.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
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
