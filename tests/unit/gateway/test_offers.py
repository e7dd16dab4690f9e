"""What becomes of a runner's files when the storage is slow or busy, or the archive is full."""

import asyncio
import hashlib

import pytest
from yarl import URL

from codabench_operator.gateway import egress

DESTINATION = "https://storage.test/predictions"
QUERY = f"size=4&sha256={hashlib.sha256(b'data').hexdigest()}"
INGESTION = {"program": {"files": {}}, "destinationsFrom": {"secretName": "urls"}}


@pytest.fixture
def uploads(gateway, monkeypatch):
    """Each upload puts an event here, and gets its reply when that is set."""
    began = asyncio.Queue()

    async def put(_url, blocks, *_):
        async for _ in blocks:
            pass
        began.put_nowait(answered := asyncio.Event())
        await answered.wait()

    async def read(*_):
        return {"predictions": DESTINATION}

    monkeypatch.setattr(gateway.context.egress, "put", put)
    monkeypatch.setattr(gateway.context.secrets, "read", read)
    gateway.put(ingestion=INGESTION)
    return began


async def test_a_runner_that_repeats_a_slow_upload_causes_no_second_one(gateway, uploads):
    first = asyncio.create_task(gateway.as_runner("PUT", f"outputs/predictions?{QUERY}", b"data"))
    answered = await uploads.get()
    repeat = asyncio.create_task(gateway.as_runner("PUT", f"outputs/predictions?{QUERY}", b"data"))
    await gateway.as_runner("GET", "process")
    answered.set()

    assert await first == await repeat == (200, b'{"taken": true}')
    assert uploads.empty()


async def test_an_output_for_a_busy_server_waits_in_the_archive(gateway, uploads, monkeypatch):
    monkeypatch.setattr(egress, "TRANSFERS_PER_SERVER", 1)
    async with gateway.context.egress.slot("PUT", URL(DESTINATION)):
        assert await gateway.as_runner("PUT", f"outputs/predictions?{QUERY}", b"data") == (
            200,
            b'{"taken": true}',
        )

    (kept,) = gateway.context.archive.root.rglob("predictions.zip")
    assert (kept.read_bytes(), uploads.empty()) == (b"data", True)


@pytest.mark.parametrize(
    ("policy", "wanted"),
    [({}, b"true"), ({"requireApproval": True}, b"true"), ({"confidential": True}, b"false")],
)
async def test_a_log_that_the_archive_lacks_is_wanted_if_it_may_ever_leave(gateway, policy, wanted):
    gateway.put(ingestion=INGESTION, **policy)
    _, answer = await gateway.as_runner("POST", f"overflow/ingestion-1/ingestion.stdout?{QUERY}")
    assert wanted in answer
