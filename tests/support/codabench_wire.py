"""What the servers of the queue tests share: ports, certificates, a thread to serve on, and a proxy."""

import asyncio
import hashlib
import ipaddress
import socket
import ssl
import threading
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@dataclass(frozen=True)
class Received:
    """A request body or a websocket frame, as it arrived."""

    what: str
    body: bytes

    @property
    def fingerprint(self) -> tuple[int, str]:
        return len(self.body), hashlib.sha256(self.body).hexdigest()


class Certificates:
    """A private authority, and a server certificate from it for some IP addresses."""

    def __init__(self, folder: Path, *addresses: str) -> None:
        self.authority, self.certificate, self.key = (
            folder / "ca.pem",
            folder / "cert.pem",
            folder / "key.pem",
        )
        root_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
        root = x509.Name.from_rfc4514_string("CN=Test authority")
        names = x509.SubjectAlternativeName(
            [x509.IPAddress(ipaddress.ip_address(each)) for each in addresses]
        )
        for path, subject, owner, extension in (
            (self.authority, root, root_key, x509.BasicConstraints(ca=True, path_length=0)),
            (self.certificate, x509.Name.from_rfc4514_string("CN=Test server"), key, names),
        ):
            start = datetime.now(UTC) - timedelta(days=1)
            builder = x509.CertificateBuilder(
                root,
                subject,
                owner.public_key(),
                x509.random_serial_number(),
                start,
                start + timedelta(days=7),
            )
            signed = builder.add_extension(extension, critical=True).sign(root_key, hashes.SHA256())
            path.write_bytes(signed.public_bytes(serialization.Encoding.PEM))
        plain = serialization.NoEncryption()
        self.key.write_bytes(
            key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, plain)
        )

    def server_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(self.certificate, self.key)
        return context


class Server:
    """Listens on a loopback port from a thread of its own. It can stop and start again on the same port."""

    def __init__(self, certificates: Certificates | None = None) -> None:
        self.port = free_port()
        self.scheme = "https" if certificates else "http"
        self._tls = certificates.server_context() if certificates else None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._runner: web.AppRunner | None = None

    def __enter__(self) -> Self:
        self._thread.start()
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def app(self) -> web.Application:
        raise NotImplementedError

    def start(self) -> None:
        self._call(self._start())

    def stop(self) -> None:
        self._call(self._stop())

    async def _start(self) -> None:
        self._runner = web.AppRunner(self.app(), access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, self.port, ssl_context=self._tls).start()

    async def _stop(self) -> None:
        if runner := self._runner:
            self._runner = None
            await runner.cleanup()

    def _call(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()


class Proxy(Server):
    """Tunnels CONNECT to the given loopback ports, whatever host is named, and nowhere else."""

    def __init__(self, *ports: int) -> None:
        super().__init__()
        self.ports = set(ports)
        self.tunnelled: set[int] = set()

    async def _start(self) -> None:
        self._listener = await asyncio.start_server(self._tunnel, LOOPBACK, self.port)

    async def _stop(self) -> None:
        self._listener.close()
        tunnels = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tunnels:
            task.cancel()
        await asyncio.gather(*tunnels, return_exceptions=True)

    async def _tunnel(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            method, target, _ = (await reader.readuntil(b"\r\n\r\n")).decode().split(" ", 2)
            if method == "CONNECT" and (port := urlsplit(f"//{target}").port) in self.ports:
                far_reader, far_writer = await asyncio.open_connection(LOOPBACK, port)
                self.tunnelled.add(port)
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))
            else:
                writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        writer.close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while block := await reader.read(1 << 16):
            writer.write(block)
            await writer.drain()
    finally:
        writer.close()
