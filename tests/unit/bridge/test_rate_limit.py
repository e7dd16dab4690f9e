"""The limit on calls to one Codabench, under a clock that stands still until a test moves it."""

import asyncio

import pytest

from codabench_operator.bridge import rate_limit
from codabench_operator.bridge.codabench import CallFailed, Declined
from codabench_operator.bridge.rate_limit import QUIET_SECONDS, Lane, RateLimiter, Tickets
from codabench_operator.bridge.report.reporter import _Schedule


def drained(rate):
    limiter = RateLimiter(rate)
    for _ in range(rate * rate_limit.BURST_SECONDS):
        assert limiter.request(Lane.POLL).done()
    return limiter


def order(clock, limiter, lanes):
    """The lanes in the order in which their requests are granted, one a second."""
    tickets, granted = {limiter.request(lane): lane for lane in lanes}, []
    while tickets:
        clock.now += 1
        limiter.grant()
        (ticket,) = (ticket for ticket in tickets if ticket.done())
        granted.append(tickets.pop(ticket))
    return granted


async def test_after_the_burst_calls_go_at_the_rate(clock):
    limiter = drained(5)
    tickets = [limiter.request(Lane.RESULT) for _ in range(100)]
    assert not any(ticket.done() for ticket in tickets)
    clock.now += 2
    limiter.grant()
    assert sum(ticket.done() for ticket in tickets) == 10


async def test_results_go_before_polls_that_came_first(clock):
    lanes = [Lane.POLL, Lane.POLL, Lane.RESULT, Lane.FOLLOW_UP]
    assert order(clock, drained(1), lanes) == [Lane.FOLLOW_UP, Lane.RESULT, Lane.POLL, Lane.POLL]


async def test_a_backlog_does_not_starve_the_live_log(clock):
    assert Lane.LIVE_LOG in order(clock, drained(1), [*[Lane.BACKLOG] * 50, Lane.LIVE_LOG])[:2]


async def test_a_ticket_that_was_given_up_takes_no_token(clock):
    limiter = drained(1)
    limiter.request(Lane.RESULT).cancel()
    assert order(clock, limiter, [Lane.POLL]) == [Lane.POLL]
    assert clock.now == 1


async def test_a_pause_holds_every_call_and_polls_for_longer(clock):
    limiter = RateLimiter(5)
    limiter.pause(30, throttled=True)
    tickets = [limiter.request(Lane.RESULT), limiter.request(Lane.POLL)]
    for clock.now, expected in (
        (29, [False, False]),
        (30, [True, False]),
        (30 + QUIET_SECONDS, [True, True]),
    ):
        limiter.grant()
        assert [ticket.done() for ticket in tickets] == expected


@pytest.mark.parametrize(
    ("error", "longest"), [(Declined(500), 3600), (Declined(503), 30), (CallFailed(), 30)]
)
def test_only_a_lasting_500_is_left_alone_for_an_hour(error, longest):
    schedule = _Schedule()
    delays = [schedule.back_off(error) for _ in range(2000)]
    assert (delays[0], delays[-1]) == (0.5, longest)
    assert schedule.back_off(Declined(400)) == 30
    assert schedule.back_off(Declined(500)) == 0.5


async def test_a_backlog_is_polled_once_a_second_whatever_the_rate(clock):
    limiter = RateLimiter(100)
    tickets = [limiter.request(Lane.BACKLOG_POLL) for _ in range(50)]
    for seconds in range(1, 4):
        assert sum(ticket.done() for ticket in tickets) == seconds
        clock.now += 1
        limiter.grant()


async def test_a_ticket_moves_to_a_more_urgent_lane_and_wakes_its_holder(clock):
    limiter, woken = drained(1), asyncio.Queue()
    tickets = Tickets(woken.put_nowait)
    assert not tickets.take("other", limiter, Lane.POLL)
    assert not tickets.take("run", limiter, Lane.POLL)
    assert not tickets.take("run", limiter, Lane.RESULT)
    clock.now += 1
    limiter.grant()

    assert await woken.get() == "run"
    assert tickets.take("run", limiter, Lane.RESULT)
    assert not tickets.take("run", limiter, Lane.RESULT)
