"""The overview of the site, and its pause."""

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug import Response

from codabench_operator.admin_api.history import RunFilter, Search
from codabench_operator.api.base import now
from codabench_operator.console import charts
from codabench_operator.console.context import argument, closed_period, console, note
from codabench_operator.views.site_status import connection, order_text, remarks

routes = Blueprint("overview", __name__)

ROWS = 8
RANGES = {"1h": "Hour", "24h": "Day", "7d": "Week", "30d": "Month"}
DEFAULT_RANGE = "24h"


@routes.get("/")
def show() -> str:
    site = console().site
    period = closed_period(DEFAULT_RANGE, now())
    running = site.search(Search(filter=RunFilter(state="running"), ascending=True, limit=ROWS))
    in_line = Search(filter=RunFilter(state="waiting"), first=site.line()[:ROWS], ascending=True, limit=ROWS)
    waiting = site.search(in_line)
    site.add_places(waiting.runs)
    trend = site.trend(period)
    return render_template(
        "overview.html",
        status=site.status(),
        running=running,
        waiting=waiting,
        outcomes=charts.outcomes(trend),
        waits=charts.waits(trend),
        ranges=RANGES,
        since=argument("since", DEFAULT_RANGE),
        connection=connection,
        order_text=order_text,
        remarks=remarks,
    )


@routes.post("/pause")
def pause() -> Response:
    console().actions.pause(request.form["queue"], note("message"))
    return redirect(url_for(".show"), 303)


@routes.post("/resume")
def resume() -> Response:
    console().actions.resume(request.form["queue"])
    return redirect(url_for(".show"), 303)
