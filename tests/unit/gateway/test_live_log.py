"""The bridge's live log against the gateway's server and a websocket server."""

import json
import ssl
from contextlib import AsyncExitStack, nullcontext
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest
from aiohttp import WSCloseCode, web
from aiohttp.test_utils import TestServer

from codabench_operator.bridge.codabench import Codabench
from codabench_operator.bridge.gateway_client import GatewayClient
from codabench_operator.bridge.message import Address
from codabench_operator.bridge.report import live_log, report_state
from codabench_operator.config.settings import Settings

LOG = "ingestion-1/ingestion.stdout"


class SavedProgress:
    """Stands in for the Secret that outlives a bridge, and which each new one has to read."""

    def __init__(self, address):
        self._stored_address = address
        self.address, self.text, self.writes = None, "{}", 0

    async def read_secret(self):
        self.address = self._stored_address
        return True

    async def write(self, text):
        self.text = text
        self.writes += 1
        return True


@pytest.fixture
async def server():
    """A live view that keeps the messages and the connections that it gets."""
    shown, connections = [], []

    async def view(request):
        socket = web.WebSocketResponse(timeout=0)  # It does not wait for the answer to a close frame.
        await socket.prepare(request)
        connections.append((socket, request.transport))
        async for frame in socket:
            shown.append(json.loads(frame.data)["message"])
        return socket

    app = web.Application()
    app.router.add_get("/submission_input/{rest:.*}", view)
    async with TestServer(app) as running:
        yield SimpleNamespace(api=str(running.make_url("/api")), shown=shown, connections=connections)


@pytest.fixture
async def live(gateway, server, monkeypatch):
    run = gateway.context.store.get("run")
    run.status.start_time = run.status.stages["ingestion"].start_time = run.metadata.creation_timestamp
    folder, saved = gateway.context.archive.folder(run), SavedProgress(Address(server.api, 7, "secret"))
    (folder / LOG).parent.mkdir(parents=True, exist_ok=True)
    monkeypatch.setattr(report_state, "ProgressStore", lambda *_: saved)
    monkeypatch.setattr(live_log, "waiting_on_server", nullcontext)
    monkeypatch.setattr(live_log, "BATCH_SECONDS", 0)

    async with AsyncExitStack() as stack:
        codabench = Codabench(ssl.create_default_context(), calls_per_second=100)
        stack.push_async_callback(codabench.close)
        monkeypatch.setattr(codabench, "limiter", lambda _: AsyncMock())

        def start_bridge():
            saved.address = None
            client = GatewayClient(f"http://127.0.0.1:{gateway.ports['bridge']}", "bridge-token")
            stack.push_async_callback(client.close)
            report = report_state.ReportState(run, None, client, None, Settings(), lambda _: None)
            bridge = live_log.LiveLog(codabench, client, Mock(reports={"run": report}))
            stack.push_async_callback(bridge._close, "run")
            return bridge

        async def print_and_relay(text, bridge=None):
            """By default a new bridge sends it, as if the last had saved its progress and died."""
            with (folder / LOG).open("a") as log:
                log.write(text)
            bridge = bridge or start_bridge()
            await bridge._relay("run")
            await bridge._tracker.reports["run"].save()

        yield SimpleNamespace(
            print=print_and_relay, start_bridge=start_bridge, shown=server.shown, saved=saved, folder=folder
        )


async def test_batches_share_a_websocket(live, server):
    bridge = live.start_bridge()
    await live.print("one", bridge)
    await live.print("two", bridge)

    assert (live.shown, len(server.connections)) == (["one", "two"], 1)


@pytest.mark.parametrize("with_close_frame", [True, False])
async def test_nothing_is_lost_when_the_server_hangs_up_between_batches(live, server, with_close_frame):
    bridge = live.start_bridge()
    await live.print("one", bridge)
    socket, transport = server.connections[0]
    if with_close_frame:
        await socket.close(code=WSCloseCode.SERVICE_RESTART)
    else:
        transport.abort()
    await live.print("two", bridge)

    assert (live.shown, len(server.connections)) == (["one", "two"], 2)


async def test_the_next_bridge_goes_on_from_the_saved_position_and_all_frames_are_one_entry(live, gateway):
    await live.print("one")
    await live.print("two")
    assert live.shown == ["one", "two"]

    report = live.start_bridge()._tracker.reports["run"]
    await report.find_address()
    report.close()
    await report.record()

    (entry,) = await gateway.context.journal.entries(report.submission.archive_path)
    assert (entry.output, entry.outcome, entry.bytes, entry.why) == ("liveLog", "Sent", 6, "")
    assert gateway.context.journal.chain.head.number == 2


async def test_no_frame_leaves_before_its_entry_is_on_disk(live, gateway):
    (obstacle := gateway.context.archive.root / "audit" / gateway.context.journal.chain.name).touch()
    await live.print("one")
    assert live.shown == []
    obstacle.unlink()
    await live.print("two")
    assert live.shown == ["onetwo"]


async def test_the_limit_counts_what_earlier_bridges_sent_but_not_what_they_skipped(live, monkeypatch):
    monkeypatch.setattr(live_log, "FRAME_BYTES", 4)
    monkeypatch.setattr(live_log, "TOTAL_BYTES", 12)
    for text in ("-" * 100 + "aaaa", "bbbb", "cccc", "dddd"):
        await live.print(text)

    assert live.shown == ["\n[100 bytes skipped]\naaaa", "bbbb", "cccc" + live_log.FULL]
