"""Resumable download of a source's zip file from the gateway."""

import errno
import hashlib
import json
import time
from http.client import HTTPException, HTTPResponse, IncompleteRead
from pathlib import Path
from typing import BinaryIO

from codabench_operator.formats.unzip import UnzipLimits
from codabench_operator.protocol import DownloadError, SourceName
from codabench_operator.reasons import Failure, Fault, Reason, size_text, volume_full
from codabench_operator.runner.client import BLOCK, Gateway, Refused

_OK, _BAD_GATEWAY = 200, 502


class TransientFailure(Failure):
    """A failure that a new attempt may not repeat."""


class MissingSource(Failure):
    """A failure because the server has no file at a source's URL."""

    def __init__(self, source: SourceName, reason: Reason, message: str, *, fault: Fault) -> None:
        super().__init__(reason, message, fault=fault)
        self.source = source


def download(
    gateway: Gateway,
    source: SourceName,
    target: Path,
    *,
    what: str,
    sha256: str | None,
    limits: UnzipLimits,
    timeout: float,
) -> None:
    for _ in range(2):  # A second try distinguishes a damaged transfer from a wrong digest.
        with target.open("wb", buffering=0) as file:
            _Transfer(gateway, source, file, what, limits.size).complete(timeout)
        if not sha256:
            return
        actual = digest(target, "sha256")
        if actual == sha256.lower():
            return
    message = f"The checksum of {what} is wrong: its sha256 is {actual}, not {sha256}."
    raise Failure(Reason.DOWNLOAD_FAILED, message, fault=Fault.ORGANIZER)


def digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


class _Transfer:
    """One download into an open file. It retries until it has made no progress for `timeout` seconds."""

    def __init__(self, gateway: Gateway, source: SourceName, file: BinaryIO, what: str, limit: int) -> None:
        self._gateway, self._source, self._file, self._what, self._limit = gateway, source, file, what, limit
        self._validator = ""

    def complete(self, timeout: float) -> None:
        furthest = -1
        deadline = 0.0
        delay = 0.1
        while cause := self._try():
            if self._file.tell() > furthest:
                furthest = self._file.tell()
                deadline = time.monotonic() + timeout
                delay = 0.1
            if time.monotonic() > deadline:
                message = f"Could not download {self._what}, after trying for {timeout:g} s: {cause}"
                raise TransientFailure(Reason.DOWNLOAD_FAILED, message, fault=Fault.CLUSTER)
            time.sleep(delay)
            delay = min(delay * 2, 4)

    def _try(self) -> str | None:
        """Makes one request. Returns the cause of a transient error, or None when the file is complete."""
        # Without a validator, the rest might belong to another version of the file.
        resume = (
            {"Range": f"bytes={self._file.tell()}-", "If-Range": self._validator} if self._validator else {}
        )
        try:
            with self._gateway.open("GET", f"sources/{self._source}", headers=resume) as reply:
                self._receive(reply)
        except Refused as refused:
            if refused.status != _BAD_GATEWAY:
                raise
            refusal: DownloadError = json.loads(refused.body)
            if refusal["retry"] == "request":
                return refusal["message"]
            reason, fault = Reason(refusal["reason"]), Fault(refusal["fault"])
            message = f"Could not download {self._what}: {refusal['message']}"
            if refusal["missing"]:
                raise MissingSource(self._source, reason, message, fault=fault) from None
            kind = TransientFailure if refusal["retry"] == "attempt" else Failure
            raise kind(reason, message, fault=fault) from None
        except (OSError, HTTPException) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise volume_full(f"while {self._what} was being downloaded") from None
            return "the transfer broke off."
        return None

    def _receive(self, reply: HTTPResponse) -> None:
        if reply.status == _OK:
            self._file.seek(0)
            self._file.truncate()
            self._validator = reply.headers.get("validator", "")
        if self._file.tell() + (reply.length or 0) > self._limit:
            raise self._too_large()
        while block := reply.read1(BLOCK):
            while block:
                block = block[self._file.write(block) :]
            if self._file.tell() > self._limit:
                raise self._too_large()
        if reply.length:  # Reading in blocks does not report a short body.
            raise IncompleteRead(b"", reply.length)

    def _too_large(self) -> Failure:
        message = f"The zip of {self._what} does not fit in the disk allowance of {size_text(self._limit)}."
        return Failure(Reason.DISK_LIMIT_EXCEEDED, message)
