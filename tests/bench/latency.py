"""Trivial submissions: alone, twenty at once, and through a queue.

A time through the queue runs from the first message to the posted scores, with detailed results on. Twenty
are timed until the last one ends. Their baseline is pods of the same shape whose runner and program do
nothing.
"""

import time
from functools import partial

from tests.bench.instruments import excess_row, ratio_row, row
from tests.bench.timing import NOTHING, SCORER, at_once, trivial
from tests.support.codabench_lab import task

CODE = task(ingestion=NOTHING, scoring=SCORER, input_data=None, reference_data=None)
RESULT = task(ingestion=None, scoring=SCORER, input_data=None, reference_data=None)
QUEUES = {"main": {}, "withholding": {"policy": {"upload": {"predictions": False}}}}


def through_queue(lab, of=CODE, count=1, queue="main"):
    entries = [lab.prepare(of, queue=queue) for _ in range(count)]
    for entry in entries:  # the storage's placeholders and signatures are Codabench's work
        entry.run_args(scoring=False)
        entry.run_args(scoring=True)
    began = time.monotonic()
    for entry in entries:
        entry.send_prediction()
    while not all(entry.is_over for entry in entries):
        time.sleep(0.01)
    assert all(entry.row.scores for entry in entries)
    return time.monotonic() - began


def alone(watch, lab, repeats):
    floor, code, result, queued_code, queued_result, withheld = watch.medians(
        repeats,
        watch.floor,
        partial(watch.submission, trivial()),
        partial(watch.submission, trivial(ingestion=None)),
        partial(through_queue, lab),
        partial(through_queue, lab, RESULT),
        partial(through_queue, lab, RESULT, queue="withholding"),
    )
    ratio_row("Trivial code submission", code, floor, "floor", 1.13)
    ratio_row("Trivial result submission", result, floor, "floor", 0.78)
    excess_row("The code submission, through the queue", queued_code, code, 1)
    excess_row("The result submission, through the queue", queued_result, result, 0.5)
    excess_row("The same, with predictions withheld", withheld, result, 0.5)
    watch.clear()


def twenty(watch, lab, repeats):
    def cleared(measure):
        def measured():
            seconds = measure()
            watch.settle()
            watch.clear()
            return seconds

        return measured

    singles = watch.floor, partial(watch.floor, watch.idle_pods()), partial(watch.submission, trivial())
    measures = *(at_once(20, single) for single in singles), partial(through_queue, lab, count=20)
    floor, pods, ours, queued = watch.medians(repeats, *map(cleared, measures))
    ratio_row("Twenty at once", ours, pods, "their pods", 1.25)
    ratio_row("Twenty at once, through the queue", queued, pods, "their pods", 1.4)
    row("Their idle pods, with no operator", f"{pods:.2f} s, {pods / floor:.2f}x", f"floor {floor:.2f} s")
