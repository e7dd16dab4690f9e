"""What goes at the end of the uploaded stderr, and of which."""

import pytest

from codabench_operator.api import names
from codabench_operator.config.settings import Settings
from codabench_operator.messages import footer
from tests.unit.bridge.builders import NOW, submission

STAGE = {"attempt": 1, "state": "Ended", "job": "job", "createTime": NOW}
SCORING = {"scoring": {"program": {"files": {}}, "destinationsFrom": {"secretName": "urls"}}}
NOTE = {"message": "A key was left out.", "detail": "It is 'loss'."}
FAILED = {"phase": "Failed", "reason": "ScoringFailed", "message": "It crashed: 'canary'"}


def test_the_footer_has_the_full_message_the_notes_and_the_bridges_remark():
    failed = submission(**FAILED, notes=[NOTE], annotations={names.REMARK_ANNOTATION: "No column."})
    assert footer.text(failed).splitlines() == [
        "",
        footer.HEADING,
        "The run failed (ScoringFailed). It crashed: 'canary'",
        "Note: A key was left out. It is 'loss'.",
        "No column.",
    ]


@pytest.mark.parametrize("status", [{"phase": "Succeeded"}, {"phase": "Scoring", "notes": [NOTE]}])
def test_there_is_none_before_the_end_or_with_nothing_to_say(status):
    assert not footer.is_due(submission(**status), Settings())


@pytest.mark.parametrize(
    ("spec", "status", "name"),
    [
        ({}, {}, "ingestion.stderr"),
        ({}, {"runsCommand": True}, "submission.stderr"),
        (SCORING, {"stages": {"ingestion": STAGE}}, "ingestion.stderr"),
        (SCORING, {"stages": {"ingestion": STAGE, "scoring": STAGE}}, "scoring.stderr"),
        (
            SCORING,
            {"stages": {"ingestion": STAGE, "scoring": {**STAGE, "superseded": True}}},
            "ingestion.stderr",
        ),
        ({**SCORING, "ingestion": {}}, {}, "scoring.stderr"),
    ],
)
def test_it_goes_to_the_last_program_that_was_tried(spec, status, name):
    assert footer.log(submission(spec=spec, **status))[1] == name


@pytest.mark.parametrize(
    "policy", [{"confidential": True}, {"upload": {"logs": False}}, {"requireApproval": True}]
)
def test_it_leaves_only_where_logs_may(policy):
    assert footer.is_due(submission(**FAILED), Settings())
    assert not footer.is_due(submission(**FAILED), Settings(queues={"lab": {"policy": policy}}))


def test_a_run_that_an_earlier_release_has_closed_gets_none():
    closed = submission(**FAILED, gateway={"archived": True})
    assert footer.is_due(closed, Settings())
    del closed.metadata.annotations[names.UNREPORTED_ANNOTATION]
    assert not footer.is_due(closed, Settings())
