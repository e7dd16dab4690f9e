"""The runner's HTTP client for the gateway, which is the only service that it talks to."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from typing import Any, BinaryIO, Self, cast

from codabench_operator.protocol import RUN_PORT, Caller, Stage

BLOCK = 1 << 20
CONNECT_TIMEOUT = 2
TIMEOUT = 120
# 401 is included because a gateway that has lost the API server may not know this Submission yet.
_TRANSIENT_STATUSES = {401, 408, 429, 503}
# An internal error is likely to recur, so it is retried only a few times.
INTERNAL_ERROR, INTERNAL_ERROR_TRIES = 500, 10

# A function writes a body of unknown length. It is called again for each try.
Body = bytes | Path | Callable[[BinaryIO], None] | None


class Refused(Exception):
    """An HTTP error from the gateway that the client does not retry."""

    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"The gateway answered {status}: {body.decode(errors='replace')}")
        self.status = status
        self.body = body


class Gateway:
    """A client for the gateway at the IP address `host`.

    It retries for as long as the gateway is unreachable, because the controller enforces the deadline.
    """

    def __init__(self, host: str, prefix: str, *, token: str, pod_uid: str, port: int = RUN_PORT) -> None:
        self.host = host
        self._port = port
        self._prefix, self._token = prefix, token
        self._headers = {"Host": "gateway", "Authorization": f"Bearer {token}", "Pod-Uid": pod_uid}

    @classmethod
    def from_environment(cls, stage: Stage) -> Self:
        env = os.environ
        return cls(
            env["CODABENCH_GATEWAY"],
            f"/v1/runs/{env['CODABENCH_SUBMISSION']}/{stage}/{env['CODABENCH_ATTEMPT']}",
            token=env["CODABENCH_TOKEN"],
            pod_uid=env["CODABENCH_POD_UID"],
        )

    def caller(self, role: str, service: str) -> str:
        """Returns the header with which one of the attempt's programs calls a service."""
        submission, stage, attempt = self._prefix.split("/")[-3:]
        return Caller(submission, Stage(stage), int(attempt), role, service).signed(self._token)

    def call(self, method: str, path: str, body: Body | Mapping[str, Any] = None) -> Any:
        payload = json.dumps(body).encode() if isinstance(body, Mapping) else body
        while True:
            try:
                with self.open(method, path, payload) as reply:
                    return json.loads(reply.read())
            except (ConnectionError, TimeoutError, HTTPException):
                time.sleep(0.2)

    @contextmanager
    def open(
        self, method: str, path: str, body: Body = None, headers: Mapping[str, str] = {}
    ) -> Iterator[HTTPResponse]:
        headers = {**self._headers, **headers, **_framing(body)}
        delay, internal_errors = 0.05, 0
        while True:
            connection = HTTPConnection(self.host, self._port, CONNECT_TIMEOUT, blocksize=BLOCK)
            with closing(connection):
                reply = _send_request(connection, method, f"{self._prefix}/{path}", body, headers)
                if reply and reply.status < 300:
                    yield reply
                    return
                if reply and reply.status == INTERNAL_ERROR and internal_errors + 1 < INTERNAL_ERROR_TRIES:
                    internal_errors += 1
                elif reply and reply.status not in _TRANSIENT_STATUSES:
                    raise Refused(reply.status, reply.read())
            time.sleep(delay)
            delay = min(delay * 2, 1)


def _framing(body: Body) -> dict[str, str]:
    if callable(body):
        return {"Transfer-Encoding": "chunked"}
    return {"Content-Length": str(body.stat().st_size if isinstance(body, Path) else len(body or b""))}


class _ChunkedBody:
    """A file that sends what is written to it as the chunks of a request."""

    def __init__(self, connection: HTTPConnection) -> None:
        self._connection = connection
        self._pending = bytearray()

    def write(self, data: bytes) -> int:
        if len(self._pending) + len(data) < BLOCK:
            self._pending += data
        else:
            self._send(b"%x\r\n%b" % (len(self._pending) + len(data), bytes(self._pending)), data, b"\r\n")
            self._pending.clear()
        return len(data)

    def flush(self) -> None:
        """Leaves the rest to `finish`."""

    def finish(self) -> None:
        if self._pending:
            self._send(b"%x\r\n%b\r\n" % (len(self._pending), bytes(self._pending)))
        self._send(b"0\r\n\r\n")

    def _send(self, *parts: bytes) -> None:
        try:
            for part in parts:
                self._connection.sock.sendall(part)
        except OSError as error:  # The writer's own errors are of that class too, and are not worth a retry.
            raise HTTPException from error


def _send_request(
    connection: HTTPConnection, method: str, url: str, body: Body, headers: Mapping[str, str]
) -> HTTPResponse | None:
    """Sends one request. Returns None if there was no answer."""
    with body.open("rb") if isinstance(body, Path) else nullcontext(body) as content:
        try:
            connection.connect()
            connection.sock.settimeout(TIMEOUT)
            connection.request(method, url, None if callable(content) else content, headers)
        except (OSError, HTTPException):
            return None
    if callable(body):
        chunks = _ChunkedBody(connection)
        try:
            body(cast(BinaryIO, chunks))
            chunks.finish()
        except HTTPException:
            return None
    try:
        reply = connection.getresponse()
    except (OSError, HTTPException):
        return None
    # `http.client` mistakes truncated headers for a response that has no Content-Length.
    return reply if reply.length is not None or reply.chunked else None
