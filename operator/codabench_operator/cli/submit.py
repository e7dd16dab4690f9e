"""The `submit` command, which creates one Submission per task from a bundle and a submission."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from codabench_operator.api import names
from codabench_operator.api.base import Json
from codabench_operator.api.manifest import manifest
from codabench_operator.api.sources import Source, Stored
from codabench_operator.api.spec import Ingestion, Resources, Scoring, Spec
from codabench_operator.api.submission import Submission
from codabench_operator.cli import creation, follow, terminal, transfer
from codabench_operator.cli.archive import ArchiveClient, Space
from codabench_operator.cli.bundle import Bundle, Zip, as_zip
from codabench_operator.cli.competition import Column, Task
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.quantities import amount
from codabench_operator.reasons import size_text

ORIGIN = f"{names.GROUP}/task"
GPU = "nvidia.com/gpu"


@dataclass(frozen=True)
class Request:
    """The arguments of `submit` that say what to run."""

    bundle: Path
    submission: Path
    phase: str | None = None
    tasks: Sequence[str] = ()
    name: str | None = None
    image: str | None = None
    time_limit: int | None = None
    gpus: int = 0
    memory: str | None = None
    sees_scoring_files: bool = False


class PlannedRun:
    """The zips and Submission specs for a request, computed without the cluster."""

    def __init__(self, request: Request, scratch: Path) -> None:
        bundle = Bundle(request.bundle, scratch)
        self._request, self._title = request, bundle.competition.title
        if request.memory:
            try:
                amount(request.memory)
            except ValueError as error:
                raise CliError(f"--memory: {error}") from None
        self.columns: list[Column] = bundle.competition.columns
        self.phase, self.tasks = bundle.competition.choose(request.phase, request.tasks)
        self.image = request.image or bundle.competition.image
        submission = as_zip(request.submission, str(request.submission), scratch, boundary=request.submission)
        self._zips = [{"submission": submission, **bundle.components(task)} for task in self.tasks]
        try:
            self._specs = list(map(self._spec, self.tasks, self._zips))
        except ValidationError as error:
            first = error.errors()[0]
            raise CliError(
                f"{first['input']!r} cannot be a run's {first['loc'][0]}: {first['msg']}"
            ) from None

    @property
    def zips(self) -> list[Zip]:
        return list({each.sha256: each for zips in self._zips for each in zips.values()}.values())

    def names(self, used: Iterable[str]) -> list[str]:
        endings = [f"-task-{task.number}" for task in self.tasks] if len(self.tasks) > 1 else [""]
        if self._request.name:
            return [self._request.name + ending for ending in endings]
        return creation.free_names(creation.slug(self._title) or "submission", set(used), endings)

    def manifests(self, chosen_names: Sequence[str]) -> list[Json]:
        return [
            manifest(name, spec, annotations={ORIGIN: f"{self._title} / {self.phase.name} / {task.name}"})
            for name, spec, task in zip(chosen_names, self._specs, self.tasks, strict=True)
        ]

    def _spec(self, task: Task, zips: dict[str, Zip]) -> Spec:
        request = self._request
        sources = {kind: Source(stored=Stored(sha256=each.sha256)) for kind, each in zips.items()}
        time_limit = request.time_limit or self.phase.time_limit
        memory: dict[str, int | str] = {"memory": request.memory} if request.memory else {}
        limits = memory | ({GPU: request.gpus} if request.gpus else {})
        during = task.during_scoring and "ingestion_program" in sources
        return Spec(
            image=self.image,
            submission=sources["submission"],
            run_submission_command="ingestion_program" not in sources,
            ingestion=Ingestion(
                program=sources.get("ingestion_program"),
                input_data=sources.get("input_data"),
                during_scoring=task.during_scoring,
                sees_scoring_files=during and request.sees_scoring_files,
                time_limit_seconds=time_limit,
                resources=Resources(limits=limits) if limits else None,
            ),
            scoring=Scoring(
                program=sources["scoring_program"],
                reference_data=sources.get("reference_data"),
                time_limit_seconds=time_limit,
                resources=Resources(limits=memory) if memory else None,
            ),
        )


def submit(
    kubectl: Kubectl,
    request: Request,
    *,
    upload: bool,
    create: bool,
    wait: bool,
    output: terminal.Format | None,
) -> bool:
    """Plans, uploads and creates the Submissions. Returns False if a run ended without scores."""
    with tempfile.TemporaryDirectory(prefix="codabench-") as scratch:
        plan = PlannedRun(request, Path(scratch))
        tasks = ", ".join(f"{task.number} ({task.name})" for task in plan.tasks)
        terminal.note(
            terminal.one_line(
                f"Phase {plan.phase.number} ({plan.phase.name}), task {tasks}, image {plan.image}"
            )
        )
        manifests = _upload(kubectl, plan, fresh_names=create) if upload else plan.manifests(plan.names(()))
    if not create:
        terminal.dump(
            {"apiVersion": "v1", "kind": "List", "items": manifests}, output or terminal.Format.YAML
        )
        return True
    submissions = [Submission.model_validate(kubectl.create(manifest)) for manifest in manifests]
    return follow.report_outcome(kubectl, submissions, plan.columns, wait=wait, output=output)


def _upload(kubectl: Kubectl, plan: PlannedRun, *, fresh_names: bool) -> list[Json]:
    with ArchiveClient(kubectl) as archive:
        live = creation.live_names(kubectl)
        chosen = plan.names(live | {run.name for run in archive.runs()})
        if fresh_names and (taken := live.intersection(chosen)):
            raise CliError(f"Submission {min(taken)} exists. Delete it, or choose another --name.")
        sizes = {each: each.path.stat().st_size for each in plan.zips if not archive.has_stored(each.sha256)}
        _check_room(archive.space(), sum(sizes.values()))
        for each, size in sizes.items():
            with transfer.progress(each.label, size) as advance:
                archive.store(each.sha256, each.path, advance)
            terminal.note(f"Uploaded {terminal.one_line(each.label)} ({size_text(size)})")
    return plan.manifests(chosen)


def _check_room(space: Space, needed: int) -> None:
    room = max(0, min(space.free, space.output_quota - space.output_bytes))
    if needed > room:
        raise CliError(
            f"the upload takes {size_text(needed)}, and the archive has room for {size_text(room)}. "
            "Raise archive.outputQuota and archive.size, or attach large data as a claim."
        )
