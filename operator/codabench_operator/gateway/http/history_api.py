"""The plugin's routes for questions about many runs, for the audit log, and for erasing and restoring."""

import asyncio
import io
import os
from collections.abc import Iterable
from contextlib import nullcontext

from aiohttp import web
from pydantic import TypeAdapter

from codabench_operator.admin_api.audit import Record, RecordQuery, RecordType, Scope, Summary, Trust
from codabench_operator.admin_api.history import Period, Search, UsageQuery
from codabench_operator.api.base import Model, now
from codabench_operator.gateway.audit import rows
from codabench_operator.gateway.audit.verify import verify
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.http.files import inside
from codabench_operator.gateway.http.streams import BodyReader, BodyWriter
from codabench_operator.gateway.index import run_queries
from codabench_operator.gateway.outputs.preview import preview
from codabench_operator.gateway.upkeep import backup, removal
from codabench_operator.gateway.upkeep.restore import restore
from codabench_operator.kube.admin import USER
from codabench_operator.kube.client import CONFIG_MAPS

BLOCK = 1 << 18
NAMES = TypeAdapter(list[str])


class HistoryApi:
    """The routes and their handlers. Questions are POSTed, since they are JSON documents."""

    def __init__(self, context: Context, control_map: str) -> None:
        self._context, self._control_map = context, control_map
        self._archive, self._journal, self._index = context.archive, context.journal, context.index

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/names", self._names),
            web.post("/v1/search", self._search),
            web.get("/v1/boards", self._boards),
            web.post("/v1/copies", self._copies),
            web.post("/v1/usage", self._usage),
            web.post("/v1/trend", self._trend),
            web.get("/v1/preview/{name}", self._preview),
            web.post("/v1/audit/totals", self._totals),
            web.post("/v1/audit/records", self._records),
            web.post("/v1/audit/verification", self._verify),
            web.post("/v1/erasures", self._erase),
            web.get("/v1/backup", self._backup),
            web.put("/v1/backup", self._restore),
        ]

    async def _names(self, _: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(os.listdir, self._archive.root / "submissions"))

    async def _search(self, request: web.Request) -> web.Response:
        question = Search.model_validate_json(await request.read())
        return _json(await self._index.ask(run_queries.search, question))

    async def _boards(self, _: web.Request) -> web.Response:
        return _json(await self._index.ask(run_queries.boards))

    async def _copies(self, request: web.Request) -> web.Response:
        return _json(await self._index.ask(run_queries.copies, NAMES.validate_json(await request.read())))

    async def _usage(self, request: web.Request) -> web.Response:
        query = UsageQuery.model_validate_json(await request.read())
        return _json(await self._index.ask(run_queries.usage, query))

    async def _trend(self, request: web.Request) -> web.Response:
        question = Period.model_validate_json(await request.read())
        return _json(await self._index.ask(run_queries.trend, question))

    async def _preview(self, request: web.Request) -> web.Response:
        context, name = self._context, request.match_info["name"]
        submission = name in context.store and await context.store.refresh(context.kube, name)
        if not submission or not submission.is_reviewable:
            raise web.HTTPNotFound(text="No Submission of that name awaits a review.")
        async with context.large_parse if submission.status.score_count else nullcontext():
            return _json(await preview(context, submission, request.query.getall("withhold", ())))

    async def _totals(self, request: web.Request) -> web.Response:
        totals = await self._journal.ask(rows.totals, Scope.model_validate_json(await request.read()))
        return _json(Summary(totals=totals, head=self._journal.chain.head))

    async def _records(self, request: web.Request) -> web.Response:
        query = RecordQuery.model_validate_json(await request.read())
        async with self._context.large_parse:
            return _json(await self._journal.ask(rows.records, self._archive.root, query))

    async def _verify(self, request: web.Request) -> web.Response:
        trust, chain = Trust.model_validate_json(await request.read()), self._journal.chain
        async with self._archive.maintenance:
            return _json(await asyncio.to_thread(verify, self._archive.root, chain.name, chain.head, trust))

    async def _erase(self, request: web.Request) -> web.Response:
        runs = [inside(self._archive.root, path) for path in NAMES.validate_json(await request.read())]
        if not all(run.parent.parent == self._archive.root / "submissions" for run in runs):
            raise web.HTTPNotFound(text="The archive has no such run.")
        await removal.erase(self._context, runs, request[USER])
        return _json(self._journal.chain.head)

    async def _backup(self, request: web.Request) -> web.StreamResponse:
        site = await self._site()
        await self._journal.append(Record(type=RecordType.BACKUP, time=now(), by=request[USER]))
        async with self._journal.lock:
            head, sizes = self._journal.chain.head, backup.chain_sizes(self._archive.root)
        response = web.StreamResponse(headers={"Audit-Head": head.model_dump_json()})
        await response.prepare(request)
        sink = io.BufferedWriter(BodyWriter(response), BLOCK)

        def write() -> None:
            with sink:
                backup.write(self._archive.root, sizes, site, sink)

        try:
            await asyncio.to_thread(write)
        except OSError:
            if request.transport:  # A body that is cut off tells the plugin that the backup is not whole.
                request.transport.abort()
        return response

    async def _restore(self, request: web.Request) -> web.Response:
        source = io.BufferedReader(BodyReader(request.content), BLOCK)
        try:
            return _json(await restore(self._context, source, await self._site(), request[USER]))
        finally:
            await request.release()  # The plugin reads the answer only once it has sent everything.

    async def _site(self) -> backup.Site:
        control = await self._context.kube.get(CONFIG_MAPS, self._control_map) or {}
        return backup.Site(uid=control.get("metadata", {}).get("uid", ""), control=control.get("data", {}))


def _json(answer: Model | Iterable[Model]) -> web.Response:
    return web.json_response(answer.dump() if isinstance(answer, Model) else [it.dump() for it in answer])
