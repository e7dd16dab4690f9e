"""The process that caps a node's cache. It has its own pod, because a run pod sees only its own entries."""

import os
import shutil
import signal
import sys
import time
from pathlib import Path

from codabench_operator.protocol import CACHE
from codabench_operator.quantities import amount
from codabench_operator.runner.cache import CacheEntry, room

INTERVAL = 5
ERROR_INTERVAL = 60
REMOVE_EMPTY_AFTER = 30 * 24 * 3600
# Runs stop filling the cache at `cache.minFreePercent`. Evicting earlier leaves them room for new datasets.
EVICTION_MARGIN = 1.25


def sweep(root: Path, cap: int, min_free_percent: float = 0) -> list[str]:
    """Evicts the least recently used entries until both limits are kept, and returns their keys."""
    entries = sorted(
        (CacheEntry(folder) for folder in root.iterdir() if folder.is_dir()), key=lambda e: e.last_used
    )
    total = sum(entry.size or 0 for entry in entries)
    evicted = []
    for entry in entries:
        size = entry.size
        if size is not None:
            too_full = total > cap or room(root, min_free_percent * EVICTION_MARGIN) < 0
            if too_full and entry.evict():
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
    min_free_percent = int(os.environ["CODABENCH_CACHE_MIN_FREE_PERCENT"])
    while True:
        try:
            for key in sweep(Path(CACHE), cap, min_free_percent):
                print(f"Evicted {key}")
        except OSError as error:  # Runs do without such a cache, so it must not fail the release.
            print(f"The cache cannot be used on this node: {error.strerror}.")
            time.sleep(ERROR_INTERVAL)
        time.sleep(INTERVAL)
