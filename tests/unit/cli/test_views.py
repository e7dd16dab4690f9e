from datetime import datetime

import pytest

from codabench_operator.api.policy import Policy
from codabench_operator.cli import terminal
from codabench_operator.cli.commands import describe, receipt
from codabench_operator.client import copies
from codabench_operator.views import figures, run_facts, tables, timeline
from tests.unit.cli.samples import at, submission


def stage(*times, **fields):
    marks = dict(zip(("createTime", "scheduleTime", "startTime", "finishTime"), map(at, times), strict=False))
    return {"attempt": 1, "state": "Ended", "job": "job", **marks, **fields}


def steps(end, **status):
    found = timeline.steps(submission(**status), datetime.fromisoformat(at(end)))
    return [(step.label, step.seconds) for step in found]


def test_the_timeline_accounts_for_every_second():
    stages = {"ingestion": stage(2, 3, 10, 30), "scoring": stage(35, 36, 37, 40, attempt=2)}
    gateway = {"reports": {"ingestion": {"attempt": 1, "preparedTime": at(9)}}}
    assert steps(41, startTime=at(2), stages=stages, gateway=gateway) == [
        ("waiting for a turn", 2),
        ("ingestion: waiting for a node", 1),
        ("ingestion: pulling and downloading", 6),
        ("ingestion: starting", 1),
        ("ingestion: running", 20),
        ("earlier attempts at scoring", 5),
        ("scoring: waiting for a node", 1),
        ("scoring: pulling and downloading", 1),
        ("scoring: running", 3),
        ("collecting and uploading", 1),
    ]


def test_the_timeline_books_each_wait_to_its_cause():
    waits = [("Paused", 0, 1), ("NodesBusy", 3, 5), ("Uploading", 31, 33), ("AwaitingScoring", 33, 34)]
    ran = {"attempt": 1, "result": {"programs": {"ingestion": {"seconds": 4}}}, "resultTime": at(29)}
    scored = {"attempt": 1, "result": {"keepingSeconds": 2}}
    assert steps(
        40,
        startTime=at(2),
        stages={"ingestion": stage(2, 5, 10, 30), "scoring": stage(34, 34, 37, 40)},
        gateway={"reports": {"ingestion": ran, "scoring": scored}},
        waits=[
            {"reason": why, "startTime": at(since), "finishTime": at(until)} for why, since, until in waits
        ],
    ) == [
        ("paused by the host", 1),
        ("waiting for a turn", 1),
        ("ingestion: waiting for a node", 1),
        ("waiting for room on a node", 2),
        ("ingestion: pulling and downloading", 5),
        ("ingestion: running", 4),
        ("ingestion: saving logs and outputs", 15),
        ("ingestion: waiting for the exit code", 1),
        ("handing over to scoring", 1),
        ("uploading", 2),
        ("waiting for the scoring program", 1),
        ("scoring: pulling and downloading", 1),
        ("scoring: keeping the predictions", 2),
        ("scoring: running", 3),
    ]


def test_the_timeline_of_a_running_stage_with_clocks_that_disagree():
    assert steps(9, stages={"ingestion": stage(2, 1, 5)}) == [
        ("waiting for a turn", 2),
        ("ingestion: pulling and downloading", 3),
        ("ingestion: running", 4),
    ]


def test_describe_prints_a_programs_words_as_indented_text(capsys):
    hostile = submission(
        phase="Failed",
        reason="ScoringFailed",
        fault="Organizer",
        message="It said:\nPhase: \x1b[32mSucceeded",
        scores={"[bold]a\nb\u202e": 1},
        completionTime=at(5),
    )
    terminal.say(describe.text(run_facts.Run(hostile, live=False)))
    lines = capsys.readouterr().out.splitlines()
    assert [line for line in lines if line.startswith("Phase:")] == [
        "Phase:      Failed (ScoringFailed, fault: Organizer)"
    ]
    assert "            Phase: \\x1b[32mSucceeded" in lines
    assert "  [bold]a\\nb\\u202e   1.0" in lines


def test_columns_line_up_under_wide_characters():
    assert tables.table([["名前", "x"], ["abcde", "y"]]) == "名前    x\nabcde   y"


@pytest.mark.parametrize(
    ("function", "value", "text"),
    [
        (figures.duration, 119.7, "2m00s"),
        (figures.duration, 7260, "2h01m"),
        (figures.age, -3, "0s"),
        (figures.age, 3 * 86400, "3d"),
    ],
)
def test_units(function, value, text):
    assert function(value) == text


SENT = {
    "output": "predictions",
    "outcome": "Sent",
    "host": "s3.example",
    "bytes": 12,
    "sha256": "ab" * 32,
    "time": at(1),
}


def test_the_receipt_shows_whole_digests():
    _, line = receipt.table(submission(receipt=[SENT]).status.receipt).splitlines()
    assert line.split() == [
        "2030-01-01T00:00:01Z",
        "Sent",
        "predictions",
        "-",
        "-",
        "s3.example",
        "1",
        "12",
        "ab" * 32,
        "-",
    ]


def test_get_says_where_missing_outputs_went():
    workspace = {"number": 1, "claimName": "one-workspace", "state": "Kept"}
    run = submission(
        phase="Succeeded", receipt=[SENT], gateway={"outputs": "InWorkspace"}, workspace=workspace
    )
    uploaded, left = run_facts.absences(run.status, [])
    assert run_facts.absences(run.status, ["outputs/predictions.zip"]) == [left]
    assert "s3.example" in uploaded
    assert "one-workspace" in left


def test_a_rerun_reports_to_nobody_and_stays_as_strict():
    destinations = {"destinationsFrom": {"secretName": "urls"}}
    spec = {"approval": "Approved", "cancelled": True, "requireApproval": True, "confidential": True}
    spec |= {"ingestion": destinations, "scoring": {"program": {"files": {}}, **destinations}}
    marks = {
        "codabench.org/id": "12",
        "kubectl.kubernetes.io/last-applied-configuration": "{}",
        "team": "a",
    }
    draft = copies.detached(
        submission(spec, {"labels": marks | {"codabench.org/queue": "lab"}, "annotations": marks})
    )
    assert draft.spec.model_dump(by_alias=True, exclude_defaults=True) == {
        "image": "image",
        "confidential": True,
        "requireApproval": True,
        "ingestion": {},
        "scoring": {"program": {"files": {}}},
    }
    assert draft.metadata.labels == {"team": "a", "codabench.org/queue": "lab"}
    assert draft.metadata.annotations.keys() == {"team", "codabench.org/rerun-of"}


def test_a_rerun_keeps_a_policy_that_its_queue_got_later():
    original = submission()
    original.metadata.labels["codabench.org/queue"] = "lab"
    original.status.policy = Policy(confidential=True)
    assert copies.detached(original).spec.confidential
