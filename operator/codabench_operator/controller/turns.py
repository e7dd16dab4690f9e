"""Who runs next when `limits.maxRunning` is reached. It is rebuilt from the statuses at every start."""

import heapq
import itertools
from collections import Counter
from collections.abc import Callable
from datetime import datetime

Line = tuple[bool, str]  # whether it is for ingestion, which goes after scoring; and whose it is


class Turns:
    def __init__(self, limit: int, granted: Callable[[str], None]) -> None:
        self._limit, self._granted = limit, granted
        self._holders: dict[str, str] = {}
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, Line] = {}
        self._lines: dict[Line, list[tuple[datetime, str]]] = {}
        self._served: dict[str, int] = {}
        self._ticket = itertools.count(1)

    def __contains__(self, name: str) -> bool:
        return name in self._holders

    def hold(self, name: str, participant: str) -> None:
        self._waiting.pop(name, None)
        if name not in self._holders:
            self._holders[name] = participant
            self._held[participant] += 1
            self._served[participant] = next(self._ticket)

    def ask(self, name: str, participant: str, created: datetime, *, scoring: bool) -> None:
        line = not scoring, participant
        if name not in self._holders and self._waiting.get(name) != line:
            self._waiting[name] = line
            heapq.heappush(self._lines.setdefault(line, []), (created, name))
        self._grant()

    def leave(self, name: str) -> None:
        self._waiting.pop(name, None)
        if (participant := self._holders.pop(name, None)) is not None:
            self._held[participant] -= 1
            self._grant()

    def _grant(self) -> None:
        while self._lines and (not self._limit or len(self._holders) < self._limit):
            # Scoring first; then whoever has the fewest running, and of those, has waited longest for one.
            line = min(self._lines, key=lambda it: (it[0], self._held[it[1]], self._served.get(it[1], 0)))
            _, name = heapq.heappop(self._lines[line])
            if not self._lines[line]:
                del self._lines[line]
            if self._waiting.get(name) == line:
                self.hold(name, line[1])
                self._granted(name)
