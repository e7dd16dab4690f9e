"""What a greedy run costs the runs beside it, and how its own cost grows with its size.

Each greedy run comes through the queue, and trivial submissions run one after another while it lasts.
"""

import statistics
import time
from functools import partial

from tests.bench.instruments import ratio_row, row
from tests.bench.timing import SCORER, trivial
from tests.support.codabench_lab import task
from tests.support.specs import program_files

OUTPUT = "for _ in range({}): sys.stdout.write(('x' * 99 + '\\n') * 10_000)"
PAGE = """
    for number in range({}):
        Path('/app/output/detailed_results.html').write_text(f'{{number:09}} ' * 100_000)
    score(accuracy=1)
"""
FILES = "for number in range({}): Path(f'/app/output/{{number}}').write_text('x')"
# Each has its stage, its program, and the size that counts as its full one.
GREEDY = {
    "10 GB of output": ("ingestion", OUTPUT, 10_000),
    "a 1 MB page rewritten 20,000 times": ("scoring", PAGE, 20_000),
    "200,000 output files": ("ingestion", FILES, 200_000),
}


def neighbours(watch, lab, memory):
    def submit(stage, code):
        programs = {"ingestion": program_files(), "scoring": SCORER, stage: program_files(code)}
        return lab.submit(task(**programs, input_data=None, reference_data=None))

    def cost(stage, code):
        watch.settle()
        memory.megabytes["runner"], began = 0, time.monotonic()
        assert submit(stage, code).wait_until_over(3600).scores
        return time.monotonic() - began, memory.megabytes["runner"]

    (alone,) = watch.medians(5, partial(watch.submission, trivial()))
    for name, (stage, code, size) in GREEDY.items():
        entry, beside = submit(stage, code.format(size)), []
        lab.run(entry).running(stage)
        while not entry.is_over:
            beside.append(watch.submission(trivial()))
        ratio_row(f"A trivial submission beside {name}", statistics.median(beside), alone, "alone", 1.5)
        small, full = (cost(stage, code.format(it)) for it in (size // 10, size))
        measured, baseline = (f"{seconds:.1f} s, {megabytes:.0f} MB" for seconds, megabytes in (full, small))
        met = all(large <= 10 * tenth for large, tenth in zip(full, small, strict=True))
        row("That run alone, and its runner's memory", measured, f"a tenth: {baseline}", "10x", met)
        watch.clear()
