"""The HTTP API for runners. Every route is scoped to one attempt of one stage of one Submission."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from typing import cast

from aiohttp import web
from pydantic import Field

from codabench_operator.api.base import Model, now
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.reports import Report, StageResult
from codabench_operator.api.status import StageState, Status
from codabench_operator.api.submission import Submission
from codabench_operator.gateway import metrics
from codabench_operator.gateway.archive import many_scores
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.http.access import Tokens, one_request_only
from codabench_operator.gateway.http.errors import translate_errors
from codabench_operator.gateway.http.plans import plan
from codabench_operator.gateway.http.run_call import Call
from codabench_operator.gateway.http.run_uploads import RunUploads
from codabench_operator.gateway.outputs.uploads import Artifacts
from codabench_operator.gateway.services.calls import ServiceCalls
from codabench_operator.gateway.sources import downloads
from codabench_operator.gateway.sources.outages import Outages
from codabench_operator.gateway.status_writer import AttemptSuperseded, report_of
from codabench_operator.protocol import OUTPUTS, LogPath, OutputName, SourceName, Stage
from codabench_operator.quantities import amount
from codabench_operator.service.logs import current_submission

PROCESS = uuid.uuid4().hex
MAX_BODY = 2 << 20
MAX_SCORING_RESULT = 100 << 20  # JSON can take three times the 32 MiB of a scores file.
CUT_NOTICE = 1024
READ_BUFFER = 1 << 19  # A large output costs less CPU time in large blocks.
HOLD_SECONDS = 20
READ_SECONDS = 60  # A large result keeps the others waiting for no longer.


class _Progress(Model):
    """The progress fields in the body of a `start` or `result` request."""

    submission_md5: str | None = Field(None, pattern="^[0-9a-f]{32}$")
    logs_saved: bool = False


class _Saved(Model):
    """The body of a `saved` request: whether the logs and outputs are safe outside the workspace."""

    logs: bool
    outputs: bool | None = None


def _has_begun(submission: Submission, stage: Stage, attempt: int) -> bool:
    current = submission.status.stages.get(stage)
    return current is not None and current.attempt >= attempt


def _expects_scoring_pod(submission: Submission) -> bool:
    status = submission.status
    ingestion, scoring = status.latest(Stage.INGESTION), status.latest(Stage.SCORING)
    if status.phase.final or not ingestion or ingestion.failure:
        return False
    if scoring:
        return not (scoring.schedule_time or scoring.blocked or status.report(Stage.SCORING))
    return bool(submission.spec.scoring) or submission.from_codabench


class RunApi:
    """The routes and handlers of the run port."""

    def __init__(self, context: Context, outages: Outages, calls: ServiceCalls) -> None:
        self._context, self._outages, self._calls = context, outages, calls
        self._tokens = Tokens(context)
        self._uploads = RunUploads(context)

    def app(self) -> web.Application:
        app = web.Application(
            client_max_size=MAX_BODY,
            middlewares=[translate_errors],
            handler_args={"read_bufsize": READ_BUFFER},
        )
        app.on_response_prepare.append(one_request_only)
        output = "{output:predictions|scoringOutput|detailedResults}"
        for method, path, handler in [
            ("GET", "plan", self._plan),
            ("GET", "process", self._process),
            ("GET", "sources/{source}", self._source),
            ("POST", "sources/{source}", self._uploads.offer),
            ("PUT", "sources/{source}", self._uploads.take),
            ("PUT", "exposed", self._exposed),
            ("DELETE", "exposed", self._exposed),
            ("POST", "prepared", self._prepared),
            ("POST", "start", self._start),
            ("PUT", "logs/{folder}/{file}", self._log),
            ("POST", f"outputs/{output}", self._uploads.offer),
            ("PUT", f"outputs/{output}", self._uploads.take),
            ("PUT", f"archive/{output}", self._uploads.archive),
            ("POST", "fetched", self._uploads.make_room_for_fetched),
            ("PUT", "fetched/{part:models|packages}", self._uploads.take_fetched),
            ("POST", "result", self._result),
            ("GET", "successor", self._successor),
            ("GET", "unsaved", self._unsaved),
            ("POST", "saved", self._saved),
        ]:
            prefix = "/v1/runs/{name}/{stage:" + "|".join(Stage) + r"}/{attempt:\d{1,4}}"
            app.router.add_route(method, f"{prefix}/{path}", self._authorized(handler))
        return app

    def _authorized(
        self, handler: Callable[[Call], Awaitable[object]]
    ) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
        async def handle(request: web.Request) -> web.StreamResponse:
            name = request.match_info["name"]
            stage = Stage(request.match_info["stage"])
            submission = await self._tokens.check(request, name, stage)
            current_submission.set(name)
            attempt = int(request.match_info["attempt"])
            # A pod that was started ahead may check its network meanwhile.
            if not _has_begun(submission, stage, attempt) and handler != self._process:
                submission = await self._once_begun(submission, stage, attempt)
            answer = await handler(Call(request, submission, stage, attempt))
            return answer if isinstance(answer, web.StreamResponse) else web.json_response(answer)

        return handle

    async def _once_begun(self, submission: Submission, stage: Stage, attempt: int) -> Submission:
        """Holds back the runner of a pod that was started ahead, until ingestion's containers have ended."""
        store, ahead = self._context.store, submission.status.scoring_ahead
        with suppress(TimeoutError):
            async with asyncio.timeout(HOLD_SECONDS):
                while ahead and (latest := store.get(submission.name)):
                    if latest.metadata.uid == submission.metadata.uid and _has_begun(latest, stage, attempt):
                        return latest
                    await store.next_change(submission.name)
        raise web.HTTPServiceUnavailable(text="The gateway has not heard of this attempt yet.")

    async def _update_report(self, call: Call, change: Callable[[Status, Report], None]) -> None:
        def apply(status: Status) -> None:
            report = report_of(status, call.stage, call.attempt)
            pod = call.request.headers.get("Pod-Uid")
            if report.pod_uid not in (None, pod):
                raise AttemptSuperseded
            report.pod_uid = pod
            change(status, report)

        await self._context.status_writer.write(call.submission, apply)

    async def _plan(self, call: Call) -> object:
        running = "saving" not in call.request.query
        call.require_current(running=running)
        if running:
            self._require_policy_applied(call.submission)
        return plan(call.submission, call.stage, self._context.settings)

    def _require_policy_applied(self, submission: Submission) -> None:
        """Holds back a pod that was created under an older policy, until the controller replaces it."""
        if submission.status.policy not in (None, submission.policy(self._context.settings)):
            raise web.HTTPServiceUnavailable(text="The controller has yet to apply the present policy.")

    async def _process(self, call: Call) -> str:
        """Returns an id that changes whenever the gateway may have been missing from its Service.

        The runner's isolation probe cannot reach the gateway during such a gap, so it proves nothing then.
        """
        return f"{PROCESS}-{self._context.archive.state_changes}"

    async def _source(self, call: Call) -> web.StreamResponse:
        call.require_current()
        name = cast(SourceName, call.request.match_info["source"])
        if name not in call.submission.sources(call.stage):
            raise web.HTTPForbidden(text="This stage has no such source.")
        return await downloads.stream(
            self._context, self._outages, call.request, call.submission, stage=call.stage, name=name
        )

    async def _exposed(self, call: Call) -> None:
        def change(_: Status, report: Report) -> None:
            report.exposed = call.request.method == "PUT"

        await self._update_report(call, change)

    async def _prepared(self, call: Call) -> None:
        def change(_: Status, report: Report) -> None:
            report.prepared_time = report.prepared_time or now()

        await self._update_report(call, change)

    async def _start(self, call: Call) -> None:
        progress = _Progress.model_validate_json(await call.request.read())

        def change(status: Status, report: Report) -> None:
            current = status.stages[call.stage]
            if status.phase.final or current.state is StageState.ENDED:
                raise AttemptSuperseded
            if current.blocked:
                raise web.HTTPServiceUnavailable(text="The Submission waits for a turn.")
            report.start_time = now()  # a retry overwrites it: programs start only once a call is answered
            status.gateway.submission_md5 = progress.submission_md5 or status.gateway.submission_md5

        self._require_policy_applied(call.submission)
        await self._update_report(call, change)
        for name in OUTPUTS[call.stage]:  # an earlier attempt may have left outputs
            self._context.archive.discard(self._context.archive.output(call.submission, name))

    async def _log(self, call: Call) -> dict[str, int]:
        """Answers with the log's size, and with whether output may still be copied to the pod's log."""
        archive = self._context.archive
        offset = int(call.request.query.get("offset", "0"))
        data = await call.request.read()
        path = archive.folder(call.submission) / self._writable_log(call, offset, len(data)).path
        mirror = call.submission.permission(Output.POD_LOG, self._context.settings) is Permission.SEND
        return {"size": await archive.append(path, offset, data), "mirror": mirror}

    def _writable_log(self, call: Call, offset: int, size: int) -> LogPath:
        """Returns the log that the request names, if the caller may write that byte range of it."""
        info = call.request.match_info
        if not (log := LogPath.parse(f"{info['folder']}/{info['file']}")):
            raise web.HTTPNotFound(text="That is not the name of a log.")
        # An open stage's log leaves under every policy, so only that stage may write to it.
        if log.stage.position > call.stage.position or (log.stage.is_open and log.stage is not call.stage):
            raise web.HTTPForbidden(text="That is another stage's log.")
        latest = call.submission.status.stages.get(log.stage)
        if not latest or log.attempt > latest.attempt:
            raise web.HTTPForbidden(text="There has been no such attempt.")
        if not 0 <= offset <= amount(self._context.settings.limits.log_size) + CUT_NOTICE - size:
            raise web.HTTPForbidden(text="The log is longer than limits.logSize.")
        return log

    async def _result(self, call: Call) -> None:
        is_small = (call.request.content_length or MAX_BODY) < MAX_BODY
        async with nullcontext() if is_small else self._context.large_parse:
            result, progress = await self._read_result(call)
        await self._calls.explain(call.submission, call.stage, result)
        first = not call.submission.status.result(call.stage)
        if progress.logs_saved and result.programs:
            artifacts = await Artifacts.of(self._context, call.submission)
            await artifacts.withhold_logs(call.stage, final=False)

        def change(status: Status, report: Report) -> None:
            report.result = report.result or result
            report.result_time = report.result_time or now()
            report.logs_saved = progress.logs_saved
            status.gateway.submission_md5 = progress.submission_md5 or status.gateway.submission_md5

        await self._update_report(call, change)
        report = call.submission.status.report(call.stage)
        if first and report and report.datasets:
            lookups = len(report.datasets.keys() & call.submission.sources(call.stage).keys())
            metrics.CACHE_LOOKUPS.labels("hit").inc(result.cache_hits)
            metrics.CACHE_LOOKUPS.labels("miss").inc(max(lookups - result.cache_hits, 0))

    async def _read_result(self, call: Call) -> tuple[StageResult, _Progress]:
        """Returns a result that is small enough for a status, and keeps nothing else of the body."""
        limit = MAX_SCORING_RESULT if call.stage is Stage.SCORING else MAX_BODY
        async with asyncio.timeout(READ_SECONDS):
            body = await call.request.clone(client_max_size=limit).read()
        result, progress = StageResult.model_validate_json(body), _Progress.model_validate_json(body)
        call.require_current(running=False)
        await many_scores.move_to_archive(self._context.archive, call.submission, call.attempt, result)
        return result, progress

    async def _successor(self, call: Call) -> None:
        """Answers once scoring's pod has the node or cannot get it, or after a while."""
        store, name = self._context.store, call.submission.name
        with suppress(TimeoutError):
            async with asyncio.timeout(HOLD_SECONDS):
                while (latest := store.get(name)) and _expects_scoring_pod(latest):
                    await store.next_change(name)

    async def _unsaved(self, call: Call) -> list[OutputName]:
        """Lists the outputs that exist but are neither uploaded nor in the archive."""
        unsaved = []
        artifacts = await Artifacts.of(self._context, call.submission)
        for stage in call.submission.stages_with_outputs():
            for name in OUTPUTS[stage]:
                artifact = artifacts.output(name)
                if not artifact.path.exists() and not artifact.sent:
                    unsaved.append(name)
        return unsaved

    async def _saved(self, call: Call) -> None:
        saved = _Saved.model_validate_json(await call.request.read())

        def change(status: Status) -> None:
            for stage in status.stages:
                if not status.logs_saved(stage):  # its logs may have grown since they were uploaded
                    status.gateway.deliveries.pop(stage, None)
            report_of(status, call.stage, call.attempt).logs_saved = saved.logs
            for stage in list(Stage)[: call.stage.position]:  # A runner also ships the earlier stages' logs.
                if earlier := status.report(stage):
                    earlier.logs_saved |= saved.logs
            if saved.outputs is not None:
                status.gateway.outputs = "Saved" if saved.outputs else "InWorkspace"

        await self._context.status_writer.write(call.submission, change)
