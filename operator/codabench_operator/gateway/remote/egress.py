"""The HTTP client for all of the gateway's outbound requests. Errors name the host, never the URL."""

import asyncio
import errno
import ipaddress
import socket
import ssl
import struct
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from fnmatch import fnmatchcase
from typing import Any, Literal
from weakref import WeakValueDictionary

import aiohttp
from yarl import URL

from codabench_operator.gateway.remote import transfer_errors
from codabench_operator.gateway.remote.transfer_errors import (
    S3_PUT_LIMIT,
    TOO_LARGE,
    Redirected,
    TransferError,
)
from codabench_operator.reasons import Fault, Reason, character_text
from codabench_operator.service.http import proxy_for, retry_after

CONNECT_SECONDS = 10
STALL_SECONDS = 20
CALL_STALL_SECONDS = 600  # A language model may think for long before it answers.
# A proxy may buffer a whole upload before forwarding it, so the response timeout allows for this rate.
PROXY_BYTES_PER_SECOND = 1 << 20
# The kernel would queue megabytes, during which a slow store could not be told from a silent one.
UNSENT_BYTES = 128 << 10
TRANSFERS_PER_SERVER = 64  # in each direction
MAX_ERROR_BODY = 4096
MAX_REDIRECTS = 5
MAX_HOST_LENGTH = 253
# AWS, Google, Alibaba, Azure and Oracle also have metadata addresses that are not link-local.
_METADATA_SERVICES = {"fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16", "192.0.0.192"}
_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")

_upload_sockets: ContextVar[list[socket.socket]] = ContextVar("upload_sockets")


class _ConnectionLost(TransferError):
    """The connection ended before the server had answered."""


def parse_url(text: str) -> URL:
    text = text.strip()
    if invisible := next((it for it in text if not it.isascii() and not it.isprintable()), None):
        message = f"its address has an invisible character, {character_text(invisible)}. Type it again."
        raise TransferError(message, fault=Fault.ORGANIZER)
    with suppress(ValueError):
        url = URL(text, encoded=text.isascii() and " " not in text)  # re-encoding would break a signature
        has_host = 0 < len(url.host or "") <= MAX_HOST_LENGTH  # the host goes into the receipt
        if url.scheme in ("http", "https") and has_host and url.port and text.isprintable():
            return url
    raise TransferError("its address is not an http or https URL.", fault=Fault.ORGANIZER)


def forbidden(host: str, own_addresses: frozenset[str]) -> bool:
    """Whether `host` is an address of the gateway itself, or of a node's or a cloud's own services."""
    try:
        address = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        try:
            address = ipaddress.IPv4Address(socket.inet_aton(host))  # forms such as 127.1 and 0x7f000001
        except (OSError, ValueError):
            return False
    if address in _NAT64 or getattr(address, "ipv4_mapped", None):
        address = ipaddress.IPv4Address(address.packed[-4:])
    special = address.is_loopback or address.is_link_local or address.is_unspecified or address.is_multicast
    return special or str(address) in _METADATA_SERVICES | own_addresses


def _forbidden_error(host: str | None) -> TransferError:
    message = f"{host} is a loopback or link-local address, or the gateway's own, which is refused."
    return TransferError(message, reason=Reason.NOT_ALLOWED, fault=Fault.ORGANIZER)


class Egress:
    """Downloads and uploads, refusing forbidden addresses and hosts outside `allow.hosts`."""

    def __init__(self, hosts: list[str], own_addresses: frozenset[str], tls: ssl.SSLContext) -> None:
        self._hosts, self._own_addresses = hosts, own_addresses
        self._downloads = self._open_session(tls, reuse_connections=True)
        # On a stale keep-alive connection aiohttp would retry an upload, whose body is already consumed.
        self._uploads = self._open_session(tls, reuse_connections=False)
        self._slots: WeakValueDictionary[tuple[str, URL], asyncio.Semaphore] = WeakValueDictionary()

    def _open_session(self, tls: ssl.SSLContext, *, reuse_connections: bool) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                ssl=tls, limit=0, socket_factory=self._socket, force_close=not reuse_connections
            ),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS, sock_read=STALL_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            read_bufsize=1 << 18,
        )

    async def close(self) -> None:
        await self._downloads.close()
        await self._uploads.close()

    def slot(self, method: Literal["GET", "PUT"], url: URL) -> asyncio.Semaphore:
        """Returns the semaphore that limits transfers. It is per server, so a slow one delays no other."""
        return self._slots.setdefault((method, url.origin()), asyncio.Semaphore(TRANSFERS_PER_SERVER))

    @asynccontextmanager
    async def get(self, url: URL, headers: Mapping[str, str]) -> AsyncIterator[aiohttp.ClientResponse]:
        headers = {**headers, "Accept-Encoding": "identity"}
        for _ in range(MAX_REDIRECTS + 1):
            self._check(url)
            with _translated_errors(url):
                reply = await self._downloads.get(
                    url, headers=headers, proxy=proxy_for(url), allow_redirects=False
                )
            async with reply:
                if target := redirect_target(url, reply):
                    url = target
                elif reply.status == 403 and "GoogleAccessId" in url.query and "Content-Type" not in headers:
                    # On Google Cloud Storage, Codabench signs this header into download URLs too.
                    headers["Content-Type"] = "application/zip"
                else:
                    await _check_reply(url, reply)
                    yield reply
                    return
        raise TransferError(f"{url.host} redirects without end.", fault=Fault.ORGANIZER)

    @asynccontextmanager
    async def call(
        self,
        method: str,
        url: URL,
        headers: Mapping[str, str],
        body: AsyncIterator[bytes] | None = None,
        *,
        direct: bool = False,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Makes one request to a server that the site's values name, so `allow.hosts` does not apply.

        A `direct` request stays away from the proxy, which may be outside the site.
        """
        if forbidden((url.host or "").lower().rstrip("."), self._own_addresses):
            raise _forbidden_error(url.host)
        with _translated_errors(url):
            reply = await self._uploads.request(
                method,
                url,
                data=body,
                headers={**headers, "Accept-Encoding": "identity"},
                proxy=None if direct else proxy_for(url),
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=CALL_STALL_SECONDS),
            )
        async with reply:
            yield reply

    async def put(
        self, url: URL, blocks: AsyncIterator[bytes], size: int, content_type: str, *, patience: int = 1
    ) -> None:
        """Makes one PUT. A redirect raises `Redirected`, since only the caller can read the body again.

        `patience` multiplies the time for which a silent server is waited for.
        """
        self._check(url)
        try:
            with _translated_errors(url), _dropping_what_is_unsent():
                await self._put(url, blocks, size, content_type, patience)
        except _ConnectionLost as error:
            if size > S3_PUT_LIMIT:  # S3 hangs up without reading the body
                raise TransferError(f"{error} It may be too large for that server. {TOO_LARGE}") from None
            raise

    async def _put(
        self, url: URL, blocks: AsyncIterator[bytes], size: int, content_type: str, patience: int
    ) -> None:
        headers = {"Content-Type": content_type, "Content-Length": str(size), "x-ms-blob-type": "BlockBlob"}
        clock = asyncio.get_running_loop().time
        async with asyncio.timeout(2 * STALL_SECONDS) as stall:  # aiohttp has no timeout for writing

            async def blocks_with_timeout() -> AsyncIterator[bytes]:
                async for block in blocks:
                    stall.reschedule(clock() + patience * 2 * STALL_SECONDS)
                    yield block
                stall.reschedule(clock() + patience * (STALL_SECONDS + size / PROXY_BYTES_PER_SECOND))

            async with self._uploads.put(
                url,
                data=blocks_with_timeout() if size else b"",
                headers=headers,
                proxy=proxy_for(url),
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
            ) as reply:
                if reply.status in (307, 308) and "Location" in reply.headers:
                    target = _location(url, reply)
                    if (url.scheme, target.scheme) == ("https", "http"):
                        raise TransferError(f"{url.host} redirected it from https to http, which is refused.")
                    raise Redirected(url, target)
                await _check_reply(url, reply)

    def _check(self, url: URL) -> None:
        host = (url.host or "").lower().rstrip(".")
        if forbidden(host, self._own_addresses):  # behind a proxy, no socket is opened to it here
            raise _forbidden_error(host)
        if self._hosts and not any(fnmatchcase(host, pattern.lower()) for pattern in self._hosts):
            message = f"{host} is not in the site's allow.hosts."
            raise TransferError(message, reason=Reason.NOT_ALLOWED, fault=Fault.ORGANIZER)

    def _socket(self, info: tuple[Any, ...]) -> socket.socket:
        """Checks the address actually dialled, since DNS can map any name to a forbidden one."""
        family, kind, protocol, _, address = info
        if forbidden(address[0], self._own_addresses):
            raise OSError(errno.EACCES, "forbidden address")
        opened = socket.socket(family, kind, protocol)
        if (sockets := _upload_sockets.get(None)) is not None:
            opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, UNSENT_BYTES)
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            sockets.append(opened)
        return opened


@contextmanager
def _dropping_what_is_unsent() -> Iterator[None]:
    """Ends an upload's connections at once. A plain close would first send all that is buffered."""
    sockets: list[socket.socket] = []
    token = _upload_sockets.set(sockets)
    try:
        yield
    finally:
        _upload_sockets.reset(token)
        for opened in sockets:
            with suppress(OSError):  # The socket may be closed already.
                opened.shutdown(socket.SHUT_RDWR)


def redirect_target(url: URL, reply: aiohttp.ClientResponse) -> URL | None:
    is_redirect = reply.status in (301, 302, 303, 307, 308) and "Location" in reply.headers
    return _location(url, reply) if is_redirect else None


def _location(url: URL, reply: aiohttp.ClientResponse) -> URL:
    with _translated_errors(url):
        return parse_url(str(url.join(URL(reply.headers["Location"], encoded=True))))


async def _check_reply(url: URL, reply: aiohttp.ClientResponse) -> None:
    if 200 <= reply.status < 300:
        return
    try:
        body = await reply.content.readexactly(MAX_ERROR_BODY)
    except asyncio.IncompleteReadError as short:
        body = short.partial
    except (aiohttp.ClientError, OSError):
        body = b""
    raise transfer_errors.of_reply(url, reply.status, body, retry_after(reply.headers))


@contextmanager
def _translated_errors(url: URL) -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientConnectorCertificateError as error:
        why = getattr(error.certificate_error, "verify_message", "it is not trusted")
        raise TransferError(f"the certificate of {url.host} was refused ({why}). See caBundle.") from None
    except aiohttp.ClientConnectorError as error:
        if error.os_error.errno == errno.EACCES:
            raise _forbidden_error(url.host) from None
        why = (
            "cannot be resolved" if isinstance(error, aiohttp.ClientConnectorDNSError) else "is not reachable"
        )
        raise TransferError(f"{error.host}:{error.port} {why}.", transient=True) from None
    except TimeoutError:
        raise TransferError(f"{url.host} stopped answering.", transient=True) from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        message = f"the transfer with {url.host} broke off ({type(error).__name__})."
        raise _ConnectionLost(message, transient=True) from None
