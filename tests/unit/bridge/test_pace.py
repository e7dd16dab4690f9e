"""The rate of calls to one Codabench, under a clock that stands still until a test moves it."""

import pytest

from codabench_operator.bridge.pace import FIRST_RATE, LOWEST_RATE, SLOW_SECONDS, Pace


def call(clock, seconds=0.01):
    """Returns the time at which a call of this length began."""
    clock.now += 0.01 + seconds
    return clock.now - seconds


@pytest.mark.parametrize("ceiling", [0.2, 5, 50])
def test_the_rate_rises_to_the_ceiling_and_no_further(clock, ceiling):
    pace = Pace(ceiling)
    assert pace.rate == min(ceiling, FIRST_RATE)
    for _ in range(1000):
        pace.answered(call(clock), may_rise=True)
    assert pace.rate == ceiling


@pytest.mark.parametrize("ceiling", [0.2, 50])
def test_the_rate_falls_to_a_floor_that_is_never_above_the_ceiling(clock, ceiling):
    pace = Pace(ceiling)
    for _ in range(10):
        pace.failed(call(clock))
    assert pace.rate == min(ceiling, LOWEST_RATE)


def test_a_slow_reply_halves_the_rate(clock):
    pace = Pace(50)
    pace.answered(call(clock, SLOW_SECONDS + 1), may_rise=True)
    assert pace.rate == FIRST_RATE / 2


def test_calls_that_were_under_way_together_count_once(clock):
    pace, began = Pace(50), call(clock)
    for _ in range(20):
        pace.failed(began)
        pace.answered(began, may_rise=True)
    assert pace.rate == FIRST_RATE / 2


def test_an_http_500_counts_only_once_its_submission_turns_out_to_exist(clock):
    pace = Pace(50)
    for deleted in range(2000):
        pace.suspect(deleted, call(clock))
    pace.acquit(5000)
    assert pace.rate == FIRST_RATE
    pace.acquit(1999)
    assert pace.rate == FIRST_RATE / 2
