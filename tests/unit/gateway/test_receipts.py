"""Nothing leaves unasked or unrecorded."""

import asyncio
from types import SimpleNamespace

import pytest

from codabench_operator.api.base import now
from codabench_operator.api.status import Phase, ReceiptEntry
from codabench_operator.gateway import receipts
from codabench_operator.gateway.egress import TransferError
from codabench_operator.gateway.uploads import output_parcel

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


def send(gateway):
    parcel = output_parcel(gateway.context, gateway.context.store.get("run"), "predictions")
    return parcel.send(URL, parcel.blocks(4), 4, "0" * 64)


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
    (row,) = receipts.Receipts(gateway.context.archive, lambda _: None).rows(gateway.context.store.get("run"))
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
    file = gateway.context.archive.folder(submission) / receipts.FILE
    file.unlink()
    file.symlink_to("/dev/full")
    assert gateway.context.receipts.due_in(noted("log")) == receipts.SOON


async def test_the_next_gateway_writes_the_rows_that_were_waiting(gateway, noted):
    submission = noted("log")
    assert receipts.Receipts(gateway.context.archive, lambda _: None).due_in(submission) == receipts.SOON
