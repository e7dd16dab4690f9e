"""The runner's side of HTTP: its reader on any bytes, and the whole against the gateway's server library."""

import asyncio
import io
from contextlib import suppress
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.runner import client
from codabench_operator.runner.client import Gateway, Refused
from codabench_operator.runner.reply import Reply
from tests.support.seeding import seeded

PARTS = st.lists(st.binary(min_size=1, max_size=40) | st.sampled_from([b"\r\n", b"0\r\n\r\n"]), max_size=5)


def wire(parts, *, chunked):
    """Up to the last byte that a reader needs."""
    if chunked:
        chunks = b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in parts)
        return b"HTTP/1.1 206 Partial Content\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks + b"0\r\n"
    body = b"".join(parts)
    return b"HTTP/1.1 206 Partial Content\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)


@seeded
@given(PARTS, st.booleans())
def test_a_whole_reply_is_read(parts, chunked):
    reply = Reply(io.BytesIO(wire(parts, chunked=chunked) + b"\r\n"))
    assert (reply.status, reply.body(), reply.block()) == (206, b"".join(parts), b"")


@seeded
@given(PARTS, st.booleans())
def test_a_reply_that_is_cut_anywhere_is_an_error(parts, chunked):
    whole = wire(parts, chunked=chunked)
    for end in range(len(whole)):
        with pytest.raises(ConnectionError):
            Reply(io.BytesIO(whole[:end])).body()


@seeded
@given(PARTS, st.booleans(), st.integers(0, 120), st.binary(min_size=1, max_size=3))
def test_a_damaged_reply_raises_no_other_error(parts, chunked, place, noise):
    whole = wire(parts, chunked=chunked)
    with suppress(ConnectionError):
        assert len(Reply(io.BytesIO(whole[:place] + noise + whole[place:])).body()) < len(whole)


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


async def test_an_error_of_the_gateways_own_is_not_tried_for_ever(monkeypatch):
    monkeypatch.setattr(client, "time", SimpleNamespace(sleep=lambda _: None))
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
        response = web.StreamResponse(headers={"Validator": '"é"'})
        response.force_close()
        await response.prepare(request)
        await response.write(b"zip")
        if broken:
            request.transport.close()
        return response

    def download(gateway):
        with suppress(ConnectionError), gateway.open("GET", "sources/submission") as reply:
            return reply.headers["validator"], reply.body()

    assert await against(handler, download) == (None if broken else ('"é"', b"zip"))
