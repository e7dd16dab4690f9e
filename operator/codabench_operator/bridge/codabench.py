"""The client for Codabench's API and websocket. Callers build the bodies, to put digests in the receipt."""

import asyncio
import json
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from codabench_operator.bridge.message import Address
from codabench_operator.bridge.rate_limit import RateLimiter
from codabench_operator.service.http import proxy_for, retry_after

REQUEST_SECONDS = 30
CONNECT_SECONDS = 5
MAX_REDIRECTS = 3
THROTTLED_SECONDS = 5  # the pause after an HTTP 429 that does not name one


class State(StrEnum):
    """A submission's status on Codabench."""

    PREPARING = "Preparing"
    RUNNING = "Running"
    SCORING = "Scoring"
    IN_REVIEW = "Awaiting validation"
    FINISHED = "Finished"
    FAILED = "Failed"
    CANCELLED = "Cancelled"
    GONE = "Gone"  # not a Codabench status: the submission was deleted or rejects our secret


@dataclass(frozen=True)
class RemoteSubmission:
    """A submission as Codabench has it."""

    state: str
    details: str = ""
    score_keys: frozenset[str] | None = None  # None if the reply does not show them
    phase: int | None = None  # Codabench's id of the competition's phase, whose name it tells no worker
    asked: float = field(default=0, compare=False)  # the monotonic time at which the call began

    @property
    def over(self) -> bool:
        return self.state in (State.FINISHED, State.FAILED, State.CANCELLED, State.GONE)


class CallFailed(Exception):
    """A failed call. Unless a subclass says otherwise, the request may have taken effect, or still may."""


class NotSent(CallFailed):
    """No connection was made, so the request had no effect."""


class Declined(CallFailed):
    """The server answered with an error, and is no longer processing the request."""

    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP {status}")
        self.status = status


def form(address: Address, **fields: str) -> bytes:
    """Builds a PATCH body. One without fields is the only way to read a submission, and saves it too."""
    return urlencode({**fields, "secret": address.secret}).encode()


def scores_body(address: Address, scores: dict[str, float]) -> bytes:
    return json.dumps({"secret": address.secret, "scores": scores}).encode()


class LiveView:
    """The websocket to one submission's live view."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket

    async def send(self, frames: list[str]) -> None:
        """Codabench answers no frame, so the answer to a ping behind them confirms that they arrived."""
        with _translated_errors():
            async with asyncio.timeout(REQUEST_SECONDS):
                for frame in frames:
                    await self._socket.send_str(frame)
                await self._socket.ping()
                async for message in self._socket:
                    if message.type is aiohttp.WSMsgType.PONG:
                        return
                    if message.type is aiohttp.WSMsgType.PING:
                        await self._socket.pong(message.data)
        raise CallFailed(f"the websocket closed with code {self._socket.close_code}")

    async def is_open(self) -> bool:
        """Pings the server, since nothing reads the socket between two sends."""
        try:
            await self.send([])
        except CallFailed:
            return False
        return True

    async def close(self) -> None:
        await self._socket.close()


class Codabench:
    """An HTTP client for any number of Codabench servers, with a rate limiter for each."""

    def __init__(self, tls: ssl.SSLContext, calls_per_second: float) -> None:
        self._calls_per_second = calls_per_second
        self._limiters: dict[tuple[str | None, int | None], RateLimiter] = {}
        self._session = aiohttp.ClientSession(
            # Idle connections are closed early, since one that the server drops looks like a lost reply.
            connector=aiohttp.TCPConnector(ssl=tls, keepalive_timeout=1, limit=0),
            timeout=aiohttp.ClientTimeout(total=REQUEST_SECONDS, connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def close(self) -> None:
        await self._session.close()

    def limiter(self, address: Address) -> RateLimiter:
        """Returns the server's rate limiter, from which callers must take a token before each call."""
        url = URL(address.api)
        server = url.host, url.explicit_port
        if server not in self._limiters:
            self._limiters[server] = RateLimiter(self._calls_per_second)
        return self._limiters[server]

    async def update(self, address: Address, body: bytes) -> RemoteSubmission:
        url = f"{address.api}/submissions/{address.id}/"
        pace, asked = self.limiter(address).pace, time.monotonic()
        status, reply = await self._call(address, "PATCH", url, "application/x-www-form-urlencoded", body)
        match status, _json(reply):
            case 200, {"status": str() as state, **rest}:
                pace.acquit(address.id)
                details = str(rest.get("status_details") or "")
                phase = _phase(rest.get("phase"))
                return RemoteSubmission(state, details, _score_keys(rest.get("scores")), phase, asked)
            case 403 | 404, {"detail": _}:  # only Codabench's JSON counts, not a proxy's error page
                return RemoteSubmission(State.GONE, asked=asked)
            case 500, _:
                pace.suspect(address.id, asked)
        raise _failure(status)

    async def post_scores(self, address: Address, body: bytes) -> bool:
        """Returns whether the server had scores already. Only a newer one says so, and then takes no more."""
        url = f"{address.api}/upload_submission_scores/{address.id}/"
        status, _ = await self._call(address, "POST", url, "application/json", body)
        if status not in (200, 201, 204, 409):
            raise _failure(status)
        return status == 409

    async def live_view(self, address: Address, participant: str) -> LiveView:
        url = URL(address.api).with_path(f"/submission_input/{participant}/{address.id}/{address.secret}/")
        timeout = aiohttp.ClientWSTimeout(ws_close=CONNECT_SECONDS)
        with _translated_errors():
            try:
                socket = await self._session.ws_connect(
                    url, proxy=proxy_for(url), timeout=timeout, autoping=False
                )
            except aiohttp.WSServerHandshakeError as refusal:
                self._pause_if_asked(address, refusal.status, refusal.headers or {})
                raise
        return LiveView(socket)

    async def _call(
        self, address: Address, method: str, target: str, content_type: str, body: bytes
    ) -> tuple[int, bytes]:
        """Makes a request, and adapts the server's rate to how it went."""
        limiter, began = self.limiter(address), time.monotonic()
        try:
            status, content = await self._request(address, method, target, content_type, body)
        except (CallFailed, asyncio.CancelledError):  # A caller cancels a call that takes too long.
            limiter.pace.failed(began)
            raise
        if status == 429 or status > 500:
            limiter.pace.failed(began)
        else:  # A trickle of calls does not show that the server could take more.
            limiter.pace.answered(began, may_rise=limiter.is_busy and status < 300)
        return status, content

    async def _request(
        self, address: Address, method: str, target: str, content_type: str, body: bytes
    ) -> tuple[int, bytes]:
        headers = {"Content-Type": content_type, "Accept": "application/json"}
        with _translated_errors():
            url = URL(target)
            for _ in range(MAX_REDIRECTS + 1):
                async with self._session.request(
                    method, url, data=body, headers=headers, proxy=proxy_for(url), allow_redirects=False
                ) as reply:
                    content = await reply.read()
                self._pause_if_asked(address, reply.status, reply.headers)
                if not (following := _safe_redirect(url, reply)):
                    break
                url = following
        return reply.status, content

    def _pause_if_asked(self, address: Address, status: int, headers: Mapping[str, str]) -> None:
        if status == 429:
            self.limiter(address).pause(retry_after(headers) or THROTTLED_SECONDS, throttled=True)
        elif status == 503:
            self.limiter(address).pause(retry_after(headers), throttled=False)


def _safe_redirect(url: URL, reply: aiohttp.ClientResponse) -> URL | None:
    """The body holds a secret, so a redirect is followed only to the same host, and never away from TLS."""
    if reply.status not in (307, 308) or "Location" not in reply.headers:
        return None
    target = url.join(URL(reply.headers["Location"]))
    return target if target.host == url.host and target.scheme in (url.scheme, "https") else None


@contextmanager
def _translated_errors() -> Iterator[None]:
    """Replaces aiohttp's errors, since most quote the URL and the websocket's URL holds the secret."""
    try:
        yield
    except aiohttp.ClientConnectorError as error:
        raise NotSent(str(error)) from None
    except (aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError, ValueError) as error:
        raise NotSent(type(error).__name__) from None
    except (aiohttp.ClientError, OSError) as error:
        raise CallFailed(type(error).__name__) from None


def _failure(status: int) -> CallFailed:
    # After a proxy's error or timeout, Codabench may still process the request.
    unknown = status < 300 or (status > 500 and status != 503)
    return CallFailed(f"HTTP {status} without Codabench's reply") if unknown else Declined(status)


def _json(reply: bytes) -> object:
    try:
        return json.loads(reply)
    except (ValueError, RecursionError):
        return None


def _phase(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 10**18 else None


def _score_keys(rows: object) -> frozenset[str] | None:
    if isinstance(rows, list) and all(isinstance(row, dict) and "column_key" in row for row in rows):
        return frozenset(str(row["column_key"]) for row in rows)
    return None
