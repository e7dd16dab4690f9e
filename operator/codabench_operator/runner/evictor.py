"""The process that caps a node's cache. It has its own pod, because a run pod sees only its own entries."""

import os
import shutil
import signal
import sys
import time
from pathlib import Path

from codabench_operator.protocol import CACHE
from codabench_operator.quantities import amount
from codabench_operator.runner.cache import CacheEntry

INTERVAL = 5
REMOVE_EMPTY_AFTER = 30 * 24 * 3600


def sweep(root: Path, cap: int) -> list[str]:
    """Evicts the least recently used entries until the cache fits in `cap`, and returns their keys."""
    entries = sorted(
        (CacheEntry(folder) for folder in root.iterdir() if folder.is_dir()), key=lambda e: e.last_used
    )
    total = sum(entry.size or 0 for entry in entries)
    evicted = []
    for entry in entries:
        size = entry.size
        if size is not None:
            if total > cap and entry.evict():
                total -= size
                evicted.append(entry.folder.name)
        elif entry.download.exists() or any(entry.data.glob("*")):
            entry.evict()  # Its pod died while filling it, or the node has restarted.
        elif time.time() - entry.last_used > REMOVE_EMPTY_AFTER and entry.evict():
            shutil.rmtree(entry.folder)
    return evicted


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    cap = int(amount(os.environ["CODABENCH_CACHE_SIZE"]))
    while True:
        for key in sweep(Path(CACHE), cap):
            print(f"Evicted {key}")
        time.sleep(INTERVAL)
