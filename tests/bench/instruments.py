"""Clocks and gauges. Times are taken where a watch event arrives, so no polling rounds them.

Peak memory is the kernel's high-water mark for the process.
"""

import json
import re
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import requests

from tests.support.api import Api

_WRITES = re.compile(
    r'^apiserver_request_total\{.*resource="(submissions|jobs|pods|persistentvolumeclaims|secrets|events)"'
    r'.*verb="(POST|PUT|PATCH|DELETE)".*\} (\S+)$',
    re.M,
)


def watch(release, kind, handle):
    """Calls `handle(event type, object)` from a thread, for as long as the process lives."""
    api = Api(release.cluster.kubeconfig, release.namespace)

    def follow(version):
        while True:
            query = {"watch": "true", "resourceVersion": version}
            with (
                suppress(requests.RequestException),
                api.session.get(api.url(kind), params=query, stream=True) as reply,
            ):
                for event in map(json.loads, reply.iter_lines(chunk_size=None)):
                    version = event["object"]["metadata"].get("resourceVersion", "")
                    if event["type"] != "ERROR":
                        handle(event["type"], event["object"])

    start = api.call("GET", kind, params={"limit": 1})["metadata"]["resourceVersion"]
    threading.Thread(target=follow, args=(start,), daemon=True).start()


def api_writes(release):
    """The API server's count of everyone's writes so far, by resource and verb."""
    counts = Counter()
    for resource, verb, count in _WRITES.findall(release.kubectl("get", "--raw=/metrics")):
        counts[resource, verb] += int(float(count))
    assert counts
    return counts


class Marks:
    """The first time at which each named thing was seen."""

    def __init__(self):
        self._times, self._changed = {}, threading.Condition()

    def mark(self, key):
        with self._changed:
            if key not in self._times:
                self._times[key] = time.monotonic()
                self._changed.notify_all()

    def when(self, key, timeout=3600):
        with self._changed:
            assert self._changed.wait_for(lambda: key in self._times, timeout), f"{key} never happened"
            return self._times[key]


class PeakMemory:
    """The kernel's high-water mark of each part's processes, which the host can see on a local cluster."""

    def __init__(self):
        self.megabytes = dict.fromkeys(("runner", "gateway", "controller"), 0.0)
        self._parts = {}
        threading.Thread(target=self._sample, daemon=True).start()

    def _sample(self):
        while True:
            pids = {path.name for path in Path("/proc").glob("[0-9]*")}
            self._parts = {pid: self._parts.get(pid) or self._part(pid) for pid in pids}
            for pid, part in self._parts.items():
                if part in self.megabytes:
                    with suppress(OSError, IndexError):
                        kibibytes = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
                        self.megabytes[part] = max(self.megabytes[part], kibibytes * 1024 / 1e6)
            time.sleep(0.25)

    @staticmethod
    def _part(pid):
        try:
            words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
        except OSError:
            return None
        if words[1:3] == ["-m", "codabench_operator"]:
            return words[3]
        return None if "runc" in words[0] else "other"  # runc is about to become something else


def seconds_taken(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began


def row(work, measured, baseline, goal="", met=None):
    verdict = "" if not goal else "met" if met else "**missed**"
    print(f"| {work} | {measured} | {baseline} | {goal} | {verdict} |", flush=True)


def ratio_row(work, seconds, baseline, name, most):
    measured = f"{seconds:.2f} s, {seconds / baseline:.2f}x"
    row(work, measured, f"{name} {baseline:.2f} s".strip(), f"{most}x", seconds <= most * baseline)


def excess_row(work, seconds, baseline, most):
    measured = f"{seconds:.2f} s, {seconds - baseline:+.2f} s"
    row(work, measured, f"{baseline:.2f} s", f"+{most} s", seconds - baseline <= most)
