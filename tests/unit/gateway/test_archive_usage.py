"""The archive's count of what it holds, and its behaviour on a volume that fails or is slow."""

import asyncio
import hashlib
import threading

from codabench_operator.gateway.outputs.reconciler import ArchiveReconciler

DATA = bytes(100_000)


async def test_measuring_keeps_what_is_reserved_for_a_file_in_flight(gateway):
    archive, began, go_on = gateway.context.archive, asyncio.Event(), asyncio.Event()

    async def blocks():
        yield DATA[:30_000]
        began.set()
        await go_on.wait()
        yield DATA[30_000:]

    sha256 = hashlib.sha256(DATA).hexdigest()
    reconciling = asyncio.create_task(archive.keep(archive.stored(sha256), blocks(), len(DATA), sha256))
    await began.wait()
    await archive.measure()
    assert archive.output_bytes == len(DATA)
    go_on.set()
    await reconciling
    assert archive.output_bytes == len(DATA)
    await archive.measure()
    assert archive.output_bytes == len(DATA)


async def test_a_slow_write_of_a_log_holds_up_no_other_request(gateway, monkeypatch):
    archive, entered, go_on = gateway.context.archive, threading.Event(), threading.Event()
    append = archive._append

    def slow(*arguments):
        entered.set()
        go_on.wait()
        return append(*arguments)

    monkeypatch.setattr(archive, "_append", slow)
    writing = asyncio.create_task(gateway.as_runner("PUT", "logs/ingestion-1/ingestion.stdout", b"words"))
    await asyncio.to_thread(entered.wait)
    assert (await gateway.as_runner("GET", "plan"))[0] == 200
    go_on.set()
    assert await writing == (200, b'{"size": 5, "mirror": true}')


async def test_a_submission_is_not_called_archived_until_its_record_is_written(gateway, monkeypatch):
    context, written = gateway.context, []
    submission = context.store.get("run")
    submission.metadata.resource_version = "99"
    submission.status.phase, submission.status.archive_path = "Cancelled", submission.archive_path
    submission.status.workspace = None
    context.store.put(submission.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False))

    async def write(submission, change):
        change(submission.status)
        written.append(submission.status.gateway.archived)

    async def refuse(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(context.status_writer, "write", write)
    with monkeypatch.context() as full:
        full.setattr(context.archive, "record", refuse)
        assert await ArchiveReconciler(context).reconcile("run") > 0
    assert written == []
    await ArchiveReconciler(context).reconcile("run")
    assert written == [True]
