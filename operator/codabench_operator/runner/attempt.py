"""What the attempts of all stages share: checking the network, and running programs within their limits."""

import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from codabench_operator import protocol
from codabench_operator.protocol import Plan, Role, Stage, StageResultBody
from codabench_operator.reasons import Failure, Fault, Reason
from codabench_operator.runner.blocked import BlockedWatch
from codabench_operator.runner.client import Gateway
from codabench_operator.runner.findings import Findings
from codabench_operator.runner.isolation import check_isolation
from codabench_operator.runner.outputs import Outputs
from codabench_operator.runner.program import Program, ShimCommand
from codabench_operator.runner.service_relay import ServiceRelay
from codabench_operator.runner.sources import Sources
from codabench_operator.runner.supervision import DiskWatch, repeat, supervise


class Attempt(ABC):
    """One attempt at a stage. It fetches the sources, runs the programs and collects their results."""

    def __init__(
        self,
        gateway: Gateway,
        plan: Plan,
        stage: Stage,
        number: int,
        folder: Path,
        *,
        mailboxes: Mapping[str, socket.socket],
    ) -> None:
        self._gateway, self._plan, self._stage, self._number = gateway, plan, stage, number
        self._folder = folder
        self._changed = threading.Event()
        self._programs = [
            Program(it, mailboxes[it["role"]], self._changed, mirror=plan["mirror_logs"])
            for it in plan["programs"]
        ]
        self._sources = Sources(gateway, plan, folder)
        self.findings = Findings(self._sources)
        self.outputs = Outputs(gateway, plan, folder, self.findings.notes)

    def run(self) -> None:
        try:
            # The check comes first, since the image's ENTRYPOINT already runs, and sees what is fetched.
            if self._programs and self._plan["isolated"]:
                check_isolation(self._gateway, self._plan["isolation_timeout"])
            self._work()
        except Failure as failure:
            self.findings.failure = failure
        finally:
            self.stop()

    @abstractmethod
    def _work(self) -> None:
        """Does what is particular to the stage."""

    def stop(self) -> None:
        for program in self._programs:
            program.stop()

    def stop_mirroring(self) -> None:
        self._plan["mirror_logs"] = False
        for program in self._programs:
            program.mirror = False

    @property
    def has_started(self) -> bool:
        return any(program.started for program in self._programs)

    def result(self, *, logs_saved: bool) -> StageResultBody:
        programs = {program.role: program.summary() for program in self._programs if program.started}
        return self.findings.body(programs, logs_saved=logs_saved)

    def _execute(
        self, commands: Mapping[Role, ShimCommand], chores: Iterable[Callable[[], None]] = ()
    ) -> None:
        """Runs the programs to their end, and repeats each of `chores` meanwhile."""
        plan, disk = self._plan, DiskWatch(Path(protocol.WORKSPACE), self._plan, self._sources.copies)
        disk.check_room_to_start()
        self._await_shims()
        if any(program.plan["services"] for program in self._programs):
            relay = ServiceRelay(self._gateway)
            for program in self._programs:
                commands[program.role].variables |= relay.variables(program.role, program.plan["services"])
        self._gateway.call("POST", "start", {"submissionMd5": self._sources.submission_md5})

        # These threads start first, since a program can use up the processes that the kubelet allows a pod.
        finished = threading.Event()
        blocked = BlockedWatch(self._gateway.host)
        for chore in (disk.measure, *chores, *([blocked.sample] if plan["isolated"] else [])):
            repeat(chore, finished)
        for program in self._programs:
            program.start(commands[program.role], self._folder / "logs", log_limit=plan["log_limit"])
        try:
            supervise(self._programs, plan, disk, self._changed)
            disk.measure()  # A program can exceed its allowance between two measurements.
            ended = [program for program in self._programs if not program.running]
            supervise(ended, plan, disk, self._changed)
        finally:
            finished.set()
            self.stop()
            self.findings.hints += blocked.hints()

    def _await_shims(self) -> None:
        if not all(program.ready(2) for program in self._programs):
            self._gateway.call("POST", "prepared")
            for program in self._programs:
                program.ready(None)
        exposing = next(
            (it.plan for it in self._programs if self._plan["confidential"] and it.exposes_pod_log), None
        )
        if exposing and exposing["has_own_image"]:
            message = (
                f"The image {exposing['image']} has a link or a VOLUME in /dev, which the policy forbids."
            )
            raise Failure(Reason.NOT_ALLOWED, message, fault=Fault.PARTICIPANT)
        if exposing:
            message = (
                f"The ENTRYPOINT of {exposing['image']} leaves a process or a pipe by which a program could "
                "write to the pod's log, which the policy forbids. End the ENTRYPOINT with "
                '`exec "$@"`, or name it in spec.entrypoint.'
            )
            raise Failure(Reason.NOT_ALLOWED, message, fault=Fault.ORGANIZER)
