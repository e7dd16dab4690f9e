"""Parses the times of `--since` and `--until`."""

import re
from datetime import UTC, datetime, timedelta

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
FORMS = "an age such as 30d, 12h or 90m, or a time such as 2030-01, 2030-01-31 or 2030-01-31T08:00"


def parse_time(text: str, now: datetime) -> datetime:
    """Returns the moment that `text` names. A time without a zone is in UTC. It raises only ValueError."""
    typed = text.strip()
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
