"""The runs of several submissions on the tasks of one phase."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from codabench_operator.api import names
from codabench_operator.api.base import Json
from codabench_operator.bundle import naming, plan, programs, task_datasets
from codabench_operator.bundle.plan import RunOptions
from codabench_operator.bundle.reader import Bundle
from codabench_operator.bundle.zips import as_zip
from codabench_operator.errors import CliError
from codabench_operator.protocol import Role


@dataclass(frozen=True)
class BatchRequest:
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

    def __init__(self, request: BatchRequest, scratch: Path) -> None:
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

    @property
    def heading(self) -> str:
        tasks = ", ".join(f"{task.number} ({task.name})" for task in self.tasks)
        return f"Phase {self.phase.number} ({self.phase.name}), task {tasks}, image {self.runs[0].spec.image}"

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
        firsts = naming.endings([path.resolve().name.removesuffix(".zip") for path in request.submissions])
        endings = [first + second for first in firsts for second in plan.task_endings(self.tasks)]
        if not request.name:
            return naming.free_names(plan.stem(self._bundle.competition), set(used), endings)
        if len(longest := request.name + max(endings, key=len)) > names.MAX_LENGTH:
            raise CliError(f"{longest} has more than {names.MAX_LENGTH} characters. Give a shorter --name.")
        return [request.name + ending for ending in endings]

    def manifests(self, chosen_names: Sequence[str]) -> list[Json]:
        return [run.manifest(name) for run, name in zip(self.runs, chosen_names, strict=True)]
