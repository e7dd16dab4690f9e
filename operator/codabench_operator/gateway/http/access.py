"""Authentication and rate limits for the run and service ports. Programs reach them, but have no token."""

import asyncio
import hmac
import time
import weakref
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web

from codabench_operator.api.status import WorkspaceState
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.context import Context
from codabench_operator.protocol import Caller, Stage

REQUESTS_PER_SECOND = 200
CONNECTIONS_PER_ADDRESS = 64
MAX_CACHED = 2000


def has_bearer_token(request: web.Request, token: str) -> bool:
    given = request.headers.get("Authorization", "").encode(errors="replace")
    return bool(token) and hmac.compare_digest(given, f"Bearer {token}".encode())


@dataclass
class _TokenBucket:
    """A token bucket for requests or connections."""

    tokens: float = REQUESTS_PER_SECOND
    refilled: float = field(default_factory=time.monotonic)

    def take(self) -> bool:
        clock = time.monotonic()
        self.tokens = min(self.tokens + (clock - self.refilled) * REQUESTS_PER_SECOND, REQUESTS_PER_SECOND)
        self.refilled = clock
        if self.tokens < 1:
            return False
        self.tokens -= 1
        return True


@dataclass
class _Credentials:
    """One Submission's stage tokens and its request rate limit."""

    tokens: dict[str, str]
    rate: _TokenBucket = field(default_factory=_TokenBucket)


@dataclass
class _Peer:
    """One client address's open connections and its connection rate limit."""

    connections: weakref.WeakSet[asyncio.BaseTransport] = field(default_factory=weakref.WeakSet)
    rate: _TokenBucket = field(default_factory=_TokenBucket)

    def admit(self, transport: asyncio.BaseTransport, limit: int) -> bool:
        open_count = sum(not other.is_closing() for other in self.connections)
        if open_count >= limit or not self.rate.take():
            return False
        self.connections.add(transport)
        return True


class Tokens:
    """Checks runners' bearer tokens against the Submission's token Secret, which it caches."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._cache: OrderedDict[str, _Credentials] = OrderedDict()

    async def check(self, request: web.Request, name: str, stage: Stage) -> Submission:
        submission = self._context.store.get(name)
        credentials = await self._credentials(submission) if submission else None
        if not (submission and credentials and has_bearer_token(request, credentials.tokens.get(stage, ""))):
            raise web.HTTPUnauthorized(text="This needs the token of that stage of that Submission.")
        if not credentials.rate.take():
            raise web.HTTPTooManyRequests
        return submission

    async def check_caller(self, header: str) -> tuple[Submission, Caller]:
        """Checks the header that a runner has added to a program's call. The runner's rate is not touched."""
        with suppress(ValueError):
            caller = Caller.parse(header)
            submission = self._context.store.get(caller.submission)
            credentials = await self._credentials(submission) if submission else None
            token = credentials.tokens.get(caller.stage) if credentials else None
            if submission and token and hmac.compare_digest(header.encode(), caller.signed(token).encode()):
                return submission, caller
        raise web.HTTPUnauthorized(text="A program reaches a service through the URL that it was given.")

    async def _credentials(self, submission: Submission) -> _Credentials | None:
        workspace = submission.status.workspace
        if not workspace or workspace.state is WorkspaceState.DELETED:
            return None
        # The key includes the attempts, since a deleted Secret is recreated for the next attempt.
        attempts = [current.attempt for current in submission.status.stages.values()]
        key = f"{submission.metadata.uid}/{attempts}/{workspace.state}"
        if key not in self._cache:
            if not (tokens := await self._context.secrets.tokens(submission)):
                return None
            self._cache[key] = _Credentials(tokens)
            if len(self._cache) > MAX_CACHED:
                self._cache.popitem(last=False)
        return self._cache[key]


async def one_request_only(_: web.Request, response: web.StreamResponse) -> None:
    """Closes the connection after one response, so the connection limit also covers tokenless requests."""
    response.force_close()
    response.headers["Connection"] = "close"


def limit_connections(
    handler: Callable[[], asyncio.Protocol], limit: int = CONNECTIONS_PER_ADDRESS
) -> Callable[[], asyncio.Protocol]:
    """Caps the number and rate of an address's connections, so a program starves only its own runner."""
    peers: defaultdict[str, _Peer] = defaultdict(_Peer)

    class LimitedProtocol(asyncio.Protocol):
        """Closes a connection that is over the limit, and passes any other to `handler`."""

        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            if len(peers) > MAX_CACHED:
                for address in [address for address, it in peers.items() if not it.connections]:
                    del peers[address]
            address_and_port = transport.get_extra_info("peername")
            if peers[address_and_port[0] if address_and_port else ""].admit(transport, limit):
                protocol = handler()
                transport.set_protocol(protocol)
                protocol.connection_made(transport)
            else:
                transport.close()

    return LimitedProtocol
