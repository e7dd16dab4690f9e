"""The steps that the runner takes for one attempt at ingestion or scoring."""

import os
import socket
import threading
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from codabench_operator import protocol
from codabench_operator.formats import metadata
from codabench_operator.formats.scores import read_scores
from codabench_operator.protocol import (
    CauseBody,
    HintBody,
    Plan,
    ProgramPlan,
    RemarkBody,
    Role,
    Stage,
    StageResultBody,
)
from codabench_operator.reasons import Failure, FailureHint, Fault, Forgiven, Note, Problem, Reason
from codabench_operator.runner import evidence, read_only, scoring_input
from codabench_operator.runner.blocked import BlockedWatch
from codabench_operator.runner.client import Gateway
from codabench_operator.runner.download import MissingSource, TransientFailure
from codabench_operator.runner.isolation import check_isolation
from codabench_operator.runner.launch import Launch, read_command
from codabench_operator.runner.outputs import Outputs
from codabench_operator.runner.program import Program
from codabench_operator.runner.sources import Sources, source_path
from codabench_operator.runner.supervision import DiskWatch, repeat, supervise
from codabench_operator.safefs import trees
from codabench_operator.safefs.mirror import mirror

MAX_REMARKS = 30
MAX_REMARK_LENGTH = 1000


class Attempt:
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
        self._notes: list[Note] = []
        self._hints: list[Note] = []
        self._scenes: dict[Role, evidence.Scene] = {}
        self._forgiven: list[Forgiven] = []  # `check` finds those of zips and commands by itself.
        self.has_command = False
        self._has_predictions = False
        self._prefilled: str | None = None  # An output folder that began full has its fingerprint here.
        self._keeping_seconds: float | None = None
        self._scores: dict[str, float] | None = None
        self.outputs = Outputs(gateway, plan, folder)
        self.failure: Failure | None = None

    def run(self) -> None:
        try:
            # The check comes first, since the image's ENTRYPOINT already runs, and sees what is fetched.
            if self._programs and self._plan["isolated"]:
                check_isolation(self._gateway, self._plan["isolation_timeout"])
            self._fetch()
            if self.has_command:
                return
            if launches := self._prepare():
                with ExitStack() as stack:
                    if self._plan["relayed"]:
                        stack.enter_context(self._relaying())
                    self._execute(launches)
            self._collect()
        except Failure as failure:
            self.failure = failure
        finally:
            self.stop()
        # A failed scorer's output is uploaded, but failed predictions are not.
        for name in self._plan["uploads"]:
            exists = self._has_predictions if name == "predictions" else self.has_started
            if exists:
                self.outputs.hand_over(name)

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

    @property
    def notes(self) -> list[Note]:
        """The scorer's copy of the predictions and their zip may give the same note, which counts once."""
        notes = [*self._notes, *self._sources.notes, *self.outputs.notes]
        return list({str(note): note for note in notes if not isinstance(note, Forgiven)}.values())

    def result(self, *, logs_saved: bool) -> StageResultBody:
        return {
            "programs": {program.role: program.summary() for program in self._programs if program.started},
            "failure": _cause(self.failure) if self.failure else None,
            "notes": [_remark(note) for note in self.notes[:MAX_REMARKS]],
            "hints": [_hint(hint) for hint in (*self._hints, *self._sources.hints)],
            "forgiven": [{**_remark(it), "column": it.column} for it in self._forgiven] or None,
            "scores": self._scores,
            "hasCommand": self.has_command,
            "hasEntry": self._plan["takes_entry"] and self._has_predictions,
            "cacheHits": len(self._sources.cache_hits),
            "keepingSeconds": self._keeping_seconds,
            "submissionMd5": self._sources.submission_md5,
            "logsSaved": logs_saved,
        }

    def _fetch(self) -> None:
        """Where scoring takes the entry, that comes first: with its own command, it needs another pod."""
        plan = self._plan
        first = [
            name for name in plan["sources"] if name in protocol.ENTRY_SOURCES or not plan["takes_entry"]
        ]
        self._sources.fetch(first)
        if plan["looks_for_command"] and "submission" in first:
            submission = source_path(plan, self._folder, "submission")
            self.has_command = read_command("submission", submission, plan) is not None
        if plan["takes_entry"] and not self.has_command:
            self._has_predictions = True
            self._sources.fetch(name for name in plan["sources"] if name not in first)

    def _prepare(self) -> list[Launch]:
        plan = self._plan
        submission = source_path(plan, self._folder, "submission")
        roles = [program.role for program in self._programs]
        if self._stage is Stage.SCORING:
            self._notes += scoring_input.build_results(plan, self._folder)
            # The scorer can change the predictions through their hard links, so they are kept before it runs.
            has_links = roles == ["scoring"] and not plan["takes_entry"]
            if has_links and "predictions" in self._gateway.call("GET", "unsaved"):
                began = time.monotonic()
                self.outputs.upload("predictions")
                self._keeping_seconds = round(time.monotonic() - began, 3)
            submission = scoring_input.submission_folder(plan, self._folder)
        elif "submission" in roles:
            mirror(
                submission, self._folder / "submission-program", mounted_at=protocol.APP_PROGRAM, link=False
            )
        elif "ingestion" in roles:
            self._prefill_output(submission)
        launches = [
            Launch(program, plan, self._folder / f"{program.role}-program", self._view(entry, submission))
            for program, entry in zip(self._programs, plan["programs"], strict=True)
        ]
        for launch in launches:
            self._notes += launch.notes
            self._hints += launch.hints
            role = launch.program.role
            self._scenes[role] = evidence.Scene(
                role=role,
                words=launch.words,
                program=self._folder / f"{role}-program",
                entry=submission,
                scores_entry=roles == ["scoring"] and _is_result_entry(plan),
            )
        return launches

    def _relaying(self) -> AbstractContextManager[None]:
        from codabench_operator.runner.sharing import Sharing  # Few runs need it, and it is slow to load.

        return Sharing(self._folder, self.stop).relaying(self._notes)

    def _prefill_output(self, submission: Path) -> None:
        """Starts /app/output with a submission that has no metadata file, as the older worker does."""
        plan, output = self._plan, self._folder / "output"
        has_metadata = any(os.path.lexists(submission / name) for name in metadata.FILE_NAMES)
        if plan["submission_via_output"] and plan["submission_in_results"] and not has_metadata:
            mirror(submission, output, mounted_at=protocol.APP_SUBMISSION, link=False)
            self._prefilled = trees.fingerprint(output)

    def _view(self, program: ProgramPlan, submission: Path) -> Path:
        """Returns the folder that a program has at /app/ingested_program, and fills it if it is a copy."""
        if program["submission_view"] == "results":
            return self._folder / protocol.RESULTS_FOLDER
        if program["submission_view"] == "original":
            return submission
        copy = self._folder / protocol.submission_copy_folder(program["role"])
        self._sources.copy("submission", submission, copy)
        return copy

    def _execute(self, launches: list[Launch]) -> None:
        plan, disk = self._plan, DiskWatch(Path(protocol.WORKSPACE), self._plan, self._sources.copies)
        disk.check_room_to_start()
        if not all(program.ready(2) for program in self._programs):
            self._gateway.call("POST", "prepared")
            for program in self._programs:
                program.ready(None)
        if plan["confidential"] and any(program.exposes_pod_log for program in self._programs):
            message = (
                f"The ENTRYPOINT of {plan['image']} leaves a process or a pipe by which a program could "
                "write to the pod's log, which the policy forbids. End the ENTRYPOINT with "
                '`exec "$@"`, or name it in spec.entrypoint.'
            )
            raise Failure(Reason.NOT_ALLOWED, message, fault=Fault.ORGANIZER)
        self._gateway.call("POST", "start", {"submissionMd5": self._sources.submission_md5})

        # These threads start first, since a program can use up the processes that the kubelet allows a pod.
        finished = threading.Event()
        repeat(disk.measure, finished)
        blocked = BlockedWatch(self._gateway.host)
        if plan["isolated"]:
            repeat(blocked.sample, finished)
        if "detailedResults" in plan["uploads"]:
            repeat(self.outputs.send_live_page, finished)
        for launch in launches:
            launch.program.start(
                launch.words,
                self._folder / "logs",
                log_limit=plan["log_limit"],
                interpreter=launch.interpreter,
                may_fail=self._stage is Stage.INGESTION and not plan["fail_on_error"],
            )
        try:
            supervise(self._programs, plan, disk, self._changed)
            disk.measure()  # A program can exceed its allowance between two measurements.
            ended = [program for program in self._programs if not program.running]
            supervise(ended, plan, disk, self._changed)
        finally:
            finished.set()
            self.stop()
            last = self._programs[-1]
            self.outputs.scorer_result = last.exit_code, last.figures()
            self._note_read_only_errors()
            self._hints += blocked.hints()
            for program in self._programs:
                if program.exit_code and not program.stopped:
                    self._explain(program)
            for launch in launches:
                launch.check_started()

    def _note_read_only_errors(self) -> None:
        for program, entry in zip(self._programs, self._plan["programs"], strict=True):
            if hint := read_only.hint(program.role, program.output_tail, entry["read_only"]):
                self._hints.append(hint)
                if program.role != "scoring":  # The scorer may go on to score what little was predicted.
                    self._notes.append(hint)

    def _explain(self, program: Program) -> None:
        if hint := evidence.explain(self._scenes[program.role], program.last_words):
            self._hints.append(hint)

    def _collect(self) -> None:
        if self.has_started and not self._prefilled and os.path.lexists(self._folder / "output/metadata"):
            title = protocol.TITLES[self._programs[-1].role]
            self._forgiven.append(Forgiven(f"{title} writes a file named metadata, a name that is reserved."))
        if self._stage is Stage.INGESTION:
            self._collect_predictions()
        elif self._programs[-1].exit_code == 0:
            plan = self._plan
            try:
                found = read_scores(
                    self._folder / "output",
                    max_keys=plan["score_count_limit"],
                    max_key_length=plan["score_key_limit"],
                    patterns=plan["score_patterns"],
                )
            except Failure as failure:
                if failure.fault:
                    raise
                # Many scorers say why they refuse an entry, and then exit with 0.
                scorer = self._programs[-1]
                self._explain(scorer)
                said = scorer.last_words.sentence(protocol.TITLES["scoring"])
                raise Failure(failure.reason, failure.message, f"{said} {failure.detail}".strip()) from None
            self._scores = found.values
            self._forgiven += found.forgiven
            self._notes[:0] = found.notes  # Only the first MAX_REMARKS notes are reported.

    def _collect_predictions(self) -> None:
        program = self._programs[0] if self.has_started else None
        made_elsewhere = "predictions" in self._plan["sources"]
        submission = source_path(self._plan, self._folder, "submission")
        if not (program or made_elsewhere):
            mirror(submission, self._folder / "output", mounted_at=protocol.APP_SUBMISSION, link=False)
        if program and program.exit_code == 0 and self._predicted_nothing():
            # Many ingestion programs catch the participant's exception, print it and exit with 0.
            title = protocol.TITLES[program.role]
            message = f"{title} wrote no predictions to {protocol.APP_OUTPUT}: its log may say why."
            self._hints.append(FailureHint(message, program.last_words.sentence(title)))
            if program.last_words.exception:
                self._explain(program)
        (self._folder / scoring_input.DONE).touch()
        self._has_predictions = True
        self.outputs.ingestion_result = {
            "attempt": self._number,
            "role": program.role if program else None,
            "exit_code": program.exit_code if program else None,
            "figures": program.figures() if program else None,
            "submission_on_claim": submission.parent != self._folder,
            "made_elsewhere": made_elsewhere,
        }

    def _predicted_nothing(self) -> bool:
        output = self._folder / "output"
        if self._prefilled:
            return trees.fingerprint(output) == self._prefilled
        return not any(trees.top_level(output))


def _is_result_entry(plan: Plan) -> bool:
    """Whether the files to score are those that were submitted."""
    earlier = plan["ingestion"]
    if earlier:
        return not (earlier["role"] or earlier["made_elsewhere"])
    return "predictions" not in plan["sources"]


def _cause(failure: Failure) -> CauseBody:
    return {
        **_remark(failure),
        "reason": failure.reason,
        "fault": failure.fault,
        "passing": isinstance(failure, TransientFailure),
        "missingSource": failure.source if isinstance(failure, MissingSource) else None,
    }


def _hint(hint: Note) -> HintBody:
    if isinstance(hint, FailureHint):
        return {**_remark(hint), "fault": hint.fault, "decisive": hint.decisive}
    return {**_remark(hint), "fault": None, "decisive": False}


def _remark(problem: Problem) -> RemarkBody:
    def text(value: str) -> str:  # A file name can hold bytes that JSON cannot.
        return value[:MAX_REMARK_LENGTH].encode(errors="replace").decode()

    return {"message": text(problem.message), "detail": text(problem.detail)}
