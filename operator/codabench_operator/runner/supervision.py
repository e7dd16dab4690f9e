"""Enforcing the limits on time, disk and processes of running programs."""

import shutil
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from codabench_operator.protocol import RESULTS_FOLDER, SETUP_PARTS, TITLES, Plan, Stage, blame
from codabench_operator.reasons import Failure, Fault, Reason, size_text, volume_full
from codabench_operator.runner.program import Program
from codabench_operator.safefs import trees

# When both programs run together, one may outlive the other by this many seconds.
AFTER_SCORER_ENDED = 5
AFTER_INGESTION_CRASHED = 60
FULL_BELOW_BYTES = 1 << 20
CHECK_SECONDS = 0.125


class DiskWatch:
    """A monitor of the workspace's disk usage. Most node-local storage does not enforce a claim's size."""

    def __init__(self, workspace: Path, plan: Plan, copies: Iterable[Path] = ()) -> None:
        self._workspace, self._plan = workspace, plan
        self._exempt = trees.disk_usage(copies)
        self.exceeded: str | None = None
        self.full = False  # The volume has no room left, whoever took it.

    def measure(self) -> None:
        """Measures the attempts' folders, which excludes the runner's own copies of outputs."""
        full = shutil.disk_usage(self._workspace).free < FULL_BELOW_BYTES
        usage = trees.disk_usage(it for stage in Stage for it in self._workspace.glob(f"{stage}-*"))
        if usage.size - self._exempt.size > self._plan["disk_limit"]:
            self.exceeded = size_text(self._plan["disk_limit"])
        elif usage.entries - self._exempt.entries > self._plan["entry_limit"]:
            self.exceeded = f"{self._plan['entry_limit']:,} files"
        self.full = full  # Another thread takes `full` to mean that nothing was exceeded, so it goes last.

    def check_room_to_start(self) -> None:
        """Fails if the sources together exceed the allowance, so that no program is blamed for it later."""
        self.measure()
        if not self.exceeded:
            return
        patterns = ("*/submission*", "*/predictions", "*/output", f"*/{RESULTS_FOLDER}")
        participant_usage = trees.disk_usage(path for it in patterns for path in self._workspace.glob(it))
        mostly_participant = (
            participant_usage.size > self._plan["disk_limit"] / 2
            or participant_usage.entries > self._plan["entry_limit"] / 2
        )
        raise Failure(
            Reason.DISK_LIMIT_EXCEEDED,
            f"The programs, data, submission and predictions together exceed the disk allowance of "
            f"{self.exceeded}. The submission counts twice once it has been copied for the scorer.",
            fault=Fault.PARTICIPANT if mostly_participant else Fault.ORGANIZER,
        )


def repeat(action: Callable[[], None], until: threading.Event) -> None:
    """Runs `action` in a thread every 1 to 30 s, so that a slow one takes about a tenth of the time."""

    def loop() -> None:
        pause = 1.0
        while not until.wait(pause):
            began = time.monotonic()
            action()
            pause = min(max(1, 9 * (time.monotonic() - began)), 30)

    threading.Thread(target=loop, daemon=True).start()


def supervise(programs: list[Program], plan: Plan, disk: DiskWatch, changed: threading.Event) -> None:
    """Returns when there is nothing left to wait for. The caller stops whatever still runs."""
    while True:
        changed.clear()
        running = [program for program in programs if program.running]
        for program in programs:
            _check_limits(program, plan, disk)
        if not running:
            return
        if len(running) < len(programs) and _should_stop_remaining(*programs, plan=plan):
            return
        changed.wait(min(CHECK_SECONDS, *(program.time_limit - program.seconds for program in running)))


def _check_limits(program: Program, plan: Plan, disk: DiskWatch) -> None:
    title = TITLES[program.role]
    fault = blame(program.role)
    if program.running and program.seconds >= program.time_limit:
        message = f"{title} ran past its time limit of {program.time_limit} s."
        raise Failure(Reason.TIME_LIMIT_EXCEEDED, message, fault=fault)
    if program.tasks > plan["process_limit"]:
        message = f"{title} had more than {plan['process_limit']:,} processes and threads at once."
        raise Failure(Reason.TOO_MANY_PROCESSES, message, fault=fault)
    if program.disk_full:
        disk.measure()
    if disk.exceeded:
        message = f"{title} outgrew the disk allowance of {disk.exceeded}."
        raise Failure(Reason.DISK_LIMIT_EXCEEDED, message, fault=fault)
    # A full disk explains a failure, but does not stop a program that may not need to write.
    if program.disk_full or (disk.full and not program.running and program.exit_code):
        message = f"while {title.lower()} was within its allowance of {size_text(plan['disk_limit'])}"
        raise volume_full(message)


def _should_stop_remaining(first: Program, second: Program, *, plan: Plan) -> bool:
    if first.role in SETUP_PARTS:  # Each of a setup's two programs is useless without the other.
        return any(program.exit_code != 0 for program in (first, second) if not program.running)
    ingestion, scorer = first, second
    if scorer.ended:
        return scorer.exit_code != 0 or time.monotonic() - scorer.ended > AFTER_SCORER_ENDED
    if not ingestion.ended or ingestion.exit_code == 0:
        return False
    fatal = plan["fail_on_error"] or ingestion.unstartable or ingestion.out_of_memory
    fatal = fatal or ingestion.exit_code is None  # Ingestion's whole container was killed.
    if fatal or time.monotonic() - ingestion.ended > AFTER_INGESTION_CRASHED:
        message = "The scoring program, which ran beside the ingestion program, was stopped."
        raise Failure(Reason.INGESTION_FAILED, message)
    return False
