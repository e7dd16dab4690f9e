"""Codabench's stand-in, and a clock for the bridge's timers that stands still until a test moves it."""

from types import SimpleNamespace

import pytest

from codabench_operator.bridge import codabench, pace, rate_limit
from codabench_operator.bridge.intake import search
from codabench_operator.bridge.report import revokes
from tests.support.codabench_api import Api


@pytest.fixture(scope="module")
def api():
    with Api() as server:
        yield server


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    for module in (codabench, pace, rate_limit, revokes, search):
        monkeypatch.setattr(module, "time", clock)
    return clock
