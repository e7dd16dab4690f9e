"""Responses that a browser saves, and never shows."""

from collections.abc import Iterable, Sequence

from flask import Response

from codabench_operator.views.tables import Cell, csv_text


def download(name: str, chunks: Iterable[bytes], size: int | None = None) -> Response:
    response = Response(chunks, mimetype="application/octet-stream")
    response.headers.set("Content-Disposition", "attachment", filename=name)
    if size is not None:  # The length tells the browser when a download was cut short.
        response.content_length = size
    return response


def csv_download(name: str, rows: Iterable[Sequence[Cell]]) -> Response:
    return download(name, (csv_text([row]).encode() for row in rows))
