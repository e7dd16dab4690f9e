"""The bridge's live log against the gateway's server, with a new bridge for every batch."""

import json
from contextlib import AsyncExitStack, nullcontext
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from codabench_operator.api.settings import Settings
from codabench_operator.bridge.gateway_client import GatewayClient
from codabench_operator.bridge.message import Address
from codabench_operator.bridge.report import live_log, report_state
from codabench_operator.gateway.http.bridge_api import RELAYED

LOG = "ingestion-1/ingestion.stdout"


class SavedProgress:
    """Stands in for the annotation that outlives a bridge."""

    address = Address("https://codabench.test/api", 7, "secret")
    text = "{}"
    writes = 0

    async def write(self, text):
        self.text = text
        self.writes += 1
        return True


@pytest.fixture
async def live(gateway, monkeypatch):
    run = gateway.context.store.get("run")
    run.status.stages["ingestion"].start_time = run.metadata.creation_timestamp
    folder, saved, shown = gateway.context.archive.folder(run), SavedProgress(), []
    (folder / LOG).parent.mkdir(parents=True, exist_ok=True)
    monkeypatch.setattr(report_state, "ProgressStore", lambda *_: saved)
    monkeypatch.setattr(live_log, "waiting_on_server", nullcontext)

    async def show(frames):
        shown.extend(json.loads(frame)["message"] for frame in frames)

    view = SimpleNamespace(send=show)
    codabench = Mock(limiter=lambda _: AsyncMock(), live_view=AsyncMock(return_value=view))

    async with AsyncExitStack() as stack:

        async def print_and_relay(text):
            """The bridge is dropped after its send, as if it were killed then."""
            with (folder / LOG).open("a") as log:
                log.write(text)
            client = GatewayClient(f"http://127.0.0.1:{gateway.ports['bridge']}", "bridge-token")
            stack.push_async_callback(client.close)
            report = report_state.ReportState(run, None, client, None, Settings(), lambda _: None)
            await live_log.LiveLog(codabench, client, Mock(reports={"run": report}))._relay("run")

        yield SimpleNamespace(print=print_and_relay, shown=shown, saved=saved, folder=folder)


async def test_the_next_bridge_repeats_nothing_and_no_progress_is_written(live):
    await live.print("one")
    await live.print("two")

    assert (live.shown, live.saved.writes) == (["one", "two"], 0)


async def test_a_position_that_the_gateway_cannot_store_is_saved_with_the_progress(live):
    (live.folder / RELAYED).mkdir()
    await live.print("one")
    await live.print("two")
    (live.folder / RELAYED).rmdir()
    await live.print("three")

    assert (live.shown, live.saved.writes) == (["one", "two", "three"], 2)


async def test_the_limit_counts_what_earlier_bridges_sent_but_not_what_they_skipped(live, monkeypatch):
    monkeypatch.setattr(live_log, "FRAME_BYTES", 4)
    monkeypatch.setattr(live_log, "TOTAL_BYTES", 12)
    for text in ("-" * 100 + "aaaa", "bbbb", "cccc", "dddd"):
        await live.print(text)

    assert live.shown == ["\n[100 bytes skipped]\naaaa", "bbbb", "cccc" + live_log.FULL]
