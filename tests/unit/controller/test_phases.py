"""The phases that a Submission goes through, and what holds it in each."""

from datetime import timedelta

import pytest

from codabench_operator.api.policy import Output
from codabench_operator.config.settings import Settings
from tests.unit.controller.builders import SCORED, START, UPLOADS, Scene, queued
from tests.unit.tables import table

BAD_ZIP = {"failure": {"reason": "InvalidArchive", "message": "Not a zip.", "fault": "Participant"}}
UPLOAD_ERROR = "Could not upload predictions: storage.test answered HTTP 403."


def in_review():
    return Scene(requireApproval=True).ingested().scored()


def delivered(scene, stage, error=None):
    return scene.gateway(deliveries={stage: {"attempt": 1, "error": error}})


@table(
    ("scene", "phase", "reason", "creates"),
    {
        "no turn is free": (queued, "Pending", "Queued", None),
        "it has a turn": (Scene, "Pending", "Starting", "ingestion"),
        "the Job exists": (lambda: Scene().job(), "Pending", "Starting", None),
        "the pod has a node": (lambda: Scene().pod(), "Ingesting", "Preparing", None),
        "ingestion runs": (lambda: Scene().pod().report(), "Ingesting", "Running", None),
        "ingestion has ended": (lambda: Scene().ingested(), "Scoring", "Starting", "scoring"),
        "no scorer yet": (lambda: Scene(score=None).ingested(), "AwaitingScoring", "AwaitingScoring", None),
        "the scorer arrives": (
            lambda: Scene(score=None).ingested().edit(scoring={"program": {"files": {}}}),
            "Scoring",
            "Starting",
            "scoring",
        ),
        "the scorer runs": (lambda: Scene().ingested().pod().report(), "Scoring", "Running", None),
        "a scorer that needs a review has reported and not exited": (
            lambda: Scene(requireApproval=True).ingested().pod().report(SCORED),
            "Scoring",
            "Running",
            None,
        ),
        "uploads are due": (lambda: Scene(scoring=UPLOADS).ingested().scored(), "Scoring", "Uploading", None),
    },
)
def test_an_open_submission_shows_its_phase_and_what_it_waits_for(scene, phase, reason, creates):
    scene = scene()
    status = scene.step()
    assert (status.phase, status.reason, scene.decision.create) == (phase, reason, creates)
    assert (status.conditions[0].status, status.fault, status.completion_time) == ("Unknown", None, None)
    assert scene.decision.requeue_at > scene.seen.now


@table(
    ("scene", "ending"),
    {
        "scored": (lambda: Scene().ingested().scored(), ("Succeeded", "Succeeded", None, "True")),
        "scored without ingestion": (
            lambda: Scene(ingest=None).scored(),
            ("Succeeded", "Succeeded", None, "True"),
        ),
        "approved": (lambda: in_review().edit(approval="Approved"), ("Succeeded", "Succeeded", None, "True")),
        "rejected": (
            lambda: in_review().edit(approval="Rejected"),
            ("Failed", "Rejected", None, "False"),
        ),
        "approved after a month": (
            lambda: in_review().after(30 * 24 * 3600).edit(approval="Approved"),
            ("Succeeded", "Succeeded", None, "True"),
        ),
        "cancelled while queued": (
            lambda: queued().after().edit(cancelled=True),
            ("Cancelled", "Cancelled", None, "False"),
        ),
        "cancelled while running": (
            lambda: Scene().pod().report().edit(cancelled=True),
            ("Cancelled", "Cancelled", None, "False"),
        ),
        "cancelled after it was scored": (
            lambda: Scene().ingested().scored().edit(cancelled=True),
            ("Succeeded", "Succeeded", None, "True"),
        ),
        "an upload failed and there is no scorer": (
            lambda: delivered(Scene(score=None, ingestion=UPLOADS).ingested(), "ingestion", UPLOAD_ERROR),
            ("Failed", "UploadFailed", "Cluster", "False"),
        ),
    },
)
def test_an_ending_has_its_phase_reason_fault_and_condition_for_good(scene, ending):
    scene = scene()
    for seconds in (0, 3600):
        status = scene.step(seconds)
        assert (status.phase, status.reason, status.fault, status.conditions[0].status) == ending
        assert status.completion_time == scene.seen.now - timedelta(seconds=seconds)
        assert scene.decision.wants_turn is None


def test_a_failed_upload_is_only_a_note_beside_scores():
    status = delivered(Scene(scoring=UPLOADS).ingested().scored(), "scoring", UPLOAD_ERROR).step()
    assert (status.phase, [note.message for note in status.notes]) == ("Succeeded", [UPLOAD_ERROR])


def test_a_failed_upload_does_not_end_a_queues_submission_whose_scorer_is_yet_to_come():
    scene = Scene(score=None, ingestion=UPLOADS).from_queue().ingested()
    assert delivered(scene, "ingestion", UPLOAD_ERROR).step().phase == "AwaitingScoring"


def test_scores_stand_when_the_gateway_never_uploads():
    status = Scene(scoring=UPLOADS).ingested().scored().run_out_the_clock()
    assert (status.phase, status.scores) == ("Succeeded", SCORED["scores"])
    assert "not been uploaded" in status.notes[0].message


@table(
    "go_on",
    {"they are uploaded": lambda it: delivered(it, "ingestion"), "a minute passes": lambda it: it.after(60)},
)
def test_a_failure_waits_a_little_for_its_logs_to_be_uploaded(go_on):
    scene = Scene(ingestion=UPLOADS).ingested(BAD_ZIP)
    assert (scene.status.phase, scene.status.reason) == ("Ingesting", "Uploading")
    assert go_on(scene).step().reason == "InvalidArchive"


@table(
    ("scores", "summary"),
    {
        "one": ({"accuracy": 0.123456789}, "accuracy=0.123457"),
        "three": ({"c": 3, "a": 1, "b": 2}, "a=1 b=2 c=3"),
        "more": ({"d": 4, "c": 3, "a": 1, "b": 2}, "a=1 b=2 c=3 ..."),
    },
)
def test_the_summary_has_the_first_few_scores(scores, summary):
    status = Scene().ingested().scored(SCORED | {"scores": scores}).status
    assert (status.scores, status.summary) == (scores, summary)


@table(
    ("from_queue", "seconds", "kept"),
    {
        "from a queue, at first": (True, 0, True),
        "from a queue, ten minutes on": (True, 600, False),
        "made by hand": (False, 0, False),
    },
)
def test_a_turn_is_kept_briefly_for_the_scorer_that_a_queue_will_send(from_queue, seconds, kept):
    scene = Scene(score=None).from_queue() if from_queue else Scene(score=None)
    assert scene.ingested().after(seconds).decision.keeps_turn is kept


def test_a_result_waits_for_its_reviewer_without_end_and_a_rejection_says_why():
    scene = in_review().after(365 * 24 * 3600)
    assert (scene.status.phase, scene.status.conditions[0].status) == ("AwaitingApproval", "Unknown")
    assert "kubectl" not in scene.status.message
    status = scene.edit(approval="Rejected", review={"reviewer": "ann", "message": "Sign first."}).step()
    assert status.public_message == "The results were rejected by a reviewer. Sign first."


def test_the_need_for_a_review_is_fixed_when_a_run_ends():
    scene = Scene().ingested().scored()
    scene.settings = Settings(policy={"requireApproval": True})
    assert scene.step().reason == "Succeeded"
    assert scene.submission.permission(Output.SCORES, scene.settings) == "Send"


@pytest.mark.parametrize(
    ("reason", "approval", "phase", "permission"),
    [("AwaitingApproval", None, "AwaitingApproval", "Hold"), ("Rejected", "Rejected", "Failed", "Withhold")],
)
def test_a_late_review_that_the_last_release_stored_releases_nothing(reason, approval, phase, permission):
    scene = Scene().ingested().scored().edit(approval=approval)
    scene.submission.status.reason = reason
    scene.settings = Settings(policy={"requireApproval": True})
    assert scene.submission.permission(Output.SCORES, scene.settings) == permission
    assert scene.step().phase == phase
    assert scene.submission.permission(Output.SCORES, scene.settings) == permission


def test_the_reviewer_is_told_when_the_upload_urls_expire():
    status = in_review().gateway(urlsExpireTime=START + timedelta(days=5)).step()
    assert "2030-01-06 00:00 UTC" in status.message


def test_a_wait_posts_one_event_however_often_it_is_reconciled():
    scene = queued()
    assert [event.reason for event in scene.after().decision.events] == ["Queued"]
    assert (scene.after(60).decision.events, scene.status.since) == ([], START)
