"""What the operator costs a program, and how steady a program's reported time is.

A program's time here is its `seconds` in the status. Its baseline is the same command in a bare Job, with the
stock worker's PYTHONUNBUFFERED and its output sent to a file. A pod outlives its program from the program's
last statement until a watch shows that the pod has ended, which is when its devices are free.
"""

import os
import secrets
import statistics
import subprocess
import time
from functools import partial

from tests.bench.instruments import Marks, row, watch
from tests.bench.timing import trivial
from tests.support.specs import IMAGE, program, program_files
from tests.support.waiting import eventually

PROGRAMS = {
    "bulk lines": "sys.stdout.write('\\n' * 4_000_000)",
    "a print loop": "for number in range(1_000_000): print('step', number)",
    "small files": "for number in range(30_000): Path(f'/app/output/{number}').write_text('x')",
    "pure CPU": "sum(number * number for number in range(60_000_000))",
}
TIMES_A_COMMAND = """
import subprocess, sys, time
with open("/app/output/log", "wb") as log:
    began = time.monotonic()
    subprocess.run([sys.executable, "-c", sys.argv[1]], stdout=log, stderr=log, check=True)
open("/dev/termination-log", "w").write(str(time.monotonic() - began))
"""
WRITES_2_GB = """
import time
with open('/app/output/p', 'wb') as file:
    file.writelines([os.urandom(10**6)] * 2000)
print(time.time())
"""
STEADY_WORK = "sum(number * number for number in range({}))"


def _ingesting(code, **changes):
    wanted = trivial(**changes)
    wanted["ingestion"]["program"] = program(code)
    return wanted


def _seconds(run):
    run.scores()
    return run.status["stages"]["ingestion"]["programs"]["ingestion"]["seconds"]


def _in_a_bare_job(release, code):
    name = f"bare-{secrets.token_hex(4)}"
    container = {
        "name": "bare",
        "image": IMAGE,
        "command": ["python", "-c", TIMES_A_COMMAND, program_files(code)["main.py"]],
        "env": [{"name": "PYTHONUNBUFFERED", "value": "1"}],
        "volumeMounts": [{"name": "output", "mountPath": "/app/output"}],
    }
    pod = {"restartPolicy": "Never", "containers": [container], "volumes": [{"name": "output"}]}
    release.api.create("jobs", {"metadata": {"name": name}, "spec": {"template": {"spec": pod}}})
    ended = partial(release.api.items, "pods", f"job-name={name}", "status.phase=Succeeded")
    (status,) = eventually(ended)[0]["status"]["containerStatuses"]
    return float(status["state"]["terminated"]["message"])


def overhead(stopwatch, repeats):
    release = stopwatch.release

    def with_the_operator(code):
        stopwatch.submission(_ingesting(code))
        return _seconds(stopwatch.last)

    for name, code in PROGRAMS.items():
        bare, ours = stopwatch.medians(
            repeats, partial(_in_a_bare_job, release, code), partial(with_the_operator, code)
        )
        measured = f"{ours:.2f} s, {ours / bare:.2f}x"
        row(
            f"A program's own time: {name}",
            measured,
            f"{bare:.2f} s",
            "1.05x + 0.1 s",
            ours <= 1.05 * bare + 0.1,
        )
    stopwatch.clear()


def outliving(stopwatch, storage, folder, repeats):
    release, ended = stopwatch.release, Marks()
    offset = time.time() - time.monotonic()
    watch(
        release,
        "pods",
        lambda _, pod: pod["status"]["phase"] == "Succeeded" and ended.mark(pod["metadata"]["name"]),
    )

    def local_copy():
        with (folder / "original").open("wb") as file:
            file.writelines([os.urandom(10**6)] * 2000)
        began = time.monotonic()
        subprocess.run("cp original copy && sync", shell=True, cwd=folder, check=True)
        seconds = time.monotonic() - began
        for name in ("original", "copy"):
            (folder / name).unlink()
        return seconds

    def with_a_slow_store():
        destinations, paths = storage.destinations(release, "predictions")
        storage.throttle(paths["predictions"], 10_000)
        run = release.submit(_ingesting(WRITES_2_GB, ingestion={"destinationsFrom": destinations}))
        freed = ended.when(run.pod("ingestion")["metadata"]["name"]) + offset
        seconds = freed - float(run.log("ingestion"))
        release.cli("erase", run.name, "--yes")
        os.sync()
        return seconds

    copy, ours = stopwatch.medians(repeats, local_copy, with_a_slow_store)
    baseline = f"`cp`, `sync` {copy:.1f} s"
    row(
        "A pod outlives its program, with 2 GB and a slow store",
        f"{ours:.1f} s",
        baseline,
        "+3 s",
        ours <= copy + 3,
    )
    stopwatch.clear()


def spread(stopwatch, repeats):
    """The development cluster's nodes share their cores, so all the runs are kept to one of them."""
    release = stopwatch.release
    one_node = {"nodeSelector": {"kubernetes.io/hostname": release.cluster.node_names[0]}}
    sample = _seconds(release.submit(_ingesting(STEADY_WORK.format(30_000_000), placement=one_node)))
    code = STEADY_WORK.format(int(30_000_000 * 10 / sample))
    timed = [release.submit(_ingesting(code, placement=one_node, exclusive=True)) for _ in range(repeats)]
    waiting = [release.submit(_ingesting(code, placement=one_node)) for _ in range(20)]
    times = [_seconds(run) for run in timed]
    for run in waiting:
        run.patch(cancelled=True)
    stopwatch.clear()
    bare = [_in_a_bare_job(release, code) for _ in range(repeats)]

    def width(found):
        return (max(found) - min(found)) / statistics.median(found)

    measured = f"{width(times):.1%} of {statistics.median(times):.1f} s"
    baseline = f"bare Jobs on an idle node, {width(bare):.1%}"
    row(
        "Spread of an exclusive program's time, with 20 runs waiting",
        measured,
        baseline,
        "5%",
        width(times) <= 0.05,
    )
    stopwatch.clear()
