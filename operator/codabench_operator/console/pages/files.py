"""A run's files: its logs, its results page, the contents of its zips, and downloads."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from zipfile import BadZipFile, ZipFile

from flask import Blueprint, Response, jsonify, render_template
from werkzeug.exceptions import NotFound, UnprocessableEntity

from codabench_operator.api.status import Status
from codabench_operator.client.runs import archived
from codabench_operator.console import links, log_window, results_page
from codabench_operator.console.context import argument, console, number
from codabench_operator.console.downloads import download
from codabench_operator.errors import RunNotFound
from codabench_operator.protocol import OUTPUT_FILES
from codabench_operator.reasons import size_text
from codabench_operator.views import log_choice, page_text

routes = Blueprint("files", __name__, url_prefix=f"/runs{links.RUN}")

PAGE, SCORING_OUTPUT = OUTPUT_FILES["detailedResults"], OUTPUT_FILES["scoringOutput"]
MAX_LISTED = 2000
CONTEXT_BYTES = 2048  # A window that shows a match starts this far before it.


def results_source(files: dict[str, int]) -> str:
    """Returns a text that changes whenever the results page would, and is empty if there is none."""
    return "-".join(str(files[name]) for name in (PAGE, SCORING_OUTPUT) if name in files)


@routes.get("/log")
def log(name: str, folder: str) -> Response:
    """Answers with a window of a log: at `offset`, up to `before`, at a match of `find`, or at the end."""
    site = console().site
    path = links.archive_path(name, folder)
    sizes = site.archive.files(path)
    logs = log_choice.LogChoice().pick(sizes, {})
    choices = [file.path for file in logs] + ([PAGE] if PAGE in sizes else [])
    file = argument("file") or log_choice.most_telling(logs, _status(path))
    size = sizes.get(file, 0)
    end = min(number("before", size), size)
    start = min(number("offset", max(end - log_window.SIZE, 0)), size)
    match = None
    wanted = argument("find").encode()
    if wanted and (found := _find(path, {it: sizes[it] for it in choices}, file, start, wanted)):
        file, match = found
        size = end = sizes[file]
        start = max(match - CONTEXT_BYTES, 0)
    end = min(start + log_window.SIZE, end)
    data = b"".join(site.archive.read(path, file, start, end)) if end > start else b""
    shown = log_window.window(data, start, is_last=end == size and not argument("follow"))
    lead = log_window.window(data[: match - start], start, is_last=True).text if match else ""
    return jsonify(
        files=[[it, f"{it} ({size_text(sizes[it])})"] for it in choices],
        file=file,
        size=size,
        span=log_window.SIZE,
        match=match,
        lead=lead,  # The window's text has this before the match.
        isStalled=bool(argument("follow")) and _has_stopped_growing(size),
        **shown._asdict(),
    )


def _status(path: str) -> Status:
    """Reads the archive's record, which is quicker than the API server and has each attempt."""
    with suppress(RunNotFound):
        return archived(console().site.archive, path).submission.status
    return Status()


def _find(path: str, sizes: dict[str, int], file: str, offset: int, wanted: bytes) -> tuple[str, int] | None:
    """Searches on from an offset in one file, through the others, and then the start of that one."""
    names = list(sizes)
    here = names.index(file) if file in names else 0
    for turn, name in enumerate([*names[here:], *names[: here + 1]]):
        start = 0 if turn else offset
        chunks = console().site.archive.read(path, name, start, sizes[name]) if start < sizes[name] else ()
        if (match := log_window.find(chunks, wanted, start)) is not None:
            return name, match
    return None


def _has_stopped_growing(size: int) -> bool:
    """The last quarter of a log that reaches its limit arrives only when the program ends."""
    return size >= console().log_limit - 2 * (console().log_limit // 8)


@routes.get("/results")
def results(name: str, folder: str) -> Response:
    archive = console().site.archive
    path = links.archive_path(name, folder)
    sizes = archive.files(path)
    with _scoring_output(path, sizes) as (file_names, read):
        if sizes.get(PAGE, 0) > page_text.MAX_PAGE:
            page = "<p>The page is too large to show. Its source is under Logs.</p>"
        elif PAGE in sizes:
            page = page_text.decode(b"".join(archive.read(path, PAGE, 0, sizes[PAGE])))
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
