"""Watching Submissions through `kubectl get --raw`."""

import json
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Self
from urllib.parse import urlencode

from codabench_operator.api import names
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import Submission
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.errors import CliError

RECONNECT_TIMEOUT = 60  # An unreachable API server gets this many seconds to come back.


class Watch:
    """A list-and-watch cache of some Submissions of one namespace. A deleted one keeps its last state."""

    def __init__(self, kubectl: Kubectl, submissions: Sequence[Submission]) -> None:
        self.latest = {submission.metadata.uid: submission for submission in submissions}
        self.deleted: set[str] = set()
        self._kubectl = kubectl
        self._path = (
            f"/apis/{names.API_VERSION}/namespaces/{submissions[0].metadata.namespace}/{names.PLURAL}"
        )
        self._query = (
            {"fieldSelector": f"metadata.name={submissions[0].name}"} if len(self.latest) == 1 else {}
        )
        self._process = ExitStack()
        self._lines: queue.SimpleQueue[bytes | None] | None = None
        self._failing_since: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.close()

    def advance(self, timeout: float) -> None:
        """Returns after the next change, or after `timeout` seconds without one."""
        if self._lines is None:
            self._restart()
            return
        try:
            line = self._lines.get(timeout=timeout)
            while line and line.endswith(b"\n"):
                event = json.loads(line)
                if event["type"] == "ERROR":
                    break
                self._record(event["object"], deleted=event["type"] == "DELETED")
                line = self._lines.get_nowait()
        except queue.Empty:
            return
        # The watch has ended. The pause avoids a busy loop if the user may list but not watch.
        self._process.close()
        self._lines = None
        time.sleep(0.5)

    def until(self, condition: Callable[[Submission], bool], timeout: float) -> bool:
        """Waits for each Submission to meet the condition or be deleted, and says whether they did."""
        deadline = time.monotonic() + timeout
        while not all(uid in self.deleted or condition(found) for uid, found in self.latest.items()):
            left = deadline - time.monotonic()
            if left <= 0:
                return False
            self.advance(min(left, 1))
        return True

    def _restart(self) -> None:
        try:
            listing = json.loads(self._kubectl.run("get", f"--raw={self._path}?{urlencode(self._query)}"))
        except CliError:
            self._failing_since = self._failing_since or time.monotonic()
            if time.monotonic() - self._failing_since > RECONNECT_TIMEOUT:
                raise
            time.sleep(1)
            return
        self._failing_since = None
        self.deleted = self.latest.keys() - {item["metadata"]["uid"] for item in listing["items"]}
        for item in listing["items"]:
            self._record(item, deleted=False)
        query = {**self._query, "watch": "1", "resourceVersion": listing["metadata"]["resourceVersion"]}
        lines = self._process.enter_context(
            self._kubectl.stream("get", f"--raw={self._path}?{urlencode(query)}")
        )
        self._lines = queue.SimpleQueue()
        threading.Thread(target=_relay, args=(lines, self._lines), daemon=True).start()

    def _record(self, item: dict[str, dict[str, str]], *, deleted: bool) -> None:
        uid = item["metadata"]["uid"]
        if uid in self.latest:
            self.latest[uid] = Submission.model_validate(item)
            if deleted:
                self.deleted.add(uid)


def _relay(lines: Iterator[bytes], sink: "queue.SimpleQueue[bytes | None]") -> None:
    try:
        for line in lines:
            sink.put(line)
    except (CliError, ValueError):
        return  # The next list request shows whether the error persists.
    finally:
        sink.put(None)


def is_idle(submission: Submission) -> bool:
    """Whether the Submission has ended or is waiting for a person to act."""
    phase, spec = submission.status.phase, submission.spec
    return (
        phase.final
        or (phase is Phase.AWAITING_APPROVAL and not spec.approval)
        or (phase is Phase.AWAITING_SCORING and not spec.scoring)
    )
