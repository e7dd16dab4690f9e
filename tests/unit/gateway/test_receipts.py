"""Nothing leaves unasked or unrecorded."""

import asyncio
import hashlib
from datetime import timedelta
from types import SimpleNamespace

import pytest

from codabench_operator.api.audit import Sending
from codabench_operator.api.base import now
from codabench_operator.api.receipt import ReceiptEntry
from codabench_operator.api.reports import Report
from codabench_operator.api.status import Phase
from codabench_operator.gateway import receipts
from codabench_operator.gateway.egress import parse_url
from codabench_operator.gateway.transfer_errors import TransferError
from codabench_operator.gateway.uploads import INCOMPLETE_NOTICE, outgoing_log, output_artifact
from codabench_operator.protocol import Stage
from tests.support.gateway import START

URL = "https://storage.test/predictions?Signature=SIGNED"


@pytest.fixture
def sent(gateway, monkeypatch):
    """The URLs of the uploads that began. None of them ends."""
    urls = asyncio.Queue()

    async def put(url, *_):
        urls.put_nowait(str(url))
        await asyncio.Event().wait()

    monkeypatch.setattr(gateway.context.egress, "put", put)
    return urls


def after_a_restart(gateway):
    return receipts.Receipts(gateway.context.archive, gateway.context.audit, lambda _: None)


def send(gateway):
    artifact = output_artifact(gateway.context, gateway.context.store.get("run"), "predictions")
    return artifact.send(parse_url(URL), artifact.blocks(4), 4, "0" * 64)


@pytest.mark.parametrize("tighter", [{"confidential": True}, {"requireApproval": True}])
async def test_the_way_out_asks_the_policy_itself(gateway, sent, tighter):
    gateway.put(**tighter)
    with pytest.raises(TransferError, match="policy forbids"):
        await send(gateway)
    assert sent.empty()


async def test_an_upload_that_a_stop_cut_short_is_on_the_next_gateways_receipt(gateway, sent, monkeypatch):
    upload = asyncio.create_task(send(gateway))
    assert await sent.get() == URL
    upload.cancel()
    await asyncio.wait([upload])
    monkeypatch.setattr(receipts, "PROCESS", "the-next-one")
    (row,) = after_a_restart(gateway).rows(gateway.context.store.get("run"))
    assert (row.name, row.outcome, row.host, row.bytes) == ("predictions", "Failed", "storage.test", 4)


@pytest.fixture
def noted(gateway, monkeypatch):
    """Adds an entry while the clock stands still, and returns the Submission, whose status lacks it."""
    monkeypatch.setattr(receipts, "time", SimpleNamespace(monotonic=lambda: 0))

    def note(output):
        submission = gateway.context.store.get("run")
        gateway.context.receipts.add(submission, ReceiptEntry(output=output, outcome="Sent", time=now()))
        return submission

    return note


async def test_a_row_waits_for_another_write_to_take_it_along(gateway, noted):
    held, submission = gateway.context.receipts, noted("log")
    assert held.due_in(submission) == receipts.LATER
    submission.status.receipt = held.rows(submission)
    assert held.due_in(submission) is None


async def test_a_page_does_not_wait(gateway, noted):
    assert gateway.context.receipts.due_in(noted("detailedResults")) == receipts.SOON


async def test_a_row_does_not_wait_after_the_end(gateway, noted):
    submission = noted("log")
    submission.status.phase = Phase.SUCCEEDED
    assert gateway.context.receipts.due_in(submission) == receipts.SOON


async def test_a_row_that_the_archive_could_not_take_does_not_wait(gateway, noted):
    submission = noted("log")
    file = gateway.context.archive.folder(submission) / "receipt.jsonl"
    file.unlink()
    file.symlink_to("/dev/full")
    assert gateway.context.receipts.due_in(noted("log")) == receipts.SOON


async def test_the_next_gateway_writes_the_rows_that_were_waiting(gateway, noted):
    submission = noted("log")
    assert after_a_restart(gateway).due_in(submission) == receipts.SOON


async def test_the_next_gateway_knows_since_when_an_upload_has_been_failing(gateway):
    submission, item = gateway.context.store.get("run"), ("log", "a", None)
    times = [now() - timedelta(hours=hours) for hours in (4, 3, 2, 1)]
    for time, outcome in zip(times, ("Failed", "Sent", "Failed", "Failed"), strict=True):
        entry = ReceiptEntry(output="log", name="a", outcome=outcome, time=time)
        gateway.context.receipts.add(submission, entry)
    assert after_a_restart(gateway).failing_since(submission, item) == times[2]


@pytest.mark.parametrize(("saved", "outcome"), [(True, "Sent"), (False, "Failed")])
async def test_only_a_whole_log_is_called_sent(gateway, monkeypatch, saved, outcome):
    context, bodies = gateway.context, []

    async def put(_url, blocks, *_):
        bodies.append(b"".join([block async for block in blocks]))

    monkeypatch.setattr(context.egress, "put", put)
    gateway.put(ingestion={"program": {"files": {}}})
    await gateway.as_runner("PUT", "logs/ingestion-1/ingestion.stdout", b"so far")
    submission = context.store.get("run")
    submission.status.gateway.reports["ingestion"] = Report(attempt=1, pod_uid="pod", logs_saved=saved)
    artifact = outgoing_log(context, submission, Stage.INGESTION, "ingestion.stdout")
    size, sha256 = await artifact.measure()
    await artifact.send(parse_url(URL), artifact.blocks(size), size, sha256)

    assert bodies == [b"so far" if saved else b"so far" + INCOMPLETE_NOTICE]
    assert (artifact.latest.outcome, artifact.latest.sha256) == (
        outcome,
        hashlib.sha256(bodies[0]).hexdigest(),
    )


def poll(seconds, outcome="Failed"):
    return Sending(output="status", name="check", outcome=outcome, time=START + timedelta(seconds=seconds))


async def test_what_a_dead_bridge_announced_is_recorded_as_unconfirmed(gateway):
    run, book = gateway.context.store.get("run"), gateway.context.receipts
    for seconds in range(3):
        book.announce(run, "first", poll(seconds))
    book.settle(run, "first", [poll(0, "Sent")])
    book.retract(run, "first", poll(1))
    assert [(it.outcome, it.count) for it in book.rows(run)] == [("Sent", 1)]

    for _ in range(2):
        after_a_restart(gateway).settle(run, "second", [])

    assert [(it.outcome, it.count) for it in after_a_restart(gateway).rows(run)] == [
        ("Sent", 1),
        ("Failed", 1),
    ]


async def test_a_poll_reaches_the_status_only_with_another_change(gateway):
    run, book = gateway.context.store.get("run"), gateway.context.receipts
    book.settle(run, "bridge", [poll(0, "Sent")])
    assert (book.due_in(run), after_a_restart(gateway).due_in(run)) == (None, None)
    run.status.phase = Phase.SUCCEEDED
    assert book.due_in(run) is not None
