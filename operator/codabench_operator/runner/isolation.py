"""The check that the pod's NetworkPolicy is enforced. Many clusters accept a policy and ignore it."""

import socket
import time

from codabench_operator.protocol import PROBE_PORT
from codabench_operator.reasons import Failure, Fault, Reason
from codabench_operator.runner.client import Gateway

# The probe is made twice, because one lost packet looks the same as a firewall.
TRIES = 2
CONNECT_TIMEOUT = 0.5


def check_isolation(gateway: Gateway, timeout: float) -> None:
    """Waits until the forbidden port is unreachable while the same gateway process keeps answering."""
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
