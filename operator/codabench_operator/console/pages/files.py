"""A run's files: its logs, its results page, the contents of its zips, and downloads."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from zipfile import BadZipFile, ZipFile

from flask import Blueprint, Response, jsonify, render_template
from werkzeug.exceptions import NotFound, UnprocessableEntity

from codabench_operator.console import links, log_window, results_page
from codabench_operator.console.context import argument, console, number
from codabench_operator.console.downloads import download
from codabench_operator.formats.text import decode
from codabench_operator.protocol import OUTPUT_FILES
from codabench_operator.views import log_choice

routes = Blueprint("files", __name__, url_prefix=f"/runs{links.RUN}")

PAGE, SCORING_OUTPUT = OUTPUT_FILES["detailedResults"], OUTPUT_FILES["scoringOutput"]
MAX_LISTED = 2000
CONTEXT_BYTES = 2048  # A window that shows a match starts this far before it.


def results_source(files: dict[str, int]) -> str:
    """Returns a text that changes whenever the results page would, and is empty if there is none."""
    return "-".join(str(files[name]) for name in (PAGE, SCORING_OUTPUT) if name in files)


@routes.get("/log")
def log(name: str, folder: str) -> Response:
    """Answers with a window of a log: at `offset`, at the next match of `find` from there, or at the end."""
    archive = console().site.archive
    path = links.archive_path(name, folder)
    sizes = archive.files(path)
    names = [file.path for file in log_choice.LogChoice().pick(sizes, {})]
    file = argument("file") or _most_telling(names)
    size = sizes.get(file, 0)
    match = None
    start = min(number("offset", max(size - log_window.SIZE, 0)), size)
    if size and (wanted := argument("find").encode()):
        match = log_window.find(archive.read(path, file, start, size), wanted, start)
        start = start if match is None else max(match - CONTEXT_BYTES, 0)
    end = min(start + log_window.SIZE, size)
    data = b"".join(archive.read(path, file, start, end)) if end > start else b""
    shown = log_window.window(data, start, is_last=end == size and not argument("follow"))
    choices = [*names, PAGE] if PAGE in sizes else names
    lead = log_window.window(data[: match - start], start, is_last=True).text if match else ""
    found = {"match": match, "lead": lead}  # The window's text has `lead` before the match.
    return jsonify(files=choices, file=file, size=size, span=log_window.SIZE, **found, **shown._asdict())


@routes.get("/results")
def results(name: str, folder: str) -> Response:
    archive = console().site.archive
    path = links.archive_path(name, folder)
    sizes = archive.files(path)
    with _scoring_output(path, sizes) as (file_names, read):
        if sizes.get(PAGE, 0) > results_page.MAX_PAGE:
            page = "<p>The page is too large to show. Its source is under Logs.</p>"
        elif PAGE in sizes:
            page = decode(b"".join(archive.read(path, PAGE, 0, sizes[PAGE])))
        else:
            page = "<p>The archive has no results page of this run.</p>"
        body = results_page.render(page, file_names, read)
    return Response(body, headers={"Content-Security-Policy": results_page.POLICY})


@routes.get("/contents")
def contents(name: str, folder: str) -> str:
    path = links.archive_path(name, folder)
    file, size = _chosen(path)
    try:
        with ZipFile(console().site.archive.open(path, file, size)) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    except BadZipFile:
        raise UnprocessableEntity(f"{file} is not a zip, or is damaged.") from None
    return render_template(
        "contents.html", name=name, path=path, file=file, entries=entries[:MAX_LISTED], total=len(entries)
    )


@routes.get("/download")
def save(name: str, folder: str) -> Response:
    path = links.archive_path(name, folder)
    file, size = _chosen(path)
    chunks = console().site.archive.read(path, file, 0, size)
    return download(f"{name}-{PurePosixPath(file).name}", chunks, size)


def _most_telling(names: list[str]) -> str:
    """Returns the last program's log, or the runner's if no program has written one."""
    return next((name for name in reversed(names) if not name.endswith(".log")), names[-1] if names else "")


def _chosen(path: str) -> tuple[str, int]:
    file = argument("file")
    sizes = console().site.archive.files(path)
    if file not in sizes:
        raise NotFound("The archive has no such file of this run.")
    return file, sizes[file]


@contextmanager
def _scoring_output(path: str, sizes: dict[str, int]) -> Iterator[tuple[list[str], results_page.ReadFile]]:
    """Yields the names in the scorer's zip, and a function that reads one of them."""
    if SCORING_OUTPUT not in sizes:
        yield [], lambda name, limit: None
        return
    with ZipFile(console().site.archive.open(path, SCORING_OUTPUT, sizes[SCORING_OUTPUT])) as archive:

        def read(name: str, limit: int) -> bytes | None:
            try:
                return archive.read(name) if archive.getinfo(name).file_size <= limit else None
            except (KeyError, BadZipFile, zlib.error):
                return None

        yield archive.namelist(), read
