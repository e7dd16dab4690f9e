"""The client for the gateway's archive, which stores the logs and outputs of runs."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import quote

import requests
from pydantic import ValidationError

from codabench_operator.api.base import Model
from codabench_operator.cli import terminal
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.protocol import ADMIN_PORT

RECONNECT_TIMEOUT = 90  # A gateway that drops out during a command gets this many seconds to come back.
_CONNECT_TIMEOUT, _TIMEOUT, _COPY_TIMEOUT = 30, 120, 1800
_CHUNK = 1 << 18


class ArchivedRun(Model):
    """The archive's summary of one run."""

    path: str
    name: str
    uid: str
    created: datetime
    labels: dict[str, str] | None = None
    phase: str
    reason: str | None = None
    node: str | None = None
    scores: dict[str, float] | None = None
    score_count: int | None = None
    completed: datetime | None = None


class Space(Model):
    """The archive's disk space and output quota, in bytes."""

    size: int
    free: int
    output_bytes: int
    output_quota: int


class ArchiveClient:
    """An HTTP client for the archive. Its port-forward opens on first use, and reopens if it breaks."""

    def __init__(self, kubectl: Kubectl) -> None:
        self._kubectl = kubectl
        self._tunnel = ExitStack()
        self._url: str | None = None
        self._broken_since: float | None = None
        self._session = loopback_session()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._disconnect()

    def runs(self, name: str | None = None) -> list[ArchivedRun]:
        """Lists the archived runs, oldest first."""
        query = "" if name is None else f"?name={quote(name, safe='')}"
        runs = []
        for run in self._json(f"/v1/runs{query}") or []:
            try:
                runs.append(ArchivedRun.model_validate(run))
            except ValidationError:
                terminal.note(f"The archive's record in {run['path']} cannot be read, and is left out.")
        return runs

    def files(self, run: str) -> dict[str, int]:
        """Returns the size of each file of a run."""
        return {file["path"]: file["size"] for file in self._json(f"/v1/files/{quote(run)}/") or []}

    def read(self, run: str, file: str, offset: int = 0) -> Iterator[bytes]:
        """Yields a file's bytes from `offset` to its current end. A missing file reads as empty."""
        while True:
            with self._request("GET", f"/v1/files/{quote(run)}/{quote(file)}?offset={offset}") as response:
                try:
                    for chunk in response.iter_content(_CHUNK) if response.ok else ():
                        offset += len(chunk)
                        self._broken_since = None
                        yield chunk
                except requests.RequestException:
                    self._recover()
                    continue
            self._broken_since = None
            return

    def space(self) -> Space:
        return Space.model_validate(self._json("/v1/archive"))

    def has_stored(self, sha256: str) -> bool:
        response = self._request("HEAD", f"/v1/stored/{sha256}", stream=False)
        return response.ok

    def store(self, sha256: str, file: Path, progress: Callable[[int], None]) -> None:
        with file.open("rb") as stream:
            body = _Upload(stream, file.stat().st_size, progress)
            _check(self._request("PUT", f"/v1/stored/{sha256}", body=body, stream=False))

    def store_predictions(self, run: str) -> str | None:
        """Has the gateway store a run's kept predictions as a zip. Returns its digest, if they were kept."""
        path = f"/v1/predictions/{quote(run)}"
        response = self._request("POST", path, stream=False, timeout=_COPY_TIMEOUT)
        return str(response.json()["sha256"]) if response.ok else None

    def _json(self, path: str) -> Any:
        response = self._request("GET", path, stream=False)
        return json.loads(response.content) if response.ok else None

    def _request(
        self,
        method: str,
        path: str,
        *,
        body: "_Upload | None" = None,
        stream: bool = True,
        timeout: int = _TIMEOUT,
    ) -> requests.Response:
        """Sends a request, and reconnects as needed. Raises CliError for any error status except 404."""
        while True:
            try:
                url = self._connect() + path
                response = self._session.request(
                    method, url, data=body, stream=stream, timeout=(_CONNECT_TIMEOUT, timeout)
                )
            except requests.RequestException:
                self._recover()
                continue
            if not stream:
                self._broken_since = None
            return response if response.status_code == 404 else _check(response)

    def _connect(self) -> str:
        while self._url is None:
            try:
                self._url = self._tunnel.enter_context(self._kubectl.forward("gateway", ADMIN_PORT))
            except CliError:
                if self._broken_since is None or time.monotonic() - self._broken_since > RECONNECT_TIMEOUT:
                    raise
                time.sleep(1)
        return self._url

    def _recover(self) -> None:
        self._disconnect()
        if self._broken_since is None:
            self._broken_since = time.monotonic()
        elif time.monotonic() - self._broken_since > RECONNECT_TIMEOUT:
            raise CliError("the connection to the gateway keeps breaking")
        else:
            time.sleep(1)

    def _disconnect(self) -> None:
        self._session.close()
        self._tunnel.close()
        self._url = None


class _Upload:
    """A request body of known length that restarts from the beginning each time it is sent."""

    def __init__(self, stream: IO[bytes], length: int, progress: Callable[[int], None]) -> None:
        self._stream, self._length, self._progress = stream, length, progress

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[bytes]:
        self._stream.seek(0)
        while chunk := self._stream.read(_CHUNK):
            yield chunk
            self._progress(self._stream.tell())


def loopback_session() -> requests.Session:
    session = requests.Session()
    session.trust_env = False  # A proxy from the environment could not reach the port-forward.
    return session


def _check(response: requests.Response) -> requests.Response:
    if not response.ok:
        raise CliError(f"the gateway answered {response.status_code}: {response.text[:2000].strip()}")
    return response
