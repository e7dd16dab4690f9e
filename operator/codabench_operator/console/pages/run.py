"""The page of one run, and its cancellation."""

from flask import Blueprint, redirect, render_template
from werkzeug import Response

from codabench_operator.admin_api.history import Removal
from codabench_operator.client import runs
from codabench_operator.console import links
from codabench_operator.console.context import console, note
from codabench_operator.console.pages.files import results_source
from codabench_operator.views import run_facts
from codabench_operator.views.advice import ADVICE

routes = Blueprint("run", __name__, url_prefix=f"/runs{links.RUN}")


@routes.get("")
def show(name: str, folder: str) -> str:
    site = console().site
    run = site.run(links.archive_path(name, folder))
    status, files = run.submission.status, site.archive.files(run.path)
    removal = Removal() if run.live else site.archive.removal(run.path)
    return render_template(
        "run.html",
        run=run,
        submission=run.submission,
        status=status,
        advice=ADVICE.get(status.reason or ""),
        facts=run_facts.facts(run),
        programs=run_facts.programs(status),
        steps=run_facts.steps(run),
        files=files,
        results=results_source(files),
        absences=run_facts.absences(status, files),
        losses=run_facts.losses(removal),
        receipt=runs.receipt_entries(site.archive, run, each=False),
    )


@routes.post("/cancel")
def cancel(name: str, folder: str) -> Response:
    path = links.archive_path(name, folder)
    console().actions.cancel(console().site.live_run(path), note("message"))
    return redirect(links.run(".show", path), 303)
