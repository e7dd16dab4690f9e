"""The HTTP API for `kubectl codabench`. It listens on loopback, and knows who asks."""

import asyncio
from contextlib import suppress
from pathlib import Path

from aiohttp import web

from codabench_operator.admin_api.history import RunSummary
from codabench_operator.formats.zip_writer import why_inexact
from codabench_operator.gateway.archive.files import file_size, read_removal, read_submission
from codabench_operator.gateway.archive.volume import FORMAT, Archive
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.http.errors import translate_errors
from codabench_operator.gateway.http.files import inside, send_file
from codabench_operator.gateway.http.history_api import NAMES, HistoryApi
from codabench_operator.kube import admin
from codabench_operator.protocol import OUTPUT_FILES, RECORD, REMOVED

_RUN = "submissions/{name}/{run}"


def admin_app(context: Context, control_map: str) -> web.Application:
    archive = context.archive

    async def runs(request: web.Request) -> web.Response:
        name = request.match_info["name"]
        inside(archive.root, name)  # A name must not lead out of the archive.
        return web.json_response([run.dump() for run in await asyncio.to_thread(_summaries, archive, name)])

    def run_of(request: web.Request) -> Path:
        return inside(archive.root, "submissions/{name}/{run}".format_map(request.match_info))

    async def note_reading(request: web.Request) -> None:
        live = context.store.get(request.match_info["name"])
        is_live = live and archive.folder(live) == run_of(request)
        submission = live if live and is_live else await asyncio.to_thread(read_submission, run_of(request))
        await context.journal.note_reading(submission, request[admin.USER])

    async def file(request: web.Request) -> web.StreamResponse:
        run = run_of(request)
        path = request.match_info["path"]
        if path not in (RECORD, REMOVED) and inside(run, path).is_file():
            await note_reading(request)
        return await send_file(request, run, path)

    async def files(request: web.Request) -> web.Response:
        if not (run := run_of(request)).is_dir():
            raise web.HTTPNotFound(text="The archive has no such run.")
        found = sorted(path for path in run.rglob("[!.]*") if path.is_file())
        return web.json_response([{"path": str(it.relative_to(run)), "size": file_size(it)} for it in found])

    async def stored(request: web.Request) -> web.Response:
        sha256 = request.match_info["sha256"]
        path = archive.stored(sha256)
        if request.method == "PUT":
            if request.content_length is None:
                raise web.HTTPLengthRequired
            await archive.keep(path, request.content.iter_any(), request.content_length, sha256)
        elif not path.exists():
            raise web.HTTPNotFound
        path.touch()  # pruning spares a recent zip, which leaves time to create its Submission
        return web.Response()

    async def predictions(request: web.Request) -> web.Response:
        kept = run_of(request) / OUTPUT_FILES["predictions"]
        if not kept.is_file():
            raise web.HTTPNotFound(text="The archive has no predictions of that run.")
        if why := await asyncio.to_thread(why_inexact, kept):
            return web.json_response({"inexact": why})
        await note_reading(request)
        return web.json_response({"sha256": await archive.store_copy(kept)})

    async def receipt(request: web.Request) -> web.Response:
        run = run_of(request)
        entries = await context.journal.entries(str(run.relative_to(archive.root)))
        return web.json_response([] if read_removal(run).receipt else [entry.dump() for entry in entries])

    async def stops(request: web.Request) -> web.Response:
        """Answers once these Submissions send nothing that they may no longer send."""
        for name in NAMES.validate_json(await request.read()):
            if name in context.store:
                await context.store.reload(context.kube, name)
            await context.transfers.stop(name)
        return web.json_response(None)

    async def space(_: web.Request) -> web.Response:
        outputs = {"outputBytes": archive.output_bytes, "outputQuota": archive.output_quota}
        return web.json_response({"format": FORMAT, "size": archive.size, "free": archive.free, **outputs})

    async def settings(_: web.Request) -> web.Response:
        # A key that the values leave out stays out, since a network mode counts only where it is given.
        return web.json_response(text=context.settings.model_dump_json(by_alias=True, exclude_unset=True))

    async def control(_: web.Request) -> web.Response:
        return web.json_response(context.control.control.dump())

    app = admin.admin_app(context.kube)
    app.middlewares.append(translate_errors)
    app.router.add_get("/v1/runs/{name}", runs)
    app.router.add_get(f"/v1/files/{_RUN}/", files)
    app.router.add_get(f"/v1/files/{_RUN}/{{path:.+}}", file)
    app.router.add_get(f"/v1/receipts/{_RUN}", receipt)
    app.router.add_post("/v1/stops", stops)
    app.router.add_head("/v1/stored/{sha256:[0-9a-fA-F]{64}}", stored)
    app.router.add_put("/v1/stored/{sha256:[0-9a-fA-F]{64}}", stored)
    app.router.add_post(f"/v1/predictions/{_RUN}", predictions)
    app.router.add_get("/v1/archive", space)
    app.router.add_get("/v1/settings", settings)
    app.router.add_get("/v1/control", control)
    app.router.add_routes(HistoryApi(context, control_map).routes())
    return app


def _summaries(archive: Archive, name: str) -> list[RunSummary]:
    """Reads the runs of one name from their folders, oldest first, so it needs no index."""
    found = []
    for run in archive.runs(name):
        # A record may have been pruned just now, cut short by a power failure, or edited.
        with suppress(OSError, ValueError):
            found.append((RunSummary.of(read_submission(run), live=False), run.stat().st_mtime))
    return [summary for summary, _ in sorted(found, key=lambda pair: (pair[0].created, pair[1]))]
