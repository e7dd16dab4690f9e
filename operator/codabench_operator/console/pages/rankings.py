"""The rankings: each participant's best run, for each dataset, phase and competition."""

from flask import Blueprint, Response, render_template

from codabench_operator.admin_api.history import Board, Page, Search
from codabench_operator.console.context import argument, console
from codabench_operator.console.downloads import csv_download
from codabench_operator.console.pages.run_list import score_columns
from codabench_operator.views import listing

routes = Blueprint("rankings", __name__)

ROWS = 200


@routes.get("/rankings")
def index() -> str:
    return render_template("rankings.html", boards=[it for it in console().site.boards() if it.runs])


@routes.get("/ranking")
def show() -> str:
    search, page = _ranking(ROWS)
    keys = listing.score_keys(page.runs)
    return render_template(
        "ranking.html",
        search=search,
        page=page,
        keys=keys,
        columns=score_columns(keys, search.score),
        listing=listing,
    )


@routes.get("/ranking.csv")
def as_csv() -> Response:
    titles, *rows = listing.rows(_ranking(None)[1].runs)
    return csv_download(
        "ranking.csv", [["RANK", *titles], *([rank, *row] for rank, row in enumerate(rows, 1))]
    )


def _ranking(limit: int | None) -> tuple[Search, Page]:
    """Without a choice, the first score of the newest run ranks, with the highest first."""
    site = console().site
    board = Board(
        queue=argument("queue"),
        codabench_phase=argument("codabench_phase"),
        dataset=argument("dataset"),
        competition=argument("competition"),
    )
    newest = site.search(Search(board=board, limit=1)).runs
    key = argument("sort") or next(iter(listing.score_keys(newest)), "")
    search = Search(board=board, score=key, ascending=argument("order") == "asc")
    return search, site.every_page(search, limit)
