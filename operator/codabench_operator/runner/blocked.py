"""Noticing that a program waits for a connection which the pod's NetworkPolicy drops."""

import ipaddress
import struct
from contextlib import suppress
from pathlib import Path

from codabench_operator.protocol import PROBE_PORT, RUN_PORT, SERVICE_PORT
from codabench_operator.reasons import FailureHint

_SYN_SENT = "02"
_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))  # The pod's containers share their network.


def unanswered(table: str) -> dict[str, str]:
    """Returns the remote address of each socket that is still connecting, by the socket's inode."""
    found = {}
    for fields in (line.split() for line in table.splitlines()[1:]):
        if fields[3] == _SYN_SENT:
            host, port = fields[2].split(":")
            # The kernel prints the address as 32-bit words in the machine's own byte order.
            words = [int(host[start : start + 8], 16) for start in range(0, len(host), 8)]
            address = ipaddress.ip_address(struct.pack(f"={len(words)}I", *words))
            found[fields[9]] = f"{address} port {int(port, 16)}"
    return found


class BlockedWatch:
    """Samples the pod's sockets. One that is connecting in two samples in a row has had no answer."""

    def __init__(self, gateway_host: str) -> None:
        self._own = {f"{gateway_host} port {port}" for port in (RUN_PORT, PROBE_PORT, SERVICE_PORT)}
        self._earlier: dict[str, str] = {}
        self._address: str | None = None

    def sample(self) -> None:
        current: dict[str, str] = {}
        for table in _TABLES:
            with suppress(FileNotFoundError):  # The node has no IPv6.
                current |= unanswered(table.read_text())
        for inode in current.keys() & self._earlier.keys():
            if current[inode] not in self._own:
                self._address = current[inode]
        self._earlier = current

    def hints(self) -> list[FailureHint]:
        if not self._address:
            return []
        message = "A program waited for a connection that got no answer. This site may block that address."
        return [FailureHint(message, f"The address is {self._address}.")]
