from datetime import UTC, datetime, timedelta

from codabench_operator.controller.fair_queue import FairQueue, Line

START = datetime(2030, 1, 1, tzinfo=UTC)


def line(name, **changes):
    return Line(name[0], "large" if "+" in name else "small", name.count("^"), "!" in name, **changes)


def queue_up(limit, *waiting):
    """Names are the participant's letter and a number.

    A `!` marks one that waits to be scored, a `^` a higher priority and a `+` large demands.
    """
    granted = []
    turns = FairQueue(limit, granted.append)
    turns.open()
    for age, name in enumerate(waiting):
        turns.ask(name, line(name), START + timedelta(seconds=age))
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


def test_priority_goes_before_scoring_and_fairness():
    assert drain(*queue_up(1, "a0", "b0", "c0!", "a1^", "a2^^")) == ["a0", "a2^^", "a1^", "c0!", "b0"]


def test_a_blocked_run_holds_back_only_runs_with_its_own_demands():
    turns, granted = queue_up(1, "a0+", "a1+", "b0+", "c0")
    turns.block("a0+", line("a0+"))
    turns.leave("c0")
    assert granted == ["a0+", "c0"]
    turns.leave("a0+")
    assert granted[2:] == ["b0+"]


def test_a_run_that_is_unblocked_goes_first_but_not_above_the_limit():
    turns, granted = queue_up(1, "a0+", "b0", "c0^")
    turns.block("a0+", line("a0+"))
    turns.ask("a0+", line("a0+", unblocked=True), START)
    assert "a0+" not in turns
    turns.leave("c0^")
    assert granted == ["a0+", "c0^", "a0+"]


def test_the_next_attempt_of_a_blocked_run_is_not_held_back_by_itself():
    turns, _ = queue_up(1, "a0+")
    turns.block("a0+", line("a0+"))
    turns.ask("a0+", line("a0+"), START)
    assert "a0+" in turns


def test_the_order_after_a_restart_does_not_depend_on_who_asks_first():
    waiting = {"a9": 0, "a10": 0, "b1": 1, "c1": 2, "d1": 3, "b2": 4}
    for names in (list(waiting), sorted(waiting), list(reversed(waiting))):
        granted = []
        turns = FairQueue(1, granted.append)
        for name in names:
            turns.ask(name, line(name), START + timedelta(seconds=waiting[name]))
        turns.open(served=["a", "b", "a"])
        assert drain(turns, granted) == ["c1", "d1", "b1", "a9", "b2", "a10"]
