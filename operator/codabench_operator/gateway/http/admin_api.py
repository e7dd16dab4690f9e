"""The HTTP API for `kubectl codabench`. It listens on loopback, so access requires `pods/portforward`."""

import asyncio
from contextlib import suppress
from pathlib import Path

from aiohttp import web

from codabench_operator.api.base import Json
from codabench_operator.gateway.archive import FORMAT, Archive, file_size
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.http.errors import translate_errors
from codabench_operator.gateway.http.files import inside, send_file
from codabench_operator.gateway.http.history_api import HistoryApi
from codabench_operator.protocol import OUTPUT_FILES
from codabench_operator.service.process import refuse_browsers


def admin_app(context: Context, control_map: str) -> web.Application:
    archive = context.archive

    async def runs(request: web.Request) -> web.Response:
        name = request.query.get("name", "")
        inside(archive.root, name)  # raises for a name that would leave the archive
        return web.json_response(await asyncio.to_thread(_summaries, archive, name))

    async def files(request: web.Request) -> web.StreamResponse:
        relative = f"submissions/{request.match_info['path']}"
        if not relative.endswith("/"):
            return await send_file(request, archive.root, relative)
        run = inside(archive.root, relative)
        if not run.is_dir() or relative.count("/") != 3:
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
        run = inside(archive.root, "submissions/{name}/{run}".format_map(request.match_info))
        kept = run / OUTPUT_FILES["predictions"]
        if not kept.is_file():
            raise web.HTTPNotFound(text="The archive has no predictions of that run.")
        return web.json_response({"sha256": await archive.store_copy(kept)})

    async def space(_: web.Request) -> web.Response:
        outputs = {"outputBytes": archive.output_bytes, "outputQuota": archive.output_quota}
        return web.json_response({"format": FORMAT, "size": archive.size, "free": archive.free, **outputs})

    async def settings(_: web.Request) -> web.Response:
        # A key that the values leave out stays out, since a network mode counts only where it is given.
        return web.json_response(text=context.settings.model_dump_json(by_alias=True, exclude_unset=True))

    app = web.Application(middlewares=[refuse_browsers, translate_errors], client_max_size=16 << 20)
    app.router.add_get("/v1/runs", runs)
    app.router.add_get("/v1/files/submissions/{path:.+}", files)
    app.router.add_head("/v1/stored/{sha256:[0-9a-fA-F]{64}}", stored)
    app.router.add_put("/v1/stored/{sha256:[0-9a-fA-F]{64}}", stored)
    app.router.add_post("/v1/predictions/submissions/{name}/{run}", predictions)
    app.router.add_get("/v1/archive", space)
    app.router.add_get("/v1/settings", settings)
    app.router.add_routes(HistoryApi(context, control_map).routes())
    return app


def _summaries(archive: Archive, name: str) -> list[Json]:
    found = []
    for run in archive.runs(name):
        # A record may have been pruned just now, cut short by a power failure, or edited.
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            found.append((_summary(archive, run), run.stat().st_mtime))
    return [summary for summary, _ in sorted(found, key=lambda pair: (pair[0]["created"], pair[1]))]


def _summary(archive: Archive, run: Path) -> Json:
    record = archive.read_record(run)
    metadata, status = record["metadata"], record["status"]
    return {
        "path": str(run.relative_to(archive.root)),
        "created": metadata["creationTimestamp"],
        "completed": status.get("completionTime"),
        **{key: metadata[key] for key in ("name", "uid", "labels")},
        **{key: status.get(key) for key in ("phase", "reason", "node", "scores", "scoreCount")},
    }
