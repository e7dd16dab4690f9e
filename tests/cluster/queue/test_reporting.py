"""What Codabench is told, and in which order."""

import hashlib
from types import SimpleNamespace

import pytest

from tests.support.codabench import MODEL, PREDICT, RESULT, SCORE, program, unzipped, zipped
from tests.support.codabench_api import Fault
from tests.support.codabench_lab import task
from tests.support.waiting import eventually

DIALECTS = {"older": ("ingestion", "program"), "newer": ("ingestion_program", "scoring_program")}
DRAFT = "open('/app/output/detailed_results.html', 'w').write('<p>draft</p>'); print('halfway', flush=True)"
REFUSED = ("prediction_result", "prediction_ingestion_stdout", "scoring_stdout", "scoring_result")
FAULTS = {
    "Scoring's reply is lost": {"Scoring": [Fault.LOST_REPLY]},
    "Scoring is lost": {"Scoring": [Fault.LOST_REQUEST]},
    "statuses are overwritten": {"Scoring": [Fault.LOST_WRITE], "Finished": [Fault.LOST_WRITE]},
    "the scores' reply is lost": {"scores": [Fault.LOST_REPLY]},
    # Only calls that every run must make are here. A quick run sends no `Preparing` or `Running`.
    "errors": {kind: [Fault.ERROR] * 2 for kind in ("check", "Finished", "scores")},
}


def scorer(scores, **changes):
    return task(
        ingestion=None, scoring=program(f"open('/app/output/scores.txt', 'w').write({scores!r})"), **changes
    )


@pytest.fixture(scope="module")
def faulty(lab):
    return {name: lab.submit(task(ingestion=None), RESULT, faults=faults) for name, faults in FAULTS.items()}


@pytest.fixture(scope="module")
def watched(lab):
    def start(dialect):
        (first, ingestion), (second, scoring) = lab.site.gate(), lab.site.gate()
        steps = task(
            ingestion=program(PREDICT, first), scoring=program(DRAFT, second, SCORE), dialect=dialect
        )
        return SimpleNamespace(entry=lab.submit(steps), ingestion=ingestion, scoring=scoring)

    return {dialect: start(dialect) for dialect in DIALECTS}


@pytest.fixture(scope="module")
def others(lab):
    crash = program("import sys; sys.exit('no luck ingestion_hostname-evil \\0')")
    wait, flooding = lab.site.gate()
    flood = program("for _ in range(40_000): print('x' * 99)", PREDICT, wait)
    refused, deleted = lab.prepare(), lab.prepare(files={**MODEL, "own": "zip"})
    lab.site.front.refused |= {refused.folder + key for key in REFUSED}
    refused.send_prediction()
    deleted.soft_delete()
    deleted.send_prediction()
    grouped = lab.prepare(task(ingestion=None), RESULT, queue="no-uploads")
    grouped.row.queue_scoring = lambda: lab.queues["main"].send(grouped.run_args(scoring=True))
    grouped.send_prediction()
    return SimpleNamespace(
        refused=refused,
        deleted=deleted,
        grouped=grouped,
        hidden=lab.submit(
            task(ingestion=program("import os; raise SystemExit(os.listdir('/app/input_data'))"))
        ),
        bad_zip=lab.submit(task(ingestion=None), b"not a zip"),
        crash=lab.submit(task(ingestion=None, scoring=crash), RESULT),
        partial=lab.submit(scorer("accuracy: 1\nloss: nan"), RESULT),
        no_column=lab.submit(scorer("acuracy: 1"), RESULT),
        deaf=lab.submit(deaf=True),
        flood=lab.submit(task(ingestion=flood)),
        flooding=flooding,
    )


pytestmark = pytest.mark.usefixtures("faulty", "watched", "others")


def live(row, kind):
    return "".join(frame["message"] for frame in row.frames if frame["kind"] == kind)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_run_is_shown_while_it_goes_on(watched, dialect):
    run, (ingestion, scoring) = watched[dialect], DIALECTS[dialect]
    row = run.entry.row

    eventually(lambda: row.status == "Running" and "predicting" in live(row, ingestion))
    run.ingestion.set()
    eventually(lambda: "halfway" in live(row, scoring) and {"kind": "detailed_result_update"} in row.frames)

    assert run.entry.stored("detailed_results") == b"<p>draft</p>"
    assert live(row, ingestion).count("predicting") == 1
    eventually(lambda: "scoring" in row.hostnames)
    run.scoring.set()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_everything_arrives_in_the_safe_order(lab, watched, dialect):
    run = watched[dialect]
    run.ingestion.set()
    run.scoring.set()
    entry, row = run.entry, lab.scored(run.entry)

    assert [it for it in row.history if it not in ("Preparing", "Running")] == [
        "Scoring",
        "Finished",
        "scores",
    ]
    assert row.history[-2:] == ["Finished", "scores"]
    assert row.md5 == hashlib.md5(zipped(MODEL)).hexdigest()
    assert row.hostnames["scoring"] == row.hostnames["ingestion"] != ""
    assert row.details in ("", f"scoring_hostname-{row.hostnames['scoring']}")
    assert entry.stored("prediction_ingestion_stdout") == b"predicting\n"
    assert entry.stored("prediction_ingestion_stderr") == b"ingestion's warning\n"
    assert entry.stored("scoring_stdout") == b"halfway\nscoring\n"
    assert unzipped(entry.stored("prediction_result"))["answer"] == b"42"
    assert "scores.json" in unzipped(entry.stored("scoring_result"))
    assert entry.stored("detailed_results") == b"<p>final</p>"
    lab.check_receipt(entry)


def test_the_live_log_skips_to_the_end_of_a_flood(lab, others):
    row = others.flood.row
    eventually(lambda: "predicting" in live(row, "ingestion"))
    others.flooding.set()

    assert "bytes skipped" in live(row, "ingestion")
    assert len(live(row, "ingestion")) < 2_200_000


def test_the_participant_reads_why_it_failed(lab, others):
    row = lab.reported(others.crash)

    assert (row.status, row.scores) == ("Failed", [])
    assert "exited with code 1" in row.details
    assert "no luck" not in row.details
    assert row.hostnames["ingestion"] == row.hostnames["scoring"]
    assert "evil" not in row.hostnames["ingestion"]
    assert b"no luck" in others.crash.footed("scoring_stderr")


def test_a_score_that_was_left_out_is_named(lab, others):
    details = lab.scored(others.partial).details

    assert "left out" in details
    assert "loss" not in details
    assert b"'loss'" in others.partial.footed("scoring_stderr")


def test_what_a_program_wrote_is_in_the_uploaded_stderr_and_never_in_the_status(lab, others):
    entry = others.hidden
    row = entry.wait_until_over()
    own_words, _, added = entry.footed("scoring_stderr").partition(b"\n----- From codabench-operator")

    assert row.status == "Failed"
    assert b"['number']" in added
    assert not any(b"number" in each.body for each in row.received if each.what != "frame")
    assert lab.run(entry).log("scoring", "stderr") == own_words
    lab.check_receipt(entry)


def test_a_failure_before_any_program_ran_can_be_read_in_a_log(others):
    assert others.bad_zip.wait_until_over().status == "Failed"
    assert b"InvalidArchive" in others.bad_zip.footed("prediction_ingestion_stderr")


def test_scores_arrive_although_the_storage_refuses_logs_and_outputs(lab, others):
    details = lab.scored(others.refused).details

    for name in ("predictions", "ingestion.stdout", "scoring.stdout", "scoringOutput"):
        assert f"Could not upload {name}" in details
    assert b"SignatureDoesNotMatch" in others.refused.footed("scoring_stderr")
    lab.check_receipt(others.refused)


def test_a_submission_that_its_participant_deleted_is_let_go(lab, others):
    row = lab.reported(others.deleted)

    assert (row.status, row.history) == ("Cancelled", [])


def test_a_scoring_message_may_come_on_another_of_the_releases_queues(lab, others):
    lab.scored(others.grouped)


def test_scores_that_match_no_column_are_a_failure(lab, others):
    row = lab.reported(others.no_column)

    assert row.status == "Failed"
    assert "leaderboard column" in row.details
    assert "acuracy" not in row.details
    eventually(lambda: b"'acuracy'" in others.no_column.stored("scoring_stderr"))


def test_a_dead_websocket_does_no_harm(lab, others):
    assert not lab.scored(others.deaf).frames


@pytest.mark.parametrize("fault", FAULTS)
def test_nothing_is_lost_or_repeated_when(lab, faulty, fault):
    row = lab.scored(faulty[fault])

    assert (row.history.count("Scoring"), row.history.count("scores")) == (1, 1)
    assert not any(row.faults.values())
    lab.check_receipt(faulty[fault])
