"""Backlogs of Submissions, on the real API server with simulated nodes."""

import re
import statistics
import time

from tests.bench.instruments import Marks, row, watch
from tests.bench.simulation import PLACEMENT, SimulatedNodes
from tests.bench.timing import trivial
from tests.support.release import FINAL
from tests.support.waiting import eventually

VALUES = {"cache": {"enabled": False}, "cleanup": {"afterSeconds": 0}}
STEADY_COUNT, STEADY_PER_SECOND = 100, 2
IDLE_SECONDS = 30
_WRITES = re.compile(
    r'^apiserver_request_total\{.*resource="(?:submissions|jobs|pods|persistentvolumeclaims|secrets|events)"'
    r'.*verb="(?:POST|PUT|PATCH|DELETE)".*\} (\S+)$',
    re.M,
)


def scale(release, memory, sizes):
    marks, api = Marks(), release.api

    def on_submission(_, body):
        name, status = body["metadata"]["name"], body.get("status", {})
        for stage in status.get("stages", ()):
            marks.mark((name, f"{stage} began"))
        if status.get("phase") in FINAL:
            marks.mark((name, "ended"))
            marks.mark((name, status["phase"]))

    def submit(name):
        marks.mark((name, "created"))
        release.submit(trivial(placement=PLACEMENT), name, labels={"codabench.org/participant": name[-1]})
        return name

    def finish(names):
        for name in names:
            marks.when((name, "ended"))
            marks.when((name, "Succeeded"), timeout=1)
        eventually(lambda: not api.items("persistentvolumeclaims", "codabench.org/submission"), deadline=1800)

    def cpu():
        return release.metrics("controller")["process_cpu_seconds_total"]

    def writes():
        return sum(map(float, _WRITES.findall(release.kubectl("get", "--raw=/metrics"))))

    watch(release, "submissions", on_submission)
    with SimulatedNodes(release, lambda name, stage: marks.mark((name, f"{stage} exited"))):
        costs = []
        for size in sizes:
            before, began = cpu(), time.monotonic()
            finish([submit(f"of-{size}-{number}") for number in range(size)])
            costs.append(1000 * (cpu() - before) / size)
            print(f"<!-- {size} Submissions took {time.monotonic() - began:.0f} s -->", flush=True)
        ratio = costs[-1] / costs[0]
        work = f"Controller CPU per Submission, {sizes[-1]:,}"
        row(
            work,
            f"{costs[-1]:.0f} ms, {ratio:.2f}x",
            f"{costs[0]:.0f} ms at {sizes[0]}",
            "1.3x",
            ratio <= 1.3,
        )

        time.sleep(IDLE_SECONDS)  # for Events and garbage collection to drain
        before = writes()
        time.sleep(IDLE_SECONDS)
        idle = writes() - before
        row(f"API writes in {IDLE_SECONDS} s of idling", f"{idle:.0f}", "", "0", before > 0 and idle == 0)

        names = []
        for number in range(STEADY_COUNT):
            names.append(submit(f"steady-{number}"))
            time.sleep(1 / STEADY_PER_SECOND)
        finish(names)
    steps = ("created", "ingestion began"), ("ingestion exited", "scoring began"), ("scoring exited", "ended")
    delays = [
        1000 * (marks.when((name, act)) - marks.when((name, event))) for name in names for event, act in steps
    ]
    p99, median = statistics.quantiles(delays, n=100)[98], statistics.median(delays)
    row(
        f"Event to action, {STEADY_PER_SECOND} a second",
        f"p99 {p99:.0f} ms, median {median:.0f} ms",
        "",
        "100 ms",
        p99 < 100,
    )
    peak = memory.megabytes["controller"]
    row("Controller's peak memory", f"{peak:.0f} MB", "", "400 MB", 0 < peak < 400)
