"""The flags that choose runs or a period, which several commands share."""

import re
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from codabench_operator.cli import options

if TYPE_CHECKING:
    from codabench_operator.admin_api.history import Period, RunFilter


class PhaseChoice(StrEnum):
    """The values of `--phase`."""

    PENDING = "Pending"
    INGESTING = "Ingesting"
    AWAITING_SCORING = "AwaitingScoring"
    SCORING = "Scoring"
    AWAITING_APPROVAL = "AwaitingApproval"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    CANCELLED = "Cancelled"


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
    list[PhaseChoice] | None,
    typer.Option(
        "--phase", metavar="|".join(PhaseChoice), case_sensitive=False, help="Only this phase, repeatable."
    ),
]
Queue = Annotated[str | None, typer.Option(metavar="TEXT", help="Only this queue.", callback=label_value)]
Participant = Annotated[
    str | None, typer.Option(metavar="ID", help="Only this user id of Codabench's.", callback=label_value)
]
Dataset = Annotated[
    str | None, typer.Option(metavar="NAME", help="Only runs on this site dataset.", callback=label_value)
]


def _phase_id(text: str | None) -> str | None:
    if text is not None and not re.fullmatch("[0-9]{1,18}", text.strip()):
        raise typer.BadParameter("give Codabench's number for the phase, which `list -o wide` shows")
    return text and str(int(text))


CodabenchPhase = Annotated[
    str | None, typer.Option(metavar="ID", help="Only this phase of Codabench's.", callback=_phase_id)
]


def period(since: str | None, until: str | None) -> "Period":
    from codabench_operator.cli import periods

    try:
        return periods.parse_period(since, until)
    except periods.BadPeriod as error:
        raise typer.BadParameter(str(error), param_hint=f"--{error.field}") from None


def run_filter(
    since: str | None,
    until: str | None,
    phases: list[PhaseChoice] | None,
    queue: str | None,
    participant: str | None,
    selector: str,
    *,
    dataset: str | None,
    codabench_phase: str | None,
) -> "RunFilter":
    from codabench_operator.admin_api.history import RunFilter
    from codabench_operator.api.status import Phase

    return RunFilter(
        **dict(period(since, until)),
        phases=list(map(Phase, phases or ())),
        queue=queue or "",
        participant=participant or "",
        dataset=dataset or "",
        codabench_phase=codabench_phase or "",
        labels=options.labels(selector),
    )


def require_names_or_filter(names: list[str] | None, chosen: "RunFilter") -> None:
    if bool(names) == any(value for _, value in chosen):
        raise typer.BadParameter("give either names or filters, such as --queue", param_hint="NAME")
