"""Codabench's API and websocket. Callers build the bodies, since the receipt holds each one's digest."""

import asyncio
import json
import ssl
import urllib.request
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from codabench_operator.bridge.message import Address

REQUEST_SECONDS = 30
CONNECT_SECONDS = 5


class State(StrEnum):
    PREPARING = "Preparing"
    RUNNING = "Running"
    SCORING = "Scoring"
    IN_REVIEW = "Awaiting validation"
    FINISHED = "Finished"
    FAILED = "Failed"
    CANCELLED = "Cancelled"
    GONE = "Gone"  # ours, for a submission that was deleted or that does not know our secret


@dataclass(frozen=True)
class Remote:
    """A submission as Codabench has it."""

    state: str
    details: str = ""
    score_keys: frozenset[str] | None = None  # None if the reply does not show them

    @property
    def over(self) -> bool:
        return self.state in (State.FINISHED, State.FAILED, State.CANCELLED, State.GONE)


class CallFailed(Exception):
    """Unless it is one of the subclasses, the request may have taken effect, or may yet."""


class NotSent(CallFailed):
    """There was no connection."""


class Declined(CallFailed):
    """The server has finished with the request."""

    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP {status}")
        self.status = status


def form(address: Address, **fields: str) -> bytes:
    """With no fields it changes nothing, which is the only way to read a submission."""
    return urlencode({**fields, "secret": address.secret}).encode()


def scores_body(address: Address, scores: dict[str, float]) -> bytes:
    return json.dumps({"secret": address.secret, "scores": scores}).encode()


class LiveView:
    """A websocket for one batch of frames: its closing handshake is the only confirmation to be had."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket

    async def send(self, frames: list[str]) -> None:
        with _translated_errors():
            async with asyncio.timeout(REQUEST_SECONDS):
                for frame in frames:
                    await self._socket.send_str(frame)
                await self._socket.close()
        if self._socket.close_code != aiohttp.WSCloseCode.OK:
            raise CallFailed(f"the websocket closed with code {self._socket.close_code}")


class Codabench:
    def __init__(self, tls: ssl.SSLContext) -> None:
        self._session = aiohttp.ClientSession(
            # Idle connections go before the server drops them, which would look like a lost reply.
            connector=aiohttp.TCPConnector(ssl=tls, keepalive_timeout=1, limit=0),
            timeout=aiohttp.ClientTimeout(total=REQUEST_SECONDS, connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def close(self) -> None:
        await self._session.close()

    async def update(self, address: Address, body: bytes) -> Remote:
        url = f"{address.api}/submissions/{address.id}/"
        status, reply = await self._call("PATCH", url, "application/x-www-form-urlencoded", body)
        match status, _json(reply):
            case 200, {"status": str() as state, **rest}:
                return Remote(state, str(rest.get("status_details") or ""), _score_keys(rest.get("scores")))
            case 403 | 404, {"detail": _}:  # Codabench's own word: a proxy's error page proves nothing
                return Remote(State.GONE)
        raise _failure(status)

    async def post_scores(self, address: Address, body: bytes) -> None:
        url = f"{address.api}/upload_submission_scores/{address.id}/"
        status, _ = await self._call("POST", url, "application/json", body)
        if status not in (200, 201, 204, 409):  # 409 is a newer server's "already stored"
            raise _failure(status)

    @asynccontextmanager
    async def live_view(self, address: Address, participant: str) -> AsyncIterator[LiveView]:
        url = URL(address.api).with_path(f"/submission_input/{participant}/{address.id}/{address.secret}/")
        timeout = aiohttp.ClientWSTimeout(ws_close=CONNECT_SECONDS)
        with _translated_errors():
            socket = await self._session.ws_connect(url, proxy=_proxy(url), timeout=timeout)
        async with socket:
            yield LiveView(socket)

    async def _call(self, method: str, url: str, content_type: str, body: bytes) -> tuple[int, bytes]:
        headers = {"Content-Type": content_type, "Accept": "application/json"}
        with _translated_errors():
            async with self._session.request(
                method, url, data=body, headers=headers, proxy=_proxy(URL(url)), allow_redirects=False
            ) as reply:
                return reply.status, await reply.read()


@contextmanager
def _translated_errors() -> Iterator[None]:
    """Most of aiohttp's errors quote the URL, and the websocket's holds the secret."""
    try:
        yield
    except aiohttp.ClientConnectorError as error:
        raise NotSent(str(error)) from None
    except (aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError, ValueError) as error:
        raise NotSent(type(error).__name__) from None
    except (aiohttp.ClientError, OSError) as error:
        raise CallFailed(type(error).__name__) from None


def _proxy(url: URL) -> str | None:
    return None if urllib.request.proxy_bypass(url.authority) else urllib.request.getproxies().get(url.scheme)


def _failure(status: int) -> CallFailed:
    # A proxy that gave up on the server says nothing of what the server will still do.
    unknown = status < 300 or (status > 500 and status != 503)
    return CallFailed(f"HTTP {status} without Codabench's reply") if unknown else Declined(status)


def _json(reply: bytes) -> object:
    try:
        return json.loads(reply)
    except (ValueError, RecursionError):
        return None


def _score_keys(rows: object) -> frozenset[str] | None:
    if isinstance(rows, list) and all(isinstance(row, dict) and "column_key" in row for row in rows):
        return frozenset(str(row["column_key"]) for row in rows)
    return None
