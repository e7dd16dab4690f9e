"""When programs are stopped, on a clock that moves only while the runner waits."""

import os
from dataclasses import dataclass

import pytest

from codabench_operator.reasons import Failure, Fault, Reason
from codabench_operator.runner import supervision
from codabench_operator.runner.supervision import DiskWatch, supervise
from tests.unit.formats.builders import tree

PLAN = {"disk_limit": 1 << 20, "entry_limit": 10, "process_limit": 100, "fail_on_error": False}


class Clock:
    """Stands in for `time`, and for the event that programs set."""

    now = 0.0

    def monotonic(self):
        return self.now

    def wait(self, seconds):
        self.now += seconds

    def clear(self):
        pass


@dataclass
class Scripted:
    clock: Clock
    role: str
    ends_at: float = 1e9
    exit_code: int = 0
    time_limit: int = 600
    unstartable: bool = False
    out_of_memory: bool = False
    disk_full: bool = False
    tasks: int = 1

    @property
    def running(self):
        return self.clock.now < self.ends_at

    @property
    def ended(self):
        return None if self.running else self.ends_at

    @property
    def seconds(self):
        return min(self.clock.now, self.ends_at)


@pytest.fixture
def watch(tmp_path, monkeypatch):
    """Gives the second at which supervision ends, and its failure."""

    def watch(plan=None, **programs):
        clock, plan = Clock(), PLAN | (plan or {})
        monkeypatch.setattr(supervision, "time", clock)
        disk = DiskWatch(tmp_path, plan)
        disk.measure()
        try:
            supervise([Scripted(clock, role, **facts) for role, facts in programs.items()], plan, disk, clock)
        except Failure as failure:
            return int(clock.now), (failure.reason, failure.fault)
        return int(clock.now), None

    return watch


def test_a_program_that_ends_at_its_limit_is_in_time(watch):
    assert watch(ingestion={"ends_at": 600}) == (600, None)


@pytest.mark.parametrize(("role", "fault"), [("ingestion", Fault.PARTICIPANT), ("scoring", Fault.ORGANIZER)])
def test_a_program_is_stopped_at_its_time_limit(watch, role, fault):
    assert watch(**{role: {"time_limit": 7}}) == (7, (Reason.TIME_LIMIT_EXCEEDED, fault))


def test_a_flood_of_processes_is_stopped(watch):
    assert watch(ingestion={"ends_at": 1, "tasks": 100}) == (1, None)
    assert watch(ingestion={"tasks": 101}) == (0, (Reason.TOO_MANY_PROCESSES, Fault.PARTICIPANT))


@pytest.mark.parametrize("files", [{"big": os.urandom(2 << 20)}, dict.fromkeys("abcdefghijk", "")])
def test_the_disk_allowance_counts_bytes_and_files(watch, tmp_path, files):
    tree(tmp_path, {f"staging/{name}": content for name, content in files.items()})
    assert watch(ingestion={"ends_at": 1}) == (1, None), "the runner's own copies do not count"
    tree(tmp_path, {f"ingestion-1/{name}": content for name, content in files.items()})
    assert watch(ingestion={}) == (0, (Reason.DISK_LIMIT_EXCEEDED, Fault.PARTICIPANT))


@pytest.mark.parametrize(("code", "second"), [(0, 15), (1, 10)])
def test_ingestion_outlives_a_scorer_briefly(watch, code, second):
    assert watch(ingestion={}, scoring={"ends_at": 10, "exit_code": code}) == (second, None)


def test_a_scorer_may_take_its_time_after_a_clean_ingestion(watch):
    assert watch(ingestion={"ends_at": 10}, scoring={"ends_at": 500}) == (500, None)


def test_a_scorer_may_finish_after_a_crash(watch):
    assert watch(ingestion={"ends_at": 10, "exit_code": 1}, scoring={"ends_at": 69}) == (69, None)


@pytest.mark.parametrize(
    ("plan", "facts", "second"),
    [
        ({}, {}, 70),
        ({"fail_on_error": True}, {}, 10),
        ({}, {"unstartable": True}, 10),
        ({}, {"out_of_memory": True}, 10),
    ],
)
def test_a_scorer_does_not_wait_for_a_dead_ingestion(watch, plan, facts, second):
    found = watch(plan, ingestion={"ends_at": 10, "exit_code": 1, **facts}, scoring={})
    assert found == (second, (Reason.INGESTION_FAILED, None))


@pytest.mark.parametrize(("folder", "fault"), [("submission", Fault.PARTICIPANT), ("ref", Fault.ORGANIZER)])
def test_whoever_brought_most_is_blamed_for_a_full_workspace(tmp_path, folder, fault):
    tree(tmp_path, {f"ingestion-1/{folder}/big": os.urandom(2 << 20), "ingestion-1/output/small": "1"})
    with pytest.raises(Failure, match="allowance of 1 MiB") as caught:
        DiskWatch(tmp_path, PLAN).check_room_to_start()
    assert caught.value.fault is fault


@pytest.mark.parametrize(("code", "failure"), [(0, None), (1, (Reason.DISK_LIMIT_EXCEEDED, Fault.CLUSTER))])
def test_a_disk_that_others_filled_stops_no_program_but_explains_its_failure(
    watch, monkeypatch, code, failure
):
    monkeypatch.setattr(supervision, "FULL_BELOW_BYTES", 1 << 60)
    assert watch(ingestion={"ends_at": 9, "exit_code": code}) == (9, failure)
