"""The reporter against the stand-in API, killed at every write that it makes, and beside a twin."""

import asyncio
from datetime import timedelta

import pytest

from codabench_operator.api.names import PHASE_LABEL
from codabench_operator.bridge.progress import PROGRESS
from codabench_operator.bridge.report import calls, tracker
from codabench_operator.kube.client import SECRETS, SUBMISSIONS
from tests.support.codabench_api import Fault
from tests.unit.bridge.world import TIMEOUT, World


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(calls, "SCORES_GRACE", timedelta(seconds=2))
    monkeypatch.setattr(calls, "FINAL_PAUSE", timedelta(seconds=0.05))
    monkeypatch.setattr(tracker, "GATHER_SECONDS", 0.05)
    monkeypatch.setattr(tracker, "SAVE_SECONDS", 0)
    monkeypatch.setattr(tracker, "RETRY_SECONDS", 0.05)


async def test_killed_at_any_moment(api):
    worlds = [World(api) for _ in range(24)]
    for moment, world in enumerate(worlds, 1):
        world.fuse = moment

    await asyncio.gather(*(world.report() for world in worlds))

    assert worlds[-1].fuse > 0, "there are more moments than were tried"
    for world in worlds:
        world.check()


async def test_any_fault_in_any_request(api):
    worlds = [
        World(api, faults={request: [fault]}, newer=newer)
        for newer in (False, True)
        for request in ("check", "Finished", "scores")
        for fault in set(Fault) - {Fault.HELD_REPLY}
    ]

    await asyncio.gather(*(world.report() for world in worlds))

    for world in worlds:
        assert not any(world.row.faults.values())
        world.check()


async def test_two_bridges_at_once(api):
    world = World(api)

    async with world.bridge(), world.bridge():
        await asyncio.wait_for(world.interrupted.wait(), TIMEOUT)

    world.check()
    assert world.row.requests("scores") == 1


async def test_the_submission_is_written_only_to_say_that_it_is_reported(api):
    world = World(api)

    await world.report()

    world.check()
    assert world.writes[SUBMISSIONS] == 1


async def test_a_phase_that_the_intake_did_not_learn_is_taken_from_the_first_reply(api):
    world = World(api, phase=41)
    del world.body["metadata"]["labels"][PHASE_LABEL]

    await world.report()

    assert (world.body["metadata"]["labels"][PHASE_LABEL], world.writes[SUBMISSIONS]) == ("41", 2)


async def test_polls_are_one_count_on_the_receipt(api):
    world = World(api, faults={"Finished": [Fault.LOST_REQUEST]})

    await world.report()

    (polls,) = (entry for entry in world.receipt.values() if entry.name == "check")
    assert polls.count == world.row.requests("check") > 1


async def test_progress_on_the_submission_is_carried_on_from(api):
    world = World(api, status="Finished")
    progress = '{"told": "Finished", "running": "scoring", "finishing": true}'
    world.body["metadata"]["annotations"][PROGRESS] = progress

    await world.report()

    world.check()
    assert world.row.requests("Finished") == 0


async def test_a_secret_left_by_an_earlier_submission_brings_no_progress(api):
    earlier, world = World(api), World(api)
    await earlier.report()
    world.body["metadata"]["uid"] = "another"
    world.objects[SECRETS]["metadata"] = earlier.objects[SECRETS]["metadata"]

    await world.report()

    world.check()


async def test_a_secret_that_is_deleted_by_hand_does_not_stop_the_report(api):
    world = World(api)
    get = world.get

    async def get_and_delete(resource, name):
        found = await get(resource, name)
        world.objects.pop(SECRETS, None)
        return found

    world.get = get_and_delete

    await world.report()

    world.check()
    assert world.row.requests("scores") == 1


async def test_receipt_waits_for_the_gateway(api):
    world = World(api)
    world.gateway_refusals = 3

    await world.report()

    world.check()
    assert sum(entry.count for entry in world.receipt.values()) == len(world.row.received)


async def test_nothing_but_polls_leaves_while_the_gateway_records_nothing(api):
    world = World(api)
    refused_often, record = asyncio.Event(), world.record

    async def refusing(name, entries):
        if world.gateway_refusals < 998:
            refused_often.set()
        await record(name, entries)

    world.gateway_refusals, world.record = 1000, refusing
    async with world.bridge():
        await asyncio.wait_for(refused_often.wait(), TIMEOUT)

    assert {each.what for each in world.row.received} == {"check"}


async def test_entries_that_version_0_1_left_in_the_progress_are_recorded(api):
    world = World(api)
    entry = '{"output": "status", "name": "Preparing", "outcome": "Sent", "time": "2030-01-01T00:00:00Z"}'
    world.body["metadata"]["annotations"][PROGRESS] = f'{{"outbox": [{entry}]}}'

    await world.report()

    assert "Preparing" in [it.name for it in world.receipt.values()]
