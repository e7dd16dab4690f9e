"""The bridge, the gateway, the broker and Codabench go away and come back."""

import pytest

from tests.support.codabench import PREDICT, RESULT, SCORE, program
from tests.support.codabench_api import Fault
from tests.support.codabench_lab import task
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

QUICK = task(ingestion=None)


@pytest.fixture(scope="module")
def lab(servers, open_lab):
    with servers.site() as site, open_lab(site, {"main": {}}) as lab:
        yield lab


def ran_once(lab, entry):
    history = lab.scored(entry).history
    assert (history.count("Scoring"), history.count("scores")) == (1, 1)
    assert {stage["attempt"] for stage in lab.run(entry).status["stages"].values()} == {1}
    receipt = lab.check_receipt(entry)
    assert sum(it["name"] == "check" for it in receipt) <= 1
    assert sum(it["output"] == "liveLog" for it in receipt) <= 1


def test_the_bridge_is_killed_in_mid_run_and_within_each_report(lab):
    wait, gate = lab.site.gate()
    running, missed = (lab.submit(task(ingestion=program(PREDICT, wait))) for _ in range(2))
    eventually(lambda: all(it.row.frames and it.row.status == "Running" for it in (running, missed)))
    held = {
        kind: lab.submit(QUICK, RESULT, faults={kind: [Fault.HELD_REPLY]}) for kind in ("Finished", "scores")
    }
    held["Scoring"] = lab.submit(QUICK, RESULT, faults={"Scoring": [Fault.HELD_REPLY]}, queue_scoring=list)
    eventually(lambda: all(kind in entry.row.history for kind, entry in held.items()))

    lab.release.kill("bridge")
    missed.cancel()
    held["Scoring"].send_scoring()
    queued = lab.submit(QUICK, RESULT)
    lab.run(missed).reaches("Cancelled")
    gate.set()

    for entry in (running, queued, *held.values()):
        ran_once(lab, entry)
    assert "".join(frame.get("message", "") for frame in running.row.frames).count("predicting") in (1, 2)
    assert lab.reported(missed).status == "Cancelled"


def test_results_wait_for_codabench_while_the_broker_restarts(lab, servers):
    # The gate is on another server than the one that stops.
    with servers.site() as elsewhere:
        wait, gate = elsewhere.gate()
        entry = lab.submit(task(ingestion=None, scoring=program(wait, SCORE)), RESULT)
        lab.run(entry).running("scoring")
        lab.site.api.stop()
        gate.set()
        servers.broker.stop()
        lab.run(entry).reaches("Succeeded")
    eventually(lambda: not lab.health()["main"]["connected"])
    servers.broker.start()
    late = lab.submit(QUICK, RESULT)
    lab.run(late).reaches("AwaitingScoring")

    lab.site.api.start()

    ran_once(lab, entry)
    ran_once(lab, late)


def test_a_crash_between_the_submission_and_its_secret_loses_nothing(lab):
    """A quota that leaves no room for the Secret stops the bridge at the same point."""
    api = lab.release.api
    api.create("resourcequotas", {"metadata": {"name": "none"}, "spec": {"hard": {"secrets": "0"}}})
    eventually(lambda: api.get("resourcequotas", "none")["status"].get("used"))
    entry = lab.submit(QUICK, RESULT)
    eventually(lambda: "could not be stored" in lab.release.service_logs())
    assert not lab.run(entry).children("secrets")

    api.delete("resourcequotas", "none")

    assert entry.wait_until_over().scores == [("accuracy", 1)]


def test_no_status_leaves_while_the_gateway_cannot_record_it(lab):
    lab.release.scale("gateway", 0)
    entry = lab.submit(QUICK, RESULT)
    eventually(lambda: "cannot be recorded" in lab.release.service_logs())
    assert entry.row.status == "Submitted"

    lab.release.scale("gateway", 1)

    ran_once(lab, entry)


def test_submissions_that_are_deleted_while_the_bridge_is_down_are_still_reported(lab):
    wait, gate = lab.site.gate()
    scored = lab.submit(task(ingestion=None, scoring=program(wait, SCORE)), RESULT)
    unfinished = lab.submit(task(ingestion=program("import threading; threading.Event().wait()")))
    runs = [lab.run(scored), lab.run(unfinished)]
    runs[0].running("scoring")
    runs[1].running("ingestion")
    lab.release.scale("bridge", 0)
    gate.set()
    runs[0].archived()
    for run in runs:
        lab.release.api.delete("submissions", run.name)
    eventually(lambda: not runs[1].children("pods"))

    lab.release.scale("bridge", 1)

    assert scored.wait_until_over().scores == [("accuracy", 1)]
    assert "stopped this run" in unfinished.wait_until_over().details
    eventually(lambda: not any(run.get() for run in runs))
