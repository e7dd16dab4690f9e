"""The pod's own door to the gateway's services.

A program's URL leads here, so that it holds no credential, and so that a call waits while the gateway
restarts. Each connection carries one request, to which the relay adds a header that says who is calling.
"""

import re
import secrets
import socket
import threading
import time
from contextlib import suppress

from codabench_operator.protocol import CALLER_HEADER, SERVICE_CONNECTIONS, SERVICE_PORT
from codabench_operator.runner.client import CONNECT_TIMEOUT, Gateway

LOOPBACK = "127.0.0.1"
PAUSE = 1 / 150  # The gateway takes 200 connections a second from one pod.
LINGER_SECONDS = 10
BLOCK = 1 << 16

_REQUEST_LINE = re.compile(rb"([A-Z]+) /([0-9a-f]+)([/?][!-~]*)? (HTTP/1\.[01])\r?\n")
_NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


def variable_name(service: str) -> str:
    return f"{service.upper().replace('-', '_')}_URL"


class ServiceRelay:
    """Listens on loopback. Two programs share that, so each has its own unguessable paths."""

    def __init__(self, gateway: Gateway, port: int = SERVICE_PORT) -> None:
        self._gateway, self._port = gateway, port
        self._callers: dict[bytes, bytes] = {}
        self._listener = socket.create_server((LOOPBACK, 0), backlog=socket.SOMAXCONN)
        self._slots = threading.Semaphore(SERVICE_CONNECTIONS)
        threading.Thread(target=self._accept, daemon=True).start()

    def variables(self, role: str, services: list[str]) -> dict[str, str]:
        """Lets a program call these services, and returns their URLs by the names of their variables."""
        found = {}
        for service in services:
            path = secrets.token_hex(8)
            self._callers[path.encode()] = self._gateway.caller(role, service).encode()
            found[variable_name(service)] = f"http://{LOOPBACK}:{self._listener.getsockname()[1]}/{path}"
        return found

    def _accept(self) -> None:
        while self._slots.acquire():
            client, _ = self._listener.accept()
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._serve, args=(client,), daemon=True).start()
            time.sleep(PAUSE)

    def _serve(self, client: socket.socket) -> None:
        with suppress(OSError), client, client.makefile("rb", buffering=0) as reader:
            line = _REQUEST_LINE.fullmatch(reader.readline(8000))
            if line and (caller := self._callers.get(line[2])):
                target = b"/-" + (line[3] or b"")
                head = b"%b %b %b\r\n%b: %b\r\n" % (line[1], target, line[4], CALLER_HEADER.encode(), caller)
                # The program's own headers follow a harmless one, which is all that they could continue.
                self._pass_on(client, head + b"Connection: close\r\n")
            else:
                client.sendall(_NOT_FOUND)
        self._slots.release()

    def _pass_on(self, client: socket.socket, head: bytes) -> None:
        with self._connect() as gateway:
            gateway.sendall(head)
            sending = threading.Thread(target=_send_request, args=(client, gateway), daemon=True)
            sending.start()
            with suppress(OSError):
                while block := gateway.recv(BLOCK):
                    client.sendall(block)
            client.shutdown(socket.SHUT_WR)
            # Closing on a request that has not been read to its end would take the answer from the program.
            sending.join(LINGER_SECONDS)
            client.shutdown(socket.SHUT_RD)

    def _connect(self) -> socket.socket:
        while True:
            with suppress(OSError):
                gateway = socket.create_connection((self._gateway.host, self._port), CONNECT_TIMEOUT)
                gateway.settimeout(None)
                gateway.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                return gateway
            time.sleep(0.2)


def _send_request(client: socket.socket, gateway: socket.socket) -> None:
    """Copies until the program hangs up, and then hangs up on the gateway."""
    with suppress(OSError):
        while block := client.recv(BLOCK):
            with suppress(OSError):  # The gateway may have refused the call before reading all of it.
                gateway.sendall(block)
    with suppress(OSError):
        gateway.shutdown(socket.SHUT_RDWR)
