"""The HTTP API for programs. A runner's relay signs each call, which holds only while its attempt runs."""

from functools import partial

from aiohttp import web

from codabench_operator.api.status import StageState
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.http.access import Tokens, one_request_only
from codabench_operator.gateway.http.errors import translate_errors
from codabench_operator.gateway.services.calls import ServiceCalls
from codabench_operator.gateway.services.mirrors import Mirror
from codabench_operator.gateway.services.relaying import refusal
from codabench_operator.protocol import CALLER_HEADER, SETUP_PARTS, Caller
from codabench_operator.service.logs import current_submission


def _is_running(caller: Caller, submission: Submission) -> bool:
    current, report = submission.status.latest(caller.stage), submission.status.report(caller.stage)
    if not (current and report) or current.attempt != caller.attempt:
        return False
    return current.state is not StageState.ENDED and bool(report.start_time) and not report.result


def service_app(context: Context, calls: ServiceCalls) -> web.Application:
    tokens = Tokens(context)

    async def handle(request: web.Request) -> web.StreamResponse:
        submission, caller = await tokens.check_caller(request.headers.get(CALLER_HEADER, ""))
        current_submission.set(submission.name)
        if not _is_running(caller, submission):
            return refusal(410, "not_running", "This attempt is over.")
        for part in SETUP_PARTS:
            if caller.role == part and (server := context.settings.setup_rules(submission).server(part)):
                return await Mirror(context, request, server).answer(submission)
        return await calls.relay(request, submission, caller, partial(_is_running, caller))

    app = web.Application(middlewares=[translate_errors], handler_args={"auto_decompress": False})
    app.on_response_prepare.append(one_request_only)
    app.router.add_route("*", "/-{rest:.*}", handle)
    return app
