"""What one caller can make the gateway do, read and log."""

import asyncio
import hashlib
import io
import logging
from contextlib import suppress
from types import SimpleNamespace

import pytest

from codabench_operator.gateway.http import access
from codabench_operator.gateway.http.log_filter import without_peer_input
from codabench_operator.gateway.http.run_api import CUT_NOTICE, MAX_BODY

STRANGER = b"GET /v1/runs/run/ingestion/1/plan HTTP/1.1\r\nHost: gateway\r\n\r\n"
LOG = "logs/ingestion-1/ingestion.stdout"


@pytest.fixture
def clock(monkeypatch):
    """Stands still until a test moves it."""
    clock = SimpleNamespace(now=1e9, monotonic=lambda: clock.now)
    monkeypatch.setattr(access, "time", clock)
    return clock


async def exchange(gateway, data):
    reader, writer = await asyncio.open_connection("127.0.0.1", gateway.ports["run"])
    writer.write(data)
    try:
        with suppress(ConnectionError):
            return await reader.read()
        return b""
    finally:
        writer.close()


async def test_a_connection_carries_one_request(gateway):
    last = STRANGER.replace(b"\r\n\r\n", b"\r\nConnection: close\r\n\r\n")
    assert (await exchange(gateway, STRANGER * 5 + last)).count(b"HTTP/1.1 401") == 1


async def test_requests_without_a_token_are_limited_in_rate(gateway, clock):
    answers = [await exchange(gateway, STRANGER) for _ in range(access.REQUESTS_PER_SECOND + 5)]
    assert sum(map(bool, answers)) == access.REQUESTS_PER_SECOND
    clock.now += 1
    assert b"401" in await exchange(gateway, STRANGER)


async def test_a_submissions_requests_are_limited_in_rate_from_any_address(gateway, clock, monkeypatch):
    monkeypatch.setattr(access._Peer, "admit", lambda *_: True)
    statuses = [(await gateway.as_runner("GET", "process"))[0] for _ in range(access.REQUESTS_PER_SECOND + 1)]
    assert statuses == [200] * access.REQUESTS_PER_SECOND + [429]


async def test_an_address_can_hold_only_so_many_connections(gateway):
    port = gateway.ports["run"]
    held = [await asyncio.open_connection("127.0.0.1", port) for _ in range(access.CONNECTIONS_PER_ADDRESS)]
    assert await exchange(gateway, STRANGER) == b""
    reader, writer = held[-1]
    writer.write(STRANGER)
    assert b"401" in await reader.read()
    for _, writer in held:
        writer.close()


async def test_a_log_cannot_grow_past_its_limit(gateway):
    assert (await gateway.as_runner("PUT", LOG, bytes(4096 + CUT_NOTICE)))[0] == 200
    assert (await gateway.as_runner("PUT", f"{LOG}?offset={4096 + CUT_NOTICE}", b"x"))[0] == 403
    assert (await gateway.as_runner("PUT", f"{LOG}?offset=-1", b"x"))[0] == 403


@pytest.mark.parametrize("folder", ["ingestion-2", "ingestion-0", "ingestion-01", "scoring-1", "..%2F.."])
async def test_a_token_cannot_begin_further_logs(gateway, folder):
    assert (await gateway.as_runner("PUT", f"logs/{folder}/ingestion.stdout", b"x"))[0] in (403, 404)
    assert list(gateway.context.archive.root.rglob("*.stdout")) == []


async def test_a_result_is_limited_in_size(gateway):
    assert (await gateway.as_runner("POST", "result", io.BytesIO(bytes(MAX_BODY + 1))))[0] == 413


@pytest.mark.parametrize(
    ("name", "size", "body", "status"),
    [
        ("predictions", 4, b"data", 200),
        ("predictions", 4, b"DATA", 400),
        ("predictions", 3, b"data", 400),
        ("predictions", 3 << 20, b"data", 403),
        ("scoringOutput", 4, b"data", 403),
    ],
)
async def test_an_output_must_be_the_stages_own_and_as_announced(gateway, name, size, body, status):
    path = f"outputs/{name}?size={size}&sha256={hashlib.sha256(b'data').hexdigest()}"
    assert (await gateway.as_runner("PUT", path, body))[0] == status
    assert len(list(gateway.context.archive.root.rglob("*.zip"))) == (status == 200)


async def test_a_token_ends_with_its_workspace(gateway):
    status, plan = await gateway.as_runner("GET", "plan")
    assert status == 200
    assert b"SIGNED" not in plan
    gateway.put(workspace="Deleted")
    assert (await gateway.as_runner("GET", "plan"))[0] == 401


async def test_the_bridge_reads_only_logs_that_may_leave(gateway):
    await gateway.as_runner("PUT", LOG, b"words")
    path = f"/v1/submissions/run/{LOG}"
    assert await gateway.call("bridge", "GET", path, "bridge-token") == (200, b"words")
    assert (await gateway.call("bridge", "GET", path, "ingestion-token"))[0] == 401
    assert (await gateway.call("bridge without a queue", "GET", path, ""))[0] == 401
    for tighter in ({"confidential": True}, {"upload": {"logs": False}}, {"requireApproval": True}):
        gateway.put(**tighter)
        assert (await gateway.call("bridge", "GET", path, "bridge-token"))[0] == 403


@pytest.mark.parametrize("climb", ["../..", "..%2F..", "%2E%2E/%2E%2E"])
async def test_the_archive_port_serves_nothing_outside_the_archive(gateway, tmp_path, climb):
    (tmp_path / "outside").write_text("words")
    await gateway.as_runner("PUT", LOG, b"words")
    run = f"/v1/files/{gateway.context.store.get('run').archive_path}"
    assert await gateway.as_user("GET", f"{run}/ingestion-1/ingestion.stdout") == (200, b"words")
    for path in (f"/v1/files/submissions/{climb}/outside", f"{run}/{climb}/{climb}/outside"):
        assert (await gateway.as_user("GET", path))[0] == 404


async def test_a_malformed_request_is_not_quoted_in_the_log(gateway, caplog, monkeypatch):
    request = b"GET / HTTP/1.1\r\nHost: gateway\r\nPATIENT 4711\r\n\r\n"
    await exchange(gateway, request)
    assert "PATIENT" in caplog.text
    caplog.clear()
    monkeypatch.setattr(caplog.handler, "filters", [without_peer_input])
    await exchange(gateway, request)
    assert caplog.text == ""


def test_a_librarys_error_keeps_its_place_and_loses_its_words(caplog, monkeypatch):
    monkeypatch.setattr(caplog.handler, "filters", [without_peer_input])
    sent = "PATIENT"
    try:
        int(sent)
    except ValueError:
        logging.getLogger("asyncio").exception("Could not read %s", sent)
    logging.getLogger("codabench_operator.gateway").warning("Our own words")
    assert sent not in caplog.text
    assert all(words in caplog.text for words in ("ValueError", "int(sent)", "Our own words"))
