"""A receipt is a view of the audit log, and says the same after a restart."""

import json
from datetime import timedelta

import pytest

from codabench_operator.admin_api.audit import Record, RecordQuery, Scope, Sending
from codabench_operator.api.base import now
from codabench_operator.api.receipt import Outcome, ReceiptEntry
from codabench_operator.gateway.audit import rows
from tests.support.gateway import START, finished_run

APPROVED = {"approval": "Approved", "review": {"reviewer": "reviewer-1"}}


def sending(seconds=0, **fields):
    usual = {"output": "log", "outcome": "Failed", "host": "store", "bytes": 10}
    return Sending(time=START + timedelta(seconds=seconds), **usual | fields)


async def views(context, run):
    """The outcomes in the receipt, the status, the report's list and its totals."""
    journal, root = context.journal, context.archive.root
    return [
        [entry.outcome for entry in await journal.entries(run.archive_path)],
        [row.outcome for row in (await journal.receipt(run.archive_path)).rows(run)],
        [record.sending.outcome for record in (await journal.ask(rows.records, root, RecordQuery())).records],
        [total.outcome for total in await journal.ask(rows.totals, Scope())],
    ]


@pytest.mark.parametrize(
    ("ending", "outcomes"),
    [(None, ["Failed"]), ({"outcome": "Sent"}, ["Sent"]), ({"count": 0}, [])],
    ids=["its sender was stopped", "it was confirmed", "it did not leave"],
)
async def test_every_view_counts_a_sending_once_with_its_last_outcome(start, ending, outcomes):
    context, run = start(), finished_run("one")
    for _ in range(2):
        await context.journal.note(run, sending(pending=True))
    if ending:
        await context.journal.note(run, sending(**ending))
        await context.journal.note(run, sending(pending=True), sending(**ending))

    assert await views(context, run) == [outcomes] * 4
    context = start()
    assert await views(context, run) == [outcomes] * 4
    assert context.journal.chain.head.number == (2 if ending else 1)


async def test_the_status_of_an_open_run_leaves_out_what_is_under_way(start):
    context, run = start(), finished_run("one", status={"gateway": {"archived": False}})
    await context.journal.note(run, sending(pending=True))
    assert (await context.journal.receipt(run.archive_path)).rows(run) == []


async def test_the_status_keeps_what_a_lost_audit_log_had(start):
    row = ReceiptEntry(output="log", outcome="Sent", time=START)
    run = finished_run("one", status={"receipt": [row.dump()]})
    assert (await start().journal.receipt(run.archive_path)).rows(run) == [row]


async def test_what_is_withheld_again_is_recorded_again_only_if_it_has_changed(start):
    context, run = start(), finished_run("one")
    for seconds, sha256 in enumerate("aab"):
        await context.journal.note(run, sending(seconds, outcome="Withheld", sha256=sha256))
    assert [entry.sha256 for entry in await context.journal.entries(run.archive_path)] == ["a", "b"]


async def test_the_next_gateway_knows_since_when_an_upload_has_been_failing(start):
    context, run = start(), finished_run("one")
    times = [now() - timedelta(hours=hours) for hours in (4, 3, 2, 1)]
    for time, outcome in zip(times, ("Failed", "Sent", "Failed", "Failed"), strict=True):
        await context.journal.append(Record.of_sending(run, sending(time.hour, outcome=outcome), time))
    receipt = await start().journal.receipt(run.archive_path)
    assert receipt.failing_since == {("log", "", None): times[2]}


async def test_a_record_that_the_volume_refuses_leaves_no_trace(start, monkeypatch):
    def refuse(_):
        raise OSError(28, "No space left on device")

    context, run = start(), finished_run("one")
    await context.journal.note(run, sending(0, outcome="Sent"))
    (file,) = context.archive.root.glob("audit/*/*.jsonl")
    before = file.read_bytes()
    with monkeypatch.context() as full:
        full.setattr("os.fsync", refuse)
        with pytest.raises(OSError, match="No space"):
            await context.journal.note(run, sending(1))
    assert file.read_bytes() == before
    assert context.journal.chain.head.number == 1
    assert await views(context, run) == [[Outcome.SENT]] * 4


async def test_a_report_lists_contents_and_approvers_and_only_sums_up_polls(start):
    context, run = start(), finished_run("one", spec=APPROVED)
    journal, root = context.journal, context.archive.root
    await journal.note(
        run,
        sending(output="status", name="check", outcome="Sent", count=40),
        sending(output="predictions", outcome="Withheld"),
        sending(output="status", name="Finished", text="A note."),
        sending(output="scores", scores={"accuracy": 0.5}),
    )

    first = await journal.ask(rows.records, root, RecordQuery(limit=1))
    rest = await journal.ask(rows.records, root, RecordQuery(after=first.after))

    found = [(it.sending.text, it.sending.scores, it.by) for it in first.records + rest.records]
    assert found == [("A note.", None, "reviewer-1"), (None, {"accuracy": 0.5}, "reviewer-1")]
    assert rest.after is None
    counts = {total.kind: total.count for total in await journal.ask(rows.totals, Scope())}
    assert counts == {"poll": 40, "predictions": 1, "scores": 1, "status": 1}
    assert "A note." not in json.dumps(
        [row.dump() for row in (await journal.receipt(run.archive_path)).rows(run)]
    )


async def test_a_queues_report_has_its_own_records_and_the_sites_pauses(start):
    context = start()
    for queue in ("lab", "other"):
        await context.journal.note(finished_run(queue, queue=queue), sending())
    await context.journal.append(Record(type="pause", time=now()), Record(type="backup", time=now()))

    page = await context.journal.ask(rows.records, context.archive.root, RecordQuery(queue="lab"))

    assert [(it.type, it.queue) for it in page.records] == [("sending", "lab"), ("pause", None)]
    assert [it.queue for it in await context.journal.ask(rows.totals, Scope(queue="lab"))] == ["lab"]
