"""One attempt at one stage: prepare, release, supervise, collect."""

import threading
from pathlib import Path
from typing import Any

from codabench_operator.formats import metadata, scores, trees
from codabench_operator.protocol import TITLES, WORKSPACE, Plan, Role, Stage, blame
from codabench_operator.reasons import Failure, Fault, Note, Problem, Reason, quoted
from codabench_operator.runner import handover
from codabench_operator.runner.client import Gateway
from codabench_operator.runner.download import PassingFailure
from codabench_operator.runner.isolation import check_isolation
from codabench_operator.runner.outputs import Outputs
from codabench_operator.runner.program import Program
from codabench_operator.runner.sources import Sources
from codabench_operator.runner.supervision import DiskWatch, repeat, supervise

MAX_REMARKS = 10
MAX_REMARK_LENGTH = 1000


class Attempt:
    def __init__(self, gateway: Gateway, plan: Plan, stage: Stage, number: int, folder: Path) -> None:
        self._gateway, self._plan, self._stage, self._number = gateway, plan, stage, number
        self._folder = folder
        self._changed = threading.Event()
        self._programs = [Program(it["role"], it["time_limit"], self._changed) for it in plan["programs"]]
        self._sources = Sources(gateway, plan, folder)
        self._notes: list[Note] = []
        self._has_command = False
        self._scores: dict[str, float] | None = None
        self.outputs = Outputs(gateway, plan, folder)
        self.failure: Failure | None = None

    def run(self) -> None:
        try:
            commands = self._prepare()
            if commands:
                self._execute(commands)
            self._collect()
        except Failure as failure:
            self.failure = failure
        finally:
            self.stop()
        if self.released if self._stage is Stage.SCORING else not (self.failure or self._has_command):
            for name in self._plan["uploads"]:
                self.outputs.hand_over(name)

    def stop(self) -> None:
        for program in self._programs:
            program.stop()

    @property
    def released(self) -> bool:
        return any(program.started for program in self._programs)

    @property
    def notes(self) -> list[Note]:
        return [*self._sources.notes, *self._notes, *self.outputs.notes]

    def result(self) -> dict[str, Any]:
        """As `api.status.StageResult` reads it."""
        failure = self.failure
        return {
            "programs": {program.role: program.summary() for program in self._programs if program.started},
            "failure": failure
            and {
                **_remark(failure),
                "reason": failure.reason,
                "fault": failure.fault,
                "passing": isinstance(failure, PassingFailure),
            },
            "notes": [_remark(note) for note in self.notes[:MAX_REMARKS]],
            "hints": [_remark(hint) for hint in self._sources.hints],
            "scores": self._scores,
            "hasCommand": self._has_command,
            "cacheHits": len(self._sources.cache_hits),
            "submissionMd5": self._sources.submission_md5,
        }

    def _prepare(self) -> dict[Role, list[str]]:
        self._sources.fetch_all()
        submission = self._sources.path("submission")
        if self._stage is Stage.SCORING:
            self._notes += handover.build_results(self._plan, self._folder / "res")
        elif any(program.role == "submission" for program in self._programs):
            trees.mirror(
                submission, self._program_folder("submission"), mounted_at="/app/program", link=False
            )
        elif self._plan["looks_for_command"]:
            self._has_command = self._command("submission", submission) is not None
        commands = {}
        for program in self._programs:
            folder = self._program_folder(program.role)
            if words := self._command(program.role, folder):
                commands[program.role] = metadata.make_startable(folder, words)
        return commands

    def _program_folder(self, role: Role) -> Path:
        return self._folder / f"{role}-program"

    def _command(self, role: Role, folder: Path) -> list[str] | None:
        try:
            command = metadata.read_command(folder, what=TITLES[role].lower(), role=role)
        except Failure as failure:
            failure.fault = _author(role)
            raise
        self._notes += command.notes if command else []
        return command.words if command else None

    def _execute(self, commands: dict[Role, list[str]]) -> None:
        plan = self._plan
        if plan["isolated"]:
            check_isolation(self._gateway, plan["isolation_timeout"])
        if not all(program.ready(2) for program in self._programs):
            self._gateway.call("POST", "prepared")
            for program in self._programs:
                program.ready(None)
        if plan["confidential"] and any(program.exposes_pod_log for program in self._programs):
            message = (
                f"The ENTRYPOINT of {plan['image']} leaves a process running through which a program could "
                "write to the pod's log, which the confidential policy forbids. End the ENTRYPOINT with "
                '`exec "$@"`, or name it in spec.entrypoint.'
            )
            raise Failure(Reason.NOT_ALLOWED, message, fault=Fault.ORGANIZER)
        self._gateway.call("POST", "start", {"submissionMd5": self._sources.submission_md5})
        for program in self._programs:
            words = [*plan["entrypoint"], *commands[program.role]]
            program.release(
                words, self._folder / "logs", log_limit=plan["log_limit"], mirror=plan["mirror_logs"]
            )

        over, disk = threading.Event(), DiskWatch(Path(WORKSPACE), plan)
        repeat(disk.measure, over)
        if "detailedResults" in plan["uploads"]:
            repeat(self.outputs.send_live_page, over)
        try:
            supervise(self._programs, plan, disk, self._changed)
            disk.measure()  # a program can outgrow its allowance between two looks
            supervise(
                [program for program in self._programs if not program.running], plan, disk, self._changed
            )
        finally:
            over.set()
            self.stop()
            last = self._programs[-1]
            self.outputs.scorer = last.exit_code, last.seconds
            self._check_started(commands)

    def _check_started(self, commands: dict[Role, list[str]]) -> None:
        for program in self._programs:
            if program.unstartable:
                words = commands[program.role]
                hint = metadata.start_hint(self._program_folder(program.role), words)
                message = f"{TITLES[program.role]} could not be started in the image {self._plan['image']}."
                detail = f"Its command starts with {quoted([*self._plan['entrypoint'], *words][0])}."
                fault = _author(program.role)
                raise Failure(Reason.PROGRAM_NOT_STARTED, f"{message} {hint}".strip(), detail, fault=fault)

    def _collect(self) -> None:
        if self._stage is Stage.INGESTION:
            self._collect_predictions()
        elif self._programs[-1].exit_code == 0:
            plan = self._plan
            try:
                found = scores.read_scores(
                    self._folder / "output",
                    max_keys=plan["score_count_limit"],
                    max_key_length=plan["score_key_limit"],
                )
            except Failure as failure:
                failure.fault = blame("scoring")
                raise
            self._scores = found.values
            self._notes += found.notes

    def _collect_predictions(self) -> None:
        program = self._programs[0] if self.released else None
        made_elsewhere = "predictions" in self._plan["sources"]
        submission = self._sources.path("submission")
        if not (program or made_elsewhere or self._has_command):
            trees.mirror(submission, self._folder / "output", mounted_at="/app/ingested_program", link=False)
        (self._folder / handover.DONE).touch()
        self.outputs.earlier = {
            "attempt": self._number,
            "role": program.role if program else None,
            "exit_code": program.exit_code if program else None,
            "seconds": program.seconds if program else None,
            "submission_on_claim": submission.parent != self._folder,
            "made_elsewhere": made_elsewhere,
        }


def _author(role: Role) -> Fault:
    return Fault.PARTICIPANT if role == "submission" else Fault.ORGANIZER


def _remark(problem: Problem) -> dict[str, str]:
    def text(value: str) -> str:  # a file name can hold bytes that JSON cannot
        return value[:MAX_REMARK_LENGTH].encode(errors="replace").decode()

    return {"message": text(problem.message), "detail": text(problem.detail)}
