"""Runs the relay between the folders of an ingestion and of the scorer beside it."""

import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from codabench_operator import protocol
from codabench_operator.reasons import Failure, Fault, Note, Reason, volume_full
from codabench_operator.safefs.descriptors import DISK_FULL
from codabench_operator.safefs.relay import Relay, Tree

SHORTEST_PAUSE, LONGEST_PAUSE = 0.001, 0.02


class Sharing:
    """The two programs' shared folders, in one attempt."""

    def __init__(self, folder: Path, stop_programs: Callable[[], None]) -> None:
        results, shared = protocol.RESULTS_FOLDER, protocol.SHARED_FOLDER
        copies = {name: folder / copy for name, copy in protocol.INGESTIONS_COPIES.items()}
        # The scorer may trust its `metadata`, so ingestion has a separate one.
        own = ("metadata",)
        if (folder / results / "metadata").is_file():
            shutil.copy(folder / results / "metadata", copies[results])
        pairs = (
            (
                Tree(copies[results], protocol.APP_OUTPUT, own),
                Tree(folder / results, protocol.APP_INPUT_RES, own),
            ),
            (Tree(copies[shared], protocol.APP_SHARED), Tree(folder / shared, protocol.APP_SHARED)),
        )
        self._relay, self._stop_programs = Relay(pairs, folder), stop_programs
        self._finished = threading.Event()
        self._error: OSError | None = None

    @contextmanager
    def relaying(self, notes: list[Note]) -> Iterator[None]:
        """Relays during the block, at whose end the programs have stopped."""
        self._catch_up()
        thread = threading.Thread(target=self._keep_relaying, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._finished.set()
            thread.join()
            self._catch_up()
            notes += self._relay.notes()

    def _keep_relaying(self) -> None:
        """Looks again soon while the folders change, and otherwise spends most of its time waiting."""
        pause = SHORTEST_PAUSE
        while not self._finished.wait(pause):
            began = time.monotonic()
            try:
                is_changing = self._relay.step()
            except OSError as error:
                self._error = error
                return self._stop_programs()
            # Large folders take long to scan, and the programs need the processor more.
            idle_pause = max(min(1.1 * pause, LONGEST_PAUSE), 4 * (time.monotonic() - began))
            pause = SHORTEST_PAUSE if is_changing else idle_pause

    def _catch_up(self) -> None:
        try:
            if self._error:
                raise self._error
            self._relay.catch_up()
        except OSError as error:
            if error.errno in DISK_FULL:
                raise volume_full("while files were being passed between the two programs") from None
            message = (
                f"Files cannot be passed between the two programs ({error.strerror}). The workspace needs a "
                "StorageClass that has hard links."
            )
            raise Failure(Reason.STORAGE_UNAVAILABLE, message, fault=Fault.CLUSTER) from None
