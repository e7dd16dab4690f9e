"""Finds the rate of calls that a Codabench server can take: additive increase, multiplicative decrease."""

import math
import time

FIRST_RATE = 5.0
LOWEST_RATE = 1.0
GAIN_PER_SECOND = 2.0
MAX_GAIN_PER_REPLY = 0.5
SLOW_SECONDS = 2.0
MAX_SUSPECTS = 1000


class Pace:
    """One server's rate, in calls a second. Each call is known by the monotonic time at which it `began`."""

    def __init__(self, ceiling: float) -> None:
        self.rate = min(FIRST_RATE, ceiling)
        self._ceiling = ceiling
        self._lowered = -math.inf
        self._suspects: dict[int, float] = {}  # Each submission's last call that got HTTP 500 began then.

    def answered(self, began: float, *, may_rise: bool) -> None:
        """Lowers the rate after a slow reply, and raises it after a prompt one."""
        if time.monotonic() - began > SLOW_SECONDS:
            self.failed(began)
        elif may_rise and began > self._lowered:
            gain = min(GAIN_PER_SECOND / self.rate, MAX_GAIN_PER_REPLY)
            self.rate = min(self.rate + gain, self._ceiling)

    def failed(self, began: float) -> None:
        """Halves the rate, but only once for all the calls that were under way together."""
        if began > self._lowered:
            self.rate = min(max(self.rate / 2, LOWEST_RATE), self._ceiling)
            self._lowered = time.monotonic()

    def suspect(self, submission: int, began: float) -> None:
        """Notes an HTTP 500. A deleted submission gets one for ever, so it says nothing of the server yet."""
        self._suspects[submission] = began
        if len(self._suspects) > MAX_SUSPECTS:
            del self._suspects[next(iter(self._suspects))]

    def acquit(self, submission: int) -> None:
        """Notes that a submission exists, so that an earlier HTTP 500 about it was the server's failure."""
        if submission in self._suspects:
            self.failed(self._suspects.pop(submission))
