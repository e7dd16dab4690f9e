"""Keeps new runs from overtaking, for ever, one that needs a node to itself, and the other way round.

The scheduler keeps an exclusive pod and other run pods apart, but it never lets a node empty for one. So
while a run waits for a node, no new run that would get in its way is given a turn.
"""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

# A pod that has not got an empty node after this long waits for something other than runs.
EMPTY_SECONDS = 30


class NodeNeed(NamedTuple):
    """The nodes that could run a pod, and whether it needs one to itself."""

    nodes: frozenset[str] = frozenset()
    exclusive: bool = False

    def clashes_with(self, other: "NodeNeed") -> bool:
        return (self.exclusive or other.exclusive) and not self.nodes.isdisjoint(other.nodes)


class NodeWaits:
    """The runs that have been given a turn, and whose pod has no node yet."""

    def __init__(
        self, placed: Callable[[], Mapping[str, str]], clock: Callable[[], float] = time.monotonic
    ) -> None:
        """`placed` returns the node of each run that has a pod on one."""
        self._placed, self._clock = placed, clock
        self._needs: dict[str, NodeNeed] = {}
        self._last_crowded: dict[str, float] = {}

    def add(self, name: str, need: NodeNeed) -> None:
        self._needs[name] = need
        self._last_crowded.setdefault(name, self._clock())

    def discard(self, name: str) -> None:
        self._needs.pop(name, None)
        self._last_crowded.pop(name, None)

    def to_respect(self, newcomers: Iterable[NodeNeed]) -> list[NodeNeed]:
        """Returns the needs that these newcomers must not get in the way of."""
        if not any(need.exclusive for need in (*newcomers, *self._needs.values())):
            return []
        placed, clock = self._placed(), self._clock()
        in_use = set(placed.values())
        for name, need in self._needs.items():
            if not in_use.isdisjoint(need.nodes):
                self._last_crowded[name] = clock
        return [
            need
            for name, need in self._needs.items()
            if name not in placed and clock - self._last_crowded[name] < EMPTY_SECONDS
        ]
