"""Puts the console's pages together, with their templates and their error pages."""

from contextlib import suppress

from flask import Flask, Response, current_app, render_template, request
from jinja2 import StrictUndefined
from markupsafe import Markup
from werkzeug.exceptions import HTTPException

from codabench_operator.admin_api.history import RunFilter, Search
from codabench_operator.api.base import now
from codabench_operator.console import links
from codabench_operator.console.context import Console, console
from codabench_operator.console.guard import HEADERS
from codabench_operator.console.pages import files, overview, rankings, reports, reviews, run, run_list
from codabench_operator.errors import CliError, Forbidden, RunNotFound
from codabench_operator.protocol import MAX_NOTE
from codabench_operator.reasons import size_text
from codabench_operator.views import escapes, figures


def create_app(shared: Console) -> Flask:
    app = Flask(__name__)
    app.extensions["console"] = shared
    app.config.update(MAX_CONTENT_LENGTH=1 << 16)
    app.jinja_options = {
        "undefined": StrictUndefined,
        "finalize": _as_text,
        "trim_blocks": True,
        "lstrip_blocks": True,
    }
    app.jinja_env.filters.update(
        age=lambda time: figures.age((now() - time).total_seconds()),
        duration=figures.duration,
        moment=figures.moment,
        scores=figures.scores,
        score="{:.12g}".format,
        size=size_text,
        thousands="{:,}".format,
    )
    app.jinja_env.globals.update(
        console=shared, links=links, reviews_due=_reviews_due, now=now, MAX_NOTE=MAX_NOTE
    )
    for page in (overview, run_list, run, files, rankings, reviews, reports):
        app.register_blueprint(page.routes)
    app.register_error_handler(Exception, _error_page)
    app.after_request(_add_headers)
    return app


def _as_text(value: object) -> object:
    """Spells out the characters that could reorder or hide the text around them. Jinja then escapes it."""
    if value is None:
        return ""
    return escapes.plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _reviews_due() -> int:
    with suppress(CliError):
        return console().site.search(Search(filter=RunFilter(state="review"), limit=0)).total
    return 0


def _add_headers(response: Response) -> Response:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _error_page(error: Exception) -> tuple[str, int]:
    match error:
        case HTTPException():
            status, message = error.code or 500, error.description
        case Forbidden():
            status = 403
            message = str(error)
        case RunNotFound():
            status = 404
            message = str(error)
        case CliError():
            status = 503 if request.method == "GET" else 409
            message = str(error)
        case _:
            status = 500
            message = f"Unexpected {type(error).__name__}: {error}"
            current_app.logger.error("%s", escapes.hanging(escapes.plain(message)))
    return render_template("error.html", status=status, message=message), status
