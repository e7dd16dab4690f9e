"""The runner's check that the forbidden port cannot be reached, against ports on loopback."""

import socket

import pytest

from codabench_operator.reasons import Failure
from codabench_operator.runner import isolation


class Gateway:
    """Answers as one process after another, and calls `on_exposed` when the runner says that it waits."""

    host = "127.0.0.1"

    def __init__(self, processes=(), on_exposed=None):
        self.processes, self.on_exposed = list(processes), on_exposed

    def call(self, method, path):
        if path == "exposed":
            self.is_exposed = method == "PUT"
            return self.on_exposed()
        return self.processes.pop(0) if self.processes else "the last"


@pytest.fixture
def forbidden(monkeypatch):
    """The forbidden port, which refuses connections until it listens."""
    with socket.socket() as port:
        port.bind((Gateway.host, 0))
        monkeypatch.setattr(isolation, "PROBE_PORT", port.getsockname()[1])
        monkeypatch.setattr(isolation.time, "sleep", lambda _: None)
        yield port


def test_an_open_port_fails_the_run_in_the_end(forbidden):
    forbidden.listen(1000)
    with pytest.raises(Failure, match="enforces NetworkPolicy"):
        isolation.check_isolation(Gateway(), timeout=0)


def test_the_runner_says_that_it_waits_and_goes_on_once_the_port_is_closed(forbidden, monkeypatch):
    forbidden.listen(1000)
    monkeypatch.setattr(isolation, "GRACE_SECONDS", 0)
    isolation.check_isolation(gateway := Gateway(on_exposed=forbidden.close), timeout=600)
    assert forbidden.fileno() == -1
    assert not gateway.is_exposed


@pytest.mark.usefixtures("forbidden")
def test_silence_counts_only_while_one_process_answers():
    gateway = Gateway(["old", "old", "new", "new", *["new"] * 4, "unasked"])
    isolation.check_isolation(gateway, timeout=0)
    assert gateway.processes == ["unasked"]
