"""Every request that the gateway makes to the outside. Errors name the host, and never the URL."""

import asyncio
import errno
import ipaddress
import socket
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from fnmatch import fnmatchcase
from typing import Any

import aiohttp
from yarl import URL

from codabench_operator.reasons import Fault, Reason

STALL = 20
MAX_REDIRECTS = 5
MAX_HOST_LENGTH = 253
# Those that are not link-local: of AWS, Google, Alibaba, Azure and Oracle.
_METADATA_SERVICES = {"fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16", "192.0.0.192"}
_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")


class TransferError(Exception):
    def __init__(
        self,
        message: str,
        *,
        passing: bool = False,
        reason: Reason = Reason.DOWNLOAD_FAILED,
        fault: Fault = Fault.CLUSTER,
    ) -> None:
        super().__init__(message)
        self.passing, self.reason, self.fault = passing, reason, fault


def parse_url(text: str) -> URL:
    text = text.strip()
    with suppress(ValueError):
        url = URL(text, encoded=text.isascii() and " " not in text)  # re-encoding would break a signature
        named = 0 < len(url.host or "") <= MAX_HOST_LENGTH  # the host goes into the receipt
        if url.scheme in ("http", "https") and named and url.port and text.isprintable():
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


def _refusal(host: str | None) -> TransferError:
    message = f"{host} is a loopback or link-local address, or the gateway's own, which is refused."
    return TransferError(message, reason=Reason.NOT_ALLOWED, fault=Fault.ORGANIZER)


class Egress:
    def __init__(self, hosts: list[str], own_addresses: frozenset[str], tls: ssl.SSLContext) -> None:
        self._hosts, self._own_addresses = hosts, own_addresses
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls, limit=0, socket_factory=self._socket),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=STALL),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            trust_env=True,
            read_bufsize=1 << 18,
        )

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def get(self, url: URL, headers: Mapping[str, str]) -> AsyncIterator[aiohttp.ClientResponse]:
        headers = {**headers, "Accept-Encoding": "identity"}
        for _ in range(MAX_REDIRECTS + 1):
            self._check(url)
            with _described(url):
                response = await self._session.get(url, headers=headers, allow_redirects=False)
            async with response:
                if response.status in (301, 302, 303, 307, 308) and "Location" in response.headers:
                    with _described(url):
                        url = parse_url(str(url.join(URL(response.headers["Location"], encoded=True))))
                    continue
                _check_status(url, response)
                yield response
                return
        raise TransferError(f"{url.host} redirects without end.", fault=Fault.ORGANIZER)

    async def put(self, url: URL, blocks: AsyncIterator[bytes], size: int, content_type: str) -> None:
        self._check(url)
        headers = {"Content-Type": content_type, "Content-Length": str(size), "x-ms-blob-type": "BlockBlob"}
        clock = asyncio.get_running_loop().time
        with _described(url):
            async with asyncio.timeout(2 * STALL) as stall:  # aiohttp has no time-out for writing

                async def watched() -> AsyncIterator[bytes]:
                    async for block in blocks:
                        stall.reschedule(clock() + 2 * STALL)
                        yield block

                # A fresh connection: aiohttp would resend on a stale one, with a body that is used up.
                headers["Connection"] = "close"
                body = watched() if size else b""
                async with self._session.put(url, data=body, headers=headers, allow_redirects=False) as reply:
                    _check_status(url, reply)

    def _check(self, url: URL) -> None:
        host = (url.host or "").lower().rstrip(".")
        if forbidden(host, self._own_addresses):  # behind a proxy, no socket is opened to it here
            raise _refusal(host)
        if self._hosts and not any(fnmatchcase(host, pattern.lower()) for pattern in self._hosts):
            message = f"{host} is not in the site's allow.hosts."
            raise TransferError(message, reason=Reason.NOT_ALLOWED, fault=Fault.ORGANIZER)

    def _socket(self, info: tuple[Any, ...]) -> socket.socket:
        """Judges the very address that is dialled, whatever a name resolved to before."""
        family, kind, protocol, _, address = info
        if forbidden(address[0], self._own_addresses):
            raise OSError(errno.EACCES, "forbidden address")
        return socket.socket(family, kind, protocol)


def _check_status(url: URL, response: aiohttp.ClientResponse) -> None:
    status = response.status
    if 200 <= status < 300:
        return
    message = f"{url.host} answered HTTP {status}."
    if status in (400, 401, 403):
        raise TransferError(f"{message} The URL may have expired.")
    if status in (408, 425, 429) or status >= 500:
        raise TransferError(message, passing=True)
    raise TransferError(message, fault=Fault.ORGANIZER)


@contextmanager
def _described(url: URL) -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientConnectorCertificateError as error:
        why = getattr(error.certificate_error, "verify_message", "it is not trusted")
        raise TransferError(f"the certificate of {url.host} was refused ({why}). See caBundle.") from None
    except aiohttp.ClientConnectorError as error:
        if error.os_error.errno == errno.EACCES:
            raise _refusal(url.host) from None
        why = (
            "cannot be resolved" if isinstance(error, aiohttp.ClientConnectorDNSError) else "is not reachable"
        )
        raise TransferError(f"{error.host}:{error.port} {why}.", passing=True) from None
    except TimeoutError:
        raise TransferError(f"{url.host} stopped answering.", passing=True) from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise TransferError(
            f"the transfer with {url.host} broke off ({type(error).__name__}).", passing=True
        ) from None
