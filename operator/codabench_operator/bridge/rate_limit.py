"""Rate limiting, with priorities, for the calls to a Codabench server."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from enum import Enum, auto

from codabench_operator.bridge.pace import Pace

BURST_SECONDS = 4
MAX_BURST = 20
# After HTTP 429, low-priority calls wait this much longer than the server asked.
QUIET_SECONDS = 60
# However long a backlog is, it is polled no faster than this. Each of its runs is checked when it starts.
BACKLOG_POLL_SECONDS = 1


class Lane(Enum):
    """The priority class of a call."""

    FOLLOW_UP = auto()  # the write that follows a read, which must not go stale
    RESULT = auto()  # predictions are ready, or a run has ended
    PROGRESS = auto()  # a message has come, or a program has started
    POLL = auto()  # a check for the cancellation of a running submission
    BACKLOG = auto()  # a status of a Submission that has not started
    BACKLOG_POLL = auto()  # a check for its cancellation
    LIVE_LOG = auto()


# The first two lanes go first, in this order. The others take turns, so that none can starve another.
_URGENT = (Lane.FOLLOW_UP, Lane.RESULT)
_LOW_PRIORITY = (Lane.POLL, Lane.BACKLOG, Lane.BACKLOG_POLL, Lane.LIVE_LOG)


class RateLimiter:
    """A token bucket for one server, which gives its tokens to the most urgent calls first."""

    def __init__(self, ceiling: float) -> None:
        self.pace = Pace(ceiling)
        self._tokens = self._burst
        self._refilled = time.monotonic()
        self._waiting: dict[Lane, deque[asyncio.Future[None]]] = {lane: deque() for lane in Lane}
        self._rotation = [lane for lane in Lane if lane not in _URGENT]
        self._paused_until = dict.fromkeys(Lane, -math.inf)
        self._timer: asyncio.TimerHandle | None = None

    def request(self, lane: Lane) -> asyncio.Future[None]:
        """Returns a future that is done when the call may be made. Cancelling it gives up its place."""
        ticket = asyncio.get_running_loop().create_future()
        self._waiting[lane].append(ticket)
        self.grant()
        return ticket

    @property
    def _burst(self) -> float:
        return min(max(self.pace.rate * BURST_SECONDS, 1), MAX_BURST)

    @property
    def is_busy(self) -> bool:
        """Whether calls use up the tokens as fast as they come."""
        return self._tokens < self._burst / 2

    @property
    def is_paused(self) -> bool:
        return self._paused_until[Lane.RESULT] > time.monotonic()

    def pause(self, seconds: float, *, throttled: bool) -> None:
        """Blocks all calls for `seconds`. `throttled` means that the server answered HTTP 429."""
        for lane in Lane:
            extra = QUIET_SECONDS if throttled and lane in _LOW_PRIORITY else 0
            self._paused_until[lane] = max(self._paused_until[lane], time.monotonic() + seconds + extra)

    def grant(self) -> None:
        """Hands out the available tokens, and sets a timer for the next one."""
        clock = time.monotonic()
        self._tokens = min(self._tokens + (clock - self._refilled) * self.pace.rate, self._burst)
        self._refilled = clock
        while self._tokens >= 1 and (lane := self._next_lane(clock)):
            ticket = self._waiting[lane].popleft()
            if not ticket.cancelled():
                ticket.set_result(None)
                self._tokens -= 1
                if lane is Lane.BACKLOG_POLL:
                    self._paused_until[lane] = clock + BACKLOG_POLL_SECONDS
                if lane in self._rotation:
                    self._rotation.remove(lane)
                    self._rotation.append(lane)
        if self._timer:
            self._timer.cancel()
        if resume_times := [self._paused_until[lane] for lane in Lane if self._waiting[lane]]:
            delay = max(min(resume_times) - clock, (1 - self._tokens) / self.pace.rate)
            self._timer = asyncio.get_running_loop().call_later(delay, self.grant)

    def _next_lane(self, clock: float) -> Lane | None:
        lanes = (*_URGENT, *self._rotation)
        return next((it for it in lanes if self._waiting[it] and self._paused_until[it] <= clock), None)


class Tickets:
    """Places in the rate limiters' lines, for a work queue whose handlers must not wait for a token."""

    def __init__(self, wake: Callable[[str], None]) -> None:
        self._wake = wake
        self._held: dict[str, tuple[Lane, asyncio.Future[None]]] = {}

    def take(self, name: str, limiter: RateLimiter, lane: Lane) -> bool:
        """Returns whether a call may be made now. If not, `wake` gets the name when it may."""
        held_lane, ticket = self._held.get(name, (None, None))
        if not ticket or (held_lane is not lane and not ticket.done()):
            self.drop(name)
            ticket = limiter.request(lane)
            self._held[name] = lane, ticket
            if not ticket.done():
                ticket.add_done_callback(lambda _: self._wake(name))
        if ticket.done():
            del self._held[name]
        return ticket.done()

    def drop(self, name: str) -> None:
        if held := self._held.pop(name, None):
            held[1].cancel()
