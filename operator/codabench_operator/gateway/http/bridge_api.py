"""The HTTP API for the bridge: it serves the logs that the policy releases, and accepts receipt entries."""

from contextlib import nullcontext
from pathlib import Path

from aiohttp import web
from pydantic import TypeAdapter

from codabench_operator.admin_api.audit import Sending
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.receipt import Outcome
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.archive.files import file_size, read_submission
from codabench_operator.gateway.archive.many_scores import all_scores
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.http.access import has_bearer_token
from codabench_operator.gateway.http.errors import translate_errors
from codabench_operator.gateway.http.files import send_file
from codabench_operator.kube import bridge_token
from codabench_operator.protocol import LogPath


def bridge_app(context: Context, reader: bridge_token.Reader) -> web.Application:
    entries = TypeAdapter(list[Sending])

    async def submission_of(request: web.Request) -> Submission:
        if not has_bearer_token(request, reader.token):
            await reader.refresh()
        if not has_bearer_token(request, reader.token):
            raise web.HTTPUnauthorized(text="This needs the bridge's token.")
        name = request.match_info["name"]
        submission = context.store.get(name) or await context.store.refresh(context.kube, name)
        # The bridge may send its final report after the Submission was deleted.
        if not submission and (runs := context.archive.runs(name)):
            submission = read_submission(max(runs))
        if not submission:
            raise web.HTTPNotFound(text="There is no such Submission.")
        return submission

    async def log_folder(request: web.Request) -> Path:
        submission = await submission_of(request)
        if submission.permission(Output.LIVE_LOG, context.settings) is not Permission.SEND:
            raise web.HTTPForbidden(text="The policy keeps this Submission's logs in the cluster.")
        return context.archive.folder(submission)

    async def outgoing_scores(submission: Submission) -> dict[str, float]:
        return submission.outgoing_scores(await all_scores(context.archive, submission), context.settings)

    async def logs(request: web.Request) -> web.Response:
        folder = await log_folder(request)
        found = []
        for path in sorted(folder.glob("*/*")):
            log = LogPath.parse(str(path.relative_to(folder)))
            if log and log.program:
                found.append({**log._asdict(), "size": file_size(path)})
        return web.json_response(found)

    async def log(request: web.Request) -> web.StreamResponse:
        folder = await log_folder(request)
        log = LogPath.parse(request.match_info["path"])
        if not log or not log.program:
            raise web.HTTPNotFound(text="That is not a program's log.")
        return await send_file(request, folder, log.path)

    async def scores(request: web.Request) -> web.StreamResponse:
        submission = await submission_of(request)
        if submission.permission(Output.SCORES, context.settings) is not Permission.SEND:
            raise web.HTTPForbidden(text="The policy keeps this Submission's scores in the cluster.")
        if not submission.status.scores_path:
            raise web.HTTPServiceUnavailable(text="The gateway has not heard of these scores yet.")
        if not (context.archive.folder(submission) / submission.status.scores_path).exists():
            raise web.HTTPNotFound(text="The archive has lost these scores.")
        async with context.large_parse:
            return web.json_response(await outgoing_scores(submission))

    async def receipt(request: web.Request) -> web.Response:
        submission = await submission_of(request)
        given = entries.validate_json(await request.read())
        has_scores = [it for it in given if it.output is Output.SCORES and it.outcome is not Outcome.WITHHELD]
        async with context.large_parse if has_scores and submission.status.score_count else nullcontext():
            for entry in has_scores:
                entry.scores = await outgoing_scores(submission)
            await context.journal.note(submission, *given)
        return web.Response(status=204)

    app = web.Application(middlewares=[translate_errors])
    prefix = "/v1/submissions/{name:[a-z0-9][-a-z0-9.]*}"
    app.router.add_get(f"{prefix}/logs", logs)
    app.router.add_get(prefix + "/logs/{path:.+}", log)
    app.router.add_get(f"{prefix}/scores", scores)
    app.router.add_post(f"{prefix}/receipt", receipt)
    return app
