"""What the kernel's counters say about a program."""

import os

import pytest

from codabench_operator.runner.meter import Cgroup, Sample, Tally, delay_by_others
from codabench_operator.runner.pod_log import CUT, MAX_BYTES, MAX_LINES, PodLog
from tests.unit.formats.builders import tree
from tests.unit.tables import table

V2 = {
    "cgroup.controllers": "cpu memory pids\n",
    "pids.current": "3\n",
    "cpu.stat": "usage_usec 1500000\nuser_usec 1000000\n",
    "memory.stat": "anon 100\nfile 520\nshmem 20\n",
    "memory.current": "650\n",
    "memory.peak": "990\n",
    "memory.events": "low 0\noom 1\noom_kill 2\n",
}
V1 = {
    "pids/pids.current": "3\n",
    "cpuacct/cpuacct.usage": "1500000000\n",
    "memory/memory.stat": "hierarchical_memory_limit 1000\ntotal_rss 100\ntotal_shmem 20\n",
    "memory/memory.usage_in_bytes": "650\n",
    "memory/memory.max_usage_in_bytes": "990\n",
    "memory/memory.oom_control": "oom_kill_disable 0\noom_kill 2\n",
}
OLD_V2 = {name: text for name, text in V2.items() if name != "memory.peak"}


@pytest.mark.parametrize(("files", "highest"), [(V1, 990), (V2, 990), (OLD_V2, 0)])
def test_both_versions_of_cgroups_give_the_same_sample(tmp_path, files, highest):
    tree(tmp_path, files)
    folder = os.open(tmp_path, os.O_RDONLY)
    assert Cgroup(folder).sample() == Sample(3, 1.5, 120, 650, highest, 2, reached_limit=True)
    assert not Cgroup(folder).is_the_kernels()
    os.close(folder)


@table(
    ("samples", "peak"),
    {
        "steady": ([(100, 110, 110)], 100),
        "a spike between two samples": ([(10, 20, 20), (10, 20, 510)], 500),
        "a growing file cache": ([(10, 500, 500), (10, 900, 900)], 10),
        "a spike on top of the cache": ([(10, 500, 500), (10, 500, 790)], 300),
        "a cache that was dropped": ([(10, 900, 900), (10, 20, 900)], 10),
        "a kernel that keeps no peak": ([(100, 110, 0), (50, 60, 0)], 100),
    },
)
def test_the_peak_leaves_out_the_file_cache(samples, peak):
    first = Sample(1, 0, 0, 0, 0, 0, reached_limit=False)
    tally = Tally(first)
    for held, charged, highest in samples:
        tally.add(first._replace(held_bytes=held, charged_bytes=charged, highest_charge=highest))
    assert tally.peak_bytes == peak


@table(
    ("wanted", "got", "node_busy", "delay"),
    {
        "it slept on a busy node": (0.1, 0.1, 20, 0),
        "it got a fifth of a core": (10, 2, 20, 8),
        "its two threads got one core": (20, 10, 20, 5),
        "nothing else ran": (20, 10, 10, 0),
        "it waited briefly and then slept": (1, 0.5, 20, 0.5),
    },
)
def test_only_waiting_for_others_is_a_delay(wanted, got, node_busy, delay):
    assert delay_by_others(seconds=10, wanted=wanted, got=got, node_busy=node_busy) == delay


@pytest.mark.parametrize(
    ("block", "kept"),
    [(b"ab\n" * 4000, b"ab\n" * (MAX_LINES - 1) + b"ab"), (b"x" * (3 << 20), b"x" * MAX_BYTES)],
    ids=["lines", "bytes"],
)
def test_the_pods_log_is_cut_once(tmp_path, block, kept):
    with (tmp_path / "log").open("wb") as file:
        log = PodLog(file.fileno(), lambda: True)
        for _ in range(5):
            log.add(block)
        log.close(60)
    assert (tmp_path / "log").read_bytes() == kept + CUT


def test_nothing_waits_for_a_pods_log_that_is_not_being_read():
    reader, writer = os.pipe()
    log = PodLog(writer, lambda: True)
    for _ in range(3):
        log.add(b"x" * (1 << 20))
    log.close(0)
    assert os.read(reader, 1) == b"x"
    os.close(reader)
    log.close(60)
    os.close(writer)
