"""A stand-in for Codabench's API and websocket, with faults to order: v1.25, or v1.38 for a `newer` row."""

import asyncio
import json
import math
import threading
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from urllib.parse import parse_qsl

from aiohttp import web

from tests.support.codabench_wire import Certificates, Received, Server

ENDS = ("Finished", "Failed", "Cancelled")
STATUSES = ("Submitting", "Submitted", "Preparing", "Running", "Scoring", *ENDS)
IN_REVIEW = "Awaiting validation"


class Fault(Enum):
    ERROR = auto()  # 500, with no effect
    LOST_REQUEST = auto()  # the connection drops, with no effect
    LOST_REPLY = auto()  # the connection drops after the effect
    HELD_REPLY = auto()  # the effect, and then silence for as long as the client waits
    LOST_WRITE = auto()  # a good reply, but a concurrent save puts the old status back
    HALF_STORED = auto()  # 500 after the first score, which a newer server takes back
    THROTTLED = auto()  # 429 with Retry-After, and no effect


@dataclass
class Row:
    """One submission on the server."""

    id: int
    participant: int
    queue_scoring: Callable[[], object]
    columns: tuple[str, ...] = ("accuracy",)
    hidden_columns: tuple[str, ...] = ()
    """These of the columns are left out of every reply."""
    phase: int = 1
    newer: bool = False
    tasks: list["Row"] = field(default_factory=list, repr=False, compare=False)
    """In a phase with several tasks, these are the rows of the same entry, this one included."""
    secret: uuid.UUID = field(default_factory=uuid.uuid4)

    status: str = "Submitted"
    details: str | None = None
    md5: str | None = None
    hostnames: dict[str, str] = field(default_factory=dict)
    scores: list[tuple[str, float]] = field(default_factory=list)
    appended: list[tuple[str, str]] = field(default_factory=list)
    """Each text that a status call had the server add to a log, with that log's name."""
    on_leaderboard: bool = False
    deleted: bool = False
    soft_deleted: bool = False
    """A participant deleted it. The row stays and takes writes, but every reply about it is a 500."""

    faults: dict[str, list[Fault]] = field(default_factory=dict)
    """For the next requests of each kind: a status, `check`, `details` or `scores`."""
    down: bool = False
    """Answer 503 for this submission."""
    deaf: bool = False
    """Refuse its websocket."""
    before_saving: Callable[[str], Awaitable[object]] | None = None
    """A PATCH awaits this with its kind, after it has loaded the row and before it saves all of it."""

    received: list[Received] = field(default_factory=list)
    history: list[str] = field(default_factory=list)
    """The statuses and `scores` that took effect, in order."""

    @property
    def frames(self) -> list[dict[str, str]]:
        """The frames of the live log."""
        return [frame for frame in self._all_frames() if not _explains_wait(frame)]

    @property
    def wait_notices(self) -> list[str]:
        return [frame["message"] for frame in self._all_frames() if _explains_wait(frame)]

    def _all_frames(self) -> list[dict[str, str]]:
        return [json.loads(each.body) for each in self.received if each.what == "frame"]

    def requests(self, kind: str) -> int:
        return sum(each.what == kind for each in self.received)

    def reset(self) -> None:
        """What a newer server does for a re-run."""
        self.secret, self.status, self.details = uuid.uuid4(), "Submitted", None
        self.scores, self.hostnames, self.on_leaderboard = [], {}, False


def _explains_wait(frame: dict[str, str]) -> bool:
    return frame.get("message", "").startswith(
        ("The compute worker is busy.", "The host of the compute worker has")
    )


class Api(Server):
    def __init__(self, certificates: Certificates | None = None) -> None:
        super().__init__(certificates)
        self.rows: dict[int, Row] = {}
        self.gates: dict[str, threading.Event] = {}

    def app(self) -> web.Application:
        app = web.Application(client_max_size=1 << 26)
        app.router.add_patch(r"/api/submissions/{id:\d+}/", self._patch)
        app.router.add_post(r"/api/upload_submission_scores/{id:\d+}/", self._post_scores)
        app.router.add_get(r"/submission_input/{participant:\d+}/{id:\d+}/{secret}/", self._websocket)
        app.router.add_get("/gates/{name}", self._gate)
        return app

    async def _gate(self, request: web.Request) -> web.Response:
        """No part of Codabench: it lets a program wait until its test says go."""
        while not self.gates[request.match_info["name"]].is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return web.Response()

    async def _patch(self, request: web.Request) -> web.Response:
        fields = dict(parse_qsl(await request.text(), keep_blank_values=True))
        kind = fields.get("status", "details" if "status_details" in fields else "check")
        return await self._serve(request, kind, fields.get("secret"), lambda row, _: _update(row, fields))

    async def _post_scores(self, request: web.Request) -> web.Response:
        body = await request.json()
        return await self._serve(
            request, "scores", body["secret"], lambda row, fault: _store(row, body["scores"], fault)
        )

    async def _serve(
        self,
        request: web.Request,
        kind: str,
        secret: str | None,
        effect: Callable[[Row, Fault | None], web.Response],
    ) -> web.Response:
        row = self.rows.get(int(request.match_info["id"]))
        if row:
            row.received.append(Received(kind, await request.read()))
        if not row or row.deleted:
            return web.json_response({"detail": "There is no such submission."}, status=404)
        if row.down:
            return web.Response(status=503, text="<h1>Maintenance</h1>")
        if secret is None or uuid.UUID(secret) != row.secret:
            return web.json_response({"detail": "Wrong secret."}, status=403)
        fault = row.faults[kind].pop(0) if row.faults.get(kind) else None
        if fault is Fault.THROTTLED:
            return web.json_response({"detail": "Slow down."}, status=429, headers={"Retry-After": "1"})
        if row.before_saving and kind != "scores":
            loaded = row.on_leaderboard
            await row.before_saving(kind)
            row.on_leaderboard = loaded
        before = row.status
        reply = _server_error() if fault in (Fault.ERROR, Fault.LOST_REQUEST) else effect(row, fault)
        if fault is Fault.LOST_WRITE:
            row.status = before
        if kind == "Scoring" and reply.status == 200:
            asyncio.get_running_loop().run_in_executor(None, row.queue_scoring)
        while fault is Fault.HELD_REPLY and request.transport:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        if fault in (Fault.LOST_REQUEST, Fault.LOST_REPLY) and request.transport:
            request.transport.abort()
        return _server_error() if row.soft_deleted else reply

    async def _websocket(self, request: web.Request) -> web.StreamResponse:
        row = self.rows.get(int(request.match_info["id"]))
        if not row or row.deleted or row.deaf or request.match_info["secret"] != str(row.secret):
            raise web.HTTPForbidden
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        async for frame in socket:
            if frame.type is web.WSMsgType.TEXT:
                row.received.append(Received("frame", frame.data.encode()))
                if "kind" not in json.loads(frame.data):
                    await socket.close(code=1011)
        return socket


def _server_error() -> web.Response:
    return web.Response(status=500, text="<h1>Server error</h1>", content_type="text/html")


def _update(row: Row, fields: dict[str, str]) -> web.Response:
    """Any status may follow any other."""
    details = fields.get("status_details", "")
    for stage in ("ingestion", "scoring"):
        if f"{stage}_hostname" in details:
            if len(name := details.replace(f"{stage}_hostname-", "")) > 255:
                return _server_error()
            row.hostnames[stage] = name
    if fields.get("type") in ("Docker_Image_Pull_Fail", "Execution_Time_Limit_Exceeded"):
        is_scoring = fields.get("is_scoring") == "True"
        if is_scoring and row.history.count("Scoring") > 1:  # Two logs then have the same name.
            return _server_error()
        log = "scoring_stderr" if is_scoring else "prediction_ingestion_stderr"
        row.appended.append((log, fields["error_message"]))
    known = (*STATUSES, IN_REVIEW) if row.newer else STATUSES
    if fields.get("status", "Running") not in known or "\0" in details or len(fields.get("md5", "")) > 32:
        return web.json_response({"status": ["Invalid."]}, status=400)
    if "status" in fields:
        row.history.append(fields["status"])
    row.status = fields.get("status", row.status)
    row.details = fields.get("status_details", row.details)
    row.md5 = fields.get("md5", row.md5)
    shown = [(key, value) for key, value in row.scores if key not in row.hidden_columns]
    scores = [{"column_key": key, "score": f"{value:.10f}"} for key, value in shown]
    state = {"status": row.status, "status_details": row.details, "md5": row.md5, "scores": scores}
    return web.json_response({"id": row.id, "phase": row.phase, **state})


def _store(row: Row, scores: dict[str, object], fault: Fault | None) -> web.Response:
    """An older server has no transaction, and stores a key twice if it is posted twice."""
    if any(isinstance(value, float) and not math.isfinite(value) for value in scores.values()):
        return web.json_response({"detail": "That is not JSON."}, status=400)
    if row.newer and row.scores:
        return web.json_response({"detail": "It has its scores already."}, status=409)
    row.history.append("scores")
    for key, value in scores.items():
        if key in row.columns:
            is_storable = isinstance(value, int | float) and abs(value) < 1e10
            row.scores += [(key, value)] if is_storable else []
            if not is_storable or fault is Fault.HALF_STORED:
                row.scores = [] if row.newer else row.scores
                return _server_error()
    if not row.newer and row.status != "Finished":
        return _server_error()  # The rule that picks a participant's best submission finds none.
    # The last scores of an entry put the rows of all its tasks on the leaderboard.
    tasks = row.tasks or [row]
    if all(it.scores or it.status == "Failed" for it in tasks):
        for it in tasks:
            it.on_leaderboard = True
    return web.Response()
