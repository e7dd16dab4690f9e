"""Linux facilities that Python 3.11 does not wrap."""

import ctypes
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_CLONE_NEWCGROUP = 0x02000000
_CLONE_NEWNET = 0x40000000


def socket_in(network_namespace: Path) -> socket.socket:
    """A TCP socket that belongs to another network namespace, whichever thread uses it."""

    def create() -> socket.socket:
        with network_namespace.open("rb") as namespace:
            _call("setns", namespace.fileno(), _CLONE_NEWNET)
        return socket.socket()

    # setns moves only the calling thread, and this one ends straight afterwards.
    with ThreadPoolExecutor(max_workers=1) as thread:
        return thread.submit(create).result()


def unshare_cgroup_namespace() -> None:
    _call("unshare", _CLONE_NEWCGROUP)


def start_time(pid: int) -> int | None:
    """When a process started, in clock ticks since boot; None if it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if fields[0] == "Z" else int(fields[19])


def _call(function: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")
