"""Backlogs of Submissions, on the real API server with simulated nodes.

A whole backlog is created, waits under `limits.maxRunning`, and then runs. The CPU figure is the cost of
accepting one Submission plus that of running one. A reaction lasts from a write to the controller's status
change.
"""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from tests.bench.instruments import Marks, api_writes, row, watch
from tests.bench.simulation import PLACEMENT, SimulatedNodes
from tests.bench.timing import trivial
from tests.support.release import FINAL, Run
from tests.support.waiting import eventually

VALUES = {"cache": {"enabled": False}, "cleanup": {"afterSeconds": 0}}
STEADY_COUNT, STEADY_PER_SECOND = 60, 1
IDLE_SECONDS = 15
STEPS = ("created", "ingestion began"), ("ingestion exited", "scoring began"), ("scoring exited", "ended")


class Backlogs:
    def __init__(self, release):
        self.release, self.marks, self.succeeded = release, Marks(), set()
        watch(release, "submissions", self._on_submission)

    def _on_submission(self, _, body):
        name, status = body["metadata"]["name"], body.get("status", {})
        facts = {f"{stage} began": True for stage in status.get("stages", ())}
        facts |= {"seen": status, "ended": status.get("phase") in FINAL}
        facts["archived"] = status.get("gateway", {}).get("archived")
        if status.get("phase") == "Succeeded":
            self.succeeded.add(name)
        for fact in filter(facts.get, facts):
            self.marks.mark((name, fact))

    def submit(self, name):
        self.marks.mark((name, "created"))
        self.release.submit(
            trivial(placement=PLACEMENT), name, labels={"codabench.org/participant": name[-1]}
        )
        return name

    def finish(self, names):
        for name in names:
            self.marks.when((name, "archived"))
        eventually(lambda: not self.release.api.items("persistentvolumeclaims", "codabench.org/submission"))

    def cpu(self):
        return self.release.metrics("controller")["process_cpu_seconds_total"]

    def cost(self, nodes, size, through):
        """Milliseconds of the controller's CPU to take one Submission in, and to run one to its end."""
        nodes.working.clear()
        start = self.cpu()
        with ThreadPoolExecutor(2) as pool:
            names = list(pool.map(self.submit, (f"of-{size}-{number}" for number in range(size))))
        for name in names:
            self.marks.when((name, "seen"))
        queued, before = self.cpu(), len(self.succeeded)
        nodes.working.set()
        eventually(lambda: len(self.succeeded) - before >= min(through or size, size), deadline=4 * 3600)
        ran, count = self.cpu(), len(self.succeeded) - before

        nodes.working.clear()
        for name in reversed(names):
            if name not in self.succeeded:
                Run(self.release, name).patch(cancelled=True)
        nodes.working.set()
        self.finish(names)
        return 1000 * ((queued - start) / size + (ran - queued) / count)

    def idle_writes(self):
        for _ in range(8):  # until Events and garbage collection have drained
            before = api_writes(self.release)
            time.sleep(IDLE_SECONDS)
            if not (made := (api_writes(self.release) - before).total()):
                break
        return made

    def delays(self):
        names = []
        for number in range(STEADY_COUNT):
            names.append(self.submit(f"steady-{number}"))
            time.sleep(1 / STEADY_PER_SECOND)
        self.finish(names)
        assert self.succeeded.issuperset(names)
        when = self.marks.when
        return [1000 * (when((name, act)) - when((name, event))) for name in names for event, act in STEPS]


def scale(release, memory, sizes, through):
    backlogs = Backlogs(release)
    with SimulatedNodes(release, lambda name, stage: backlogs.marks.mark((name, f"{stage} exited"))) as nodes:
        small, large = (backlogs.cost(nodes, size, through) for size in sizes)
        measured, baseline = f"{large:.0f} ms, {large / small:.2f}x", f"{small:.0f} ms at {sizes[0]}"
        row(
            f"Controller CPU per Submission at {sizes[1]:,}", measured, baseline, "1.3x", large <= 1.3 * small
        )
        idle = backlogs.idle_writes()
        row(f"API writes in {IDLE_SECONDS} s of idling", f"{idle:.0f}", "", "0", idle == 0)
        delays = backlogs.delays()
    p99 = statistics.quantiles(delays, n=100, method="inclusive")[98]
    measured = f"p99 {p99:.0f} ms, median {statistics.median(delays):.0f} ms"
    row(f"Event to action, at {STEADY_PER_SECOND} Submission a second", measured, "", "100 ms", p99 < 100)
    peak = memory.megabytes["controller"]
    row("Controller's peak memory", f"{peak:.0f} MB", "", "400 MB", 0 < peak < 400)
