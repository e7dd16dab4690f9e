"""Which messages are taken from a queue whose backlog is shared."""

import pytest

from codabench_operator.admin_api.control import Control
from codabench_operator.api.submission import Submission
from codabench_operator.bridge.intake.backlog import Capacity
from codabench_operator.config.settings import Settings

TIME = "2030-01-01T00:00:00Z"
RUNNING = {"phase": "Ingesting", "startTime": TIME}
QUEUED = {"reason": "Queued"}


def run(status, queue="lab"):
    labels = {"codabench.org/queue": queue, "codabench.org/participant": "7"}
    metadata = {"name": "s", "namespace": "n", "uid": "u", "creationTimestamp": TIME, "labels": labels}
    return Submission.model_validate({"metadata": metadata, "spec": {"image": "i"}, "status": status})


def room(*runs, control=(), **queue):
    settings = Settings.model_validate({"limits": {"maxRunning": 2}, "queues": {"lab": queue, "other": {}}})
    return Capacity("lab", runs, settings, Control.read(dict.fromkeys(control, "")))


ROOMS = {
    "idle": (room(), True),
    "paused": (room(control=["pause.lab"]), False),
    "the queue is full": (room(run(RUNNING), maxRunning=1), False),
    "the site is full": (room(run(RUNNING, "other"), run({})), False),
    "one waits for a node": (room(run({"reason": "NodesBusy", "startTime": TIME})), False),
    "one awaits a review": (room(run({**RUNNING, "scores": {}}), maxRunning=1), True),
    "one has ended": (room(run({"phase": "Failed"}), maxRunning=1), True),
    "another queue has a backlog": (room(*[run(RUNNING, "other")] * 2, run(QUEUED, "other")), True),
    "a higher queue has a backlog": (
        room(*[run(RUNNING, "other")] * 2, run(QUEUED, "other"), priority=-1),
        False,
    ),
    "one is in line behind it": (room(*[run(RUNNING, "other")] * 2, run(QUEUED, "other"), run({})), False),
}


@pytest.mark.parametrize("case", ROOMS)
def test_room_for_a_new_submission(case):
    found, expected = ROOMS[case]
    assert found.for_anyone is expected


def test_a_participant_at_the_cap_is_passed_over():
    found = room(run(RUNNING), maxRunningPerParticipant=1)
    assert not found.for_participant("7")
    assert found.for_participant("8")


def test_a_scoring_message_is_looked_for_even_while_paused():
    stage = {"attempt": 1, "state": "Ended", "job": "j", "createTime": TIME}
    reports = {"ingestion": {"attempt": 1, "result": {}}}
    ingested = run({**RUNNING, "stages": {"ingestion": stage}, "gateway": {"reports": reports}})
    assert room(ingested, control=["pause"]).awaits_scoring
    assert not room(run(RUNNING)).awaits_scoring


def test_a_stored_pile_that_waits_for_its_participants_cap_takes_nobodys_room():
    found = room(*[run(QUEUED)] * 5, run(RUNNING), maxRunningPerParticipant=1, maxRunning=2)
    assert not found.for_participant("7")
    assert found.for_participant("8")
