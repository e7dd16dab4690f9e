"""What becomes of a runner's outputs, with and without room in the archive."""

import hashlib

import pytest

from codabench_operator.gateway.remote.transfer_errors import TransferError
from tests.support.release import merged
from tests.unit.gateway.reconciling import ADDRESSED, Storage, stage

OFFER = f"outputs/predictions?size=4&sha256={hashlib.sha256(b'data').hexdigest()}"


@pytest.fixture
def storage(gateway, monkeypatch):
    storage = Storage()
    monkeypatch.setattr(gateway.context.egress, "put", storage.put)
    monkeypatch.setattr(gateway.context.secrets, "read", storage.read)
    gateway.put(ingestion=ADDRESSED)
    return storage


def report_result(gateway):
    changes = {"metadata": {"resourceVersion": "99"}, "status": stage("ingestion", "Running")}
    gateway.context.store.put(merged(gateway.context.store.get("run").dump(), changes))


async def test_an_output_goes_into_the_archive_so_its_pod_waits_for_no_store(gateway, storage):
    assert (await gateway.as_runner("PUT", OFFER, b"data"))[0] == 200
    (kept,) = gateway.context.archive.root.rglob("predictions.zip")
    assert kept.read_bytes() == b"data"
    assert storage.requests == []


async def test_an_output_of_unknown_size_takes_room_as_it_arrives_and_gives_it_back(gateway, storage):
    archive = gateway.context.archive
    assert (await gateway.as_runner("PUT", "archive/predictions", b"data"))[0] == 200
    assert archive.output_bytes == 4

    archive.promised = archive.size
    assert (await gateway.as_runner("PUT", "archive/predictions", b"other data"))[0] == 507
    assert (await gateway.as_runner("PUT", "archive/scoringOutput", b"data"))[0] == 403
    assert [path.read_bytes() for path in archive.root.rglob("*.zip")] == [b"data"]
    assert archive.output_bytes == 4


async def test_an_output_without_room_is_streamed_once_but_only_after_the_result(gateway, storage):
    gateway.context.archive.promised = gateway.context.archive.size
    assert (await gateway.as_runner("POST", OFFER))[0] == 507
    assert (await gateway.as_runner("PUT", OFFER, b"data"))[0] == 507
    assert storage.requests == []

    report_result(gateway)

    for _ in range(2):
        assert (await gateway.as_runner("PUT", OFFER, b"data"))[0] == 200
    assert storage.requests == ["predictions"]
    assert storage.files == {"predictions": b"data"}


async def test_an_output_that_is_neither_archived_nor_uploaded_is_refused_so_its_workspace_stays(
    gateway, storage
):
    gateway.context.archive.promised = gateway.context.archive.size
    storage.errors["predictions"] = TransferError("HTTP 503", transient=True)
    report_result(gateway)
    assert (await gateway.as_runner("PUT", OFFER, b"data"))[0] == 507
    assert await gateway.as_runner("GET", "unsaved") == (200, b'["predictions"]')


async def test_an_output_that_no_reviewer_could_see_is_never_streamed(gateway, storage):
    gateway.context.archive.promised = gateway.context.archive.size
    report_result(gateway)
    body = gateway.context.store.get("run").dump()
    body["spec"] |= {"requireApproval": True, "approval": "Approved"}
    body["metadata"]["resourceVersion"] = "100"
    gateway.context.store.put(body)
    assert (await gateway.as_runner("PUT", OFFER, b"data"))[0] == 507
    assert storage.requests == []
