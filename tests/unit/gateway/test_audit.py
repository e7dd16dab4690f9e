"""The audit log: what its reports hold, and which tampering its verification finds."""

import json
import random
from datetime import timedelta

import pytest

from codabench_operator.api.audit import RecordQuery, Sending
from codabench_operator.api.base import now
from codabench_operator.api.history import Period
from codabench_operator.gateway import retention
from codabench_operator.gateway.audit import chain
from codabench_operator.gateway.audit.verify import verify
from codabench_operator.gateway.index import audit_rows
from tests.support.gateway import START, finished_run, write_run

APPROVED = {"approval": "Approved", "review": {"reviewer": "reviewer-1"}}


def send(context, run, time=START, **fields):
    fields = {"output": "log", "outcome": "Sent", "host": "store", "bytes": 10, **fields}
    context.receipts.add(run, Sending(time=time, **fields))


def problems(context, head=""):
    return " ".join(verify(context.audit, context.audit.head, head).problems)


def rewrite(file, change):
    lines = file.read_text().splitlines(keepends=True)
    change(lines)
    file.write_text("".join(lines))


@pytest.fixture
def run(start):
    """A run with five sendings on record."""
    context, run = start(), finished_run("one", spec=APPROVED)
    write_run(context.archive.root, run)
    for number in range(5):
        send(context, run, name=f"log-{number}")
    return run


def the_file(context):
    (file,) = context.audit.folder.glob("*/*.jsonl")
    return file


def edit(row):
    return lambda lines: lines.__setitem__(row, lines[row].replace("store", "other"))


TAMPERING = {
    "an edit": (edit(2), "Line 4 of"),
    "an edit of the last record": (edit(4), "receipt of submissions/one"),
    "a removal": (lambda lines: lines.pop(2), "record 4, but follows record 2"),
    "a removal of the first": (lambda lines: lines.pop(0), "starts at record 2"),
    "a removal of the last": (lambda lines: lines.pop(), "receipt of submissions/one"),
    "a removal of all": (lambda lines: lines.clear(), "receipt of submissions/one"),
    "a swap": (lambda lines: lines.insert(1, lines.pop(3)), "removed or moved"),
    "a line of nonsense": (lambda lines: lines.insert(1, "[]\n"), "is not a record"),
}


@pytest.mark.parametrize("case", TAMPERING)
def test_tampering_is_found_even_after_a_restart(start, run, case):
    change, words = TAMPERING[case]
    context = start()
    assert problems(context) == ""
    rewrite(the_file(context), change)
    assert problems(context)
    assert words in problems(start())


@pytest.mark.parametrize("change", [edit(1), lambda lines: lines.pop(1)])
def test_a_changed_receipt_is_found(start, run, change):
    context = start()
    rewrite(context.archive.folder(run) / "receipt.jsonl", change)
    assert problems(context) == f"The receipt of {run.archive_path} differs from the audit log."


def test_only_a_noted_head_shows_that_the_end_was_cut_off_everywhere(start, run):
    context = start()
    head = context.audit.head.sha256
    send(context, run, name="later")
    assert problems(context, head) == ""
    for file in (the_file(context), context.archive.folder(run) / "receipt.jsonl"):
        rewrite(file, lambda lines: lines.__delitem__(slice(3, None)))
    context = start()
    assert problems(context) == ""
    assert "No record has the head" in problems(context, head)


def test_a_kill_between_the_two_writes_or_within_one_leaves_the_log_intact(start, run):
    context = start()
    rewrite(context.archive.folder(run) / "receipt.jsonl", lambda lines: lines.pop())
    rewrite(the_file(context), lambda lines: lines.append('{"number":6,"prev'))
    send(context := start(), run, name="later")
    assert (problems(context), context.audit.head.number) == ("", 6)


def test_records_wait_for_a_full_volume_and_keep_their_order(start, run, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    context = start()
    with monkeypatch.context() as full:
        full.setattr(chain, "_append_line", refuse)
        send(context, run, name="waits")
    assert "volume is full" in problems(context)
    send(context, run, name="follows")
    assert problems(context) == ""


async def test_retention_leaves_a_log_that_still_verifies(start, run, monkeypatch):
    for days in (10, 20):
        later = now() + timedelta(days=days)
        for module in (chain, retention):
            monkeypatch.setattr(module, "now", lambda later=later: later)
        context = start({"archive": {"receiptRetentionDays": 5}})
        context.store.put(run.dump())  # A live Submission keeps its receipt.
        await retention.prune(context)
        send(context, run, name="new")
        assert problems(context) == ""
    types = [json.loads(line)["type"] for line in chain.lines(the_file(context))]
    assert types == ["pruning", "sending"]
    assert [total.count for total in await context.index.ask(audit_rows.totals, Period())] == [1]


async def test_the_totals_of_any_period_are_the_sum_of_its_sendings(start):
    context, run, generator = start(), finished_run("one"), random.Random(1)
    minutes = [generator.randrange(600) for _ in range(300)]
    for minute in minutes:
        send(context, run, START + timedelta(minutes=minute), bytes=minute)
    for _ in range(100):
        first, last = sorted(generator.randrange(0, 660, 15) for _ in range(2))
        period = Period(since=START + timedelta(minutes=first), until=START + timedelta(minutes=last))
        inside = [minute for minute in minutes if first <= minute < last]
        totals = await context.index.ask(audit_rows.totals, period)
        assert [(it.count, it.bytes) for it in totals] == ([(len(inside), sum(inside))] if inside else [])


async def test_a_report_lists_contents_and_approvers_and_only_sums_up_polls(start):
    context, run = start(), finished_run("one", spec=APPROVED)
    send(context, run, output="status", name="check")
    send(context, run, output="predictions", outcome="Withheld")
    send(context, run, output="status", name="Finished", text="A note.")
    send(context, run, output="scores", scores={"accuracy": 0.5})

    first = await context.index.ask(audit_rows.records, context.archive.root, RecordQuery(limit=1))
    rest = await context.index.ask(audit_rows.records, context.archive.root, RecordQuery(after=first.after))

    found = [(it.sending.text, it.sending.scores, it.by) for it in first.records + rest.records]
    assert (found, rest.after) == (
        [("A note.", None, "reviewer-1"), (None, {"accuracy": 0.5}, "reviewer-1")],
        None,
    )
    kinds = [total.kind for total in await context.index.ask(audit_rows.totals, Period())]
    assert kinds == ["poll", "predictions", "scores", "status"]
    assert "A note." not in json.dumps([row.dump() for row in context.receipts.rows(run)])


async def test_a_sending_from_before_the_audit_log_is_reported_once_without_its_text(start):
    context, run = start(), finished_run("one")
    old = [Sending(output=output, outcome="Sent", time=START).dump() for output in ("status", "scores")]
    write_run(context.archive.root, run, {"receipt.jsonl": "".join(json.dumps(it) + "\n" for it in old)})
    send(context, run, START + timedelta(seconds=1))

    page = await context.index.ask(audit_rows.records, context.archive.root, RecordQuery())

    found = [(it.number, it.queue, it.sending.text, it.sending.scores) for it in page.records]
    assert found == [
        (None, "lab", None, None),
        (None, "lab", None, {"accuracy": 0.5}),
        (1, "lab", None, None),
    ]
    checked = verify(context.audit, context.audit.head)
    assert (checked.records, checked.unchained, checked.problems) == (1, 2, [])
