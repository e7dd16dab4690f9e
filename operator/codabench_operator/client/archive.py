"""The client for the gateway's archive, which stores the logs and outputs of runs."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import requests

from codabench_operator.admin_api.audit import Head
from codabench_operator.admin_api.history import Removal, Restored, RunSummary, Space
from codabench_operator.api.receipt import ReceiptEntry
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.client.tunnel import RECONNECT_TIMEOUT, Tunnel
from codabench_operator.errors import CliError
from codabench_operator.protocol import REMOVED

_COPY_TIMEOUT = 1800
_CHUNK = 1 << 18


class ArchiveClient(Tunnel):
    """Reads and writes the archive's files."""

    def __init__(self, kubectl: Kubectl, patience: float = RECONNECT_TIMEOUT) -> None:
        super().__init__(kubectl, "gateway", patience)

    def names(self) -> list[str]:
        return list(self.json("/v1/names") or ())

    def runs(self, name: str) -> list[RunSummary]:
        """Lists the archived runs of one name, oldest first. It works while the index is being built."""
        return [RunSummary.model_validate(run) for run in self.json(f"/v1/runs/{quote(name, safe='')}") or ()]

    def files(self, run: str) -> dict[str, int]:
        """Returns the size of each file of a run."""
        return {file["path"]: file["size"] for file in self.json(f"/v1/files/{quote(run)}/") or []}

    def read(self, run: str, file: str, offset: int = 0, end: int = 1 << 60) -> Iterator[bytes]:
        """Yields a file's bytes from `offset` to `end` or its current end. A missing file reads as empty."""
        while True:
            path = f"/v1/files/{quote(run)}/{quote(file)}?offset={offset}&limit={end - offset}"
            with self.request("GET", path, stream=True) as response:
                try:
                    for chunk in response.iter_content(_CHUNK) if response.ok else ():
                        offset += len(chunk)
                        self._broken_since = None
                        yield chunk
                except requests.RequestException:
                    self._recover(self._url)
                    continue
            self._broken_since = None
            return

    def open(self, run: str, file: str, size: int) -> IO[bytes]:
        """Opens a file for seeking, so that parts of a large zip can be read without downloading it."""
        return io.BufferedReader(_RemoteFile(partial(self.read, run, file), size), _CHUNK)

    def removal(self, run: str) -> Removal:
        return Removal.model_validate_json(b"".join(self.read(run, REMOVED)) or "{}")

    def receipt(self, run: str) -> list[ReceiptEntry]:
        return [ReceiptEntry.model_validate(it) for it in self.json(f"/v1/receipts/{quote(run)}") or ()]

    def await_stop(self, names: list[str]) -> None:
        """Returns once the gateway has broken off the uploads of these cancelled or erased Submissions."""
        self.json("/v1/stops", names)

    def space(self) -> Space:
        return Space.model_validate(self.json("/v1/archive"))

    def has_stored(self, sha256: str) -> bool:
        return self.request("HEAD", f"/v1/stored/{sha256}").ok

    def store(self, sha256: str, file: Path, progress: Callable[[int], None]) -> None:
        with file.open("rb") as stream:
            self._check(self.request("PUT", f"/v1/stored/{sha256}", body=_Upload(stream, progress)))

    def store_predictions(self, run: str) -> str | None:
        """Has the gateway store a run's kept predictions as a zip. Returns its digest, if they were kept."""
        response = self.request("POST", f"/v1/predictions/{quote(run)}", timeout=_COPY_TIMEOUT)
        if not response.ok:
            return None
        if why := response.json().get("inexact"):
            name = run.split("/")[1]
            raise CliError(
                f"the kept predictions of {name} are not all that was scored, so rerun it instead. {why}"
            )
        return str(response.json()["sha256"])

    def erase(self, runs: list[str]) -> Head:
        response = self.request("POST", "/v1/erasures", json=runs, timeout=None)
        return Head.model_validate(self._check(response).json())

    def backup(self, sink: IO[bytes], progress: Callable[[int], None]) -> Head:
        """Writes a backup, and returns the head of the audit log in it."""
        with self._check(self.request("GET", "/v1/backup", stream=True)) as response:
            try:
                for chunk in response.iter_content(_CHUNK):
                    sink.write(chunk)
                    progress(sink.tell())
            except requests.RequestException:
                raise CliError("the connection to the gateway broke. Start the backup again.") from None
        return Head.model_validate_json(response.headers["Audit-Head"])

    def restore(self, file: Path, progress: Callable[[int], None]) -> Restored:
        with file.open("rb") as stream:
            response = self.request("PUT", "/v1/backup", body=_Upload(stream, progress), timeout=None)
        return Restored.model_validate(self._check(response).json())


class _RemoteFile(io.RawIOBase):
    """A file of known size, each read of which is one request."""

    def __init__(self, read: Callable[[int, int], Iterator[bytes]], size: int) -> None:
        self._read, self._size, self._position = read, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        self._position = max(origin + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = b"".join(self._read(self._position, self._position + len(buffer)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class _Upload:
    """A request body of known length that restarts from the beginning each time it is sent."""

    def __init__(self, stream: IO[bytes], progress: Callable[[int], None]) -> None:
        self._stream = stream
        self._length = stream.seek(0, 2)
        self._progress = progress

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[bytes]:
        self._stream.seek(0)
        while chunk := self._stream.read(_CHUNK):
            yield chunk
            self._progress(self._stream.tell())
