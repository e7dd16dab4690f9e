"""Reads which site dataset a task's placeholders name, before the controller makes a Job."""

import asyncio
from collections import OrderedDict
from contextlib import suppress
from weakref import WeakValueDictionary

import aiohttp
from yarl import URL

from codabench_operator.api.datasets import PART_TITLES, DataPart
from codabench_operator.api.reports import Placeholder
from codabench_operator.api.sources import Source
from codabench_operator.api.status import Status
from codabench_operator.api.submission import Submission
from codabench_operator.formats.placeholder import dataset_in_zip
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.remote import cache_keys
from codabench_operator.gateway.remote.transfer_errors import TransferError, broke_off
from codabench_operator.gateway.sources.early_reads import cause_of, retry_delay
from codabench_operator.gateway.status_writer import AttemptSuperseded
from codabench_operator.protocol import MAX_PLACEHOLDER_BYTES
from codabench_operator.reasons import Failure
from codabench_operator.service.workqueue import waiting_on_server

REMEMBERED = 1000


class PlaceholderReader:
    """The reader of placeholders. All runs of a task share one download, while its content is the same."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._names: OrderedDict[str, str | None] = OrderedDict()  # The keys are cache keys.
        self._locks: WeakValueDictionary[URL, asyncio.Lock] = WeakValueDictionary()

    async def reconcile(self, name: str) -> float | None:
        """Writes what the unread placeholders say. Returns the delay of a retry, if one is due."""
        submission = self._context.store.get(name)
        if not submission or not (unread := self._context.settings.unread_placeholders(submission)):
            return None
        async with waiting_on_server():
            found = {str(part): await self._read(submission, part, source) for part, source in unread.items()}

        def change(status: Status) -> None:
            status.gateway.placeholders = (status.gateway.placeholders or {}) | found

        with suppress(AttemptSuperseded):
            await self._context.status_writer.write(submission, change)
        if not any(it.failure and it.failure.transient for it in found.values()):
            return None
        return retry_delay(submission)

    async def _read(self, submission: Submission, part: DataPart, source: Source) -> Placeholder:
        what = PART_TITLES[part]
        try:
            url = await self._context.secrets.source_url(submission, source)
            async with self._locks.setdefault(url.with_query(None), asyncio.Lock()):
                return Placeholder(dataset=await self._name_at(url, what))
        except (TransferError, Failure) as error:
            return Placeholder(failure=cause_of(error, f"the task's {what}"))

    async def _name_at(self, url: URL, what: str) -> str | None:
        async with self._context.egress.get(url, {}) as reply:
            key = cache_keys.content_key(url, reply.headers, None)
            if key and key in self._names:
                return self._names[key]
            name = await self._name_in(reply, what)
        if key:
            self._names[key] = name
            if len(self._names) > REMEMBERED:
                self._names.popitem(last=False)
        return name

    async def _name_in(self, reply: aiohttp.ClientResponse, what: str) -> str | None:
        if (reply.content_length or 0) > MAX_PLACEHOLDER_BYTES:
            return None
        path = self._context.archive.temp_path()
        try:
            with path.open("wb") as file:
                async for block in reply.content.iter_any():
                    await asyncio.to_thread(file.write, block)
                    if file.tell() > MAX_PLACEHOLDER_BYTES:
                        break
            return await asyncio.to_thread(dataset_in_zip, path, what=what)
        except (aiohttp.ClientError, OSError) as error:
            raise broke_off(error) from None
        finally:
            path.unlink(missing_ok=True)
