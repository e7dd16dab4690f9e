"""The page of one run, and its cancellation."""

from flask import Blueprint, redirect, render_template
from werkzeug import Response

from codabench_operator.admin_api.history import Removal
from codabench_operator.cli import describe, outputs, receipt, runs
from codabench_operator.cli.console import links
from codabench_operator.cli.console.advice import ADVICE
from codabench_operator.cli.console.context import console, note
from codabench_operator.cli.console.pages.files import results_source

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
        facts=describe.facts(run),
        programs=describe.programs(status),
        steps=describe.steps(run),
        files=files,
        results=results_source(files),
        absences=outputs.absences(status, files),
        losses=runs.losses(removal),
        receipt=receipt.entries(site.archive, run, each=False),
    )


@routes.post("/cancel")
def cancel(name: str, folder: str) -> Response:
    path = links.archive_path(name, folder)
    console().actions.cancel(console().site.live_run(path), note("message"))
    return redirect(links.run(".show", path), 303)
