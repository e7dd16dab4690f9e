"""Large datasets, predictions and logs.

A dataset's row is the time beyond a trivial submission's, and its baseline does the same to the same files
with `curl`, `unzip` or `cp`. The hand-over lasts from ingestion's result to the scorer's start.
"""

import os
import random
import shutil
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager
from datetime import datetime
from functools import partial

from tests.bench.instruments import excess_row, ratio_row, row
from tests.bench.timing import trivial
from tests.support.specs import program
from tests.support.waiting import eventually

PORT = 18080
MB = 1_000_000


def _write_zip(path, files, size, compression):
    letters = bytes(range(64, 80)) * 16  # they compress to about half
    content = random.Random(0).randbytes(size).translate(letters)
    with zipfile.ZipFile(path, "w", compression, compresslevel=1) as archive:
        for number in range(files):
            archive.writestr(f"{number % 100}/{number}", content)
    os.utime(path, (0, 1e9))  # the gateway does not trust a date of this very second


DATASETS = {
    "500 MB": (10, 50 * MB, zipfile.ZIP_DEFLATED),
    "100,000 files": (100_000, 1000, zipfile.ZIP_DEFLATED),
    "5 GB": (100, 50 * MB, zipfile.ZIP_STORED),
}


@contextmanager
def _server(cluster, folder):
    address = cluster.host_address
    command = [sys.executable, "-m", "http.server", f"--bind={address}", f"--directory={folder}", str(PORT)]
    with subprocess.Popen(
        cluster.command(command), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            probe = cluster.command(["curl", "--silent", "--output", os.devnull, f"http://{address}:{PORT}"])
            eventually(lambda: subprocess.run(probe, check=False).returncode == 0)
            yield f"http://{address}:{PORT}"
        finally:
            server.terminate()


def _curl_then_unzip(cluster, url, folder):
    os.sync()
    began = time.monotonic()
    cluster.exec(["curl", "--silent", "--fail", "--create-dirs", "--output", f"{folder}/data.zip", url])
    subprocess.run(["unzip", "-q", "data.zip"], cwd=folder, check=True)
    seconds = time.monotonic() - began
    shutil.rmtree(folder)
    os.sync()
    return seconds


def _writable_copy(watch, url, zip_path, repeats):
    def by_hand():
        began = time.monotonic()
        subprocess.run("cp -r original copy && sync", shell=True, cwd=zip_path.parent, check=True)
        seconds = time.monotonic() - began
        shutil.rmtree(zip_path.parent / "copy")
        return seconds

    subprocess.run(["unzip", "-q", zip_path, "-d", zip_path.parent / "original"], check=True)
    os.sync()
    copied = trivial(ingestion={"inputData": {"url": url}}, writableDatasets="Always")
    plain, by_cp, ours = watch.medians(
        repeats, partial(watch.submission, trivial()), by_hand, partial(watch.submission, copied)
    )
    assert watch.last.status["gateway"]["reports"]["ingestion"]["result"]["cacheHits"] == 1
    measured, baseline = f"+{ours - plain:.2f} s", f"`cp -r`, `sync` {by_cp:.2f} s"
    row(
        "Cached dataset, 500 MB, as a writable copy",
        measured,
        baseline,
        "+0.3 s",
        ours - plain <= by_cp + 0.3,
    )
    shutil.rmtree(zip_path.parent / "original")


def datasets(watch, folder, repeats, names):
    cluster = watch.release.cluster
    with _server(cluster, folder) as origin:
        for name in names:
            shape = DATASETS[name]
            _write_zip(path := folder / f"{shape[0]}.zip", *shape)
            url = f"{origin}/{path.name}"
            by_hand = _curl_then_unzip(cluster, url, folder / "by-hand")
            with_data = partial(watch.submission, trivial(ingestion={"inputData": {"url": url}}))
            watch.settle()
            cold = with_data()
            os.sync()
            plain, warm = watch.medians(repeats, partial(watch.submission, trivial()), with_data)
            assert watch.last.status["gateway"]["reports"]["ingestion"]["result"]["cacheHits"] == 1
            ratio_row(f"Cached dataset, {name}", warm, plain, "", 1.15)
            if name == "500 MB":
                _writable_copy(watch, url, path, repeats)
            extra = cold - plain
            baseline = f"`curl`, `unzip` {by_hand:.1f} s"
            row(
                f"Cold dataset, {name}",
                f"+{extra:.1f} s, {extra / by_hand:.2f}x",
                baseline,
                "1.2x",
                extra <= 1.2 * by_hand,
            )
            path.unlink()
    watch.clear()


def hand_over(watch, repeats):
    def until_the_scorer_starts(wanted):
        watch.submission(wanted)
        reports = watch.last.archived()["gateway"]["reports"]
        times = reports["scoring"]["startTime"], reports["ingestion"]["resultTime"]
        return (datetime.fromisoformat(times[0]) - datetime.fromisoformat(times[1])).total_seconds()

    large = trivial(upload={"predictions": False})
    write = "with open('/app/output/p', 'wb') as file: file.writelines([os.urandom(10**6)] * 2000)"
    large["ingestion"]["program"] = program(write)
    large["scoring"]["program"] = program("score(links=os.stat('/app/input/res/p').st_nlink)")
    plain, ours = watch.medians(repeats, *(partial(until_the_scorer_starts, it) for it in (trivial(), large)))
    shared = watch.last.status["scores"]["links"] > 1
    measured = f"{ours:.2f} s, {ours - plain:+.2f} s, {'no copy' if shared else 'copied'}"
    row(
        "2 GB of predictions, hand-over",
        measured,
        f"{plain:.2f} s",
        "+1 s, no copy",
        shared and ours - plain < 1,
    )
    watch.clear()


def long_log(watch, repeats):
    loud = trivial()
    loud["ingestion"]["program"] = program(
        "for _ in range(20_000): sys.stdout.write(('x' * 99 + '\\n') * 100)"
    )
    plain, ours = watch.medians(repeats, *(partial(watch.submission, it) for it in (trivial(), loud)))
    excess_row("A program that prints 200 MB", ours, plain, 5)
    watch.clear()
