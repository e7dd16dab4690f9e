"""The `submit` command, which creates a Submission for each submission and task, and ranks the results."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from codabench_operator.api import names
from codabench_operator.api.base import Json
from codabench_operator.api.submission import Submission
from codabench_operator.cli import (
    creation,
    follow,
    leaderboard,
    plan,
    programs,
    ranking,
    task_datasets,
    terminal,
)
from codabench_operator.cli.archive import ArchiveClient
from codabench_operator.cli.bundle import Bundle, as_zip
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.cli.plan import RunOptions
from codabench_operator.cli.tables import Cell, ResultFormat, print_table
from codabench_operator.cli.upload import upload
from codabench_operator.protocol import Role


@dataclass(frozen=True)
class Request:
    """The arguments of `submit` that say what to run."""

    bundle: Path
    submissions: Sequence[Path]
    phase: str | None = None
    tasks: Sequence[str] = ()
    name: str | None = None
    datasets: Mapping[str, Path] = field(default_factory=dict)
    options: RunOptions = field(default_factory=RunOptions)


class Batch:
    """The runs of a request, submission by submission. It is computed without the cluster."""

    def __init__(self, request: Request, scratch: Path) -> None:
        self._request = request
        self._bundle = bundle = Bundle(request.bundle, scratch, request.datasets)
        bundle.document.raise_problems()
        self.columns = bundle.competition.columns
        self.phase, self.tasks = bundle.competition.choose(request.phase, request.tasks)
        self._submissions = [as_zip(path, str(path), scratch, boundary=path) for path in request.submissions]
        self.runs = [
            plan.plan_run(bundle, self.phase, task, submission, request.options)
            for submission in self._submissions
            for task in self.tasks
        ]

    def remarks(self) -> list[str]:
        found = (task_datasets.remark(self._bundle, task, self._request.options.queue) for task in self.tasks)
        return list(filter(None, found))

    def check_metadata(self, *, of_submissions: bool) -> None:
        """Raises CliError that names each program whose metadata file is missing or bad."""
        wanted = {
            (part, programs.ROLES[kind]): None
            for task in self.tasks
            for kind, part in self._bundle.components(task, programs.ROLES).items()
        }
        options = self._request.options
        if of_submissions and any(plan.runs_own_command(it, options) for it in self.tasks):
            role: Role = "submission"
            wanted |= {(submission, role): None for submission in self._submissions}
        problems = []
        for part, role in wanted:
            try:
                programs.inspect(part, role, self._bundle.scratch)
            except CliError as error:
                problems.append(str(error))
        if problems:
            raise CliError("\n".join(problems))

    def names(self, used: Iterable[str]) -> list[str]:
        request = self._request
        firsts = creation.endings([path.resolve().name.removesuffix(".zip") for path in request.submissions])
        endings = [first + second for first in firsts for second in plan.task_endings(self.tasks)]
        if not request.name:
            return creation.free_names(plan.stem(self._bundle.competition), set(used), endings)
        if len(longest := request.name + max(endings, key=len)) > names.MAX_LENGTH:
            raise CliError(f"{longest} has more than {names.MAX_LENGTH} characters. Give a shorter --name.")
        return [request.name + ending for ending in endings]

    def manifests(self, chosen_names: Sequence[str]) -> list[Json]:
        return [run.manifest(name) for run, name in zip(self.runs, chosen_names, strict=True)]


def submit(
    kubectl: Kubectl, request: Request, *, upload: bool, create: bool, wait: bool, output: ResultFormat | None
) -> bool:
    """Plans, uploads and creates the Submissions. Returns False if a run failed or filled no column."""
    with tempfile.TemporaryDirectory(prefix="codabench-") as scratch:
        batch = Batch(request, Path(scratch))
        # In a real run, a bad submission fails by itself and does not hold up the others.
        batch.check_metadata(of_submissions=not upload)
        phase, image = batch.phase, batch.runs[0].spec.image
        tasks = ", ".join(f"{task.number} ({task.name})" for task in batch.tasks)
        terminal.note(terminal.one_line(f"Phase {phase.number} ({phase.name}), task {tasks}, image {image}"))
        for remark in batch.remarks():
            terminal.note(terminal.one_line(remark))
        manifests = batch.manifests(
            _upload(kubectl, batch, fresh_names=create) if upload else batch.names(())
        )
    if not create:
        listing = {"apiVersion": "v1", "kind": "List", "items": manifests}
        terminal.dump(listing, terminal.Format(output or terminal.Format.YAML))
        return True
    submissions = [Submission.model_validate(kubectl.create(manifest)) for manifest in manifests]
    results = follow.results(kubectl, submissions, wait=wait)
    if output or wait:
        _show(batch, results, output)
    else:
        terminal.say("\n".join(submission.name for submission in submissions))
    return follow.conclude(kubectl, results, batch.columns)


def _upload(kubectl: Kubectl, batch: Batch, *, fresh_names: bool) -> list[str]:
    with ArchiveClient(kubectl) as archive:
        live = creation.live_names(kubectl)
        chosen = batch.names(live | set(archive.names()))
        if fresh_names and (taken := live.intersection(chosen)):
            raise CliError(f"Submission {min(taken)} exists. Delete it, or choose another --name.")
        upload(archive, (part for run in batch.runs for part in run.zips))
    return chosen


def _show(batch: Batch, results: Sequence[follow.Result], output: ResultFormat | None) -> None:
    """Prints a line for each run, with the best submission's first."""
    size = len(batch.tasks)
    entries = [[it.scores for it in results[start : start + size]] for start in range(0, len(results), size)]
    lines = [
        (standing.rank, batch.runs[number], results[number], values)
        for standing in ranking.rank(batch.columns, entries)
        for number, values in enumerate(standing.rows, standing.entry * size)
    ]
    if output in (ResultFormat.JSON, ResultFormat.YAML):
        documents = [
            result.dump(values) | {"rank": rank, "submission": run.label, "task": run.task.name}
            for rank, run, result, values in lines
        ]
        terminal.dump(documents, terminal.Format(output))
    elif output or len(entries) > 1:
        columns = batch.columns or leaderboard.columns_for(result.scores for result in results)
        rows: list[list[Cell]] = [["RANK", "SUBMISSION", "TASK", "NAME", "PHASE"]]
        rows[0] += [column.title for column in columns]
        for rank, run, result, values in lines:
            about = [rank, run.label, run.task.name, result.submission.name, result.submission.status.phase]
            rows.append([*about, *leaderboard.cells(columns, values or result.scores, exact=bool(output))])
        print_table(rows, as_csv=bool(output))
    elif scored := {
        result.submission.name: values or result.scores for *_, result, values in lines if result.scores
    }:
        terminal.say(leaderboard.table(batch.columns, scored))
