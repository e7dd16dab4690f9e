"""The flags that choose runs or a period, which several commands share."""

import re
from typing import Annotated

import typer

from codabench_operator.admin_api.history import Period, RunFilter
from codabench_operator.api.status import Phase
from codabench_operator.cli import options
from codabench_operator.cli.flags import From
from codabench_operator.views import periods


def label_value(text: str | None) -> str | None:
    """Refuses an empty value too, which an unset shell variable gives and which must not mean everything."""
    if text is not None and not re.fullmatch(
        r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", text.strip(), re.ASCII
    ):
        raise typer.BadParameter(f"{text!r} is neither a name nor an id")
    return text and text.strip()


Since = Annotated[
    str | None, typer.Option(metavar="TIME", help="From this time on, such as 30d or 2030-01-31.")
]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Before this time.")]
Phases = Annotated[
    list[Phase] | None,
    typer.Option(
        "--phase", metavar="|".join(Phase), case_sensitive=False, help="Only this phase, repeatable."
    ),
]
QueueFlag = Annotated[str | None, typer.Option(metavar="TEXT", help="Only this queue.", callback=label_value)]
ParticipantFlag = Annotated[
    str | None, typer.Option(metavar="ID", help="Only this user id of Codabench's.", callback=label_value)
]
DatasetFlag = Annotated[
    str | None, typer.Option(metavar="NAME", help="Only runs on this site dataset.", callback=label_value)
]


def _phase_id(text: str | None) -> str | None:
    if text is not None and not re.fullmatch("[0-9]{1,18}", text.strip()):
        raise typer.BadParameter("give Codabench's number for the phase, which `list -o wide` shows")
    return text and str(int(text))


CodabenchPhase = Annotated[
    str | None, typer.Option(metavar="ID", help="Only this phase of Codabench's.", callback=_phase_id)
]


def period(since: Since = None, until: Until = None) -> Period:
    try:
        return periods.parse_period(since, until)
    except periods.BadPeriod as error:
        raise typer.BadParameter(str(error), param_hint=f"--{error.field}") from None


ChosenPeriod = Annotated[Period, From(period)]


def filter_without_dataset(
    span: ChosenPeriod,
    phase: Phases = None,
    queue: QueueFlag = None,
    participant: ParticipantFlag = None,
    codabench_phase: CodabenchPhase = None,
    selector: options.Selector = "",
) -> RunFilter:
    """Leaves out `--dataset`, by which `rerun` means the dataset to run on."""
    return RunFilter(
        **dict(span),
        phases=phase or [],
        queue=queue or "",
        participant=participant or "",
        codabench_phase=codabench_phase or "",
        labels=options.labels(selector),
    )


def _run_filter(
    chosen: Annotated[RunFilter, From(filter_without_dataset)], dataset: DatasetFlag = None
) -> RunFilter:
    return chosen.model_copy(update={"dataset": dataset or ""})


ChosenRuns = Annotated[RunFilter, From(_run_filter)]


def require_names_or_filter(names: list[str] | None, chosen: RunFilter) -> None:
    if bool(names) == any(value for _, value in chosen):
        raise typer.BadParameter("give either names or filters, such as --queue", param_hint="NAME")
