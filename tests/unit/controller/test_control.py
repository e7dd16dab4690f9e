"""Pauses, blocks, cancellations, and the counts and allocations that the host reads."""

from decimal import Decimal

import pytest

from codabench_operator.admin_api.control import Control, OrderKey
from codabench_operator.controller.cluster_objects import Pod
from codabench_operator.controller.tally import Tally
from tests.unit.controller.builders import GPU, START, Scene


def from_participant(data):
    scene = Scene().from_queue().sees(control=Control.read(data))
    scene.submission.metadata.labels["codabench.org/participant"] = "7"
    return scene


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ({OrderKey("pause", "").text: "true"}, "Paused"),
        ({OrderKey("pause", "lab").text: "{"}, "Paused"),
        ({OrderKey("pause", "other").text: "{}"}, "Starting"),
        ({OrderKey("block", "lab", "7").text: "", OrderKey("pause", "").text: ""}, "Blocked"),
        (
            {
                OrderKey("block", "other", "7").text: "",
                OrderKey("block", "lab", "70").text: "",
                "grant.7": "",
            },
            "Starting",
        ),
    ],
)
def test_what_holds_a_new_submission(data, reason):
    scene = from_participant(data)
    assert (scene.step().reason, bool(scene.decision.create)) == (reason, reason == "Starting")


def test_a_blocked_participant_is_told_why():
    status = from_participant({OrderKey("block", "lab", "7").text: '{"message": "Write to us."}'}).step()
    assert (status.phase, status.fault) == ("Failed", "Participant")
    assert status.public_message.endswith("Write to us.")


@pytest.mark.parametrize("key", [OrderKey("pause", "").text, OrderKey("block", "lab", "7").text])
def test_a_started_submission_is_scored_despite_a_pause_or_a_block(key):
    scene = from_participant({}).after().sees(control=Control.read({key: ""}))
    assert scene.ingested().scored().status.phase == "Succeeded"


def test_a_pause_does_not_hold_a_submission_for_ever():
    assert from_participant({"pause": ""}).run_out_the_clock().reason == "WaitExpired"


def test_the_public_message_has_the_reason_for_a_cancellation_but_not_the_name():
    status = Scene(cancelled=True, cancellation={"by": "host", "message": "Wrong track."}).step()
    assert status.public_message == "The Submission was cancelled. Wrong track."


def test_every_attempt_that_reached_a_node_keeps_its_allocation():
    held = {
        "cpu": Decimal("1.5"),
        "memory": Decimal(1024),
        GPU: Decimal(2),
        "nvidia.com/gpumem": Decimal(3000),
    }
    scene = Scene().pod(requests=held).report().after(10).pod(requests=held, disruption="Preempted")
    scene.after(20).sees(pods=[]).after(5).pod(requests={"cpu": Decimal(4)}).after()

    first, second = scene.status.allocations
    assert (first.cpu, first.memory, first.gpus) == (1.5, 1024, 2)
    assert (first.start_time, (first.finish_time - START).total_seconds()) == (START, 35)
    assert (second.attempt, second.cpu, second.finish_time) == (2, 4, None)
    assert scene.edit(cancelled=True).step(5).allocations[1].finish_time is None
    assert scene.sees(pods=[]).step(5).allocations[1].finish_time == scene.seen.now


def test_a_pods_requests_include_sidecars_and_overhead_but_not_init_containers():
    def container(cpu, **fields):
        return {"name": cpu, "resources": {"requests": {"cpu": cpu}}, **fields}

    spec = {
        "containers": [container("1"), container("20m")],
        "initContainers": [container("500m"), container("100m", restartPolicy="Always")],
        "overhead": {"cpu": "250m"},
    }
    assert Pod.of({"metadata": {"name": "p", "uid": "u"}, "spec": spec}).requests == {"cpu": Decimal("1.37")}


def counts(scene):
    tally = Tally()
    tally.note(scene.submission)
    return {
        key: value
        for activity in tally.queues(scene.settings).values()
        for key, value in activity.dump().items()
        if value and key != "waitingSince"
    }


def test_a_drain_waits_for_the_report_but_not_for_a_person():
    assert counts(Scene().sees(has_turn=False).after()) == {"waiting": 1}
    assert counts(Scene().after()) == {"running": 1, "draining": 1}
    assert counts(Scene(score=None).ingested()) == {"waiting": 1}
    assert counts(Scene(requireApproval=True).ingested().scored()) == {"reviewsDue": 1}
    done = Scene().ingested().scored().gateway(archived=True)
    assert counts(done) == {}
    done.submission.metadata.annotations["codabench.org/unreported"] = "true"
    assert counts(done) == {"draining": 1}
