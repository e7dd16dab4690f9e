"""The list of runs, whose filters, order and page are in its address."""

import math

from flask import Blueprint, Response, render_template
from werkzeug.exceptions import BadRequest

from codabench_operator.admin_api.history import RunFilter, Search
from codabench_operator.api.status import Phase
from codabench_operator.console.context import argument, console, number, period
from codabench_operator.console.downloads import csv_download
from codabench_operator.views import listing

routes = Blueprint("runs", __name__)

PAGE = 50
SCORE_COLUMNS = 3
RUNNING = [Phase.INGESTING, Phase.AWAITING_SCORING, Phase.SCORING]


@routes.get("/runs")
def show() -> str:
    site = console().site
    page_number = max(number("page", 1), 1)
    sort = argument("sort")
    search = Search(
        filter=run_filter(),
        score=sort,
        ascending=argument("order") == "asc",
        offset=min((page_number - 1) * PAGE, 1 << 40),
        limit=PAGE,
    )
    page = site.search(search)
    site.add_places(page.runs)
    keys = listing.score_keys(page.runs)
    columns = keys[:SCORE_COLUMNS]
    if sort and sort not in columns:
        columns = [sort, *columns[: SCORE_COLUMNS - 1]]
    return render_template(
        "runs.html",
        page=page,
        search=search,
        page_number=page_number,
        pages=max(math.ceil(page.total / PAGE), 1),
        keys=keys,
        columns=columns,
        phases={"": "Any", ",".join(RUNNING): "Running", **{phase.value: phase.value for phase in Phase}},
        whereabouts=listing.whereabouts,
    )


@routes.get("/runs.csv")
def as_csv() -> Response:
    return csv_download("runs.csv", listing.rows(console().site.runs(run_filter()).runs))


def run_filter() -> RunFilter:
    try:
        phases = [Phase(phase) for phase in argument("phase").split(",") if phase]
    except ValueError:
        raise BadRequest(f"The phase must be one of {', '.join(Phase)}.") from None
    return RunFilter(
        **dict(period()),
        name_part=argument("name").lower(),
        phases=phases,
        queue=argument("queue"),
        participant=argument("participant"),
        dataset=argument("dataset"),
        codabench_phase=argument("codabench_phase"),
    )
