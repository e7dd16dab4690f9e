"""The addresses of the console's pages, for templates and redirects."""

from typing import Any
from urllib.parse import urlencode

from flask import request, url_for

# A run's address has the two parts of its folder in the archive, so it stays the same once the run is gone.
RUN = "/<name>/<folder>"


def run(endpoint: str, path: str, **query: Any) -> str:
    _, name, folder = path.split("/")
    return url_for(endpoint, name=name, folder=folder, **query)


def archive_path(name: str, folder: str) -> str:
    return f"submissions/{name}/{folder}"


def changed(endpoint: str = "", **changes: object) -> str:
    """Returns this page's address, or another's, with the same query but for `changes`. None removes."""
    query = {key: value for key, value in (request.args.to_dict() | changes).items() if value}
    path = url_for(endpoint) if endpoint else request.script_root + request.path
    return f"{path}?{urlencode(query)}" if query else path
