"""The frame that the generated pages of the manual share."""

from collections.abc import Iterable

from generators import NOTICE


def page(title: str, intro: str, *sections: list[str]) -> str:
    blocks = [f"<!-- {NOTICE} -->", f"# {title}", intro, *("\n".join(lines) for lines in sections)]
    return "\n\n".join(blocks) + "\n"


def table(headings: list[str], rows: Iterable[Iterable[str]]) -> list[str]:
    return [_row(headings), "|---" * len(headings) + "|", *map(_row, rows)]


def _row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
