"""The fair-share queue that chooses which Submission runs next when a limit on running ones is reached.

A turn is one of the slots under the site's, a queue's and a participant's limit. A run whose pod cannot start
is blocked, and gives up its turn. It still counts against waiting runs that make the same demands on the
cluster, since those would only be blocked too. The queue is rebuilt from the statuses whenever the controller
starts.
"""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple

from codabench_operator.config.settings import Settings
from codabench_operator.controller.node_waits import NodeNeed, NodeWaits

Ticket = tuple[datetime, int, str]


class Owner(NamedTuple):
    """The participant that a run belongs to. Both parts are empty for a Submission that was made by hand."""

    queue: str
    participant: str


class Line(NamedTuple):
    """The key that groups waiting runs of equal rank. Within a line, the oldest run goes first."""

    owner: Owner
    demands: str = ""
    priority: int = 0
    scoring: bool = False
    unblocked: bool = False  # The pod can now start, and holds a node's resources while it waits.
    started: bool = False  # The run has had a turn before, so a pause does not hold it.
    after_setup: bool = False  # That turn was only for its setup, so it is still new to the nodes.
    need: NodeNeed = NodeNeed()


class FairQueue:
    """A limiter that gives out turns by priority, and shares them fairly between participants."""

    def __init__(
        self,
        settings: Settings,
        is_paused: Callable[[str], bool],
        granted: Callable[[str], None],
        node_waits: NodeWaits,
    ) -> None:
        self._node_waits = node_waits
        self._kept_off_nodes: set[Line] = set()
        self._settings, self._is_paused, self._granted = settings, is_paused, granted
        self._is_open = False
        self._holders: dict[str, Owner] = {}
        self._blocked: dict[str, Line] = {}
        # The next two count the runs of each queue and of each owner.
        self._holder_counts: Counter[str | Owner] = Counter()
        self._blocked_counts: Counter[str | Owner] = Counter()
        self._blocked_by_demands: Counter[str] = Counter()
        self._waiting: dict[str, Line] = {}
        self._lines: dict[Line, list[Ticket]] = {}
        self._served: dict[Owner, int] = {}
        self._clock = itertools.count(1)

    def __contains__(self, name: str) -> bool:
        return name in self._holders

    def owner(self, name: str) -> Owner:
        """Returns the owner of a run that has a turn."""
        return self._holders[name]

    def is_kept_off_nodes(self, name: str) -> bool:
        """Whether the run would have a turn, were it not in the way of one that waits for a node."""
        return self._waiting.get(name) in self._kept_off_nodes

    @property
    def waits_for_nodes(self) -> bool:
        return bool(self._kept_off_nodes)

    def open(self, served: Iterable[Owner] = ()) -> None:
        """Starts to give out turns. `served` lists the owners of earlier runs, oldest first."""
        self._served = {owner: next(self._clock) for owner in served}
        self._is_open = True
        self.grant()

    def hold(self, name: str, owner: Owner) -> None:
        if name not in self._holders:
            self._forget(name)
            self._holders[name] = owner
            self._holder_counts.update((owner.queue, owner))

    def block(self, name: str, line: Line) -> None:
        if name not in self._blocked:
            self._forget(name)
            self._blocked[name] = line
            self._blocked_by_demands[line.demands] += 1
            self._blocked_counts.update((line.owner.queue, line.owner))
            self.grant()

    def ask(self, name: str, line: Line, created: datetime) -> None:
        """Puts a run in line. One that a pause caught between its turn and its start gives the turn back."""
        keeps_turn = name in self._holders and not self._is_held(line)
        if not keeps_turn and self._waiting.get(name) != line:
            if not line.unblocked:
                self._forget(name)
            self._waiting[name] = line
            # Creation times have whole seconds. Within one, the length puts `lab-9` before `lab-10`.
            heapq.heappush(self._lines.setdefault(line, []), (created, len(name), name))
        self.grant()

    def leave(self, name: str) -> None:
        was_counted = name in self._holders or name in self._blocked
        self._forget(name)
        if was_counted:
            self.grant()

    def grant(self) -> None:
        """Gives out the turns that are free. It must be called when a limit or a pause has changed."""
        self._kept_off_nodes.clear()
        while self._is_open and _under(len(self._holders), self._settings.limits.max_running):
            if not (line := self._next_line()):
                return
            *_, name = heapq.heappop(self._lines[line])
            if not self._lines[line]:
                del self._lines[line]
            if self._waiting.get(name) == line:  # Otherwise the run has left or changed lines.
                self.hold(name, line.owner)
                if not line.unblocked:
                    self._node_waits.add(name, line.need)
                if not (line.scoring or line.unblocked):
                    self._served[line.owner] = next(self._clock)
                self._granted(name)

    def order(self) -> list[str]:
        """Returns the waiting runs in the order in which they would get turns if there were enough."""
        by_owner: defaultdict[Owner, list[tuple[Line, Ticket]]] = defaultdict(list)
        for line, tickets in self._lines.items():
            by_owner[line.owner] += [(line, it) for it in set(tickets) if self._waiting.get(it[2]) == line]
        ranked = []
        for runs in by_owner.values():
            runs.sort(key=lambda run: self._rank(*run))
            for earlier, (line, ticket) in enumerate(runs):
                ranked.append((self._is_held(line), self._rank(line, ticket, earlier), ticket[2]))
        return [name for *_, name in sorted(ranked)]

    def _next_line(self) -> Line | None:
        """A line that is kept off the nodes is not overtaken by those that would get in its own way."""
        lines = list(filter(self._may_start, self._lines))
        ahead = self._node_waits.to_respect(line.need for line in lines) if lines else []
        for line in sorted(lines, key=lambda it: self._rank(it, self._lines[it][0])):
            if (line.started and not line.after_setup) or not any(map(line.need.clashes_with, ahead)):
                return line
            ahead.append(line.need)
            self._kept_off_nodes.add(line)
        return None

    def _forget(self, name: str) -> None:
        self._waiting.pop(name, None)
        if owner := self._holders.pop(name, None):
            self._holder_counts.subtract((owner.queue, owner))
        if line := self._blocked.pop(name, None):
            self._blocked_by_demands[line.demands] -= 1
            self._blocked_counts.subtract((line.owner.queue, line.owner))

    def _is_held(self, line: Line) -> bool:
        return not line.started and self._is_paused(line.owner.queue)

    def _may_start(self, line: Line) -> bool:
        settings, owner = self._settings, line.owner
        own_limits: dict[str | Owner, int] = {
            owner.queue: settings.queue(owner.queue).max_running,
            owner: settings.participant_cap(owner.queue) if owner.participant else 0,
        }
        if line.unblocked:
            return all(_under(self._holder_counts[key], limit) for key, limit in own_limits.items())
        return (
            not self._is_held(line)
            and _under(
                len(self._holders) + self._blocked_by_demands[line.demands], settings.limits.max_running
            )
            and all(_under(self._count(key), limit) for key, limit in own_limits.items())
        )

    def _count(self, key: str | Owner) -> int:
        return self._holder_counts[key] + self._blocked_counts[key]

    def _rank(self, line: Line, ticket: Ticket, earlier_turns: int = 0) -> tuple[object, ...]:
        return (
            not line.unblocked,
            -line.priority,
            not line.scoring,
            -self._settings.queue(line.owner.queue).priority,
            self._count(line.owner) + earlier_turns,
            self._served.get(line.owner, 0),
            ticket,
        )


def _under(count: int, limit: int) -> bool:
    return not limit or count < limit
