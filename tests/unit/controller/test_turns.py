from datetime import UTC, datetime, timedelta

from codabench_operator.controller.turns import Turns

START = datetime(2030, 1, 1, tzinfo=UTC)


def queue_up(limit, *waiting):
    """Names are the participant's letter and a number. A `!` marks one that waits to be scored."""
    granted = []
    turns = Turns(limit, granted.append)
    for age, name in enumerate(waiting):
        turns.ask(name, name[0], START + timedelta(seconds=age), scoring="!" in name)
    return turns, granted


def drain(turns, granted):
    for name in granted:  # which grows meanwhile
        turns.leave(name)
    return granted


def test_a_hundred_do_not_starve_one():
    turns, granted = queue_up(2, *(f"a{number}" for number in range(100)), "b0")
    assert granted == ["a0", "a1"]
    assert drain(turns, granted)[:4] == ["a0", "a1", "b0", "a2"]
    assert len(granted) == 101


def test_participants_alternate_and_scoring_goes_first():
    assert drain(*queue_up(1, "a0", "a1", "a2", "b0", "b1", "a3!")) == ["a0", "a3!", "b0", "a1", "b1", "a2"]


def test_one_that_stopped_waiting_gets_no_turn():
    turns, granted = queue_up(1, "a0", "a1", "a2")
    turns.leave("a1")
    assert drain(turns, granted) == ["a0", "a2"]


def test_zero_is_no_limit():
    assert len(queue_up(0, "a0", "a1", "a2")[1]) == 3
