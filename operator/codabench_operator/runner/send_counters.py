"""Sends the runner this container's cgroup and /proc, as open folders. The shim runs it before the program.

A shell cannot pass a descriptor, so this script runs on a Python that is lent to the program's container.
That Python has only the modules which are imported here. `lend_python.py` makes it.
"""

import _socket
import posix
import sys

CGROUP = "/sys/fs/cgroup"


def is_own_cgroup() -> bool:
    """Some runtimes show a container the node's whole tree of cgroups."""
    listing = "cgroup.procs" if "cgroup.procs" in posix.listdir(CGROUP) else "pids/cgroup.procs"
    with open(f"{CGROUP}/{listing}", "rb") as members:
        return posix.getpid() in map(int, members)


def send(mailbox: str) -> None:
    folders = [posix.open(path, posix.O_RDONLY) for path in (CGROUP, "/proc")]
    rights = b"".join(folder.to_bytes(4, sys.byteorder) for folder in folders)
    sender = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    sender.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)], 0, mailbox)


if __name__ == "__main__" and is_own_cgroup():
    send(sys.argv[1])
