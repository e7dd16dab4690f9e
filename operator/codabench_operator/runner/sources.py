"""Fetching a stage's sources (programs, data and the submission) into the folders that programs mount."""

import os
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from codabench_operator import protocol
from codabench_operator.formats import placeholder, unzip
from codabench_operator.protocol import Plan, SourceName
from codabench_operator.reasons import (
    OUT_OF_MEMORY,
    Failure,
    FailureHint,
    Fault,
    Note,
    Reason,
    quoted,
    size_text,
)
from codabench_operator.runner.cache import CacheEntry, room
from codabench_operator.runner.client import Gateway
from codabench_operator.runner.download import TransientFailure, digest, download
from codabench_operator.runner.offer import offer
from codabench_operator.safefs import trees
from codabench_operator.safefs.mirror import mirror
from codabench_operator.safefs.walk import walk

WHAT: dict[SourceName, str] = {
    "submission": "the submission",
    "predictions": "the predictions",
    "ingestionProgram": "the ingestion program",
    "inputData": "the input data",
    "scoringProgram": "the scoring program",
    "referenceData": "the reference data",
    "models": "the fetched models",
    "packages": "the installed packages",
}
# Input data and predictions often have a single top folder on purpose, so nobody is blamed for theirs.
_OWNERS: dict[SourceName, Fault] = {"submission": Fault.PARTICIPANT, "referenceData": Fault.ORGANIZER}
_PROGRAMS = ("ingestionProgram", "scoringProgram")
_DATASETS = ("inputData", "referenceData")


def source_path(plan: Plan, folder: Path, name: SourceName) -> Path:
    """Returns where the attempt with this folder has a source."""
    source = plan["sources"].get(name)
    if source and source["cached"] and not source["writable"]:
        return CacheEntry(Path(protocol.CACHE, name)).data
    if source and not source["copy"]:
        return Path(protocol.CLAIMS, name)
    if name == "predictions" and plan["takes_entry"]:  # The folder `output` is then the scorer's.
        return folder / name
    return folder / protocol.FOLDERS[name]


class Sources:
    """The fetcher of one attempt's sources. It also collects the notes and hints about them."""

    def __init__(self, gateway: Gateway, plan: Plan, folder: Path) -> None:
        self._gateway, self._plan, self._folder = gateway, plan, folder
        self.notes: list[Note] = []
        self.hints: list[Note] = []
        self.cache_hits: list[SourceName] = []
        self.submission_md5: str | None = None
        self.copies: list[Path] = []

    def fetch(self, names: Iterable[SourceName]) -> None:
        """Fetches sources in parallel, and raises the first failure without waiting for the rest."""
        pool = ThreadPoolExecutor(max_workers=len(WHAT))
        fetches = {pool.submit(self._fetch, name): name for name in names}
        pool.shutdown(wait=False)
        for fetch in as_completed(fetches):
            error = fetch.exception()
            if isinstance(error, Failure) and not error.fault:
                error.fault = Fault.PARTICIPANT if fetches[fetch] == "submission" else Fault.ORGANIZER
            # A download may run out of memory because of another source's zip, which then reports it.
            if not isinstance(error, OUT_OF_MEMORY):
                fetch.result()
        for fetch in fetches:
            fetch.result()

    def copy(self, name: SourceName, original: Path, target: Path) -> None:
        """Makes a writable copy, whose size is not held against the disk allowance."""
        try:
            mirror(original, target, mounted_at=str(original), link=False)
        except Failure as failure:
            message = (
                f"The workspace has no room for a writable copy of {WHAT[name]}. Raise workspaceSize, or "
                "set writableDatasets: Never."
            )
            raise Failure(failure.reason, message, fault=Fault.CLUSTER) from None
        self.copies.append(target)

    def _fetch(self, name: SourceName) -> None:
        source = self._plan["sources"][name]
        target = source_path(self._plan, self._folder, name)
        what = WHAT[name]
        if source["cached"]:
            cached = self._use_cache(name)
            if source["writable"]:
                self.copy(name, cached, target)
        elif source["copy"]:
            target.mkdir(exist_ok=True)
            if source["files"] is not None:
                unzip.write_files(source["files"], target, what=what)
            elif source["claim"]:
                claim = Path(protocol.CLAIMS, name)
                self.notes += mirror(claim, target, mounted_at=str(claim), link=False)
            else:
                self._unpack(name, self._folder / f"{name}.zip", target)
        elif name == "submission":
            trees.check_links(target, what=what)
        else:
            return  # Only the program mounts the site's own data.
        if name in protocol.SETUP_PARTS:
            self.copies.append(target)
            return
        if source["refuse_placeholder"]:
            _refuse_placeholder(target, what)
        if name in _DATASETS and not any(trees.top_level(target)):
            self.hints.append(FailureHint(f"There are no files in {what}.", fault=Fault.ORGANIZER))
        if name not in _PROGRAMS and (folder := trees.sole_folder(target)):
            message = f"All of {what} is inside one folder: if that was not meant, zip the folder's contents."
            self.hints.append(
                FailureHint(message, f"The folder is {quoted(folder)}.", fault=_OWNERS.get(name))
            )

    def _use_cache(self, name: SourceName) -> Path:
        """Returns the dataset's folder in the cache. If that fails, the next attempt does without it."""
        entry = CacheEntry(Path(protocol.CACHE, name))
        try:
            if entry.use(lambda: self._unpack(name, entry.download, entry.data)):
                self.cache_hits.append(name)
        except OSError as error:
            why = f"It cannot be written: {error.strerror}."
        except Failure as failure:
            if failure.reason is not Reason.DISK_LIMIT_EXCEEDED:
                raise
            why = f"It has no room for {WHAT[name]}."
        else:
            return entry.data
        raise TransientFailure(Reason.STORAGE_UNAVAILABLE, why, fault=Fault.CLUSTER)

    def _limits(self, name: SourceName) -> unzip.UnzipLimits:
        """Returns how much may be written for a source, which in the cache depends on the free space."""
        plan, size = self._plan, self._plan["disk_limit"]
        if plan["sources"][name]["cached"]:
            size = min(size, max(0, room(Path(protocol.CACHE, name), plan["cache_min_free_percent"])))
        return unzip.UnzipLimits(size=size, entries=plan["entry_limit"])

    def _unpack(self, name: SourceName, zip_path: Path, target: Path) -> int:
        plan, what = self._plan, WHAT[name]
        sha256 = plan["sources"][name]["sha256"]
        timeout = plan["download_timeout"]
        deadline = time.monotonic() + timeout
        while True:
            download(
                self._gateway,
                name,
                zip_path,
                what=what,
                sha256=sha256,
                limits=self._limits(name),
                timeout=timeout,
            )
            if name != "predictions" or zip_path.stat().st_size:
                break
            if time.monotonic() > deadline:
                message = "The predictions were made elsewhere and never uploaded."
                raise Failure(Reason.PREDICTIONS_LOST, message, fault=Fault.CLUSTER)
            time.sleep(1)  # Codabench's own worker requests scoring before it uploads the predictions.
        if name == "submission":
            self.submission_md5 = digest(zip_path, "md5")
        if plan["sources"][name]["keep"] and not offer(self._gateway, f"sources/{name}", zip_path):
            self.notes.append(Note(f"The host's archive had no room to keep {what} for later runs."))
        unpacked = unzip.unpack(
            zip_path,
            target,
            what=what,
            limits=self._limits(name),
            program=name in _PROGRAMS,
            may_be_empty=name in (*_DATASETS, *protocol.SETUP_PARTS),
        )
        zip_path.unlink()
        self.notes += unpacked.notes
        return unpacked.size


def remove_marker(folder: Path) -> bool:
    """Leaves a placeholder with only its samples. Returns whether it has any."""
    for path in _markers(folder):
        path.unlink()
    return any(not node.enter for node in walk(folder))


def _markers(folder: Path) -> list[Path]:
    top = folder / (trees.sole_folder(folder) or "")
    return [top / name for name in os.listdir(top) if placeholder.is_marker(name)]


def _refuse_placeholder(folder: Path, what: str) -> None:
    """Fails if the data only stands in for a site dataset, since its samples would give a wrong score."""
    if _markers(folder):
        message = (
            f"There is a {protocol.PLACEHOLDER_FILE} in {what}, which therefore only stands in for a site "
            "dataset. The host must list that dataset under the queue's `datasets`, and the placeholder must "
            f"be a zip of at most {size_text(protocol.MAX_PLACEHOLDER_BYTES)} and some 50,000 files."
        )
        raise Failure(Reason.DATASET_REFUSED, message, fault=Fault.ORGANIZER)
