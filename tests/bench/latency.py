"""Trivial submissions: alone, twenty at once, and through a queue."""

import time
from functools import partial

from tests.bench.instruments import row
from tests.bench.timing import NOTHING, SCORER, at_once, trivial
from tests.support.codabench_lab import task


def _through_queue(lab, count):
    empty = task(ingestion=NOTHING, scoring=SCORER, input_data=None, reference_data=None)
    entries = [lab.prepare(empty) for _ in range(count)]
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
    direct = partial(watch.submission, trivial())
    floor, ours, queued = watch.medians(repeats, watch.floor, direct, partial(_through_queue, lab, 1))
    _rows("Trivial submission", floor, ours, queued, 1.4)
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
    measures = *(at_once(20, single) for single in singles), partial(_through_queue, lab, 20)
    floor, pods_alone, ours, queued = watch.medians(repeats, *map(cleared, measures))
    _rows("Twenty at once", floor, ours, queued, 1.75)
    measured = f"{pods_alone:.2f} s, {pods_alone / floor:.2f}x"
    row("Twenty at once, their idle pods with no operator", measured, f"floor {floor:.2f} s")


def _rows(work, floor, ours, queued, factor):
    row(
        work,
        f"{ours:.2f} s, {ours / floor:.2f}x",
        f"floor {floor:.2f} s",
        f"{factor}x",
        ours <= factor * floor,
    )
    extra = queued - ours
    row(
        f"{work}, through the queue",
        f"{queued:.2f} s, {extra:+.2f} s",
        f"{ours:.2f} s",
        "+0.5 s",
        extra <= 0.5,
    )
