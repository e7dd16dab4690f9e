"""The fair-share queue that chooses which Submission runs next when `limits.maxRunning` is reached.

A turn is one of those `maxRunning` slots. A run whose pod cannot start is blocked, and gives up its turn. It
still counts against waiting runs that make the same demands on the cluster, since those would only be blocked
too. The queue is rebuilt from the statuses whenever the controller starts.
"""

import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple


class Line(NamedTuple):
    """The key that groups waiting runs of equal rank. Within a line, the oldest run goes first."""

    participant: str
    demands: str = ""
    priority: int = 0
    scoring: bool = False
    unblocked: bool = False  # The pod can now start, and holds a node's resources while it waits.


class FairQueue:
    """A limiter that gives out turns by priority, and shares them fairly between participants."""

    def __init__(self, limit: int, granted: Callable[[str], None]) -> None:
        self._limit, self._granted = limit, granted
        self._is_open = False
        self._holders: dict[str, str] = {}  # This maps each run that has a turn to its participant.
        self._blocked: dict[str, Line] = {}
        self._blocked_by_demands: Counter[str] = Counter()
        self._runs_by_participant: Counter[str] = Counter()
        self._waiting: dict[str, Line] = {}
        self._lines: dict[Line, list[tuple[datetime, int, str]]] = {}
        self._served: dict[str, int] = {}
        self._ticket = itertools.count(1)

    def __contains__(self, name: str) -> bool:
        return name in self._holders

    def open(self, served: Iterable[str] = ()) -> None:
        """Starts to give out turns. `served` lists the participants of earlier runs, oldest first."""
        self._served = {participant: next(self._ticket) for participant in served}
        self._is_open = True
        self._grant()

    def hold(self, name: str, participant: str) -> None:
        if name not in self._holders:
            self._forget(name)
            self._holders[name] = participant
            self._runs_by_participant[participant] += 1

    def block(self, name: str, line: Line) -> None:
        if name not in self._blocked:
            self._forget(name)
            self._blocked[name] = line
            self._blocked_by_demands[line.demands] += 1
            self._runs_by_participant[line.participant] += 1
            self._grant()

    def ask(self, name: str, line: Line, created: datetime) -> None:
        if name not in self._holders and self._waiting.get(name) != line:
            if not line.unblocked:
                self._forget(name)
            self._waiting[name] = line
            # Creation times have whole seconds. Within one, the length puts `lab-9` before `lab-10`.
            heapq.heappush(self._lines.setdefault(line, []), (created, len(name), name))
        self._grant()

    def leave(self, name: str) -> None:
        was_counted = name in self._holders or name in self._blocked
        self._forget(name)
        if was_counted:
            self._grant()

    def _forget(self, name: str) -> None:
        self._waiting.pop(name, None)
        if name in self._holders:
            self._runs_by_participant[self._holders.pop(name)] -= 1
        if line := self._blocked.pop(name, None):
            self._blocked_by_demands[line.demands] -= 1
            self._runs_by_participant[line.participant] -= 1

    def _grant(self) -> None:
        while self._is_open and self._has_room() and (line := self._next_line()):
            *_, name = heapq.heappop(self._lines[line])
            if not self._lines[line]:
                del self._lines[line]
            if self._waiting.get(name) == line:  # Otherwise the run has left or changed lines.
                self.hold(name, line.participant)
                if not (line.scoring or line.unblocked):
                    self._served[line.participant] = next(self._ticket)
                self._granted(name)

    def _has_room(self, blocked: int = 0) -> bool:
        return not self._limit or len(self._holders) + blocked < self._limit

    def _next_line(self) -> Line | None:
        lines = [
            line
            for line in self._lines
            if line.unblocked or self._has_room(self._blocked_by_demands[line.demands])
        ]
        return min(lines, key=self._rank, default=None)

    def _rank(self, line: Line) -> tuple[object, ...]:
        return (
            not line.unblocked,
            -line.priority,
            not line.scoring,
            self._runs_by_participant[line.participant],
            self._served.get(line.participant, 0),
            self._lines[line][0],
        )
