"""The outcome of `check`, and the part of it that needs no cluster."""

from dataclasses import dataclass, field

from codabench_operator.bundle import plan, task_datasets
from codabench_operator.bundle.check import leaderboards, settings
from codabench_operator.bundle.check.files import Files, Solution
from codabench_operator.bundle.competition import Task
from codabench_operator.bundle.document import FILE
from codabench_operator.bundle.reader import Bundle
from codabench_operator.errors import CliError
from codabench_operator.formats.text import is_utf8


@dataclass
class CheckReport:
    """The findings, which fail a check, and the notes, which do not."""

    findings: list[dict[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    runnable: list[tuple[Solution, Task]] = field(default_factory=list)

    def add(self, where: str, message: str) -> None:
        sentence = message if message.endswith(".") or "\n" in message else f"{message}."
        self.findings.append({"where": where, "message": sentence})

    def add_forgiven(self, where: str, text: str, options: plan.RunOptions) -> None:
        """A mistake that only this operator forgives fails the check, unless this site will run it."""
        if options.queue:
            self.notes.append(f"{text} This site forgives that, unlike Codabench's own worker.")
            return
        message = f"{text} Codabench's own worker does not forgive that. To allow it, give --queue."
        if all(finding["message"] != message for finding in self.findings):
            self.add(where, message)


def examine(bundle: Bundle, options: plan.RunOptions) -> CheckReport:
    """Finds all that Codabench would refuse, and all that cannot score, without running anything."""
    report = CheckReport()
    document = bundle.document
    found = bundle.competition
    if bundle.zipped_with_folder:
        report.add("bundle", f"{FILE} is not at the top of the zip. Zip the folder's contents instead")
    if not is_utf8(bundle.content):
        report.add("bundle", f"{FILE} is not saved as UTF-8")
    settings.check(document, found)
    (files := Files(bundle)).check()
    leaderboards.check(document, found)
    for where, problem in document.problems.items():
        report.add(where, f"{where} {problem}")
    report.notes = list(dict.fromkeys([*files.notes, *leaderboards.notes(found)]))
    for where, text in files.forgiven:
        report.add_forgiven(where, text, options)

    usable = [task for task in found.tasks.values() if task not in files.broken_tasks]
    refused = [task for task in usable if not _check_dataset(bundle, task, options, report)]

    pairs = [(solution, task) for solution in files.solutions for task in solution.tasks]
    for task in found.tasks.values():
        if not any(task is other for _, other in pairs):
            report.notes.append(
                f"Task {task.number} has no solution to run, so nothing shows that it scores."
            )
    try:
        plan.image(found, options)
    except CliError as error:
        report.add("docker_image", str(error))
    else:
        report.runnable = [
            (solution, task) for solution, task in pairs if task in usable and task not in refused
        ]
    return report


def _check_dataset(bundle: Bundle, task: Task, options: plan.RunOptions, report: CheckReport) -> bool:
    """Says which site dataset the task names. Returns False if it would be refused."""
    data = [name for kind, name in task.components.items() if kind in task_datasets.COMPONENTS.values()]
    if task.key or any(map(bundle.only_on_server, data)):
        return True
    try:
        if remark := task_datasets.remark(bundle, task, options.queue):
            report.notes.append(remark)
    except CliError as error:
        report.add(task.where, f"Task {task.number} would be refused. {error}")
        return False
    return True
