"""The review inbox, and the page on which a reviewer decides on one result."""

from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug import Response
from werkzeug.exceptions import BadRequest

from codabench_operator.admin_api.history import Page, RunSummary, Search
from codabench_operator.api.spec import Approval
from codabench_operator.console import links
from codabench_operator.console.context import argument, console, note
from codabench_operator.console.pages.files import results_source
from codabench_operator.console.pages.run_list import run_filter
from codabench_operator.views import review, run_facts

routes = Blueprint("reviews", __name__, url_prefix="/reviews")


@routes.get("")
def inbox() -> str:
    return render_template("inbox.html", due=_due(), decided=_just_decided(), chosen=_chosen())


@routes.get(links.RUN)
def show(name: str, folder: str) -> str | Response:
    site = console().site
    path = links.archive_path(name, folder)
    run = site.run(path)
    if not (run.live and run.submission.awaits_review):
        return redirect(links.run("run.show", path))
    due = _due()
    files = site.archive.files(path)
    earlier, later = _neighbours(due, path)
    return render_template(
        "review.html",
        run=run,
        submission=run.submission,
        preview=site.preview(name),
        facts=run_facts.facts(run),
        files=files,
        results=results_source(files),
        earlier=earlier,
        later=later,
        total=due.total,
        subject=review.subject(run.submission),
        chosen=_chosen(),
        decided=_just_decided(),
    )


@routes.post(links.RUN)
def decide(name: str, folder: str) -> Response:
    path = links.archive_path(name, folder)
    verdict = request.form["verdict"]
    if verdict not in tuple(Approval):
        raise BadRequest("The verdict must be Approved or Rejected.")
    earlier, later = _neighbours(_due(), path)
    console().actions.decide(console().site.live_run(path), Approval(verdict), note("comment"))
    query: dict[str, Any] = {"decided": name, "verdict": verdict, **_chosen()}
    if following := later or earlier:
        return redirect(links.run(".show", following[0].path, **query), 303)
    return redirect(url_for(".inbox", **query), 303)


def _chosen() -> dict[str, str]:
    """Returns the inbox's filters, which a reviewer keeps while going from one result to the next."""
    return {key: value for key in ("queue", "dataset", "codabench_phase") if (value := argument(key))}


def _due() -> Page:
    due = console().site.search(Search(filter=run_filter(), reviews_due=True, ascending=True))
    # Creation times have whole seconds. Within one, the order must stay the same from page to page.
    due.runs.sort(key=lambda run: (run.created, len(run.name), run.name))
    return due


def _neighbours(due: Page, path: str) -> tuple[list[RunSummary], list[RunSummary]]:
    """Returns the reviews that are due before this one, and those after it."""
    index = next((index for index, run in enumerate(due.runs) if run.path == path), len(due.runs))
    return due.runs[:index], due.runs[index + 1 :]


def _just_decided() -> str:
    name, verdict = argument("decided"), argument("verdict")
    return f"{name} was {verdict.lower()}." if name and verdict in tuple(Approval) else ""
