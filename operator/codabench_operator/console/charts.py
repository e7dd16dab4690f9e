"""The geometry of the console's charts, as percentages that the templates draw in SVG."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from codabench_operator.admin_api.history import Trend
from codabench_operator.views import figures

DAY = 86400
TICKS = 4
MAX_BARS = 10
OUTCOMES = {
    "Succeeded": "Succeeded",
    "Participant": "Participant's fault",
    "Organizer": "Organizer's fault",
    "Cluster": "Cluster's fault",
    "Undetermined": "Undetermined fault",
    "Rejected": "Rejected",
    "Cancelled": "Cancelled",
    "Unfinished": "Not ended",
}
WAITS = {"Mean": "Mean wait", "Longest": "Longest wait"}


@dataclass(frozen=True)
class Segment:
    """One rectangle of a column. `top` and `height` are percentages of the plot's height."""

    series: str
    top: float
    height: float


@dataclass(frozen=True)
class Interval:
    """One interval of time, with each series' value as text."""

    label: str
    segments: list[Segment]
    texts: dict[str, str]
    has_tick: bool


@dataclass(frozen=True)
class ColumnChart:
    """A column chart over time. `scale` labels its top and its middle."""

    series: dict[str, str]
    columns: list[Interval]
    scale: tuple[str, str]


def outcomes(trend: Trend) -> ColumnChart | None:
    """Returns the runs of each interval, stacked by outcome, or None if there are none."""
    highest = max((sum(bucket.outcomes.values()) for bucket in trend.buckets), default=0)
    if not highest:
        return None
    series = {
        key: title for key, title in OUTCOMES.items() if any(key in it.outcomes for it in trend.buckets)
    }
    rows = [{key: it.outcomes[key] for key in series if key in it.outcomes} for it in trend.buckets]
    return _columns(trend, series, rows, _round_up(highest), "{:,.0f}".format, stacked=True)


def waits(trend: Trend) -> ColumnChart | None:
    """Returns how long the runs of each interval waited for a turn, or None if none got one."""
    rows = [
        {} if it.mean_wait is None else {"Longest": it.longest_wait or 0, "Mean": it.mean_wait}
        for it in trend.buckets
    ]
    if not any(rows):
        return None
    highest = max(row.get("Longest", 0) for row in rows)
    unit = next(size for size in (3600, 60, 1) if highest >= size or size == 1)
    return _columns(trend, WAITS, rows, unit * _round_up(highest / unit), figures.duration, stacked=False)


def bars(values: Mapping[str, float], text: Callable[[Any], str]) -> list[tuple[str, float, str]]:
    """Returns the label, the value and the text of the largest values, the largest first."""
    largest = sorted(values.items(), key=lambda pair: pair[1], reverse=True)[:MAX_BARS]
    return [(label, value, text(value)) for label, value in largest if value]


def _round_up(value: float) -> float:
    """Returns a round number of at least `value`, whose half is a whole number."""
    power = 10 ** math.floor(math.log10(max(value, 1)))
    return float(next(step * power for step in (2, 4, 6, 8, 10) if step * power >= value))


def _columns(
    trend: Trend,
    series: dict[str, str],
    rows: Sequence[Mapping[str, float]],
    ceiling: float,
    text: Callable[[float], str],
    *,
    stacked: bool,
) -> ColumnChart:
    columns = []
    ticks = {int((tick + 0.5) * len(rows) / TICKS) for tick in range(TICKS)}
    for index, (bucket, row) in enumerate(zip(trend.buckets, rows, strict=True)):
        segments = []
        base = 100.0
        for key, value in row.items():
            height = 100 * max(value, 0) / ceiling
            segments.append(Segment(key, base - height, height))
            if stacked:
                base -= height
        values = {key: text(value) for key, value in row.items()}
        columns.append(Interval(_label(bucket.start, trend.step), segments, values, index in ticks))
    return ColumnChart(series, columns, (text(ceiling), text(ceiling / 2)))


def _label(start: datetime, step: int) -> str:
    return f"{start:%Y-%m-%d}" if step >= DAY else f"{start:%b %d %H:%M}"
