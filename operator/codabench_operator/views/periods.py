"""Parses the start and the end of a period, as a user types them."""

import re
from datetime import UTC, datetime, timedelta

from codabench_operator.admin_api.history import Period

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
FORMS = "an age such as 30d, 12h or 90m, or a time such as 2030-01, 2030-01-31 or 2030-01-31T08:00"


class BadPeriod(ValueError):
    """An error in the field `since` or `until`."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


def parse_period(since: str | None, until: str | None) -> Period:
    now = datetime.now(UTC).replace(microsecond=0)
    bounds = {}
    for field, text in (("since", since), ("until", until)):
        try:
            bounds[field] = None if text is None else parse_time(text, now)
        except ValueError as error:
            raise BadPeriod(field, str(error)) from None
    found = Period(since=bounds["since"], until=bounds["until"])
    if found.since and found.since > now and not found.until:
        raise BadPeriod("since", "it is in the future")
    if found.since and found.until and found.since >= found.until:
        raise BadPeriod("until", "it must be later than the period's start, and is not itself included")
    return found


def parse_time(text: str, now: datetime) -> datetime:
    """Returns the moment that `text` names. A time without a zone is in UTC. It raises only ValueError."""
    typed = text.strip()
    midnight = now.replace(hour=0, minute=0, second=0)
    if named := {"now": now, "today": midnight, "yesterday": midnight - timedelta(days=1)}.get(typed.lower()):
        return named
    try:
        if re.fullmatch(r"([0-9]+(\.[0-9]+)?[smhdw])+", typed):
            parts = re.findall(r"([0-9.]+)([smhdw])", typed)
            return now - timedelta(seconds=sum(float(number) * _UNITS[unit] for number, unit in parts))
        if re.match("[0-9]{4}-[0-9]{2}", typed):
            moment = datetime.fromisoformat(f"{typed}-01" if len(typed) == len("2030-01") else typed.upper())
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"there is no such time as {text!r}. Give {FORMS}") from None
    raise ValueError(f"{text!r} is not {FORMS}")
