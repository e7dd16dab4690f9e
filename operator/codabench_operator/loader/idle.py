"""The pod's first process, which only keeps it alive. It ends by itself if the plugin has been killed."""

import signal
import sys
import time
from pathlib import Path

from codabench_operator.loader.receiver import Refusal, lock
from codabench_operator.protocol import LOADED_CLAIM

IDLE_SECONDS = 600


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    while True:
        time.sleep(IDLE_SECONDS)
        try:
            with lock(Path(LOADED_CLAIM)):
                return
        except Refusal:
            continue
