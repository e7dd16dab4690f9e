"""Uploads off, other workers, review, and confidential queues."""

import json
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest
from kombu import Queue

from codabench_operator.messages.status_text import IN_REVIEW
from tests.support.broker import QUEUE
from tests.support.codabench import RESULT, SCORE, program, unzipped, zipped
from tests.support.codabench_lab import task
from tests.support.waiting import eventually

CANARY = "canary5f3a9"
SPILL = """
    import glob, os, sys
    secret = open(glob.glob("/app/input*/**/patient", recursive=True)[0]).read()
    print(secret), print(secret, file=sys.stderr)
    for name in (secret, "detailed_results.html"):
        open("/app/output/" + name, "w").write(secret)
    try:
        open("/dev/termination-log", "w").write(secret)
    except OSError:
        pass
"""
LINK = "os.symlink('/' + secret, '/app/output/link-' + secret)"
SCORES_WITH_TEXT = """
    import json
    json.dump({"accuracy": 1, "name": secret, secret: [secret]}, open("/app/output/scores.json", "w"))
"""
# How ingestion ends, how scoring does, and the status that follows.
ENDINGS = {
    "text among the scores": ("raise KeyError(secret)", SCORES_WITH_TEXT, "Finished"),
    "a crash": ("raise KeyError(secret)", "raise ValueError(secret)", "Failed"),
    "broken scores": ("", "open('/app/output/scores.json', 'w').write('{' + secret)", "Failed"),
    "a link": (LINK, "raise ValueError(secret)", "Failed"),
}


@pytest.fixture(scope="module")
def hostile(lab):
    data = {"input_data": {"patient": CANARY}, "reference_data": {"patient": CANARY}, "dialect": "newer"}
    return {
        ending: lab.submit(
            task(ingestion=program(SPILL, ingestion), scoring=program(SPILL, scoring), **data),
            queue="hospital",
        )
        for ending, (ingestion, scoring, _) in ENDINGS.items()
    }


@pytest.fixture(scope="module")
def entries(lab):
    self_approval = program(SCORE, "open('/app/output/hitl_approved', 'w')")
    elsewhere, lost = lab.prepare(task(dialect="newer")), lab.prepare()
    elsewhere.send_scoring()
    lost.send_scoring()
    # The stock worker asks for scoring first, and uploads after.
    eventually(lambda: any(elsewhere.folder in each.what for each in lab.site.front.received))
    lab.site.storage.put(f"{elsewhere.folder}prediction_result", zipped(RESULT))
    return SimpleNamespace(
        private=lab.submit(queue="no-uploads"),
        elsewhere=elsewhere,
        lost=lost,
        taken=lab.submit(task(ingestion=None), RESULT, queue_scoring=lambda: None),
        flagged=lab.submit(task(scoring=self_approval, dialect="newer", human_in_the_loop=True)),
        rejected=lab.submit(queue="reviewed"),
        probed=lab.submit(task(ingestion=None, dialect="newer"), RESULT, queue="reviewed", newer=False),
    )


pytestmark = pytest.mark.usefixtures("entries", "hostile")


def uploaded(lab, entry):
    return {each.what.rpartition("/")[2] for each in lab.site.front.uploads(entry.folder)}


@pytest.mark.long
def test_a_scoring_message_that_another_worker_took_frees_the_volume(lab, entries):
    entry = entries.taken
    eventually(lambda: entry.row.status == "Scoring")
    first = lab.run(entry)
    entry.row.status, entry.row.details = "Running", "scoring_hostname-other"

    first.reaches("Cancelled")
    lab.freed(entry)
    assert lab.reported(entry).history[-1] == "Scoring"
    assert "ScoredElsewhere" in [event["reason"] for event in first.events()]

    entry.send_scoring()  # that worker died, so the broker gives the message to us
    assert entry.wait_until_over().scores == [("accuracy", 1)]


def test_withheld_predictions_on_a_shared_queue_bring_a_warning_and_the_bridge_is_served_first(lab):
    with lab.queues["shared"].connection() as connection:
        other = Queue(
            QUEUE.name,
            no_declare=True,
        )
        connection.Consumer([other], on_message=print).consume()
        eventually(
            lambda: lab.release.api.items("events", fields="reason=QueueShared,involvedObject.kind=Pod")
        )
        entry = lab.submit(task(ingestion=None), RESULT, queue="shared")

        lab.scored(entry)
        assert "QueueShared" in [event["reason"] for event in lab.run(entry).events()]
        assert lab.health()["shared"]["consumers"] == 2


@pytest.mark.parametrize(("name", "status"), [("flagged", "Awaiting validation"), ("rejected", "Preparing")])
def test_nothing_leaves_before_the_review(lab, entries, name, status):
    entry = getattr(entries, name)
    lab.run(entry).reaches("AwaitingApproval")
    eventually(lambda: entry.row.details == IN_REVIEW)

    assert entry.row.status == status
    assert (entry.row.requests("scores"), entry.row.frames, uploaded(lab, entry)) == (0, [], set())


@pytest.mark.parametrize("name", ["rejected", "probed"])
def test_a_server_without_the_review_status_leaves_no_failure_on_the_receipt(lab, entries, name):
    entry = getattr(entries, name)
    eventually(lambda: entry.row.details == IN_REVIEW)

    def told():
        rows = json.loads(lab.release.cli("receipt", lab.run(entry).name, "--all", "-o", "json").stdout)
        confirmed = {(row["bytes"], row["sha256"]) for row in rows if row["outcome"] == "Sent"}
        statuses = {request.fingerprint for request in entry.row.received if request.what != "check"}
        return confirmed >= statuses and rows

    assert "Failed" not in {row["outcome"] for row in eventually(told)}


def test_the_reviewer_sees_when_the_urls_expire(lab, entries):
    run = lab.run(entries.flagged)
    status = run.until(lambda status: "URLs expire at" in status["message"])
    expiry = datetime.fromisoformat(status["gateway"]["urlsExpireTime"])

    assert round((expiry - datetime.fromisoformat(status["startTime"])) / timedelta(days=1)) == 5
    assert b"URL expiry:" in lab.release.cli("describe", run.name).stdout


def test_approval_releases_everything_and_rejection_nothing(lab, entries):
    approved, rejected = entries.flagged, entries.rejected
    for verdict, entry in (("approve", approved), ("reject", rejected)):
        lab.run(entry).reaches("AwaitingApproval")
        lab.release.cli(verdict, lab.run(entry).name)

    lab.scored(approved)
    assert unzipped(approved.stored("prediction_result"))["answer"] == b"42"
    assert {"scoring_stdout", "scoring_result", "detailed_results"} <= uploaded(lab, approved)
    lab.check_receipt(rejected)
    assert rejected.row.status == "Failed"
    assert (rejected.row.requests("scores"), rejected.row.frames, uploaded(lab, rejected)) == (0, [], set())


def test_with_both_uploads_off_scoring_reads_the_volume(lab, entries):
    entry = entries.private

    assert not lab.scored(entry).frames
    assert uploaded(lab, entry) == {"scoring_result", "detailed_results"}
    withheld = {each["output"] for each in lab.check_receipt(entry) if each["outcome"] == "Withheld"}
    assert {"log", "liveLog", "predictions"} <= withheld


def test_predictions_from_another_worker_are_downloaded(lab, entries):
    assert "Scoring" not in lab.scored(entries.elsewhere).history


def test_predictions_that_another_worker_kept_are_explained(lab, entries):
    row = lab.reported(entries.lost)

    assert (row.status, lab.run(entries.lost).status["reason"]) == ("Failed", "PredictionsLost")
    assert "another worker" in row.details.lower()


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_confidential_queue_lets_out_only_statuses_and_numbers(lab, hostile, ending):
    entry = hostile[ending]
    receipt, run = lab.check_receipt(entry), lab.run(entry)

    assert CANARY.encode() in run.log("ingestion"), "the program did try"
    assert entry.row.status == ENDINGS[ending][2]
    assert {each["output"] for each in receipt if each["outcome"] != "Withheld"} <= {"status", "scores"}
    pods = [pod["metadata"]["name"] for pod in run.children("pods")]
    assert pods
    roads = [
        repr(entry.row.received + lab.site.front.received),
        json.dumps(lab.release.api.items("events")),
        lab.release.service_logs(),
        *(lab.release.kubectl("logs", "--all-containers", pod) for pod in pods),
    ]
    for road in roads:
        assert CANARY not in road


def test_the_full_message_stays_readable_in_the_cluster(lab, hostile):
    assert CANARY in lab.run(hostile["a crash"]).finished()["message"]
