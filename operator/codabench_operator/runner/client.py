"""The runner's only peer. Calls are retried for as long as the gateway is away: the controller keeps time."""

import json
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from codabench_operator.protocol import RUN_PORT
from codabench_operator.runner.reply import Reply

CONNECT_TIMEOUT = 2
TIMEOUT = 120
# 401 too, since a gateway that has just lost the API server may not have heard of this Submission yet.
_PASSING = {401, 408, 429, 503}
# An error of the gateway's own is likely to come back, so it gets only so many tries.
INTERNAL_ERROR, INTERNAL_ERROR_TRIES = 500, 10


class Refused(Exception):
    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"The gateway answered {status}: {body.decode(errors='replace')}")
        self.status = status
        self.body = body


class Gateway:
    def __init__(self, host: str, prefix: str, *, token: str, pod_uid: str, port: int = RUN_PORT) -> None:
        """`host` is an IP address."""
        self.host = host
        self._port = port
        self._prefix = prefix
        self._headers = {"Host": "gateway", "Authorization": f"Bearer {token}", "Pod-Uid": pod_uid}

    def call(self, method: str, path: str, body: bytes | Path | Mapping[str, Any] | None = None) -> Any:
        payload = json.dumps(body).encode() if isinstance(body, Mapping) else body
        while True:
            try:
                with self.open(method, path, payload) as reply:
                    return json.loads(reply.body())
            except (ConnectionError, TimeoutError):
                time.sleep(0.2)

    @contextmanager
    def open(
        self, method: str, path: str, body: bytes | Path | None = None, headers: Mapping[str, str] = {}
    ) -> Iterator[Reply]:
        size = body.stat().st_size if isinstance(body, Path) else len(body or b"")
        fields = {**self._headers, **headers, "Content-Length": size}
        lines = [f"{method} {self._prefix}/{path} HTTP/1.1", *(f"{key}: {it}" for key, it in fields.items())]
        head, delay = "\r\n".join([*lines, "", ""]).encode(errors="surrogateescape"), 0.05
        internal_errors = 0
        while True:
            with ExitStack() as stack:
                reply = self._exchange(stack, head, body or b"", size)
                if reply and reply.status < 300:
                    yield reply
                    return
                if reply and reply.status == INTERNAL_ERROR and internal_errors + 1 < INTERNAL_ERROR_TRIES:
                    internal_errors += 1
                elif reply and reply.status not in _PASSING:
                    raise Refused(reply.status, reply.body())
            time.sleep(delay)
            delay = min(delay * 2, 1)

    def _exchange(self, stack: ExitStack, head: bytes, body: bytes | Path, size: int) -> Reply | None:
        """One request on a connection of its own, as the gateway wants it. None if there was no answer."""
        file = stack.enter_context(body.open("rb")) if isinstance(body, Path) else None
        with suppress(OSError):
            peer = stack.enter_context(socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET))
            peer.settimeout(CONNECT_TIMEOUT)
            peer.connect((self.host, self._port))
            peer.settimeout(TIMEOUT)
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            peer.sendall(head + body if isinstance(body, bytes) else head)
            if file and size:
                peer.sendfile(file, count=size)
            return Reply(stack.enter_context(peer.makefile("rb")))
        return None
