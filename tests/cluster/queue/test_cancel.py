"""Every way in which a run is stopped from outside."""

import pytest

from tests.support.codabench import program
from tests.support.codabench_lab import task
from tests.support.waiting import eventually

ENDLESS = program("import threading; threading.Event().wait()")


def crossed(entry):
    """One of the bridge's writes lands just after Codabench's `Cancelled`."""
    entry.queue.revoke(entry.task_id)


# How it is stopped, on which queue, and the status that must be left.
WAYS = {
    "revoke": (lambda entry: entry.cancel(), "main", "Cancelled"),
    "revoke while scoring": (lambda entry: entry.cancel(), "main", "Cancelled"),
    "revoke without a task id": (lambda entry: entry.cancel(task_id_lost=True), "main", "Cancelled"),
    "lost revoke": (lambda entry: setattr(entry.row, "status", "Cancelled"), "watchful", "Cancelled"),
    "deletion": (lambda entry: setattr(entry.row, "deleted", True), "watchful", "Running"),
}


@pytest.fixture(scope="module")
def running(lab):
    queues = {way: queue for way, (_, queue, _) in WAYS.items()}
    queues |= dict.fromkeys(("crossed", "cancelled here", "deleted here"), "main")
    entries = {
        way: lab.submit(task(**{"scoring" if "scoring" in way else "ingestion": ENDLESS}), queue=queue)
        for way, queue in queues.items()
    }
    for way, entry in entries.items():
        stage = "scoring" if "scoring" in way else "ingestion"
        lab.run(entry).running(stage)
        eventually(lambda row=entry.row, stage=stage: row.status == "Running" and stage in row.details)
    return entries


@pytest.fixture(scope="module")
def stopped(lab, running):
    """The number of writes that each had before it was stopped."""
    before = {way: len(entry.row.history) for way, entry in running.items()}
    for way, (stop, _, _) in WAYS.items():
        stop(running[way])
    crossed(running["crossed"])
    lab.release.cli("cancel", lab.run(running["cancelled here"]).name)
    lab.release.api.delete("submissions", lab.run(running["deleted here"]).name)
    return before


@pytest.mark.parametrize("way", WAYS)
def test_work_stops_and_nothing_is_overwritten(lab, running, stopped, way):
    entry = running[way]
    lab.run(entry).reaches("Cancelled")
    lab.freed(entry)

    assert lab.reported(entry).status == WAYS[way][2]
    # If Codabench is slow to save `Cancelled` after its revoke, the bridge sends that status itself.
    assert entry.row.history[stopped[way] :] in ([], ["Cancelled"])


def test_a_cancellation_that_was_undone_is_put_back(lab, running, stopped):
    assert lab.reported(running["crossed"]).status == "Cancelled"


@pytest.mark.parametrize("way", ["cancelled here", "deleted here"])
def test_codabench_hears_of_a_run_that_the_host_stopped(running, stopped, way):
    row = running[way].wait_until_over()

    assert row.status == "Failed"
    assert "stopped this run" in row.details


@pytest.mark.parametrize("row", [{"status": "Cancelled"}, {"deleted": True}])
def test_what_ended_in_the_queue_never_starts(lab, row):
    """The intake skips its read if the server is busy. A poll then makes it, while no node takes the run."""
    entry = lab.submit(queue="no-node", **row)

    stages = lab.run(entry).reaches("Cancelled").get("stages", {})
    assert not any(stage.get("startTime") for stage in stages.values())
    assert lab.reported(entry).history == []
