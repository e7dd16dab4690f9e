"""Keeps the index in step with the Submissions and the archive, in the background."""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from sqlite3 import Connection

from codabench_operator.gateway.archive import database
from codabench_operator.gateway.archive.database import Arguments, Database, IndexLost, Result
from codabench_operator.gateway.archive.files import file_size, folder_size
from codabench_operator.gateway.archive.volume import BALLAST, Archive
from codabench_operator.gateway.audit import chain
from codabench_operator.gateway.index import run_queries, run_rows
from codabench_operator.kube.store import SubmissionStore

log = logging.getLogger(__name__)

BATCH = 100
PAUSE_SECONDS = 5  # A question first brings the index up to date, so nothing waits for this.
PATIENCE_SECONDS = 20


class IndexNotReady(Exception):
    """The index is still being built. It gives no answer that would be incomplete."""


class Indexer:
    """The owner of the index, through which every question goes."""

    def __init__(self, archive: Archive, store: SubmissionStore) -> None:
        self._archive, self._store = archive, store
        self.database = Database(archive.root, run_rows.SCHEMA)
        self._names: dict[str, None] = {}  # Names whose rows may be out of date wait here, in order.
        self._folders: set[str] = set()  # A folder can change in ways that its record does not show.
        self._has_scanned = False
        self._updating = asyncio.Lock()

    def note(self, name: str) -> None:
        self._names[name] = None

    def note_folder(self, path: str) -> None:
        self._folders.add(path)
        self.note(path.split("/")[1])

    async def run(self) -> None:
        while True:
            try:
                await self.update()
            except Exception:
                log.exception("The index could not be updated")
            await asyncio.sleep(PAUSE_SECONDS)

    async def ask(
        self, question: Callable[[Connection, *Arguments], Result], *arguments: *Arguments
    ) -> Result:
        with suppress(TimeoutError, IndexLost):
            await asyncio.wait_for(asyncio.shield(self.update()), PATIENCE_SECONDS)
            return await self._run(question, *arguments)
        left = f", with {len(self._names):,} runs to go" if self._names else ""
        raise IndexNotReady(f"The gateway is still indexing the archive{left}. Try again in a minute.")

    async def update(self) -> None:
        async with self._updating:
            while True:
                with suppress(IndexLost):
                    return await self._update()
                await asyncio.sleep(1)

    async def sizes(self) -> tuple[int, int]:
        """Returns the bytes of the archive and of its outputs, without reading the closed runs."""
        size, outputs, growing = await self.ask(run_queries.sizes)
        folders = [
            self._archive.root / path
            for path in (*growing, "stored", "fetched", chain.FOLDER, database.FOLDER)
        ]
        found = await asyncio.to_thread(lambda: list(map(folder_size, folders)))
        size += file_size(self._archive.root / BALLAST)
        return size + sum(it for it, _ in found), outputs + sum(it for _, it in found)

    async def _run(self, work: Callable[[Connection, *Arguments], Result], *arguments: *Arguments) -> Result:
        try:
            return await self.database.run(work, *arguments)
        except IndexLost:
            self._has_scanned = False
            raise

    async def _update(self) -> None:
        if not self._has_scanned:
            self._names |= dict.fromkeys([*self._store.by_name, *await self._run(self._stale_names)])
            self._has_scanned = True
        # Names that are noted meanwhile are left to the next update, so that a busy site cannot prolong this.
        names = list(self._names)
        for start in range(0, len(names), BATCH):
            texts = {name: self._store.by_name.get(name) for name in names[start : start + BATCH]}
            folders = {path for path in self._folders if path.split("/")[1] in texts}
            self._folders -= folders
            for name in texts:
                del self._names[name]
            unread = list(texts)
            try:
                unread = await self._run(self._sync, texts, folders)
            finally:
                self._names |= dict.fromkeys(unread)
                self._folders |= {path for path in folders if path.split("/")[1] in unread}

    def _stale_names(self, db: Connection) -> set[str]:
        """Compares the index with the list of the archive's names, which reads no run."""
        on_disk = set(os.listdir(self._archive.root / "submissions"))
        known = {row["name"] for row in db.execute("SELECT DISTINCT name FROM runs")}
        unsettled = db.execute(
            "SELECT name FROM runs WHERE version != '' OR phase NOT IN (?, ?, ?)", run_rows.FINAL
        )
        return (on_disk ^ known) | {row["name"] for row in unsettled}

    def _sync(self, db: Connection, texts: dict[str, str | None], folders: set[str]) -> list[str]:
        """Returns the names that could not be read. They are tried again, and hold up no other."""
        unread = []
        for name, text in texts.items():
            try:
                run_rows.sync(db, self._archive, name, text, folders)
            except (OSError, ValueError) as error:
                log.warning("The runs named %s cannot be indexed (%s)", name, type(error).__name__)
                unread.append(name)
        return unread
