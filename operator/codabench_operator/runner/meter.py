"""Measuring a program from outside its container, with the kernel's own counters.

Before the program starts, its shim sends the runner two open folders: the container's cgroup and its /proc.
That takes no privilege, and nothing in the container can change what the runner then reads through them.
"""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

# Counting the threads that want a CPU may take this share of one.
SCAN_SHARE = 0.005
OWN_CGROUP = "/sys/fs/cgroup"
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


class Sample(NamedTuple):
    """The counters of a container's cgroup at one moment."""

    tasks: int
    cpu_seconds: float
    held_bytes: int  # The kernel cannot take back this memory: the programs' own, and shared memory.
    charged_bytes: int  # The file cache counts here too.
    highest_charge: int
    oom_kills: int
    reached_limit: bool


class Cgroup:
    """A container's cgroup, of version 1 or 2."""

    def __init__(self, folder: int) -> None:
        self._is_v2 = os.access("cgroup.controllers", os.F_OK, dir_fd=folder)
        # Version 1 has a folder for each controller. They are opened now, since a program can rename a link.
        names = ["."] if self._is_v2 else ["pids", "memory", "cpuacct"]
        self._folders = {name: os.open(name, os.O_RDONLY | os.O_DIRECTORY, dir_fd=folder) for name in names}

    def is_the_kernels(self) -> bool:
        """An entry's own image can put a VOLUME there, with files of its own or links to the runner's."""
        return not any(
            os.fstatvfs(folder).f_blocks
            or os.path.samefile(f"/proc/self/fd/{folder}", Path(OWN_CGROUP, name))
            for name, folder in self._folders.items()
        )

    def sample(self) -> Sample:
        """Reads the tasks first, so that the counters of a sample without tasks are final."""
        return self._sample_v2() if self._is_v2 else self._sample_v1()

    def _sample_v2(self) -> Sample:
        tasks = self._number("pids.current")
        memory, events = self._table("memory.stat"), self._table("memory.events")
        has_peak = os.access("memory.peak", os.F_OK, dir_fd=self._folders["."])  # It came with Linux 5.19.
        return Sample(
            tasks=tasks,
            cpu_seconds=self._table("cpu.stat")["usage_usec"] / 1e6,
            held_bytes=memory["anon"] + memory["shmem"],
            charged_bytes=self._number("memory.current"),
            highest_charge=self._number("memory.peak") if has_peak else 0,
            oom_kills=events["oom_kill"],
            reached_limit=events["oom"] > 0,
        )

    def _sample_v1(self) -> Sample:
        tasks = self._number("pids/pids.current")
        memory = self._table("memory/memory.stat")
        oom_kills = self._table("memory/memory.oom_control")["oom_kill"]
        highest_charge = self._number("memory/memory.max_usage_in_bytes")
        return Sample(
            tasks=tasks,
            cpu_seconds=self._number("cpuacct/cpuacct.usage") / 1e9,
            held_bytes=memory["total_rss"] + memory["total_shmem"],
            charged_bytes=self._number("memory/memory.usage_in_bytes"),
            highest_charge=highest_charge,
            oom_kills=oom_kills,
            reached_limit=highest_charge > 0.9 * memory["hierarchical_memory_limit"],
        )

    def _read(self, path: str) -> bytes:
        controller, _, name = path.rpartition("/")
        return _read(name, self._folders[controller or "."])

    def _number(self, name: str) -> int:
        return int(self._read(name))

    def _table(self, name: str) -> dict[str, int]:
        rows = (line.split() for line in self._read(name).splitlines())
        return {key.decode(): int(value) for key, value in rows}


class Tally:
    """What a series of samples says about a program."""

    def __init__(self, first: Sample) -> None:
        self.first = self.last = first
        self.peak_bytes = 0

    def add(self, sample: Sample) -> None:
        last, self.last = self.last, sample
        self.peak_bytes = max(self.peak_bytes, sample.held_bytes)
        # The kernel's own peak also shows a spike between two samples, but it includes the file cache.
        if sample.highest_charge > last.highest_charge:
            cache = max(it.charged_bytes - it.held_bytes for it in (last, sample))
            self.peak_bytes = max(self.peak_bytes, sample.highest_charge - cache)

    @property
    def cpu_seconds(self) -> float:
        return self.last.cpu_seconds - self.first.cpu_seconds

    @property
    def out_of_memory(self) -> bool:
        return self.last.oom_kills > self.first.oom_kills

    @property
    def node_out_of_memory(self) -> bool:
        """Whether a process was killed although the container had stayed within its own limit."""
        return self.out_of_memory and not self.last.reached_limit


def delay_by_others(*, seconds: float, wanted: float, got: float, node_busy: float) -> float:
    """Estimates how much sooner a program would have been done, had nothing else used the node's CPUs.

    All but `seconds` are CPU seconds. Threads that wait for each other's turn lose nothing to others.
    """
    lost = min(wanted - got, node_busy - got)
    return min(lost, seconds * lost / wanted) if lost > 0 else 0


class Meter:
    """Samples one program's container, from just before the program starts until its last process is gone."""

    def __init__(self, cgroup: Cgroup, proc: int, cpu_limit: float | None) -> None:
        self._cgroup, self._proc = cgroup, proc
        cpus = os.cpu_count() or 1
        self._most_cpus = min(cpu_limit or cpus, cpus)
        self.tally = Tally(cgroup.sample())
        self._started = self._scanned = self._next_scan = time.monotonic()
        self._node_busy_at_start = _node_busy_seconds()
        self._wanted = 0.0
        self.cpu_wait_seconds = 0.0

    @classmethod
    def receive(cls, mailbox: socket.socket, cpu_limit: float | None) -> Self | None:
        """Returns None if the shim has sent nothing, or a cgroup without these counters, as in gVisor."""
        try:
            _, (folder, proc), *_ = socket.recv_fds(mailbox, 1, 2)
            cgroup = Cgroup(folder)
            return cls(cgroup, proc, cpu_limit) if cgroup.is_the_kernels() else None
        except (OSError, KeyError, ValueError):
            return None

    def sample(self) -> bool:
        """Takes a sample, and returns whether the container still has a process."""
        try:
            self.tally.add(self._cgroup.sample())
        except OSError:  # The runtime has removed the cgroup.
            return False
        if self.tally.last.tasks and time.monotonic() >= self._next_scan:
            self._scan()
        return self.tally.last.tasks > 0

    def _scan(self) -> None:
        """Compares the CPU time that the program's threads have asked for with what they got."""
        clock, began = time.monotonic(), time.thread_time()
        self._wanted += min(self._runnable_threads(), self._most_cpus) * (clock - self._scanned)
        self.cpu_wait_seconds = delay_by_others(
            seconds=clock - self._started,
            wanted=self._wanted,
            got=self.tally.cpu_seconds,
            node_busy=_node_busy_seconds() - self._node_busy_at_start,
        )
        self._scanned = clock
        self._next_scan = clock + (time.thread_time() - began) / SCAN_SHARE

    def _runnable_threads(self) -> int:
        count = 0
        for process in filter(str.isdigit, _list(".", self._proc)):
            for thread in _list(f"{process}/task", self._proc):
                with suppress(OSError):
                    # The state follows the thread's name, which may hold anything.
                    state = _read(f"{process}/task/{thread}/stat", self._proc).rpartition(b") ")[2]
                    count += state.startswith(b"R")
                if count >= self._most_cpus:
                    return count
        return count


def _node_busy_seconds() -> float:
    with Path("/proc/stat").open("rb") as stat:
        user, nice, system, _, _, irq, softirq = map(int, stat.readline().split()[1:8])
    return (user + nice + system + irq + softirq) / _TICKS_PER_SECOND


def _read(name: str, folder: int) -> bytes:
    descriptor = os.open(name, os.O_RDONLY, dir_fd=folder)
    try:
        return os.read(descriptor, 1 << 16)
    finally:
        os.close(descriptor)


def _list(name: str, folder: int) -> list[str]:
    """Lists a folder of /proc, which is empty if its process has just ended."""
    with suppress(OSError):
        descriptor = os.open(name, os.O_RDONLY | os.O_DIRECTORY, dir_fd=folder)
        try:
            return os.listdir(descriptor)
        finally:
            os.close(descriptor)
    return []
