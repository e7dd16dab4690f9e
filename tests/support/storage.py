"""An HTTP object store that records everything, and misbehaves when told to."""

import hashlib
import secrets
import socket
import struct
import threading
import time
from collections import defaultdict, deque
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.specs import zip_bytes


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes = b""
    status: int = 0
    sent: int = 0


@dataclass
class Throttle:
    """Makes the store read an upload slowly. A test may change the rate meanwhile."""

    bytes_per_second: int
    received: int = 0
    ended: int = 0  # This many uploads have ended, whether whole or not.


class Storage:
    def __init__(self, host, port):
        self.base = f"http://{host}:{port}"
        self.objects, self.requests = {}, []
        self._faults = defaultdict(deque)
        self.closing = threading.Event()
        self.throttles, self.is_down = {}, False
        self.only_downloads = set()  # A request for the first byte of these is neither spoilt nor recorded.

    def throttle(self, path, bytes_per_second):
        return self.throttles.setdefault(path, Throttle(bytes_per_second))

    def url(self, path):
        return f"{self.base}{path}"

    def add(self, content, *faults):
        """Stores bytes, or a zip of files, and returns the path. Each fault spoils one request, in order."""
        path = f"/{secrets.token_hex(6)}"
        if content is not None:
            self.objects[path] = zip_bytes(content) if isinstance(content, dict) else content
        self.fail(path, *faults)
        return path

    def source(self, content, *faults, **more):
        return {"url": self.url(self.add(content, *faults)), **more}

    def fail(self, path, *faults):
        """A fault is a status, a URL to redirect to, "reset", "truncate", "stall" or "silence".

        It may also be a pair: a status and either the URL to redirect to or S3's code for the error.
        """
        self._faults[path].extend(faults)

    def clear_faults(self, path):
        self._faults[path].clear()

    def destinations(self, release, *keys):
        """Returns a `destinationsFrom`, and each key's path."""
        paths = {key: self.add(None) for key in keys}
        urls = {key: f"{self.url(path)}?Signature=SECRET-SIGNATURE" for key, path in paths.items()}
        return {"secretName": release.secret(urls)}, paths

    def asked(self, path):
        return [request for request in self.requests if request.path == path]

    def next_fault(self, path):
        return self._faults[path].popleft() if self._faults[path] else None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_PUT(self):
        self.do_GET()

    def do_GET(self):
        storage = self.server.storage
        request = Request(self.command, self.path.partition("?")[0], dict(self.headers))
        size, throttle = int(self.headers.get("Content-Length", 0)), storage.throttles.get(request.path)
        request.body = self._read_slowly(size, throttle) if throttle else self.rfile.read(size)
        if request.path in storage.only_downloads and self.headers.get("Range") == "bytes=0-0":
            return self._serve(request, storage.objects[request.path], None)
        storage.requests.append(request)
        fault = 503 if storage.is_down else storage.next_fault(request.path)
        content = storage.objects.get(request.path)
        if fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
        elif fault == "silence":
            storage.closing.wait()
        elif isinstance(fault, tuple) and "://" in fault[1]:
            self._reply(request, fault[0], {"Location": fault[1]})
        elif isinstance(fault, tuple):
            self._reply(request, fault[0], body=f"<Error><Code>{fault[1]}</Code></Error>".encode())
        elif isinstance(fault, int):
            self._reply(request, fault)
        elif fault and "://" in fault:
            self._reply(request, 302, {"Location": fault})
        elif self.command == "PUT":
            storage.objects[request.path] = request.body
            self._reply(request, 200)
        elif content is None:
            self._reply(request, 404)
        else:
            self._serve(request, content, fault)

    def _read_slowly(self, size, throttle):
        body = bytearray()
        try:
            while len(body) < size:
                if not (block := self.rfile.read(min(10_000, size - len(body)))):
                    raise ConnectionError
                body += block
                throttle.received += len(block)
                time.sleep(len(block) / throttle.bytes_per_second)
        finally:
            throttle.ended += 1
        return bytes(body)

    def _serve(self, request, content, fault):
        headers, status = {"ETag": f'"{hashlib.md5(content).hexdigest()}"'}, 200
        wanted = self.headers.get("Range")
        if wanted and content and self.headers.get("If-Range", headers["ETag"]) == headers["ETag"]:
            first, _, last = wanted.removeprefix("bytes=").partition("-")
            first, last = int(first), int(last or len(content) - 1)
            headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
            status, content = 206, content[first : last + 1]
        self._reply(request, status, headers, content, cut=fault is not None)
        if fault == "stall":
            self.server.storage.closing.wait()

    def _reply(self, request, status, headers=None, body=b"", *, cut=False):
        request.status, request.sent = status, len(body) // 2 if cut else len(body)
        self.close_connection |= cut
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: request.sent])


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        pass  # clients hang up on purpose


@contextmanager
def serve_storage(cluster):
    with _Server(("127.0.0.1", 0), _Handler) as server, cluster.expose(server.server_port):
        server.storage = storage = Storage(cluster.host_address, server.server_port)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield storage
        finally:
            storage.closing.set()
            server.shutdown()
