"""Reads what a submission asks for before its first pod, and finds what an earlier setup has fetched."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from yarl import URL

from codabench_operator.api.open_stages import Fetched
from codabench_operator.api.reports import Entry
from codabench_operator.api.sources import Source
from codabench_operator.api.status import Status
from codabench_operator.api.submission import Submission
from codabench_operator.formats import entry_files
from codabench_operator.formats.entry_files import EntryFiles
from codabench_operator.gateway.archive.fetched import FetchedCache
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.remote.transfer_errors import TransferError
from codabench_operator.gateway.sources import partial_zip
from codabench_operator.gateway.sources.downloads import NOT_STORED
from codabench_operator.gateway.sources.early_reads import cause_of, retry_delay
from codabench_operator.gateway.status_writer import AttemptSuperseded
from codabench_operator.protocol import SetupPart, Stage
from codabench_operator.reasons import Failure, Fault
from codabench_operator.rules import entry as entry_rules
from codabench_operator.service.workqueue import waiting_on_server


class EntryReader:
    """Writes `status.gateway.entry`. Runs with the same request wait for the one that fetches it."""

    def __init__(self, context: Context, wake: Callable[[str], None]) -> None:
        self._context, self._wake = context, wake
        self._cache = FetchedCache(context.archive)
        self._fetching: dict[str, set[str]] = {}  # Each run has the keys of what it is going to fetch.
        self._waiting: set[str] = set()

    async def reconcile(self, name: str) -> float | None:
        self._waiting.discard(name)
        submission = self._context.store.get(name)
        if submission and _awaits_entry(submission):
            return await self._write_entry(submission)
        if submission and submission.entry.keys:
            self._remember(submission)
        is_open = submission and not submission.status.phase.final
        keys = submission.entry.keys if submission and is_open else {}
        fetched = submission.status.fetched if submission else {}
        self._note_fetching(name, {key for part, key in keys.items() if part not in fetched})
        return None

    async def _write_entry(self, submission: Submission) -> float | None:
        entry = submission.status.gateway.entry
        if not entry or entry.failure:
            entry = await self._examine(submission)
        if not entry.failure:
            entry.cached = self._look_up(submission.name, entry)

        def change(status: Status) -> None:
            status.gateway.entry = entry

        with suppress(AttemptSuperseded):
            await self._context.status_writer.write(submission, change)
        return retry_delay(submission) if entry.failure and entry.failure.transient else None

    def _look_up(self, name: str, entry: Entry) -> dict[SetupPart, Fetched] | None:
        cached = {part: found for part, key in entry.keys.items() if (found := self._cache.use(key))}
        lacking = {key for part, key in entry.keys.items() if part not in cached}
        if any(keys & lacking for other, keys in self._fetching.items() if other != name):
            self._waiting.add(name)
            return None
        self._note_fetching(name, lacking)
        return cached

    def _note_fetching(self, name: str, keys: set[str]) -> None:
        if self._fetching.pop(name, set()) - keys:
            for other in self._waiting:
                self._wake(other)
        if keys:
            self._fetching[name] = keys

    def _remember(self, submission: Submission) -> None:
        """Records what its setup has fetched, both for the same request and for a rerun with these pins."""
        status, entry, settings = submission.status, submission.entry, self._context.settings
        setup, result = status.latest(Stage.SETUP), status.result(Stage.SETUP)
        if not (setup and setup.passed and result):
            return
        for part, fetched in (result.fetched or {}).items():
            fetched.time = setup.finish_time
            fetched.image_digest = setup.image_digest if part == "packages" else None
            for key in (
                entry.keys[part],
                entry_rules.cache_key(entry, part, fetched.pins, submission, settings),
            ):
                self._cache.remember(key, fetched)

    async def _examine(self, submission: Submission) -> Entry:
        assert submission.spec.submission
        try:
            async with waiting_on_server():
                files = await self._files(submission, submission.spec.submission)
            return await asyncio.to_thread(entry_rules.examine, files, submission, self._context.settings)
        except (TransferError, Failure) as error:
            cause = cause_of(error, "the submission")
            cause.missing_source = (
                "submission" if isinstance(error, TransferError) and error.missing else None
            )
            return Entry(failure=cause)

    async def _files(self, submission: Submission, source: Source) -> EntryFiles:
        if source.files is not None:
            return entry_files.from_inline(source.files)
        if source.stored:
            if not (path := self._context.archive.stored(source.stored.sha256)).exists():
                raise TransferError(NOT_STORED, fault=Fault.ORGANIZER)
            return await self._read(path)
        path = self._context.archive.temp_path()
        try:
            await self._download(submission, await self._context.secrets.source_url(submission, source), path)
            return await self._read(path)
        finally:
            path.unlink(missing_ok=True)

    async def _download(self, submission: Submission, url: URL, path: Path) -> None:
        context, limit = self._context, self._context.settings.disk_limit(submission)
        if await partial_zip.download_end(context.egress, url, path, limit=limit):
            return
        async with context.large_parse:
            spans = await asyncio.to_thread(entry_files.spans_in_zip, path)
        for start, end in spans:
            await partial_zip.download_span(context.egress, url, path, start, end)

    async def _read(self, path: Path) -> EntryFiles:
        async with self._context.large_parse:
            return await asyncio.to_thread(entry_files.from_zip, path)


def _awaits_entry(submission: Submission) -> bool:
    status, entry = submission.status, submission.status.gateway.entry
    if status.phase.final or not submission.reads_entry:
        return False
    return not entry or (entry.failure.transient if entry.failure else entry.cached is None)
