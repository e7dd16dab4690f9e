"""Times and scores as short texts."""

from datetime import UTC, datetime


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
