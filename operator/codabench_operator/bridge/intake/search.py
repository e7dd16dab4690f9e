"""Searches a backlog that stays on the broker, so that its participants take turns whatever their order.

A broker shows only the head of a queue. To see further, the bridge holds the messages that it passes over,
and then hands them all back to their places.
"""

import time
from collections.abc import Awaitable, Callable
from typing import Generic, Protocol, TypeVar

from codabench_operator.bridge.intake.backlog import Capacity
from codabench_operator.bridge.message import RunMessage
from codabench_operator.protocol import Stage

# Other workers cannot have the messages that are held. So a search of the whole backlog is followed by a rest
# that is this many times as long, in which only the head is taken.
REST_FACTOR = 9

Message = TypeVar("Message")
Message_co = TypeVar("Message_co", covariant=True)


class Backlog(Protocol[Message_co]):
    """A queue on the broker."""

    async def next(self) -> Message_co | None:
        """Returns and holds the first message that is not held yet."""

    async def hand_back(self) -> None:
        """Puts the held messages back in their places."""


class Search(Generic[Message]):
    """Takes one queue's new submissions in rounds, in each of which a participant gets one."""

    def __init__(
        self, capacity: Callable[[], Capacity], new_run: Callable[[Message], RunMessage | None]
    ) -> None:
        """`new_run` returns None for a message that needs no room, which is always taken."""
        self._capacity = capacity
        self._new_run = new_run
        self._served: set[int] = set()
        self._rests_until = 0.0

    async def pull(self, backlog: Backlog[Message], take: Callable[[Message], Awaitable[None]]) -> None:
        """Takes the messages that can be acted on now."""
        began = time.monotonic()
        if began < self._rests_until:
            await self._walk(backlog, take, searches=False)
        elif await self._walk(backlog, take, searches=True):
            self._served.clear()
            self._rests_until = time.monotonic() + REST_FACTOR * (time.monotonic() - began)
            await self._walk(backlog, take, searches=False)

    async def _walk(
        self, backlog: Backlog[Message], take: Callable[[Message], Awaitable[None]], *, searches: bool
    ) -> bool:
        """Returns whether it passed over messages and came to the end, which ends the round."""
        passed_over: set[int] = set()  # A participant's later message must not overtake one that is held.
        is_at_end = False
        while (capacity := self._capacity()).for_anyone or capacity.awaits_scoring:
            if (message := await backlog.next()) is None:
                is_at_end = True
                break
            if not (run := self._new_run(message)):
                await take(message)
                continue
            is_entry = run.stage is Stage.INGESTION
            has_had_turn = searches and is_entry and run.participant in self._served
            must_wait = has_had_turn or run.participant in passed_over
            if not must_wait and capacity.for_participant(str(run.participant)):
                await take(message)
                self._served.add(run.participant)
                continue
            passed_over.add(run.participant)
            if is_entry and not (searches and capacity.for_anyone):
                break
        if passed_over:
            await backlog.hand_back()
        return is_at_end and bool(passed_over)
