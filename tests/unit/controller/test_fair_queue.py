from datetime import UTC, datetime, timedelta

from codabench_operator.config.settings import Settings
from codabench_operator.controller.fair_queue import FairQueue, Line, Owner
from codabench_operator.controller.node_waits import NodeWaits

START = datetime(2030, 1, 1, tzinfo=UTC)


def line(name, **changes):
    owner = Owner("gpu" if name[0].isupper() else "lab", name[0])
    return Line(owner, "large" if "+" in name else "small", name.count("^"), "!" in name, **changes)


def fair_queue(limit, granted, paused=(), cap=0, **queues):
    limits = {"maxRunning": limit, "maxRunningPerParticipant": cap}
    settings = Settings.model_validate({"limits": limits, "queues": queues})
    return FairQueue(settings, paused.__contains__, granted.append, NodeWaits(dict))


def queue_up(limit, *waiting, **site):
    """Names are the participant's letter and a number. A capital is on the queue `gpu`, any other on `lab`.

    A `!` marks one that waits to be scored, a `^` a higher priority and a `+` large demands.
    """
    granted = []
    turns = fair_queue(limit, granted, **site)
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
        turns = fair_queue(1, granted)
        for name in names:
            turns.ask(name, line(name), START + timedelta(seconds=waiting[name]))
        turns.open(served=[Owner("lab", it) for it in "aba"])
        assert drain(turns, granted) == ["c1", "d1", "b1", "a9", "b2", "a10"]


def test_a_queues_limit_leaves_the_other_turns_to_other_queues():
    turns, granted = queue_up(3, "A0", "B0", "a0", "a1", gpu={"maxRunning": 1})
    assert granted == ["A0", "a0", "a1"]
    turns.leave("a0")
    assert "B0" not in turns
    turns.leave("A0")
    assert "B0" in turns


def test_a_participants_cap_can_differ_by_queue():
    _, granted = queue_up(0, "a0", "a1", "b0", "A0", "A1", "A2", cap=1, gpu={"maxRunningPerParticipant": 2})
    assert granted == ["a0", "b0", "A0", "A1"]


def test_submissions_without_a_participant_have_no_cap():
    turns = fair_queue(0, granted := [], cap=1)
    turns.open()
    for name in "ab":
        turns.ask(name, Line(Owner("", "")), START)
    assert granted == ["a", "b"]


def test_a_queues_priority_goes_before_fairness_but_not_before_scoring():
    waiting = "a0", "b0", "A0", "A1", "c0!"
    assert drain(*queue_up(1, *waiting, gpu={"priority": 1})) == ["a0", "c0!", "A0", "A1", "b0"]


def test_a_pause_holds_only_the_new_runs_of_its_queue():
    turns, granted = queue_up(5, "a0", "A0", paused=(paused := {"lab"}))
    turns.ask("b0!", line("b0!", started=True), START)
    assert granted == ["A0", "b0!"]
    paused.clear()
    turns.grant()
    assert granted[2:] == ["a0"]


def test_a_run_that_is_paused_before_it_starts_gives_its_turn_back():
    turns, granted = queue_up(1, "a0", "A0", paused=(paused := set()))
    paused.add("lab")
    turns.ask("a0", line("a0"), START)
    assert "a0" not in turns
    assert granted == ["a0", "A0"]
    assert turns.order() == ["a0"]


def test_the_order_is_the_one_in_which_turns_come():
    turns, granted = queue_up(1, "z0", "a0", "a1", "a2", "b0", "b1", "c0^", "d0!", "A0", gpu={"priority": 1})
    turns.leave("a1")
    foretold = turns.order()
    assert foretold == drain(turns, granted)[1:] == ["c0^", "d0!", "A0", "a0", "b0", "a2", "b1"]
