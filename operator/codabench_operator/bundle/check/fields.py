"""The rules that Codabench's unpacker and serializers apply to single values of `competition.yaml`."""

import re
from collections.abc import Collection
from datetime import UTC, date, datetime, time

import dateutil.parser

from codabench_operator.bundle.document import Section, scalar
from codabench_operator.reasons import quoted


def text(section: Section, key: str, limit: int | None = None, *, required: bool = True) -> str:
    """Returns the text, or nothing if Codabench would refuse it."""
    value = section.values.get(key)
    found = section.text(key)
    if not found:
        if required:
            section.report(key, "is empty" if key in section.values else "is missing")
    elif isinstance(value, bool | date):
        section.report(key, f"is read as {'a date' if isinstance(value, date) else found}. Put it in quotes")
    elif re.search("[\0\ud800-\udfff]", found):
        section.report(key, "has a character that is not text")
    elif limit and len(found) > limit:
        section.report(key, f"has {len(found)} characters, and Codabench takes {limit}")
    return "" if section.at(key) in section.problems else found


def path(section: Section, key: str, *, required: bool = True) -> str:
    """Returns a file's name as it is written, since Codabench does not trim it."""
    if not (required or key in section.values) or not text(section, key):
        return ""
    value = section.values[key]
    if isinstance(value, str):
        return value
    section.report(key, "is read as a number. Put it in quotes")
    return ""


def flags(section: Section, *keys: str) -> None:
    for key in keys:
        section.flag(key)
        _not_blank(section, key)


def integer(section: Section, key: str, *, required: bool = False, signed: bool = False) -> None:
    section.integer(key, 0, signed=signed)
    _not_blank(section, key)
    if required and key not in section.values:
        section.report(key, "is missing")


def choice(section: Section, key: str, among: Collection[str]) -> None:
    _not_blank(section, key)
    if key in section.values and not any(section.values[key] == word for word in among):
        section.report(key, f"must be one of {', '.join(among)}, not {quoted(section.text(key))}")


def moment(section: Section, key: str, *, required: bool = False) -> datetime | None:
    """Reads a date as Codabench does. It drops the zone, and the time of day too unless that is quoted."""
    value = section.values.get(key)
    if isinstance(value, date):
        return datetime.combine(value, time(), UTC)
    if not value:
        if required:
            section.report(key, "is missing")
        return None
    try:
        if isinstance(value, str):
            parsed: datetime = dateutil.parser.parse(value, ignoretz=True)
            return parsed.replace(tzinfo=UTC)
    except (ValueError, ArithmeticError):
        pass
    section.report(key, f"must be a date such as 2030-01-31, not {quoted(scalar(value))}")
    return None


def sortable(entries: list[Section], key: str, default: int) -> None:
    """Codabench sorts these values as they are, which fails for a mix of numbers and text."""
    try:
        sorted(entry.values.get(key, default) for entry in entries)
    except (TypeError, RecursionError):
        for entry in entries:
            if not isinstance(entry.values.get(key, default), int | float):
                entry.report(key, "must be a number without quotes")


def _not_blank(section: Section, key: str) -> None:
    if key in section.values and not section.text(key):
        section.report(key, "is empty. Give it a value, or remove it")
