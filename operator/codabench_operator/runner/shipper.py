"""Log shipping from the workspace to the gateway's archive."""

import threading
from collections.abc import Callable
from pathlib import Path

from codabench_operator.protocol import Stage
from codabench_operator.runner import spool
from codabench_operator.runner.client import BLOCK, Gateway, Refused

INTERVAL = 0.25


class Shipper:
    """A background uploader of logs. Each block is sent with its offset, so a retry changes nothing."""

    def __init__(self, gateway: Gateway, folders: list[Path]) -> None:
        self._gateway = gateway
        self._folders = folders
        self.on_logs_withheld: Callable[[], None] = lambda: None  # The policy can tighten while programs run.
        self._shipped: dict[Path, int] = {}
        self._lock, self._finished = threading.Lock(), threading.Event()

    def start(self) -> None:
        def keep_shipping() -> None:
            while not self._finished.wait(INTERVAL):
                self.flush()

        threading.Thread(target=keep_shipping, daemon=True).start()

    def flush(self) -> bool:
        """Returns whether the archive has every log."""
        with self._lock:
            shipped = [self._ship(path) for path in self._logs()]
            return all(shipped)

    def finish(self) -> bool:
        """Flushes for the last time."""
        self._finished.set()
        return self.flush()

    def _logs(self) -> list[Path]:
        return [
            path for folder in self._folders for path in sorted(folder.glob("logs/*")) if spool.is_log(path)
        ]

    def _ship(self, path: Path) -> bool:
        while (offset := self._shipped.get(path, 0)) < path.stat().st_size:
            with path.open("rb") as log:
                log.seek(offset)
                block = log.read(BLOCK)
            try:
                reply = self._gateway.call("PUT", f"logs/{path.parts[-3]}/{path.name}?offset={offset}", block)
            except Refused:
                return False
            self._shipped[path] = reply["size"]
            if not reply["mirror"]:
                self.on_logs_withheld()
        return True


def sealed_attempt_folders(workspace: Path, stage: Stage) -> list[Path]:
    """Returns the folders whose logs this stage ships, after sealing logs that a dead runner left."""
    stages = list(Stage)[: stage.position + 1]
    folders = [folder for it in stages for folder in sorted(workspace.glob(f"{it}-*"))]
    for folder in folders:
        for path in list(filter(spool.is_log, folder.glob("logs/*"))):
            spool.seal(path)
    return folders
