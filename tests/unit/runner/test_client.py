"""The runner's side of HTTP, against replies that break off and against the gateway's server library."""

import asyncio
import socketserver
import threading
from contextlib import contextmanager, suppress
from http.client import HTTPException
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from codabench_operator.formats.unzip import UnzipLimits
from codabench_operator.runner import client, download
from codabench_operator.runner.client import Gateway, Refused

BODY = b'{"whole": true}'
REPLIES = {
    "sized": b"HTTP/1.1 200 OK\r\nServer: test\r\nContent-Length: 15\r\n\r\n" + BODY,
    "chunked": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    + b"9\r\n%b\r\n6\r\n%b\r\n0\r\n\r\n" % (BODY[:9], BODY[9:]),
}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    for module in (client, download):
        monkeypatch.setattr(module, "time", SimpleNamespace(sleep=lambda _: None, monotonic=lambda: 0))


@contextmanager
def answering(replies):
    """A gateway that takes each reply off the list, sends it and hangs up."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline().strip():
                pass
            self.wfile.write(replies.pop(0))

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield Gateway("127.0.0.1", "/run", token="token", pod_uid="pod", port=server.server_address[1])
        finally:
            server.shutdown()


def fetch(gateway, target):
    options = {"what": "it", "sha256": None, "limits": UnzipLimits(99, 9), "timeout": 1}
    download.download(gateway, "submission", target, **options)
    return target.read_bytes()


@pytest.mark.parametrize("kind", REPLIES)
def test_a_reply_that_is_cut_anywhere_is_an_error(tmp_path, kind):
    whole = REPLIES[kind]
    # The line breaks after the last chunk carry nothing.
    cut = [whole[:end] for end in range(len(whole.rstrip()))]
    with answering(replies := [*cut, whole, *cut, whole]) as gateway:
        assert gateway.call("GET", "plan") == {"whole": True}
        assert fetch(gateway, tmp_path / "zip") == BODY
    assert replies == []


def test_a_reply_that_is_not_http_is_asked_for_again():
    with answering([b"SSH-2.0\r\n", REPLIES["sized"]]) as gateway:
        assert gateway.call("GET", "plan") == {"whole": True}


async def against(handler, use):
    async with RawTestServer(handler, host="127.0.0.1") as server:
        gateway = Gateway("127.0.0.1", "/run", token="token", pod_uid="pod", port=server.port)
        return await asyncio.to_thread(use, gateway)


@pytest.mark.parametrize("size", [0, 3, 3_000_000])
async def test_a_file_is_sent_again_from_its_start_when_the_gateway_is_busy(tmp_path, size):
    (file := tmp_path / "output").write_bytes(content := bytes(range(3)) * (size // 3))
    received = []

    async def handler(request):
        received.append((request.path_qs, request.headers["Authorization"], await request.content.read()))
        return web.json_response({"taken": True}, status=503 if len(received) == 1 else 200)

    assert await against(handler, lambda gateway: gateway.call("PUT", "out?a=1", file)) == {"taken": True}
    assert received == [("/run/out?a=1", "Bearer token", content)] * 2


@pytest.mark.parametrize("sizes", [[], [0, 5], [client.BLOCK], [7, 3 * client.BLOCK, 0, 9]])
async def test_a_body_of_unknown_length_is_written_again_for_each_try(sizes):
    pieces, received = [bytes([number]) * size for number, size in enumerate(sizes)], []

    async def handler(request):
        received.append(await request.content.read())
        return web.json_response({}, status=503 if len(received) == 1 else 200)

    await against(
        handler, lambda gateway: gateway.call("PUT", "out", lambda body: [*map(body.write, pieces)])
    )
    assert received == [b"".join(pieces)] * 2


async def test_a_body_whose_writer_fails_is_neither_completed_nor_tried_again():
    whole = []

    async def handler(request):
        whole.append(await request.content.read())
        return web.json_response({})

    def write(body):
        body.write(bytes(2 * client.BLOCK))
        raise OSError("The disk is broken.")

    with pytest.raises(OSError, match="disk"):
        await against(handler, lambda gateway: gateway.call("PUT", "out", write))
    assert whole == []


async def test_an_error_of_the_gateways_own_is_not_tried_for_ever():
    tries = []

    async def handler(request):
        tries.append(request.path)
        return web.Response(status=500)

    with pytest.raises(Refused, match="500"):
        await against(handler, lambda gateway: gateway.call("GET", "plan"))
    assert len(tries) == client.INTERNAL_ERROR_TRIES


async def test_a_refusal_brings_its_words():
    async def handler(_):
        return web.Response(status=403, text="Not yours.")

    with pytest.raises(Refused, match="403: Not yours"):
        await against(handler, lambda gateway: gateway.call("GET", "plan"))


@pytest.mark.parametrize("broken", [False, True])
async def test_a_download_of_unknown_length_is_whole_or_an_error(broken):
    async def handler(request):
        response = web.StreamResponse()
        response.force_close()
        await response.prepare(request)
        await response.write(b"zip")
        if broken:
            request.transport.close()
        return response

    def read(gateway):
        with suppress(HTTPException), gateway.open("GET", "sources/submission") as reply:
            return reply.read()

    assert await against(handler, read) == (None if broken else b"zip")


async def test_a_download_resumes_under_the_same_validator(tmp_path):
    asked = []

    async def handler(request):
        asked.append((request.headers.get("Range"), request.headers.get("If-Range")))
        if len(asked) > 1:
            return web.Response(status=206, body=b"def")
        response = web.StreamResponse(headers={"Validator": '"é"', "Content-Length": "6"})
        await response.prepare(request)
        await response.write(b"abc")
        request.transport.close()
        return response

    assert await against(handler, lambda gateway: fetch(gateway, tmp_path / "zip")) == b"abcdef"
    assert asked == [(None, None), ("bytes=3-", '"é"')]
