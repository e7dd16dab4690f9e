"""The runner's only peer. Calls are retried for as long as the gateway is away: the controller keeps time."""

import http.client
import json
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from codabench_operator.protocol import RUN_PORT

BLOCK = 1 << 20
TIMEOUT = 120
# 401 too, since a gateway that has just lost the API server may not have heard of this Submission yet.
_PASSING = {401, 408, 429, 500, 503}


class Refused(Exception):
    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"The gateway answered {status}: {body.decode(errors='replace')}")
        self.status = status
        self.body = body


class Gateway:
    def __init__(self, host: str, prefix: str, *, token: str, pod_uid: str) -> None:
        self.host = host
        self._prefix = prefix
        self._headers = {"Authorization": f"Bearer {token}", "Pod-Uid": pod_uid}

    def call(self, method: str, path: str, body: bytes | Path | Mapping[str, Any] | None = None) -> Any:
        payload = json.dumps(body).encode() if isinstance(body, Mapping) else body
        while True:
            try:
                with self.open(method, path, payload) as response:
                    return json.loads(response.read())
            except (ConnectionError, TimeoutError, http.client.HTTPException):
                time.sleep(0.2)

    @contextmanager
    def open(
        self, method: str, path: str, body: bytes | Path | None = None, headers: Mapping[str, str] = {}
    ) -> Iterator[http.client.HTTPResponse]:
        delay = 0.05
        while True:
            connection = http.client.HTTPConnection(self.host, RUN_PORT, timeout=2, blocksize=BLOCK)
            try:
                response = self._send(connection, method, path, body, {**self._headers, **headers})
                if response and response.status < 300:
                    yield response
                    return
                if response and response.status not in _PASSING:
                    raise Refused(response.status, response.read())
            finally:
                connection.close()
            time.sleep(delay)
            delay = min(delay * 2, 1)

    def _send(
        self,
        connection: http.client.HTTPConnection,
        method: str,
        path: str,
        body: bytes | Path | None,
        headers: dict[str, str],
    ) -> http.client.HTTPResponse | None:
        url = f"{self._prefix}/{path}"
        with body.open("rb") if isinstance(body, Path) else memoryview(body or b"") as content:
            size = body.stat().st_size if isinstance(body, Path) else len(body or b"")
            try:
                connection.connect()
                connection.sock.settimeout(TIMEOUT)
                connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                connection.request(method, url, content, {**headers, "Content-Length": str(size)})
                return connection.getresponse()
            except (OSError, http.client.HTTPException):
                return None
