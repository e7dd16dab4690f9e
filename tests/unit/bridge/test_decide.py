from datetime import timedelta

import pytest

from codabench_operator.api.names import REFUSAL_ANNOTATION, STOPPED_ANNOTATION
from codabench_operator.bridge.codabench import RemoteSubmission, State
from codabench_operator.bridge.progress import DIALECT, Progress, StopCause
from codabench_operator.bridge.rate_limit import Lane
from codabench_operator.bridge.report.decide import (
    PREPARING_DELAY,
    RUNNING_DELAY,
    Close,
    Idle,
    Pause,
    PostScores,
    ReadStatus,
    SendStatus,
    Situation,
    Stop,
    check_interval,
    decide,
    end_is_unreported,
    lane,
)
from codabench_operator.config.settings import Settings
from codabench_operator.messages import footer, status_text
from tests.unit.bridge.builders import NOW, submission

# A Submission is made at `NOW`, and is looked at when its first status is due.
DUE = NOW + PREPARING_DELAY
LATER = DUE + timedelta(seconds=1)
SCORING = {"scoring": {"program": {"files": {}}}}
SUCCEEDED = submission(spec=SCORING, phase="Succeeded", scores={"a": 1, "b": 2}, completionTime=NOW)
NOTED = submission(phase="Succeeded", notes=[{"message": "A note."}])
FAILED = submission(phase="Failed", message="It crashed: 'canary'", publicMessage="It crashed.")
AWAITING = submission(phase="AwaitingScoring")
IN_REVIEW = submission(phase="AwaitingApproval", annotations={DIALECT: "newer"})
REVIEWING = Settings(policy={"requireApproval": True})


def at(stage, state):
    stages = {stage: {"attempt": 1, "state": state, "job": "job", "createTime": NOW}}
    if stage == "ingestion":
        return submission(phase="Ingesting", stages=stages)
    return submission(spec=SCORING, phase="Scoring", stages=stages)


def step(about, remote=None, *, now=DUE, site=None, server_errors=0, **progress):
    remote = RemoteSubmission(remote) if isinstance(remote, str) else remote
    return decide(Situation(about, Progress(**progress), remote, site or Settings(), "w", now, server_errors))


def finished(*keys):
    return RemoteSubmission("Finished", score_keys=frozenset(keys))


@pytest.mark.parametrize(
    ("about", "progress", "state", "words"),
    [
        (submission(), {}, "Preparing", "ingestion_hostname-w"),
        (at("ingestion", "Starting"), {}, "Preparing", "ingestion_hostname-w"),
        (at("ingestion", "Running"), {"told": "Preparing"}, "Running", "ingestion_hostname-w"),
        (at("ingestion", "Starting"), {"told": "Running", "running": "ingestion"}, "Preparing", None),
        (AWAITING, {}, "Scoring", "ingestion_hostname-w"),
        (AWAITING, {"ask_again_time": NOW}, "Scoring", None),
        (
            at("scoring", "Running"),
            {"told": "Running", "running": "ingestion"},
            "Running",
            "scoring_hostname-w",
        ),
        (IN_REVIEW, {}, "Awaiting validation", status_text.IN_REVIEW),
        (IN_REVIEW, {"lacks_review_status": True}, "Preparing", status_text.IN_REVIEW),
        (submission(phase="AwaitingApproval"), {"told": "Preparing"}, "Preparing", status_text.IN_REVIEW),
        (SUCCEEDED, {}, "Finished", "scoring_hostname-w"),
        (NOTED, {}, "Running", "scoring_hostname-w"),
        (NOTED, {"running": "scoring"}, "Finished", "A note."),
        (SUCCEEDED, {"running": "scoring"}, "Finished", ""),
        (SUCCEEDED, {"finishing": True, "scores": "Accepted", "settled": True}, "Finished", None),
        (FAILED, {}, "Running", "ingestion_hostname-w"),
        (FAILED, {"told": "Preparing"}, "Failed", f"It crashed. {status_text.SEE_THE_LOG}"),
        (
            submission(spec={"cancelled": True}),
            {},
            "Failed",
            "The host of the compute worker stopped this run. Please submit again.",
        ),
        (
            submission(spec={"cancelled": True, "cancellation": {"by": "host", "message": "Wrong track."}}),
            {},
            "Failed",
            "The host of the compute worker stopped this run. Wrong track.",
        ),
        (submission(spec={"cancelled": True}, annotations={REFUSAL_ANNOTATION: "why"}), {}, "Failed", None),
        (
            submission(spec={"cancelled": True}, annotations={STOPPED_ANNOTATION: "Revoked"}),
            {},
            "Cancelled",
            "",
        ),
    ],
)
def test_each_report_follows_a_read_and_none_overwrites_an_end(about, progress, state, words):
    told = step(about, "Submitted", **progress)

    assert told.state == state
    assert words in (None, told.text.words)
    assert step(about, None, **progress) == ReadStatus()
    for end in (State.CANCELLED, State.FAILED, State.GONE):
        assert isinstance(step(about, end, **progress), Stop | Close)


@pytest.mark.parametrize(
    ("about", "progress"),
    [
        (submission(), {"told": "Preparing"}),
        (at("ingestion", "Ended"), {"told": "Running", "running": "ingestion"}),
        (at("scoring", "Starting"), {"told": "Scoring", "running": "ingestion"}),
        (AWAITING, {"scoring_asked": True}),
        (AWAITING, {"ask_again_time": LATER}),
        (submission(spec=SCORING, phase="AwaitingScoring"), {}),
        (SUCCEEDED, {"finishing": True, "resume_time": LATER}),
        (SUCCEEDED, {"closed": True}),
    ],
)
def test_an_older_status_read_back_repeats_nothing(about, progress):
    assert isinstance(step(about, "Preparing", **progress), Idle)


@pytest.mark.parametrize(
    ("about", "delay"),
    [
        (submission(), PREPARING_DELAY),
        (at("ingestion", "Starting"), PREPARING_DELAY),
        (at("ingestion", "Running"), RUNNING_DELAY),
        (at("scoring", "Running"), RUNNING_DELAY),
    ],
)
def test_progress_is_shown_only_once_it_has_lasted(about, delay):
    assert step(about, "Submitted", now=NOW) == Idle(NOW + delay)
    assert isinstance(step(about, "Submitted", now=NOW + delay), SendStatus)


def test_a_rerun_is_not_stopped_by_the_name_of_its_last_scorer():
    assert step(AWAITING, RemoteSubmission("Submitted", "scoring_hostname-x")).state == "Scoring"


def test_only_the_scores_that_are_missing_are_posted():
    assert step(SUCCEEDED, finished(), finishing=True) == PostScores({"a": 1, "b": 2})
    assert step(SUCCEEDED, finished("a"), finishing=True) == PostScores({"b": 2})
    assert step(SUCCEEDED, finished("a", "b"), finishing=True, told="Finished") == Pause()


def test_unconfirmed_scores_get_time_to_show_before_they_are_posted_again():
    unconfirmed = {"finishing": True, "told": "Finished", "repost_time": LATER}

    assert step(SUCCEEDED, finished("a"), **unconfirmed) == Pause(LATER)
    assert step(SUCCEEDED, finished("a"), now=LATER, **unconfirmed) == PostScores({"b": 2})
    assert step(SUCCEEDED, finished("a", "b"), **unconfirmed) == Pause()


def test_another_workers_finished_gets_no_scores_from_us():
    assert step(SUCCEEDED, finished()) == Close()


def test_finished_without_scores_becomes_a_failure():
    ours = {"finishing": True, "settled": True}

    no_column = step(SUCCEEDED, finished(), scores="Accepted", **ours).text
    assert "leaderboard column" in no_column.words
    assert "'a'" not in no_column.words
    assert "'a', 'b'" in no_column.remark
    refused = step(SUCCEEDED, finished(), scores="Refused", **ours)
    assert (refused.state, refused.text.remark) == ("Failed", status_text.SCORES_REFUSED)
    assert step(SUCCEEDED, finished("a"), scores="Accepted", **ours) == Close()


def test_only_the_keys_and_digits_that_the_policy_allows_are_posted():
    scored = submission(
        spec=SCORING, phase="Succeeded", scores={"a": 0.8765, "case 7": 1}, completionTime=NOW
    )
    site = Settings(policy={"scores": {"keys": ["a"], "decimals": 2}})
    assert step(scored, finished(), site=site, finishing=True) == PostScores({"a": 0.88})
    told = step(scored, "Running", site=Settings(policy={"scores": {"keys": ["b"]}}))
    assert (told.state, told.text.words) == ("Failed", status_text.NO_SCORE_MAY_LEAVE)


def test_scores_that_were_posted_before_review_was_required_are_not_held():
    posted = {"finishing": True, "settled": True, "scores": "Accepted", "told": "Finished"}
    assert step(SUCCEEDED, finished("a"), site=REVIEWING, **posted) == Close()


def test_finished_is_not_told_while_the_scores_could_not_follow():
    held = submission(phase="Succeeded", reason="AwaitingApproval", scores={"a": 1}, policy={})
    assert step(held, "Scoring", site=REVIEWING) == Idle()


def test_the_end_is_told_after_the_footer_but_does_not_wait_long_for_it():
    failed = submission(phase="Failed", reason="PodLost", message="It was lost.", completionTime=NOW)
    waiting = step(failed, "Running")
    assert step(failed, "Running", now=waiting.until, told="Running").state == "Failed"
    failed.status.gateway.footer_sha256 = footer.sha256(failed)
    assert step(failed, "Running", told="Running").state == "Failed"


@pytest.mark.parametrize(
    ("missing", "errors", "expected"),
    [("submission", 3, Close(gave_up=True)), ("submission", 2, ReadStatus()), ("inputData", 9, ReadStatus())],
)
def test_a_row_that_keeps_answering_500_and_has_lost_its_zip_was_deleted(missing, errors, expected):
    failure = {"reason": "DownloadFailed", "message": "", "missingSource": missing}
    stage = {"attempt": 1, "state": "Ended", "job": "job", "createTime": NOW, "failure": failure}
    assert step(submission(phase="Failed", stages={"ingestion": stage}), server_errors=errors) == expected


@pytest.mark.parametrize(
    ("about", "progress", "expected"),
    [
        (submission(), {}, False),
        (at("scoring", "Running"), {"told": "Running"}, False),
        (SUCCEEDED, {"told": "Running"}, True),
        (SUCCEEDED, {"told": "Finished"}, True),
        (SUCCEEDED, {"told": "Finished", "scores": "Accepted"}, False),
        (FAILED, {}, True),
        (FAILED, {"told": "Failed"}, False),
        (FAILED, {"closed": True}, False),
    ],
)
def test_only_an_end_counts_as_unreported(about, progress, expected):
    assert end_is_unreported(about, Progress(**progress)) is expected


@pytest.mark.parametrize(
    ("status", "polling", "expected"),
    [
        ({}, False, Lane.BACKLOG),
        ({"phase": "Cancelled"}, False, Lane.BACKLOG),
        ({"phase": "Failed"}, False, Lane.RESULT),
        ({"phase": "Ingesting", "startTime": NOW}, False, Lane.PROGRESS),
        ({"phase": "Ingesting", "startTime": NOW}, True, Lane.POLL),
        ({"phase": "AwaitingScoring", "startTime": NOW}, False, Lane.RESULT),
        ({"phase": "Succeeded", "startTime": NOW}, False, Lane.RESULT),
    ],
)
def test_how_urgent_a_call_is(status, polling, expected):
    assert lane(submission(**status), polling=polling) is expected


@pytest.mark.parametrize(("minutes", "seconds"), [(1, 30), (20, 60), (600, 300)])
def test_a_long_run_is_asked_about_less_often(minutes, seconds):
    running = submission(phase="Ingesting", startTime=NOW)
    assert check_interval(running, 30, NOW + timedelta(minutes=minutes)) == seconds


def test_scoring_elsewhere_stops_ours():
    assert step(AWAITING, RemoteSubmission("Running", "scoring_hostname-x"), scoring_asked=True) == Stop(
        StopCause.TAKEN
    )


def test_reporting_is_given_up_when_the_urls_have_expired():
    assert step(SUCCEEDED, now=NOW + timedelta(days=4)) == ReadStatus()
    assert step(SUCCEEDED, now=NOW + timedelta(days=6)) == Close(gave_up=True)


@pytest.mark.parametrize(
    "policy", [{}, {"confidential": True}, {"upload": {"logs": False}}, {"requireApproval": True}]
)
def test_no_status_text_quotes_a_program_under_any_policy(policy):
    site = Settings(policy=policy)
    noted = submission(phase="Succeeded", notes=[{"message": "A key was left out.", "detail": "'canary'"}])
    pointer, shortened = (status_text.LOGS_WITHHELD, True) if policy else (status_text.SEE_THE_LOG, False)

    assert step(FAILED, "Running", site=site, told="Running") == SendStatus(
        State.FAILED, status_text.Text(f"It crashed. {pointer}", shortened)
    )
    assert status_text.notes(noted, site).words == f"A key was left out. {pointer}"


def test_a_programs_words_cannot_name_a_worker_or_break_the_request():
    hostile = "ingestion_hostname-x scoring_scoring_hostname\0" + "y" * 20_000
    words = status_text.failure(submission(phase="Failed", publicMessage=hostile), Settings()).words

    assert "_hostname" not in words
    assert "\0" not in words
    assert len(words) == status_text.MAX_LENGTH


@pytest.mark.parametrize(
    ("status", "open_reports", "expected"),
    [({}, 100, ReadStatus()), ({}, 101, Idle()), ({"startTime": NOW}, 101, ReadStatus())],
)
def test_a_long_backlog_is_told_nothing_until_it_starts(status, open_reports, expected):
    waiting = submission(phase="Pending", **status)
    assert decide(Situation(waiting, Progress(), None, Settings(), "w", DUE, 0, open_reports)) == expected
