"""A deadline's rush: what one submission costs Codabench, and how many a minute one queue gets through.

Calls are the HTTP requests that Codabench's stand-in gets until the bridge has nothing more to send. The rush
has the real services, broker, storage and API server with default limits, and simulated nodes. All its
messages are sent at once, and it lasts until the last scores are posted.
"""

import statistics
import time

from codabench_operator.api.names import UNREPORTED_ANNOTATION
from tests.bench.instruments import row
from tests.bench.latency import CODE, RESULT
from tests.bench.simulation import PLACEMENT, SimulatedNodes
from tests.support.waiting import eventually

SERVICES = ("controller", "gateway", "bridge")
QUEUES = {"main": {"placement": PLACEMENT}}
MOST_CALLS = 5
PER_MINUTE = 300
PARTICIPANTS = 50


def calls_of(entry):
    return sum(it.what != "frame" for it in entry.row.received)


def _is_unreported(body):
    return UNREPORTED_ANNOTATION in body["metadata"]["annotations"]


def calls(lab, repeats):
    def median(of):
        counts = []
        for _ in range(repeats):
            lab.scored(entry := lab.submit(of))
            counts.append(calls_of(entry))
        return statistics.median_high(counts)

    code, result = median(CODE), median(RESULT)
    measured, met = f"{code} for code, {result} for a result", max(code, result) <= MOST_CALLS
    row("Calls to Codabench for one trivial submission", measured, "", str(MOST_CALLS), met)


def throughput(lab, count):
    def cpu_seconds():
        return [lab.release.metrics(it)["process_cpu_seconds_total"] for it in SERVICES]

    entries = [lab.prepare(CODE, participant=it % PARTICIPANTS + 1, columns=("ok",)) for it in range(count)]
    for entry in entries:  # The storage's placeholders are Codabench's work.
        entry.run_args(scoring=False)
        entry.run_args(scoring=True)
    with SimulatedNodes(lab.release, lambda *_: None) as nodes:
        nodes.working.set()
        before, began = cpu_seconds(), time.monotonic()
        for entry in entries:
            entry.send_prediction()
        eventually(lambda: all(entry.is_over for entry in entries), lab.release.describe, deadline=3600)
        rate = 60 * count / (time.monotonic() - began)
        eventually(lambda: not lab.release.api.items("persistentvolumeclaims", "codabench.org/submission"))
        eventually(lambda: not any(map(_is_unreported, lab.release.api.items("submissions"))))
        spent = [after - earlier for earlier, after in zip(before, cpu_seconds(), strict=True)]
    assert all(entry.row.scores == [("ok", 1)] for entry in entries)
    work = "Submissions a minute through one queue, on simulated nodes"
    row(work, f"{rate:.0f}", "", str(PER_MINUTE), rate >= PER_MINUTE)
    costs = [f"{name} {1000 * seconds / count:.0f} ms" for name, seconds in zip(SERVICES, spent, strict=True)]
    costs.append(f"{sum(map(calls_of, entries)) / count:.1f} calls")
    row(f"CPU and calls for each of those {count}", ", ".join(costs), "")
