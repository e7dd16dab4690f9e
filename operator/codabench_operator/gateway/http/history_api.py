"""The plugin's routes for questions about many runs, for the audit log, and for erasing and restoring."""

import asyncio
import io
import os
import shutil
from collections.abc import Iterable

from aiohttp import web
from pydantic import TypeAdapter

from codabench_operator.api.audit import Record, RecordQuery, RecordType, Summary
from codabench_operator.api.base import Model, now
from codabench_operator.api.control import grant_key
from codabench_operator.api.history import Period, Search, UsageQuery
from codabench_operator.gateway import backup, removal
from codabench_operator.gateway.archive import Damaged, NoRoom
from codabench_operator.gateway.audit.verify import verify
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.http.files import inside
from codabench_operator.gateway.http.streams import BodyReader, BodyWriter
from codabench_operator.gateway.index import audit_rows, run_queries
from codabench_operator.gateway.preview import preview
from codabench_operator.kube.client import CONFIG_MAPS
from codabench_operator.protocol import GRANT_HEADER

BLOCK = 1 << 18
_PATHS = TypeAdapter(list[str])


class HistoryApi:
    """The routes and their handlers. Questions are POSTed, since they are JSON documents."""

    def __init__(self, context: Context, control_map: str) -> None:
        self._context, self._control_map = context, control_map
        self._archive, self._audit, self._index = context.archive, context.audit, context.index

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/names", self._names),
            web.post("/v1/search", self._search),
            web.post("/v1/copies", self._copies),
            web.post("/v1/usage", self._usage),
            web.post("/v1/trend", self._trend),
            web.get("/v1/preview/{name}", self._preview),
            web.post("/v1/audit/totals", self._totals),
            web.post("/v1/audit/records", self._records),
            web.get("/v1/audit/verification", self._verify),
            web.post("/v1/erasures", self._erase),
            web.get("/v1/backup", self._backup),
            web.put("/v1/backup", self._restore),
        ]

    async def _names(self, _: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(os.listdir, self._archive.root / "submissions"))

    async def _search(self, request: web.Request) -> web.Response:
        return _json(
            await self._index.ask(run_queries.search, Search.model_validate_json(await request.read()))
        )

    async def _copies(self, request: web.Request) -> web.Response:
        return _json(await self._index.ask(run_queries.copies, _PATHS.validate_json(await request.read())))

    async def _usage(self, request: web.Request) -> web.Response:
        query = UsageQuery.model_validate_json(await request.read())
        return _json(await self._index.ask(run_queries.usage, query))

    async def _trend(self, request: web.Request) -> web.Response:
        return _json(
            await self._index.ask(run_queries.trend, Period.model_validate_json(await request.read()))
        )

    async def _preview(self, request: web.Request) -> web.Response:
        context, name = self._context, request.match_info["name"]
        submission = name in context.store and await context.store.refresh(context.kube, name)
        if not submission or not submission.status.awaits_approval:
            raise web.HTTPNotFound(text="No Submission of that name awaits a review.")
        return _json(await preview(context, submission))

    async def _totals(self, request: web.Request) -> web.Response:
        totals = await self._index.ask(audit_rows.totals, Period.model_validate_json(await request.read()))
        return _json(Summary(totals=totals, head=self._audit.head))

    async def _records(self, request: web.Request) -> web.Response:
        query = RecordQuery.model_validate_json(await request.read())
        return _json(await self._index.ask(audit_rows.records, self._archive.root, query))

    async def _verify(self, request: web.Request) -> web.Response:
        async with self._archive.maintenance:
            self._audit.flush()
            head, noted = self._audit.head, request.query.get("head", "")
            return _json(await asyncio.to_thread(verify, self._audit, head, noted))

    async def _erase(self, request: web.Request) -> web.Response:
        user = await self._user(request)
        runs = [inside(self._archive.root, path) for path in _PATHS.validate_json(await request.read())]
        if not all(run.parent.parent == self._archive.root / "submissions" for run in runs):
            raise web.HTTPNotFound(text="The archive has no such run.")
        await removal.erase(self._context, runs, user)
        return _json(self._audit.head)

    async def _backup(self, request: web.Request) -> web.StreamResponse:
        self._audit.flush()
        snapshot = backup.Snapshot.of(self._audit)
        response = web.StreamResponse(headers={"Audit-Head": snapshot.head.model_dump_json()})
        await response.prepare(request)
        sink = io.BufferedWriter(BodyWriter(response), BLOCK)

        def write() -> None:
            with sink:
                backup.write(self._archive.root, snapshot, sink)

        try:
            await asyncio.to_thread(write)
        except OSError:
            if request.transport:  # A body that is cut off tells the plugin that the backup is not whole.
                request.transport.abort()
        return response

    async def _restore(self, request: web.Request) -> web.Response:
        user, archive = await self._user(request), self._archive
        staging, source = archive.temp_path(), io.BufferedReader(BodyReader(request.content), BLOCK)
        try:
            await asyncio.to_thread(backup.unpack, archive, source, staging)
            async with archive.maintenance:
                restored = await asyncio.to_thread(backup.merge, archive, staging)
                record = Record(type=RecordType.RESTORE, time=now(), by=user, heads=restored.heads)
                self._audit.append(record)
        except (Damaged, NoRoom):
            await request.release()  # The plugin reads the answer only once it has sent everything.
            raise
        finally:
            await asyncio.to_thread(shutil.rmtree, staging, ignore_errors=True)
        for path in restored.runs:
            self._index.note_folder(path)
        await self._index.update()
        await archive.measure(self._index.sizes)
        return web.json_response({"runs": len(restored.runs), "skipped": restored.skipped})

    async def _user(self, request: web.Request) -> str:
        """Returns the Kubernetes user who has vouched for the request's token."""
        token = request.headers.get(GRANT_HEADER, "")
        control = await self._context.kube.get(CONFIG_MAPS, self._control_map) if token else None
        if not (user := (control or {}).get("data", {}).get(grant_key(token))):
            raise web.HTTPForbidden(text="This needs the rights of the release's host Role.")
        return str(user)


def _json(answer: Model | Iterable[Model]) -> web.Response:
    return web.json_response(answer.dump() if isinstance(answer, Model) else [it.dump() for it in answer])
