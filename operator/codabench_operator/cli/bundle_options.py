"""The arguments and flags of the commands that take a bundle."""

import os
from pathlib import Path
from typing import Annotated

import typer

from codabench_operator.api.spec import Dialect, WritableDatasets
from codabench_operator.bundle.plan import RunOptions
from codabench_operator.bundle.task_datasets import SiteQueue
from codabench_operator.cli import options
from codabench_operator.cli.filters import label_value
from codabench_operator.cli.flags import From
from codabench_operator.client.queries import SiteClient


def _datasets(
    dataset: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=PATH", help="A zip or folder for a dataset's key, repeatable."),
    ] = None,
) -> dict[str, Path]:
    found = {}
    for pair in dataset or ():
        key, _, name = pair.partition("=")
        path = os.path.expanduser(name)  # A shell leaves a tilde after `=` alone.
        if not key or not name:
            raise typer.BadParameter(f"{pair!r} is not KEY=PATH", param_hint="--dataset")
        if not os.path.exists(path):
            raise typer.BadParameter(f"{name!r} does not exist", param_hint="--dataset")
        found[key.strip()] = Path(path)
    return found


BundlePath = Annotated[
    Path, typer.Argument(metavar="BUNDLE", exists=True, help="A competition: zip or folder.")
]
Datasets = Annotated[dict[str, Path], From(_datasets)]
TimeLimitFlag = Annotated[int | None, typer.Option(min=1, metavar="SECONDS", help="Instead of the phase's.")]
Memory = Annotated[
    str | None,
    typer.Option(metavar="SIZE", help="Each program's limit, such as 16Gi.", callback=options.quantity),
]


def _run_options(
    kubectl: options.Cluster,
    image: options.ImageFlag = None,
    queue: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT", help="Use this queue's datasets, policy and resources.", callback=label_value
        ),
    ] = None,
    dialect: Annotated[
        Dialect, options.choice(among=Dialect, help="The worker to behave like: up to v1.26, or later.")
    ] = Dialect.NEWER,
    writable_datasets: Annotated[
        WritableDatasets | None,
        typer.Option(
            metavar="|".join(WritableDatasets).lower(),
            case_sensitive=False,
            help="Which datasets programs may change. The default is the site's.",
        ),
    ] = None,
    time_limit: TimeLimitFlag = None,
    gpus: Annotated[
        int, typer.Option(min=0, metavar="N", show_default=False, help="NVIDIA GPUs for ingestion.")
    ] = 0,
    memory: Memory = None,
    sees_scoring_files: Annotated[
        bool,
        typer.Option("--sees-scoring-files", help="Show the reference data to an ingestion during scoring."),
    ] = False,
) -> RunOptions:
    with SiteClient(kubectl) as site:
        site_queue = SiteQueue(queue, site.settings(queue)) if queue else None
    return RunOptions(
        image=image,
        time_limit=time_limit,
        gpus=gpus,
        memory=memory,
        sees_scoring_files=sees_scoring_files,
        dialect=dialect,
        writable_datasets=writable_datasets,
        queue=site_queue,
    )


ChosenRunOptions = Annotated[RunOptions, From(_run_options)]
