"""An attempt at running a task's programs: the rehearsal, ingestion or scoring."""

import os
import time
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from codabench_operator import protocol
from codabench_operator.formats import metadata
from codabench_operator.formats.scores import read_scores
from codabench_operator.protocol import Plan, ProgramPlan, Role, Stage
from codabench_operator.reasons import Failure, FailureHint, Forgiven, Note
from codabench_operator.runner import evidence, fetched, read_only, scoring_input
from codabench_operator.runner.attempt import Attempt
from codabench_operator.runner.launch import Launch, read_command
from codabench_operator.runner.program import Program, ShimCommand
from codabench_operator.runner.sources import remove_marker, source_path
from codabench_operator.safefs import trees
from codabench_operator.safefs.mirror import mirror

NO_SAMPLES = "There was no rehearsal, since the task's placeholder holds no samples."


class TaskAttempt(Attempt):
    """Lays out the files as Codabench's own worker does, and reads what the programs leave."""

    _has_predictions = False
    _scenes: dict[Role, evidence.Scene]
    _prefilled: str | None = None  # An output folder that began full has its fingerprint here.

    def run(self) -> None:
        super().run()
        self.findings.has_entry = self._plan["takes_entry"] and self._has_predictions
        # A failed scorer's output is uploaded, but failed predictions are not.
        for name in self._plan["uploads"]:
            exists = self._has_predictions if name == "predictions" else self.has_started
            if exists and not self.findings.has_command:
                self.outputs.hand_over(name)

    def _work(self) -> None:
        self._fetch()
        if self.findings.has_command:
            return
        if self._stage is Stage.REHEARSAL and not remove_marker(self._folder / protocol.FOLDERS["inputData"]):
            self.findings.notes.append(Note(NO_SAMPLES))
            return
        if launches := self._prepare():
            with ExitStack() as stack:
                if self._plan["relayed"]:
                    stack.enter_context(self._relaying())
                self._launch(launches)
        if self._stage is not Stage.REHEARSAL:
            self._collect()

    def _fetch(self) -> None:
        """Where scoring takes the entry, that comes first: with its own command, it needs another pod."""
        plan = self._plan
        first = [
            name for name in plan["sources"] if name in protocol.ENTRY_SOURCES or not plan["takes_entry"]
        ]
        self._sources.fetch(first)
        if plan["looks_for_command"] and "submission" in first:
            submission = source_path(plan, self._folder, "submission")
            self.findings.has_command = read_command("submission", submission, plan) is not None
        if plan["takes_entry"] and not self.findings.has_command:
            self._has_predictions = True
            self._sources.fetch(name for name in plan["sources"] if name not in first)

    def _prepare(self) -> list[Launch]:
        plan = self._plan
        submission = source_path(plan, self._folder, "submission")
        roles = [program.role for program in self._programs]
        if self._stage is Stage.SCORING:
            self.findings.notes += scoring_input.build_results(plan, self._folder)
            # The scorer can change the predictions through their hard links, so they are kept before it runs.
            has_links = roles == ["scoring"] and not plan["takes_entry"]
            if has_links and "predictions" in self._gateway.call("GET", "unsaved"):
                began = time.monotonic()
                self.outputs.upload("predictions")
                self.findings.keeping_seconds = round(time.monotonic() - began, 3)
            submission = scoring_input.submission_folder(plan, self._folder)
        elif "submission" in roles:
            mirror(
                submission, self._folder / "submission-program", mounted_at=protocol.APP_PROGRAM, link=False
            )
        elif "ingestion" in roles:
            self._prefill_output(submission)
        launches = [
            Launch(
                program, plan, self._folder / f"{program.role}-program", self._view(program.plan, submission)
            )
            for program in self._programs
        ]
        self._scenes = {}
        for launch in launches:
            self.findings.notes += launch.notes
            self.findings.hints += launch.hints
            role = launch.program.role
            self._scenes[role] = evidence.Scene(
                role=role,
                words=launch.words,
                program=self._folder / f"{role}-program",
                entry=submission,
                scores_entry=roles == ["scoring"] and _is_result_entry(plan),
                has_own_image=launch.program.plan["has_own_image"],
            )
        return launches

    def _relaying(self) -> AbstractContextManager[None]:
        from codabench_operator.runner.sharing import Sharing  # Few runs need it, and it is slow to load.

        return Sharing(self._folder, self.stop).relaying(self.findings.notes)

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

    def _launch(self, launches: list[Launch]) -> None:
        plan, commands = self._plan, {}
        may_fail = self._stage is Stage.INGESTION and not plan["fail_on_error"]
        for launch in launches:
            command = commands[launch.program.role] = ShimCommand(launch.words, launch.interpreter, may_fail)
            if launch.program.role in protocol.ENTRY_ROLES:
                fetched.make_available(command, plan["sources"])
        try:
            self._execute(
                commands, [self.outputs.send_live_page] if "detailedResults" in plan["uploads"] else []
            )
        finally:
            if self.has_started:
                self._review(launches)

    def _review(self, launches: list[Launch]) -> None:
        """Looks for the causes of what went wrong, once the programs have ended or been stopped."""
        last = self._programs[-1]
        self.outputs.scorer_result = last.exit_code, last.figures()
        self._note_read_only_errors()
        for program in self._programs:
            if program.exit_code and not program.stopped:
                self._explain(program)
        for launch in launches:
            launch.check_started()

    def _note_read_only_errors(self) -> None:
        for program in self._programs:
            if hint := read_only.hint(program.role, program.output_tail, program.plan["read_only"]):
                self.findings.hints.append(hint)
                if program.role != "scoring":  # The scorer may go on to score what little was predicted.
                    self.findings.notes.append(hint)

    def _explain(self, program: Program) -> None:
        if hint := evidence.explain(self._scenes[program.role], program.last_words):
            self.findings.hints.append(hint)

    def _collect(self) -> None:
        if self.has_started and not self._prefilled and os.path.lexists(self._folder / "output/metadata"):
            title = protocol.TITLES[self._programs[-1].role]
            self.findings.forgiven.append(
                Forgiven(f"{title} writes a file named metadata, a name that is reserved.")
            )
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
            self.findings.scores = found.values
            self.findings.forgiven += found.forgiven
            self.findings.notes[:0] = found.notes  # Only the first notes are reported.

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
            self.findings.hints.append(FailureHint(message, program.last_words.sentence(title)))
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
