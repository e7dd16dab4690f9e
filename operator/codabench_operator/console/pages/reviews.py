"""The review inbox, and the page on which a reviewer decides on one result."""

from typing import Any

from flask import Blueprint, jsonify, render_template, request, url_for
from werkzeug import Response
from werkzeug.exceptions import BadRequest, NotFound

from codabench_operator.admin_api.history import Page, RunSummary, Search
from codabench_operator.api.policy import Output
from codabench_operator.api.spec import WITHHOLDABLE, Approval
from codabench_operator.client.outgoing import Outgoing, hidden_kinds
from codabench_operator.console import links
from codabench_operator.console.context import argument, console, note
from codabench_operator.console.pages.files import results_source
from codabench_operator.console.pages.run_list import choices, run_filter
from codabench_operator.views import escapes, review, run_facts

routes = Blueprint("reviews", __name__, url_prefix="/reviews")


@routes.get("")
def inbox() -> str:
    is_held = argument("list") == "held"
    return render_template(
        "inbox.html",
        due=_due(held=is_held),
        is_held=is_held,
        decided=_just_decided(),
        chosen=_chosen(),
        choices=choices(),
    )


@routes.get(links.RUN)
def show(name: str, folder: str) -> str:
    site = console().site
    path = links.archive_path(name, folder)
    run = site.run(path)
    if not (run.live and run.submission.is_reviewable):
        return state(name, folder)
    due = _due(held=run.submission.has_held_files)
    files = site.archive.files(path)
    earlier, later = _neighbours(due, path)
    outgoing = _outgoing(name, path)
    pages = outgoing.pages()
    return render_template(
        "review.html",
        run=run,
        submission=run.submission,
        preview=outgoing.preview,
        facts=run_facts.facts(run),
        files=files,
        results=results_source(files),
        has_page=bool(pages),
        page_has_own_upload=any(it.output is Output.DETAILED_RESULTS for it in outgoing.preview.leaves),
        hidden=hidden_kinds(pages),
        undrawn=review.undrawn(pages),
        earlier=earlier,
        later=later,
        total=due.total,
        subject=review.subject(run.submission),
        chosen=_chosen(),
        decided=_just_decided(),
    )


@routes.get(f"{links.RUN}/state")
def state(name: str, folder: str) -> str:
    """Says whether the review is still open. An open review page asks this, which costs less than itself."""
    run = console().site.run(links.archive_path(name, folder))
    submission, closed = run.submission, ""
    if submission.spec.approval:
        closed = f"{name} was already {run_facts.decided(submission)}."
    elif not (run.live and submission.is_reviewable):
        closed = f"{name} is {run_facts.state(submission.status)}, and holds nothing for a review."
    return render_template("review_state.html", run=run, closed=closed)


@routes.get(f"{links.RUN}/pages")
def pages_as_text(name: str, folder: str) -> Response:
    pages = _outgoing(name, links.archive_path(name, folder)).pages()
    if not pages:
        raise NotFound("No page of this run would leave.")
    text = "\n".join(f"===== {where} =====\n{page.as_text()}" for where, page in pages.items())
    return Response(escapes.plain(text), mimetype="text/plain")


@routes.get(f"{links.RUN}/search")
def search(name: str, folder: str) -> str:
    if not (text := argument("text")):
        raise BadRequest("Give a text to search for.")
    found = _outgoing(name, links.archive_path(name, folder)).search(text)
    return render_template("parts/matches.html", found=found, text=text)


@routes.post(links.RUN)
def decide(name: str, folder: str) -> Response:
    """Answers with the address of the next page, so that a failure leaves this one as it is."""
    path = links.archive_path(name, folder)
    verdict = request.form["verdict"]
    if verdict not in tuple(Approval):
        raise BadRequest("The verdict must be Approved or Rejected.")
    withhold = set(request.form.getlist("offered")) - set(request.form.getlist("release"))
    if not withhold <= set(WITHHOLDABLE):
        raise BadRequest("There is no such output.")
    submission, is_approved = console().site.live_run(path), verdict == Approval.APPROVED
    if is_approved and note("message"):
        raise BadRequest("Only a rejection sends the message. Remove it, or move it to the comment.")
    earlier, later = _neighbours(_due(held=submission.has_held_files), path)
    console().actions.decide(
        submission,
        Approval(verdict),
        comment=note("comment"),
        message=note("message"),
        withhold=sorted(withhold) if is_approved else (),
    )
    query: dict[str, Any] = {"decided": name, "verdict": verdict, **_chosen()}
    if following := later or earlier:
        return jsonify(next=links.run(".show", following[0].path, **query))
    return jsonify(next=url_for(".inbox", list="held" if submission.has_held_files else None, **query))


def _outgoing(name: str, path: str) -> Outgoing:
    site = console().site
    return Outgoing(site.archive, path, site.preview(name))


def _chosen() -> dict[str, str]:
    """Returns the inbox's filters, which a reviewer keeps while going from one result to the next."""
    return {key: value for key in ("queue", "dataset", "codabench_phase") if (value := argument(key))}


def _due(*, held: bool) -> Page:
    chosen = run_filter()
    chosen.state = "held" if held else "review"
    due = console().site.search(Search(filter=chosen, ascending=True))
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
