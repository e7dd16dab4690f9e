"""Nothing leaves unasked or unrecorded."""

import asyncio

import pytest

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
