"""The check that the pod's NetworkPolicy is enforced. Many clusters accept a policy and ignore it."""

import select
import socket
import time
from contextlib import ExitStack

from codabench_operator.protocol import PROBE_PORT
from codabench_operator.reasons import NOT_ISOLATED, Failure, Fault, Reason, duration_text
from codabench_operator.runner.client import Gateway

# Several connections are tried, because one lost packet looks the same as a firewall.
TRIES = 3
MIN_WAIT_SECONDS = 0.03
GRACE_SECONDS = 3  # A network plugin may need this long to apply a policy to a new pod.


def check_isolation(gateway: Gateway, timeout: float) -> None:
    """Waits until the forbidden port is unreachable. The status says so if that takes more than a moment."""
    exposed_since, reported = None, False
    while not _is_isolated(gateway):
        exposed_since = exposed_since or time.monotonic()
        waited = time.monotonic() - exposed_since
        if waited > timeout:
            message = f"Gave up after {duration_text(timeout)}. {NOT_ISOLATED}"
            raise Failure(Reason.NETWORK_NOT_ISOLATED, message, fault=Fault.CLUSTER)
        if waited > GRACE_SECONDS and not reported:
            gateway.call("PUT", "exposed")
            reported = True
        time.sleep(2 if reported else 0.1)
    if reported:
        gateway.call("DELETE", "exposed")


def _is_isolated(gateway: Gateway) -> bool:
    """Whether no connection to the forbidden port is made, while later requests to the allowed one succeed.

    A request takes at least twice as long as a connection over the same path. So the requests serve as the
    timeout, which is as short as the network allows.
    """
    while True:
        processes = {gateway.call("GET", "process")}
        began = time.monotonic()
        with ExitStack() as stack:
            probes = []
            for _ in range(TRIES):
                probes.append(stack.enter_context(_begin_connecting(gateway.host)))
                processes.add(gateway.call("GET", "process"))
            time.sleep(max(0, began + MIN_WAIT_SECONDS - time.monotonic()))
            _, answered, _ = select.select([], probes, [], 0)
            if any(map(_is_connected, answered)):
                return False
        if len(processes) == 1:  # Otherwise the gateway was away meanwhile, and silence proves nothing.
            return True


def _begin_connecting(host: str) -> socket.socket:
    family, kind, _, _, address = socket.getaddrinfo(host, PROBE_PORT, type=socket.SOCK_STREAM)[0]
    probe = socket.socket(family, kind)
    probe.setblocking(False)
    probe.connect_ex(address)
    return probe


def _is_connected(probe: socket.socket) -> bool:
    """Tells a connection from a refusal, which some network plugins send in place of silence."""
    try:
        probe.getpeername()
    except OSError:
        return False
    return True
