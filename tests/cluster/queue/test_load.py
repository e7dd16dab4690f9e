"""A release with room for one Submission at a time."""

import pytest

from tests.support.codabench import PREDICT, RESULT, program
from tests.support.codabench_lab import task
from tests.support.waiting import eventually

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def lab(servers, open_lab):
    with servers.site() as site, open_lab(site, {"main": {}}, limits={"maxRunning": 1}) as lab:
        yield lab


def test_a_backlog_holds_nothing_and_starves_nobody(lab):
    wait, gate = lab.site.gate()
    endless = task(ingestion=program("import threading; threading.Event().wait()"))
    first = lab.submit(task(ingestion=program(wait, PREDICT)), participant=1)
    lab.run(first).running("ingestion")
    backlog = [lab.submit(endless, participant=1) for _ in range(12)]  # more than the bridge prefetches
    latecomer = lab.submit(task(ingestion=None), RESULT, participant=2)

    eventually(lambda: all(entry.row.status == "Preparing" for entry in (*backlog, latecomer)))
    assert lab.queues["main"].counts()[0] == 0
    for entry in (*backlog, latecomer):
        run = lab.run(entry)
        assert not run.children("pods") + run.children("persistentvolumeclaims")
    (panel,) = lab.queues["main"].inspect("reserved").values()
    assert len(panel) == 13

    gate.set()

    # Any of the backlog that started before these had ended would never give up its place.
    assert first.wait_until_over().scores == latecomer.wait_until_over().scores == [("accuracy", 1)]
