"""Reading a program's command, preparing it to run, and explaining a failure to start."""

from pathlib import Path

from codabench_operator.formats import exec_hints, metadata
from codabench_operator.formats.commands import Command
from codabench_operator.protocol import (
    APP_INPUT,
    APP_INPUT_REF,
    APP_INPUT_RES,
    APP_OUTPUT,
    APP_PROGRAM,
    APP_SUBMISSION,
    TITLES,
    Plan,
    Role,
)
from codabench_operator.reasons import Failure, FailureHint, Fault, Forgiven, Note, Reason, quoted
from codabench_operator.runner.program import Program


def read_command(role: Role, folder: Path, plan: Plan) -> Command | None:
    try:
        return metadata.read_command(
            folder, what=TITLES[role].lower(), role=role, sees_results=plan["sees_scoring_files"]
        )
    except Failure as failure:
        failure.fault = _command_fault(role)
        raise


class Launch:
    """The prepared command line of one program. Its `hints` are reported only if the Submission fails."""

    def __init__(self, program: Program, plan: Plan, folder: Path, submission: Path) -> None:
        self.program = program
        role, title = program.role, TITLES[program.role].lower()
        command = read_command(role, folder, plan)
        assert command  # A submission gets a container only if it is known to have a command.
        self.notes = command.notes
        self._entrypoint = program.plan["entrypoint"]
        self._folder = folder
        self._fault = Fault.PARTICIPANT if program.plan["has_own_image"] else _command_fault(role)
        self._own_words = exec_hints.make_startable(folder, command.words)
        self.words = [*self._entrypoint, *self._own_words]
        first = self._own_words[0]
        if first.startswith(f"{APP_SUBMISSION}/"):
            self._folder, self._fault = submission, Fault.PARTICIPANT
            self._own_words = [first.replace(APP_SUBMISSION, APP_PROGRAM, 1), *self._own_words[1:]]
        # The script is read now, since the participant's code can change it once it runs.
        direct = not self._entrypoint  # An ENTRYPOINT may interpret the script differently.
        self._cannot_run = direct and exec_hints.cannot_run(self._folder, self._own_words)
        self.interpreter = exec_hints.env_interpreter(self._folder, self._own_words) if direct else ""
        if role == "ingestion":  # An ingestion program may start one of the participant's scripts.
            exec_hints.restore_execute_bits(submission)

        self.hints = [note for note in command.notes if not isinstance(note, Forgiven)]
        if script := exec_hints.missing_script(folder, command.words):
            message = f"The command of {title} names a script that is not among its files."
            detail = f"The script is {quoted(script)}."
            self.hints.append(FailureHint(message, detail, fault=_command_fault(role), decisive=True))
        if exec_hints.gives_shell_a_crlf_script(folder, command.words):
            message = f"The shell script of {title} has Windows (CRLF) line endings. Save it with LF endings."
            self.hints.append(Note(message))
        if role == "scoring" or plan["sees_scoring_files"]:
            return
        if len(plan["programs"]) > 1:
            message = (
                f"The {APP_OUTPUT} of {title} is the scorer's {APP_INPUT_RES}. It shares the scorer's own "
                f"{APP_OUTPUT} and {APP_INPUT_REF} only if ingestion.seesScoringFiles is set."
            )
            self.hints.append(Note(message))
        elif any(f"{APP_INPUT}/" in word for word in command.words):
            message = (
                f"The command of {title} names $hidden or another path in {APP_INPUT}, which only the scorer "
                "has unless ingestion.duringScoring and ingestion.seesScoringFiles are set."
            )
            self.hints.append(Note(message))

    def check_started(self) -> None:
        program = self.program
        failed = bool(program.exit_code) and not program.stopped
        if failed and (program.unstartable or self._cannot_run):
            hint = (
                "Check spec.entrypoint."
                if self._entrypoint
                else exec_hints.start_hint(self._folder, self._own_words)
            )
            message = f"{TITLES[program.role]} could not be started in the image {program.plan['image']}."
            detail = f"Its command starts with {quoted(self.words[0])}."
            raise Failure(Reason.PROGRAM_NOT_STARTED, f"{message} {hint}".strip(), detail, fault=self._fault)


def _command_fault(role: Role) -> Fault:
    return Fault.PARTICIPANT if role == "submission" else Fault.ORGANIZER
