"""A program's calls to its queue's services. Each is checked, counted and recorded before it leaves."""

import hashlib
import re
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from datetime import datetime

import aiohttp
from aiohttp import web
from yarl import URL

from codabench_operator.admin_api.audit import UNCONFIRMED, Sending
from codabench_operator.api.base import now
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.receipt import Outcome, ReceiptEntry
from codabench_operator.api.reports import Hint, Remark, StageResult
from codabench_operator.api.submission import Submission
from codabench_operator.config.services import Service
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.remote.transfer_errors import TransferError
from codabench_operator.gateway.services.relaying import below, pass_back, read_key, refusal, without
from codabench_operator.protocol import Caller, Stage, listed_stage
from codabench_operator.reasons import Fault

MAX_COUNTED = 2000
OVER_BUDGET = "The program had used up its calls."
NO_ANSWER = "The service did not answer: "
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
# Other headers could change the path, the method, or whose key it is.
_TO_SERVICE = re.compile(
    "accept|accept-language|content-(type|length|encoding)|user-agent|idempotency-key|openai-beta|anthropic-.*|mcp-.*",
    re.I,
)
_TO_PROGRAM = re.compile(
    "content-(type|length|encoding)|cache-control|retry-after(-ms)?|(x-)?request-id|x-should-retry|mcp-.*",
    re.I,
)


class ServiceCalls:
    """Relays calls. The audit log is what counts them, so a budget outlasts the gateway."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._counts: OrderedDict[tuple[str, Caller], int] = OrderedDict()

    async def relay(
        self,
        request: web.Request,
        submission: Submission,
        caller: Caller,
        is_running: Callable[[Submission], bool],
    ) -> web.StreamResponse:
        context, name = self._context, caller.service
        service = context.settings.services(submission, caller.stage, caller.role).get(name)
        if not service:
            return refusal(403, "not_allowed", f"This program may not call the service {name}.")
        url = below(service.url, request.raw_path.removeprefix("/-"))
        if not url or request.method not in METHODS:
            return refusal(403, "not_allowed", f"A call must stay below the URL of the service {name}.")
        output = Output.ON_SITE_CALL if service.on_site else Output.SERVICE_CALL

        def may_leave() -> bool:
            latest = context.store.get(submission.name)
            if not latest or latest.metadata.uid != submission.metadata.uid:
                return False
            return is_running(latest) and latest.permission(output, context.settings) is Permission.SEND

        stage = listed_stage(caller.stage, caller.role)
        entry = Sending(
            output=output, name=name, stage=stage, outcome=Outcome.WITHHELD, host=url.host or "", time=now()
        )
        if not may_leave():
            await context.journal.note(submission, entry.ended(Outcome.WITHHELD, "The policy forbids it."))
            return refusal(403, "not_allowed", _forbidden(name))
        if not await self._take_from_budget(submission, caller, service.max_requests):
            await context.journal.note(submission, entry.ended(Outcome.WITHHELD, OVER_BUDGET))
            return refusal(429, "budget_exceeded", _over_budget(name, service))
        entry.outcome, entry.why, entry.pending = Outcome.FAILED, UNCONFIRMED, True
        entry.bytes = request.content_length or 0
        await context.journal.note(submission, entry)
        exchange = _Exchange(context, request, service, url)
        try:
            await context.transfers.run(submission.name, exchange.run(submission), may_leave)
            outcome, why = Outcome.SENT, ""
        except TransferError as error:
            outcome, why = Outcome.FAILED, f"{NO_ANSWER if may_leave() else ''}{error}"
        await context.journal.note(submission, exchange.measured(entry.ended(outcome, why)))
        if exchange.response.prepared:
            return exchange.response
        return refusal(
            502, "bad_gateway", f"The call to the service {name} failed: {why.removeprefix(NO_ANSWER)}"
        )

    async def _take_from_budget(self, submission: Submission, caller: Caller, budget: int) -> bool:
        key = submission.metadata.uid, caller
        if key not in self._counts:
            entries = await self._entries(submission, caller.stage, caller.role, caller.service)
            made = {entry.time for entry in entries if entry.outcome is not Outcome.WITHHELD}
            self._counts.setdefault(key, len(made))
        self._counts[key] += 1
        self._counts.move_to_end(key)
        if len(self._counts) > MAX_COUNTED:
            self._counts.popitem(last=False)
        return self._counts[key] <= budget

    async def _entries(
        self, submission: Submission, stage: Stage, role: str, name: str
    ) -> list[ReceiptEntry]:
        """Returns a program's calls to one service, in the stage's latest attempt."""
        report = submission.status.report(stage)
        started: datetime = (report and report.start_time) or now()
        return [
            entry
            for entry in await self._context.journal.entries(submission.archive_path)
            if entry.output in (Output.SERVICE_CALL, Output.ON_SITE_CALL)
            and (entry.name, entry.stage) == (name, listed_stage(stage, role))
            and entry.time >= started
        ]

    async def explain(self, submission: Submission, stage: Stage, result: StageResult) -> None:
        """Adds to a stage's result what went wrong with its calls, which a program may have passed over."""
        for role in submission.roles(stage):
            for name, service in self._context.settings.services(submission, stage, role).items():
                whys = {entry.why for entry in await self._entries(submission, stage, role, name)}
                if any(why.startswith(NO_ANSWER) or why == UNCONFIRMED for why in whys):
                    message = f"A call to the service {name} was not answered in full."
                    result.notes.append(Remark(message=message))
                if any(why.startswith(NO_ANSWER) for why in whys):
                    result.hints.insert(0, Hint(message=message, fault=Fault.CLUSTER, decisive=True))
                if OVER_BUDGET in whys:
                    result.notes.append(Remark(message=_over_budget(name, service)))
                if "The policy forbids it." in whys:
                    result.notes.append(Remark(message=_forbidden(name)))
                    result.hints.insert(
                        0, Hint(message=_forbidden(name), fault=Fault.ORGANIZER, decisive=True)
                    )


def _forbidden(name: str) -> str:
    return f"The policy of this run allows no call to the service {name}, since that is not on the site."


def _over_budget(name: str, service: Service) -> str:
    return f"The budget of {service.max_requests:,} calls to the service {name} is used up."


class _Exchange:
    """One request and its answer, each of which is streamed."""

    def __init__(self, context: Context, request: web.Request, service: Service, url: URL) -> None:
        self._context, self._request, self._service, self._url = context, request, service, url
        self._headers = {name: it for name, it in request.headers.items() if _TO_SERVICE.fullmatch(name)}
        # The program chooses the path and these headers too, so they count as sent.
        self._sent = len(url.raw_path_qs) + sum(len(name) + len(it) for name, it in self._headers.items())
        self._received = 0
        self._digest = hashlib.sha256()
        self.response = web.StreamResponse()

    def measured(self, entry: Sending) -> Sending:
        entry.bytes, entry.received_bytes, entry.sha256 = self._sent, self._received, self._digest.hexdigest()
        return entry

    async def run(self, submission: Submission) -> None:
        request, service, headers = self._request, self._service, self._headers
        if key := await read_key(self._context, submission, service.key_from):
            headers |= {service.key_header: key} if service.key_header else {"Authorization": f"Bearer {key}"}
        body = self._body() if request.body_exists else None
        async with self._context.egress.call(
            request.method, self._url, headers, body, direct=service.on_site
        ) as reply:
            if 300 <= reply.status < 400:
                raise TransferError(f"{self._url.host} answered with a redirect, which is not followed.")
            self.response.set_status(reply.status)
            passed = {name: it for name, it in reply.headers.items() if _TO_PROGRAM.fullmatch(name)}
            passed = {name: it for name, it in passed.items() if not key or key not in it}
            blocks = without(key.encode(), self._answer(reply)) if key else self._answer(reply)
            await pass_back(request, self.response, passed, blocks)

    async def _body(self) -> AsyncIterator[bytes]:
        async for block in self._request.content.iter_any():
            self._sent += len(block)
            self._digest.update(block)
            yield block

    async def _answer(self, reply: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        async for block in reply.content.iter_any():
            self._received += len(block)
            yield block
