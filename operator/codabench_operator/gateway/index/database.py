"""The index's SQLite file, and the one thread that uses it."""

import asyncio
import logging
import shutil
import sqlite3
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

FOLDER = "index"
SCHEMA = Path(__file__).with_name("schema.sql").read_text()
_VERSION = zlib.crc32(SCHEMA.encode()) >> 1
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_VOLUME_ERRORS = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_BUSY,
)


class IndexLost(Exception):
    """The index has been thrown away, and has to be built again."""


class Database:
    """A database on the archive's volume. If that volume fails it, it moves to `spare` until a restart."""

    def __init__(self, root: Path, spare: Path) -> None:
        self._folder, self._spare = root / FOLDER, spare / FOLDER
        self._thread = ThreadPoolExecutor(1)
        self._connection: sqlite3.Connection | None = None

    async def run(
        self,
        work: Callable[Concatenate[sqlite3.Connection, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """Runs `work` as one transaction."""

        def transact() -> Result:
            try:
                with self._connect() as connection:
                    return work(connection, *arguments, **keywords)
            except sqlite3.DatabaseError as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code not in (*_DAMAGE, *_VOLUME_ERRORS):
                    raise
                log.error("The index is thrown away: %s", error)
                self._discard()
                if code in _VOLUME_ERRORS:
                    self._folder = self._spare
                raise IndexLost from error

        return await asyncio.get_running_loop().run_in_executor(self._thread, transact)

    def close(self) -> None:
        self._thread.submit(self._close).result()

    def _connect(self) -> sqlite3.Connection:
        while not self._connection:
            try:
                self._folder.mkdir(exist_ok=True)
            except OSError:
                self._folder = self._spare
                self._folder.mkdir(exist_ok=True)
            self._connection = connection = sqlite3.connect(self._folder / "index.sqlite")
            connection.row_factory = sqlite3.Row
            # With an exclusive lock, the write-ahead log needs no shared memory, so it works on NFS too.
            connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;"
            )
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version == 0:
                connection.executescript(f"BEGIN; {SCHEMA} PRAGMA user_version = {_VERSION}; COMMIT;")
            elif version != _VERSION:
                self._discard()
        return self._connection

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _discard(self) -> None:
        self._close()
        shutil.rmtree(self._folder, ignore_errors=True)
