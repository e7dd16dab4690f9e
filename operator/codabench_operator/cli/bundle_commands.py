"""The flags of the commands that take a bundle. Each imports its module late, to keep help fast."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from codabench_operator.cli import filters, options
from codabench_operator.cli.options import (
    DialectChoice,
    Image,
    Results,
    Wait,
    WritableChoice,
    choice,
    kubectl,
)
from codabench_operator.cli.tables import ResultFormat

if TYPE_CHECKING:
    from codabench_operator.cli.task_datasets import SiteQueue


def _datasets(pairs: list[str] | None) -> dict[str, Path]:
    found = {}
    for pair in pairs or ():
        key, _, name = pair.partition("=")
        path = os.path.expanduser(name)  # A shell leaves a tilde after `=` alone.
        if not key or not name:
            raise typer.BadParameter(f"{pair!r} is not KEY=PATH", param_hint="--dataset")
        if not os.path.exists(path):
            raise typer.BadParameter(f"{name!r} does not exist", param_hint="--dataset")
        found[key.strip()] = Path(path)
    return found


def _site_queue(context: typer.Context, name: str | None) -> "SiteQueue | None":
    from codabench_operator.cli.site.queries import Site
    from codabench_operator.cli.task_datasets import SiteQueue

    if not name:
        return None
    with Site(kubectl(context)) as site:
        return SiteQueue(name, site.settings(name))


Queue = Annotated[
    str | None,
    typer.Option(
        metavar="TEXT", help="Use this queue's datasets, policy and resources.", callback=filters.label_value
    ),
]
BundlePath = Annotated[
    Path, typer.Argument(metavar="BUNDLE", exists=True, help="A competition: zip or folder.")
]
Datasets = Annotated[
    list[str] | None,
    typer.Option("--dataset", metavar="KEY=PATH", help="A zip or folder for a dataset's key, repeatable."),
]
TimeLimit = Annotated[int | None, typer.Option(min=1, metavar="SECONDS", help="Instead of the phase's.")]
Gpus = Annotated[int, typer.Option(min=0, metavar="N", show_default=False, help="NVIDIA GPUs for ingestion.")]
Memory = Annotated[
    str | None,
    typer.Option(metavar="SIZE", help="Each program's limit, such as 16Gi.", callback=options.quantity),
]
SeesScoringFiles = Annotated[
    bool, typer.Option("--sees-scoring-files", help="Show the reference data to an ingestion during scoring.")
]
Dialect = Annotated[
    DialectChoice, choice(among=DialectChoice, help="The worker to behave like: up to v1.26, or later.")
]
Writable = Annotated[
    WritableChoice | None,
    choice(among=WritableChoice, help="Which datasets programs may change. The default is the site's."),
]


def submit(
    context: typer.Context,
    bundle: BundlePath,
    submissions: Annotated[
        list[Path], typer.Argument(metavar="SUBMISSION", exists=True, help="One or more zips or folders.")
    ],
    phase: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Name or number. The default is the first.")
    ] = None,
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="Name or index, repeatable. The default is all of the phase's."),
    ] = None,
    image: Image = None,
    name: options.NewName = None,
    queue: Queue = None,
    dataset: Datasets = None,
    dialect: Dialect = DialectChoice.OLDER,
    writable_datasets: Writable = None,
    time_limit: TimeLimit = None,
    gpus: Gpus = 0,
    memory: Memory = None,
    sees_scoring_files: SeesScoringFiles = False,
    wait: Wait = True,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only print the Submissions. Only --queue then needs a cluster.")
    ] = False,
    upload_only: Annotated[
        bool,
        typer.Option("--upload-only", help="Upload, and print the Submissions for you to edit and apply."),
    ] = False,
    output: Results = None,
) -> None:
    """Score submissions with a competition bundle, and rank them."""
    from codabench_operator.cli.plan import RunOptions
    from codabench_operator.cli.submit import Request, submit

    create = not dry_run and not upload_only
    if output is ResultFormat.CSV and not create:
        raise typer.BadParameter("--dry-run and --upload-only print json or yaml", param_hint="--output")
    site_queue = _site_queue(context, queue)
    how = RunOptions(
        image, time_limit, gpus, memory, sees_scoring_files, dialect, writable_datasets, site_queue
    )
    request = Request(bundle, submissions, phase, task or (), name, _datasets(dataset), how)
    options.exit_unless(
        submit(kubectl(context), request, upload=not dry_run, create=create, wait=wait, output=output)
    )


def check(
    context: typer.Context,
    bundle: BundlePath,
    image: Image = None,
    queue: Queue = None,
    dataset: Datasets = None,
    dialect: Dialect = DialectChoice.OLDER,
    writable_datasets: Writable = None,
    time_limit: TimeLimit = None,
    gpus: Gpus = 0,
    memory: Memory = None,
    sees_scoring_files: SeesScoringFiles = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Run no solution. Only --queue then needs a cluster.")
    ] = False,
    output: options.Output = None,
) -> None:
    """Name what is wrong with a bundle, and run its solutions."""
    from codabench_operator.cli.check.command import check
    from codabench_operator.cli.plan import RunOptions

    site_queue = _site_queue(context, queue)
    how = RunOptions(
        image, time_limit, gpus, memory, sees_scoring_files, dialect, writable_datasets, site_queue
    )
    options.exit_unless(
        check(kubectl(context), bundle, _datasets(dataset), how, run=not dry_run, output=output)
    )


def rescore(
    context: typer.Context,
    bundle: BundlePath,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME", help="Earlier runs.", callback=options.each_without_kind),
    ] = None,
    selector: options.Selector = "",
    run: options.RunId = None,
    phase: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Name or number. The default is each run's own.")
    ] = None,
    task: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Name or index. The default is each run's own.")
    ] = None,
    image: Image = None,
    dataset: Datasets = None,
    time_limit: TimeLimit = None,
    memory: Memory = None,
    wait: Wait = True,
    output: Results = None,
) -> None:
    """Score kept predictions again with a bundle's scorer."""
    from codabench_operator.cli.plan import RunOptions
    from codabench_operator.cli.rescore.command import Request, rescore

    labels = options.labels(selector)
    if bool(names) == bool(labels):
        raise typer.BadParameter("give either names or --selector", param_hint="NAME")
    if run and len(names or ()) != 1:
        raise typer.BadParameter("it goes with exactly one name", param_hint="--run")
    how = RunOptions(image, time_limit, memory=memory)
    request = Request(bundle, names or (), labels, run, phase, task, _datasets(dataset), how)
    options.exit_unless(rescore(kubectl(context), request, wait=wait, output=output))
