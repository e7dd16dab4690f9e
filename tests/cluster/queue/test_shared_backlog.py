"""Queues whose backlog stays on the broker, where one participant has a pile in front of another's entry."""

import pytest

from tests.support.codabench import PREDICT, RESULT, program
from tests.support.codabench_lab import task
from tests.support.waiting import eventually

QUEUES = {
    "capped": {"shareBacklog": True, "maxRunning": 8, "maxRunningPerParticipant": 1},
    "narrow": {"shareBacklog": True, "maxRunning": 1},
}
PILE = 150
ENDLESS = task(ingestion=program("import threading; threading.Event().wait()"))


@pytest.fixture(scope="module")
def lab(servers, open_lab):
    url = servers.broker.new_queue().url(servers.cluster.host_address)
    twins = {"polling": {"brokerUrl": url, "shareBacklog": True}, "consuming": {"brokerUrl": url}}
    with servers.site() as site, open_lab(site, QUEUES | twins) as lab:
        yield lab


def pile_up(lab, queue):
    """The messages share their URLs, which spares the storage. None of these runs would ever end."""
    arguments = lab.prepare(ENDLESS, queue=queue).run_args(scoring=False)
    pile = [lab.prepare(ENDLESS, queue=queue) for _ in range(PILE)]
    for entry in pile:
        entry.queue.send(arguments | {"id": entry.row.id, "secret": entry.row.secret})
    return pile


def test_a_bridge_that_polls_counts_as_a_worker_for_another(lab):
    def counts():
        return {name: queue["consumers"] for name, queue in lab.health().items()}

    eventually(lambda: counts() == {"capped": 1, "narrow": 1, "polling": 2, "consuming": 2}, counts)


def test_an_entry_behind_a_capped_pile_is_taken_and_the_pile_stays_on_the_broker(lab):
    first, *_ = pile_up(lab, "capped")

    lab.scored(lab.submit(task(ingestion=None), RESULT, queue="capped", participant=2))

    own = lab.release.api.items("submissions", "codabench.org/queue=capped,codabench.org/participant=1")
    assert [it["metadata"]["name"] for it in own] == lab.names(first)
    eventually(lambda: lab.queues["capped"].counts()[0] == PILE - 1)


def test_the_next_turn_goes_to_another_participant_and_then_to_the_head_of_the_pile(lab):
    wait, gate = lab.site.gate()
    running = lab.submit(task(ingestion=program(wait, PREDICT)), queue="narrow")
    lab.run(running).running("ingestion")
    head, *_ = pile_up(lab, "narrow")
    other = lab.submit(task(ingestion=None), RESULT, queue="narrow", participant=2)

    gate.set()

    lab.scored(running)
    lab.scored(other)
    lab.run(head).running("ingestion")
