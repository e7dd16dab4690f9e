"""Terminal output. Names, messages and score keys are untrusted, so all text passes through `plain`."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from enum import StrEnum

# This matches control characters except tab and newline, line separators, bidi overrides and surrogates.
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Format(StrEnum):
    """A machine-readable output format."""

    JSON = "json"
    YAML = "yaml"


def plain(text: str, *, keep: str = "") -> str:
    """Escapes every character that a terminal would act on, except those in `keep`."""
    return _CONTROL_CHARACTERS.sub(
        lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text
    )


def one_line(text: str) -> str:
    return plain(text).replace("\n", r"\n").replace("\t", r"\t")


def say(text: str = "") -> None:
    print(plain(text), flush=True)


def note(text: str) -> None:
    """Prints to stderr, so that the text stays out of piped output."""
    print(plain(text), file=sys.stderr, flush=True)


def complain(text: str) -> None:
    note(f"error: {hanging(text)}")


def hanging(text: str, indent: int = 2) -> str:
    """Indents all lines but the first, so that quoted program output cannot imitate the plugin's own."""
    return text.rstrip().replace("\n", "\n" + " " * indent)


def table(rows: Iterable[Sequence[str]], indent: int = 0) -> str:
    """Formats columns as kubectl does, with no borders and no wrapping."""
    from rich.cells import cell_len, set_cell_size

    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = ([*map(set_cell_size, row[:-1], widths), *row[-1:]] for row in cells)
    return "\n".join((" " * indent + "   ".join(row)).rstrip() for row in padded)


def dump(document: object, output: Format) -> None:
    if output is Format.JSON:
        say(json.dumps(document, indent=2))
    else:
        import yaml

        say(yaml.safe_dump(document, sort_keys=False).rstrip())


def duration(seconds: float) -> str:
    seconds = max(seconds, 0)
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def age(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f}{unit}"
    return f"{max(int(seconds), 0)}s"


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def scores(values: dict[str, float] | None, limit: int | None = None) -> str:
    pairs = [f"{key}={value:g}" for key, value in (values or {}).items()]
    if limit is not None and len(pairs) > limit:
        pairs = [*pairs[:limit], "..."]
    return " ".join(pairs)
