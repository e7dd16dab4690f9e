"""The handlers by which a runner hands over outputs, zips that are to be kept, and what a setup fetched."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import cast
from weakref import WeakValueDictionary

from aiohttp import web
from pydantic import Field

from codabench_operator.api.base import Model, Sha256
from codabench_operator.gateway.archive.fetched import FetchedCache
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.http.run_call import Call
from codabench_operator.gateway.outputs.offers import LivePageOffer, OutputOffer, SourceOffer, archive_output
from codabench_operator.gateway.outputs.uploads import Artifact, Artifacts
from codabench_operator.gateway.upkeep import fetched
from codabench_operator.protocol import OUTPUTS, OutputName, SourceName, Stage


class _Announcement(Model):
    """The query parameters that describe an offered file."""

    size: int = Field(ge=0)
    sha256: Sha256
    live: bool = False


def _require_setup(call: Call) -> None:
    """What later runs reuse must never come from a pod that has had private data."""
    call.require_current()
    if call.stage is not Stage.SETUP:
        raise web.HTTPForbidden(text="Only a setup stores what it has fetched.")


class RunUploads:
    """Takes the files that runners send, one request at a time for each file."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._upload_locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    async def _offered(self, call: Call) -> OutputOffer | LivePageOffer | SourceOffer:
        call.require_current(running=False)
        announced = _Announcement.model_validate(dict(call.request.query))
        if "source" in call.request.match_info:
            return self._offered_source(call, announced)
        artifact = await self._named_output(call)
        self._check_size(call, announced.size)
        if announced.live:
            return LivePageOffer(artifact, announced.size, announced.sha256)
        has_result = call.submission.status.result(call.stage) is not None
        return OutputOffer(artifact, announced.size, announced.sha256, has_result)

    async def _named_output(self, call: Call) -> Artifact:
        name = cast(OutputName, call.request.match_info["output"])
        if call.stage is not Stage.SCORING and name not in OUTPUTS[call.stage]:
            raise web.HTTPForbidden(text="That is another stage's output.")
        return (await Artifacts.of(self._context, call.submission)).output(name)

    def _check_size(self, call: Call, size: int) -> None:
        if size > 2 * self._context.settings.disk_limit(call.submission):
            raise web.HTTPForbidden(text="The output is larger than its workspace.")

    def _offered_source(self, call: Call, announced: _Announcement) -> SourceOffer:
        name, submission = cast(SourceName, call.request.match_info["source"]), call.submission
        wanted = self._context.settings.sources_to_keep(submission)
        if name not in wanted or name not in submission.sources(call.stage):
            raise web.HTTPForbidden(text="This stage has no such source to keep.")
        return SourceOffer(self._context, submission, name, announced.size, announced.sha256)

    async def offer(self, call: Call) -> dict[str, bool]:
        return {"wanted": await (await self._offered(call)).wanted()}

    async def take(self, call: Call) -> dict[str, bool]:
        offer = await self._offered(call)
        if call.request.content_length != offer.size:
            raise web.HTTPBadRequest(text="The body must have the announced size.")
        async with self._receiving(call):
            await offer.take(call.request.content.iter_any())
        return {"taken": True}

    async def _blocks(self, call: Call) -> AsyncIterator[bytes]:
        """Yields a body of unknown length."""
        size = 0
        async for block in call.request.content.iter_any():
            size += len(block)
            self._check_size(call, size)
            yield block

    async def make_room_for_fetched(self, call: Call) -> None:
        _require_setup(call)
        in_use = await fetched.in_use(self._context)
        FetchedCache(self._context.archive).make_room(int(call.request.query.get("size", "0")), in_use)

    async def take_fetched(self, call: Call) -> str:
        async with self._receiving(call):
            _require_setup(call)
            return await FetchedCache(self._context.archive).keep(self._blocks(call))

    async def archive(self, call: Call) -> dict[str, bool]:
        async with self._receiving(call):
            call.require_current(running=False)
            await archive_output(await self._named_output(call), self._blocks(call))
        return {"taken": True}

    @asynccontextmanager
    async def _receiving(self, call: Call) -> AsyncIterator[None]:
        # A runner retries a slow request, and the retry must see how the first one ended.
        key = call.submission.metadata.uid, call.request.path.rpartition("/")[2]
        try:
            async with self._upload_locks.setdefault(key, asyncio.Lock()):
                yield
        finally:
            await call.request.release()  # The runner reads the answer only once it has sent everything.
