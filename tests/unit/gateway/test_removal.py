"""Retention and erasure remove what they should, and nothing else."""

import os
from datetime import timedelta

import pytest

from codabench_operator.api.base import now
from codabench_operator.gateway.archive.files import read_removal
from codabench_operator.gateway.audit.chain import days
from codabench_operator.gateway.upkeep import removal, retention
from tests.support.gateway import finished_run, write_run

CANARY = "canary"
FILES = {"logs": "scoring-1/scoring.stdout", "outputs": "outputs/predictions.zip"}
ALL = [*FILES, "receipt"]
QUOTE = {"message": "It failed.", "detail": CANARY}
RESULT = {
    "programs": {"scoring": {"lastWords": CANARY}},
    "failure": {**QUOTE, "reason": "ScoringFailed"},
    "notes": [QUOTE],
    "hints": [QUOTE],
}
QUOTING = {
    "message": CANARY,
    "publicMessage": "It failed.",
    "notes": [QUOTE],
    "stages": {"scoring": {"failure": RESULT["failure"]}},
    "gateway": {"reports": {"scoring": {"attempt": 1, "result": RESULT}}},
}


def ten_days_old(context, name="one", **changes):
    then = now() - timedelta(days=10)
    run = finished_run(name, then, **changes)
    folder = write_run(context.archive.root, run, dict.fromkeys(FILES.values(), CANARY))
    os.utime(folder / "submission.json", (then.timestamp(),) * 2)
    return run, folder


def left(folder):
    if not folder.exists():
        return None
    receipt = [] if read_removal(folder).receipt else ["receipt"]
    return [part for part, file in FILES.items() if (folder / file).exists()] + receipt


def holds_canary(root):
    return [path.name for path in root.rglob("*") if path.is_file() and CANARY.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("days", "when_gone", "when_live"),
    [
        ({}, ALL, ALL),
        ({"retentionDays": 11}, ALL, ALL),
        ({"retentionDays": 9}, None, ALL),
        ({"logRetentionDays": 9}, ["outputs", "receipt"], ["outputs", "receipt"]),
        ({"outputRetentionDays": 9, "logRetentionDays": 11}, ["logs", "receipt"], ["logs", "receipt"]),
        ({"receiptRetentionDays": 9}, ["logs", "outputs"], ALL),
        ({"retentionDays": 9, "receiptRetentionDays": 0}, ["receipt"], ALL),
        ({"retentionDays": 9, "logRetentionDays": 1e12}, ["logs"], ALL),
    ],
)
async def test_each_part_has_its_retention(start, days, when_gone, when_live):
    context = start({"archive": days})
    (_, gone), (run, live) = ten_days_old(context, "gone"), ten_days_old(context, "live")
    context.store.put(run.dump())
    await retention.prune(context)
    assert (left(gone), left(live)) == (when_gone, when_live)


async def test_the_logs_of_an_unreported_run_are_kept(start):
    context = start({"archive": {"logRetentionDays": 1}})
    run, folder = ten_days_old(context, metadata={"annotations": {"codabench.org/unreported": "true"}})
    context.store.put(run.dump())
    await retention.prune(context)
    assert left(folder) == ALL


async def test_the_record_goes_with_the_last_part_and_quotes_no_log_that_is_gone(start):
    context = start({"archive": {"logRetentionDays": 9}})
    _, folder = ten_days_old(context, status=QUOTING)
    await retention.prune(context)
    assert holds_canary(context.archive.root) == ["predictions.zip"]
    await retention.prune(start({"archive": {"retentionDays": 9}}))
    assert not folder.parent.exists()


async def test_an_erasure_leaves_only_the_receipt_and_its_own_record(start):
    context, own, shared = start(), "a" * 64, "b" * 64
    stored = {
        "submission": {"stored": {"sha256": own}},
        "scoring": {"program": {"stored": {"sha256": shared}}},
    }
    spec = {**stored, "predictions": {"files": {CANARY: CANARY}}}
    run, folder = ten_days_old(context, spec=spec, status=QUOTING)
    context.store.put(finished_run("other", spec={"scoring": stored["scoring"]}).dump())
    context.archive.stored(own).write_text(CANARY)
    context.archive.stored(shared).write_text("the organizer's")

    for _ in range(2):
        await removal.erase(context, [folder], "host-1")
    await context.archive.record(run)  # The gateway may record a deleted Submission a moment later.

    assert holds_canary(context.archive.root) == []
    assert (left(folder), read_removal(folder).erased_by) == (["receipt"], "host-1")
    assert context.archive.stored(shared).exists()
    (file,) = days(context.archive.root / "audit" / context.journal.chain.name)
    assert context.journal.chain.head.number == 1
    assert '"by":"host-1"' in file.read_text()
