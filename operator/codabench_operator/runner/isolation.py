"""Proves that the pod's NetworkPolicy is in force. Many clusters accept one and enforce nothing."""

import socket
import time

from codabench_operator.protocol import PROBE_PORT
from codabench_operator.reasons import Failure, Fault, Reason
from codabench_operator.runner.client import Gateway

# Two tries, since one lost packet looks just like a firewall.
TRIES = 2
CONNECT_TIMEOUT = 0.5


def check_isolation(gateway: Gateway, timeout: float) -> None:
    """The forbidden port must be unreachable while one gateway process answers before and after."""
    deadline = None
    while True:
        before = gateway.call("GET", "process")
        reachable = any(_reachable(gateway.host) for _ in range(TRIES))
        if not reachable and gateway.call("GET", "process") == before:
            return
        deadline = deadline or time.monotonic() + timeout
        if reachable and time.monotonic() > deadline:
            raise Failure(
                Reason.NETWORK_NOT_ISOLATED,
                f"The network must be closed, but after {timeout:g} s the pod could still reach a port that "
                "its NetworkPolicy forbids. No program was started. The cluster needs a network plugin that "
                "enforces NetworkPolicy.",
                fault=Fault.CLUSTER,
            )
        time.sleep(0.2)


def _reachable(host: str) -> bool:
    try:
        socket.create_connection((host, PROBE_PORT), timeout=CONNECT_TIMEOUT).close()
    except OSError:
        return False
    return True
