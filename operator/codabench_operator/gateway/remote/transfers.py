"""The uploads that are under way. Each is broken off as soon as its output may no longer leave."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from codabench_operator.gateway.remote.transfer_errors import TransferError


class _Transfer(NamedTuple):
    """One upload, with the name of its Submission."""

    name: str
    may_go_on: Callable[[], bool]


class Transfers:
    """Runs uploads as tasks of their own, so that they can be cancelled."""

    def __init__(self) -> None:
        self._active: dict[asyncio.Task[None], _Transfer] = {}

    def __contains__(self, name: str) -> bool:
        return any(transfer.name == name for transfer in self._active.values())

    async def run(
        self,
        name: str,
        upload: Coroutine[Any, Any, None],
        may_go_on: Callable[[], bool],
        *,
        seconds: float | None = None,
    ) -> None:
        task = asyncio.create_task(upload)
        self._active[task] = _Transfer(name, may_go_on)
        task.add_done_callback(self._active.pop)
        self.check(name)
        try:
            await asyncio.wait([task], timeout=seconds)
        finally:
            took_too_long = task.cancel()
        if took_too_long:
            raise TransferError("it took too long.", transient=True)
        if task.cancelled():
            raise TransferError("it was broken off, since it may no longer leave.", transient=True)
        task.result()

    def check(self, name: str) -> list[asyncio.Task[None]]:
        """Cancels the uploads of a Submission that has changed, if they must stop, and returns them."""
        tasks = [task for task, it in self._active.items() if it.name == name and not it.may_go_on()]
        for task in tasks:
            task.cancel()
        return tasks

    async def stop(self, name: str) -> None:
        """Returns once nothing is being sent that this Submission may no longer send."""
        if tasks := self.check(name):
            await asyncio.wait(tasks)
