"""The argument of the `data` commands, and their question before a deletion."""

from contextlib import suppress
from pathlib import PurePosixPath

import typer
from pydantic import ValidationError

from codabench_operator.api.sources import Claim
from codabench_operator.cli import terminal
from codabench_operator.errors import CliError
from codabench_operator.views import escapes

MAX_PATH = 1024
NAMES_SHOWN = 20


def names_text(paths: list[str]) -> str:
    lines = [f"  {escapes.one_line(path)}" for path in paths[:NAMES_SHOWN]]
    if len(paths) > NAMES_SHOWN:
        lines.append(f"  and {len(paths) - NAMES_SHOWN:,} more")
    return "\n".join(lines)


def confirm_deletion(claim: str, paths: list[str]) -> None:
    terminal.note(names_text(paths))
    with suppress(typer.Abort):
        if typer.confirm(f"Delete these {len(paths):,} from the claim {claim} for good?", err=True):
            return
    raise CliError("nothing was changed. To delete without being asked, add --yes.")


def parse_folder(target: str) -> Claim:
    name, _, path = target.strip().partition("/")
    parts = PurePosixPath(path.lstrip("/")).parts
    try:
        claim = Claim(name=name)
    except ValidationError:
        message = "a claim's name has lower-case letters, digits, dashes and dots"
        raise typer.BadParameter(message, param_hint="CLAIM") from None
    if ".." in parts or "\\" in path or not path.isprintable():
        raise typer.BadParameter("separate its folders with /, and do not use ..", param_hint="PATH")
    if len(path) > MAX_PATH:
        raise typer.BadParameter(f"it may have at most {MAX_PATH:,} characters", param_hint="PATH")
    claim.path = "/".join(parts)
    return claim
