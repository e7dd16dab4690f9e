"""The list of runs, whose filters, order and page are in its address."""

import math
from typing import get_args

from flask import Blueprint, Response, render_template
from werkzeug.exceptions import BadRequest

from codabench_operator.admin_api.history import MAX_PAGE, RunFilter, Search
from codabench_operator.api import names
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import WorkState
from codabench_operator.console.context import argument, console, number, period
from codabench_operator.console.downloads import csv_download
from codabench_operator.views import listing

routes = Blueprint("runs", __name__)

PAGE = 50
SCORE_COLUMNS = 3
STATES = {"": "Any", "running": "Running", "waiting": "Waiting", **{it.value: it.value for it in Phase}}


@routes.get("/runs")
def show() -> str:
    site = console().site
    page_number = max(number("page", 1), 1)
    search = _search()
    search.offset, search.limit = min((page_number - 1) * PAGE, 1 << 40), PAGE
    page = site.search(search)
    site.add_places(page.runs)
    keys = listing.score_keys(page.runs)
    return render_template(
        "runs.html",
        page=page,
        search=search,
        page_number=page_number,
        pages=max(math.ceil(page.total / PAGE), 1),
        keys=keys,
        columns=score_columns(keys, search.score),
        phases=STATES,
        choices=choices(),
        listing=listing,
    )


@routes.get("/runs.csv")
def as_csv() -> Response:
    return csv_download("runs.csv", listing.rows(console().site.every_page(_search()).runs))


def score_columns(keys: list[str], sorted_by: str) -> list[str]:
    if sorted_by in keys[SCORE_COLUMNS:]:
        return [sorted_by, *keys[: SCORE_COLUMNS - 1]]
    return keys[:SCORE_COLUMNS]


def choices() -> dict[str, list[str]]:
    """Returns the values that each filter's field offers."""
    boards = console().site.boards()
    fields = ("queue", "dataset", "codabench_phase", "competition")
    return {field: sorted({getattr(board, field) for board in boards} - {""}) for field in fields}


def run_filter() -> RunFilter:
    """The field `phase` takes a state such as `running` too, since one list offers both."""
    chosen = argument("phase")
    state = next((it for it in get_args(WorkState) if it == chosen), None)
    try:
        phases = [] if state else [Phase(phase) for phase in chosen.split(",") if phase]
    except ValueError:
        raise BadRequest(f"The phase must be one of {', '.join(Phase)}.") from None
    competition = argument("competition")
    return RunFilter(
        **dict(period()),
        name_part=argument("name").lower(),
        phases=phases,
        state=state,
        queue=argument("queue"),
        participant=argument("participant"),
        dataset=argument("dataset"),
        codabench_phase=argument("codabench_phase"),
        labels={names.COMPETITION_LABEL: competition} if competition else {},
    )


def _search() -> Search:
    search = Search(filter=run_filter(), score=argument("sort"), ascending=argument("order") == "asc")
    if search.filter.state == "waiting" and not search.score:
        search.first = console().site.line()[:MAX_PAGE]
    return search
