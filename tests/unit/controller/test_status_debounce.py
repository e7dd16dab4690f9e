"""Only progress is held back, and never for good."""

from types import SimpleNamespace

import pytest

from codabench_operator.controller import status_debounce
from tests.unit.controller.builders import EXITED, FINE, Scene


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(status_debounce, "time", clock)
    return clock


@pytest.mark.parametrize(("result", "seconds"), [(None, 1), (FINE, 15)])
def test_running_is_written_once_it_has_lasted(clock, result, seconds):
    scene, pace = Scene(score=None).pod().report(result), status_debounce.StatusDebouncer()
    old = scene.submission.status
    assert scene.step().reason == "Running"
    assert pace.delay(old, scene.decision) == seconds
    clock.now += seconds
    assert pace.delay(old, scene.decision) == 0


def test_the_end_of_a_stage_is_written_at_once():
    scene = Scene().pod(EXITED, EXITED).report(FINE)
    old = scene.submission.status
    assert "scoring" in scene.step().stages
    assert status_debounce.StatusDebouncer().delay(old, scene.decision) == 0
