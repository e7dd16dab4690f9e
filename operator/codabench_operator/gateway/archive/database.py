"""An SQLite file that holds only what can be read again from the archive, and the thread that uses it."""

import asyncio
import errno
import logging
import sqlite3
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar, TypeVarTuple

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

FOLDER = "index"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_VOLUME_ERRORS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


class IndexLost(Exception):
    """The index has been thrown away, and has to be built again."""


class Database:
    """A database on the archive's volume. It starts empty whenever the file of its schema has changed."""

    def __init__(self, root: Path, schema: Path) -> None:
        self._file = root / FOLDER / f"{schema.stem}.sqlite"
        self._schema = schema.read_text()
        self._thread = ThreadPoolExecutor(1)
        self._connection: sqlite3.Connection | None = None

    async def run(
        self, work: Callable[[sqlite3.Connection, *Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Runs `work` as one transaction. Raises `OSError` if the volume fails it."""

        def transact() -> Result:
            try:
                with self._connect() as connection:
                    return work(connection, *arguments)
            except sqlite3.DatabaseError as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code in _VOLUME_ERRORS:
                    self._close()
                    raise OSError(errno.EIO, str(error)) from error
                if code not in _DAMAGE:
                    raise
                log.error("The index is thrown away: %s", error)
                self._discard()
                raise IndexLost from error

        return await asyncio.get_running_loop().run_in_executor(self._thread, transact)

    def close(self) -> None:
        self._thread.submit(self._close).result()

    def _connect(self) -> sqlite3.Connection:
        while not self._connection:
            self._file.parent.mkdir(exist_ok=True)
            self._connection = connection = sqlite3.connect(self._file)
            connection.row_factory = sqlite3.Row
            # With an exclusive lock, the write-ahead log needs no shared memory, so it works on NFS too.
            connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;"
            )
            wanted = zlib.crc32(self._schema.encode()) >> 1
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version == 0:
                connection.executescript(f"BEGIN; {self._schema} PRAGMA user_version = {wanted}; COMMIT;")
            elif version != wanted:
                self._discard()
        return self._connection

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _discard(self) -> None:
        self._close()
        for file in self._file.parent.glob(f"{self._file.name}*"):
            file.unlink()
