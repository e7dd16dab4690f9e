"""What the leaderboard holds in the end: with hidden columns, and with several tasks side by side."""

import asyncio
from contextlib import suppress
from datetime import timedelta

import pytest

from codabench_operator.api.names import PARTICIPANT_LABEL
from codabench_operator.bridge.report import calls, tracker
from codabench_operator.config.settings import Settings
from tests.support.codabench_api import Fault
from tests.unit.bridge.world import TIMEOUT, World, running_bridge

SLOW_SAVE_SECONDS = 0.3


class Worlds:
    """The API server and the gateway for several Submissions, each of which has a `World`."""

    def __init__(self, *worlds):
        self._worlds = {f"run-{number}": world for number, world in enumerate(worlds)}
        for name, world in self._worlds.items():
            for body in world.objects.values():
                body["metadata"]["name"] = name

    def _world(self, name):
        return next(world for prefix, world in self._worlds.items() if name.startswith(prefix))

    async def get(self, resource, name):
        return await self._world(name).get(resource, name)

    async def patch(self, resource, name, patch):
        return await self._world(name).patch(resource, name, patch)

    async def record(self, name, entries):
        await self._world(name).record(name, entries)

    async def report(self):
        async with running_bridge(self, Settings()) as bridge, asyncio.timeout(TIMEOUT):
            for world in self._worlds.values():
                world.show_to(bridge)
            for world in self._worlds.values():
                await world.interrupted.wait()


async def until(check, seconds=TIMEOUT):
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not check():  # noqa: ASYNC110
                await asyncio.sleep(0.01)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(calls, "SCORES_GRACE", timedelta(seconds=0.2))
    monkeypatch.setattr(calls, "FINAL_PAUSE", timedelta(0))
    monkeypatch.setattr(tracker, "GATHER_SECONDS", 0)


@pytest.mark.parametrize("faults", [[], [Fault.LOST_REPLY]])
async def test_a_run_whose_columns_are_all_hidden_keeps_its_scores(api, faults):
    world = World(api, newer=True, hidden_columns=("a", "b"), faults={"scores": list(faults)})

    await world.report()

    world.check()
    assert world.row.history == ["Finished", "scores"]


@pytest.mark.parametrize("newer", [False, True])
async def test_a_run_whose_scores_match_no_column_fails(api, newer):
    world = World(api, newer=newer, columns=("c",))

    await world.report()

    assert (world.row.status, world.row.scores) == ("Failed", [])
    assert "leaderboard column" in world.row.details


def overlap(first, last, *, seconds):
    """Has the last read of `first` wait for the scores of `last`, which are ready only from then on."""

    async def read_slowly(kind):
        if kind == "check" and (first.row.scores or first.row.status == "Failed"):
            is_reading.append(True)
            await until(lambda: last.row.scores, seconds)
            overlapped.append(bool(last.row.scores))

    is_reading, overlapped = [], []
    first.row.before_saving = read_slowly
    last.row.before_saving = lambda _: until(lambda: is_reading)
    return overlapped


@pytest.mark.parametrize("status", [{}, {"phase": "Failed", "scores": None}], ids=["scored", "failed"])
async def test_no_read_takes_another_task_of_the_entry_off_the_leaderboard(api, status):
    first, last = World(api, newer=True), World(api, newer=True)
    first.row.tasks = last.row.tasks = [first.row, last.row]
    first.body["status"] |= status
    overlapped = overlap(first, last, seconds=SLOW_SAVE_SECONDS)

    await Worlds(first, last).report()

    assert (first.row.on_leaderboard, last.row.on_leaderboard) == (True, True)
    assert overlapped == [False]


async def test_another_participants_scores_do_not_wait(api):
    first, last = World(api), World(api)
    last.body["metadata"]["labels"][PARTICIPANT_LABEL] = "another"
    overlapped = overlap(first, last, seconds=TIMEOUT)

    await Worlds(first, last).report()

    assert overlapped == [True]
