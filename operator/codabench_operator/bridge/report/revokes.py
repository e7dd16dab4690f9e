"""Decides whether an earlier reply from Codabench can stand in for the read before a write.

That read looks for a cancellation. Codabench broadcasts a revoke before it saves `Cancelled`, so a reply
stays good for as long as the broker is known to have sent none.
"""

import math
import time
from collections.abc import Awaitable, Callable

from codabench_operator.bridge.codabench import RemoteSubmission

# Codabench revokes first and saves `Cancelled` after. A read in between would save the old status over it.
REVOKE_SECONDS = 1.0
# An older server's revoke goes elsewhere once the competition has changed its queue, so trust is short.
TRUST_SECONDS = 15.0

Probe = Callable[[], Awaitable[bool]]
"""A probe returns whether the broker has just answered on the channel that brings the revokes."""


class Revokes:
    """What the queues' consumers know of the revokes. One may name no task, and come on any queue."""

    def __init__(self) -> None:
        self.probes: dict[str, Probe] = {}
        self._doubted_until = -math.inf

    def doubt(self) -> None:
        """Notes that a revoke has come, or that one may have been missed."""
        self._doubted_until = time.monotonic() + REVOKE_SECONDS

    def came_after(self, reply: RemoteSubmission) -> bool:
        return reply.asked <= self._doubted_until

    async def still_holds(self, queue: str, reply: RemoteSubmission) -> bool:
        """A final status is never reused, since what follows it depends on the scores that are stored."""
        is_old = time.monotonic() - reply.asked > TRUST_SECONDS
        if reply.over or is_old or queue not in self.probes:
            return False
        return await self.probes[queue]() and not self.came_after(reply)
