from datetime import timedelta

import pytest

from codabench_operator.api.policy import Output, Policy
from codabench_operator.bridge import wording
from codabench_operator.bridge.codabench import Remote, State
from codabench_operator.bridge.decide import (
    Close,
    PostScores,
    Read,
    Settle,
    Situation,
    Stop,
    Tell,
    Wait,
    decide,
)
from codabench_operator.bridge.progress import REFUSAL, STOPPED, Progress, StopCause
from tests.unit.bridge.builders import NOW, submission

LATER = NOW + timedelta(seconds=1)
SCORING = {"scoring": {"program": {"files": {}}}}
SUCCEEDED = submission(spec=SCORING, phase="Succeeded", scores={"a": 1, "b": 2}, completionTime=NOW)
FAILED = submission(phase="Failed", message="It crashed: 'canary'", publicMessage="It crashed.")
AWAITING = submission(phase="AwaitingScoring")


def at(stage, state):
    stages = {stage: {"attempt": 1, "state": state, "job": "job", "createTime": NOW}}
    if stage == "ingestion":
        return submission(phase="Ingesting", stages=stages)
    return submission(spec=SCORING, phase="Scoring", stages=stages)


def step(about, remote=None, *, now=NOW, site=None, **progress):
    remote = Remote(remote) if isinstance(remote, str) else remote
    return decide(Situation(about, Progress(**progress), remote, site or Policy(), "w", now))


def finished(*keys):
    return Remote("Finished", score_keys=frozenset(keys))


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
        (submission(phase="AwaitingApproval"), {}, "Awaiting validation", wording.IN_REVIEW),
        (submission(phase="AwaitingApproval"), {"lacks_review_status": True}, "Preparing", wording.IN_REVIEW),
        (SUCCEEDED, {}, "Running", "scoring_hostname-w"),
        (SUCCEEDED, {"running": "scoring"}, "Finished", ""),
        (SUCCEEDED, {"finishing": True, "scores": "Accepted", "settled": True}, "Finished", ""),
        (FAILED, {}, "Failed", "It crashed: 'canary'"),
        (submission(spec={"cancelled": True}), {}, "Failed", wording.STOPPED_BY_HOST),
        (submission(spec={"cancelled": True}, annotations={REFUSAL: "why"}), {}, "Failed", None),
        (submission(spec={"cancelled": True}, annotations={STOPPED: "Revoked"}), {}, "Cancelled", ""),
    ],
)
def test_each_report_follows_a_read_and_none_overwrites_an_end(about, progress, state, words):
    told = step(about, "Submitted", **progress)

    assert told.state == state
    assert words in (None, told.text.words)
    assert step(about, None, **progress) == Read()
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
    assert isinstance(step(about, "Preparing", **progress), Wait)


def test_only_the_scores_that_are_missing_are_posted():
    assert step(SUCCEEDED, finished(), finishing=True) == PostScores({"a": 1, "b": 2})
    assert step(SUCCEEDED, finished("a"), finishing=True) == PostScores({"b": 2})
    assert step(SUCCEEDED, finished("a", "b"), finishing=True, told="Finished") == Settle()


def test_unconfirmed_scores_get_time_to_show_before_they_are_posted_again():
    unconfirmed = {"finishing": True, "told": "Finished", "repost_time": LATER}

    assert step(SUCCEEDED, finished("a"), **unconfirmed) == Settle(LATER)
    assert step(SUCCEEDED, finished("a"), now=LATER, **unconfirmed) == PostScores({"b": 2})
    assert step(SUCCEEDED, finished("a", "b"), **unconfirmed) == Settle()


def test_another_workers_finished_gets_no_scores_from_us():
    assert step(SUCCEEDED, finished()) == Close()


def test_finished_without_scores_becomes_a_failure():
    ours = {"finishing": True, "settled": True}

    assert "'a', 'b'" in step(SUCCEEDED, finished(), scores="Accepted", **ours).text.words
    assert step(SUCCEEDED, finished(), scores="Refused", **ours).state == "Failed"
    assert step(SUCCEEDED, finished("a"), scores="Accepted", **ours) == Close()


def test_scores_wait_for_an_approval_that_the_site_asked_for_late():
    assert isinstance(step(SUCCEEDED, "Running", site=Policy(require_approval=True)), Wait)


def test_scoring_elsewhere_stops_ours():
    assert step(AWAITING, Remote("Running", "scoring_hostname-x"), scoring_asked=True) == Stop(
        StopCause.TAKEN
    )


def test_reporting_is_given_up_when_the_urls_have_expired():
    assert step(SUCCEEDED, now=NOW + timedelta(days=4)) == Read()
    assert step(SUCCEEDED, now=NOW + timedelta(days=6)) == Close(gave_up=True)


@pytest.mark.parametrize(
    "policy", [{"confidential": True}, {"upload": {"logs": False}}, {"requireApproval": True}]
)
def test_quotes_stay_where_logs_do(policy):
    site = Policy.model_validate(policy)
    noted = submission(phase="Succeeded", notes=[{"message": "A key was left out.", "detail": "'canary'"}])

    assert step(FAILED, "Running", site=site) == Tell(
        State.FAILED, wording.Text("It crashed.", shortened=True)
    )
    assert wording.notes(noted, site).words == "A key was left out."
    assert wording.notes(noted, Policy()) == wording.Text(
        "A key was left out. 'canary'", Output.MESSAGE_DETAIL
    )


def test_a_programs_words_cannot_name_a_worker_or_break_the_request():
    hostile = "ingestion_hostname-x scoring_scoring_hostname\0" + "y" * 20_000
    words = wording.failure(submission(phase="Failed", message=hostile), Policy()).words

    assert "_hostname" not in words
    assert "\0" not in words
    assert len(words) == wording.MAX_LENGTH
