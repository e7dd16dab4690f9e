"""The order in which a shared backlog is taken. A message is a participant's id and a number."""

from types import SimpleNamespace

import pytest

from codabench_operator.bridge.intake.search import REST_FACTOR, Search
from codabench_operator.protocol import Stage


class Site:
    """A broker's queue, and the room in the cluster. Participant 0's messages need no room."""

    awaits_scoring = False

    def __init__(self, clock, messages, *, turns, cap=1000):
        self.messages, self.running, self.taken = messages, [], []
        self.held = self.fetches = 0
        self._clock, self._turns, self._cap = clock, turns, cap
        self._search = Search(lambda: self, self._new_run)

    @staticmethod
    def _new_run(message):
        return SimpleNamespace(participant=message[0], stage=Stage.INGESTION) if message[0] else None

    @property
    def for_anyone(self):
        return len(self.running) < self._turns

    def for_participant(self, participant):
        return self.for_anyone and self.running.count(int(participant)) < self._cap

    async def next(self):
        self.fetches += 1
        self._clock.now += 1
        if self.held == len(self.messages):
            return None
        self.held += 1
        return self.messages[self.held - 1]

    async def hand_back(self):
        self.held = 0

    async def _take(self, message):
        self.messages.remove(message)
        self.held -= 1
        self.taken.append(message)
        self.running += [message[0]] if message[0] else []

    async def pull(self):
        await self._search.pull(self, self._take)
        assert self.held == 0


def pile(participant, size):
    return [(participant, number) for number in range(size)]


async def test_an_entry_is_found_behind_any_number_of_piles_that_are_at_their_cap(clock):
    site = Site(clock, [*pile(1, 3000), *pile(2, 3000), (3, 0)], turns=8, cap=1)
    await site.pull()
    assert site.taken == [(1, 0), (2, 0), (3, 0)]


async def test_participants_take_turns_without_a_cap(clock):
    site = Site(clock, [*pile(1, 150), *pile(2, 2), (3, 0)], turns=1)
    for _ in range(7):
        await site.pull()
        site.running.clear()
        clock.now += 10_000
    assert site.taken == [(1, 0), (2, 0), (3, 0), (1, 1), (2, 1), (1, 2), (1, 3)]


async def test_a_pile_alone_fills_every_turn_at_once(clock):
    site = Site(clock, pile(1, 150), turns=8)
    await site.pull()
    assert site.taken == pile(1, 8)


async def test_only_the_head_is_looked_at_for_a_while_after_a_whole_search(clock):
    site = Site(clock, pile(1, 150), turns=8, cap=1)
    await site.pull()
    site.messages.append((2, 0))
    site.fetches = 0
    await site.pull()
    assert site.fetches == 1
    clock.now += REST_FACTOR * 151
    await site.pull()
    assert site.taken == [(1, 0), (2, 0)]


@pytest.mark.parametrize(("awaits_scoring", "fetches"), [(False, 0), (True, 2)])
async def test_a_full_site_looks_only_for_its_scoring_messages(clock, awaits_scoring, fetches):
    site = Site(clock, [(0, 0), *pile(1, 150)], turns=0)
    site.awaits_scoring = awaits_scoring
    await site.pull()
    assert (site.fetches, site.taken) == (fetches, [(0, 0)] * awaits_scoring)
