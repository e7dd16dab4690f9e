"""Runs the tests side by side, then the disruptive ones alone, and sums both up in one closing line."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from devcluster import Cluster, tools

NO_TESTS = 5


def pytest(*arguments: str, counts: Counter[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command = [sys.executable, "-m", "pytest", "-q", "--durations=10", f"--junitxml={report}", *arguments]
        code = subprocess.run(command, check=False).returncode
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
            outcomes = {child.tag for child in case}
            counts[
                "failed"
                if outcomes & {"failure", "error"}
                else "skipped"
                if "skipped" in outcomes
                else "passed"
            ] += 1
    return code in (0, NO_TESTS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", required=True)
    parser.add_argument("--long", action="store_true", help="also run the tests marked `long`")
    parser.add_argument("paths", nargs="+")
    options, cluster, began = parser.parse_args(), Cluster(), time.monotonic()
    counts: Counter[str] = Counter()
    was_up = cluster.is_up()
    try:
        cluster.up()
        with ThreadPoolExecutor() as pool:  # on a new machine, these download while the images are built
            downloads = pool.map(tools.require, ("queue", "helm3"))
            browser = pool.submit(tools.browser)
            cluster.ensure_images()
            list(downloads)
            browser.result()
        side_by_side = ("-n", options.workers, "--dist=loadgroup", "--no-loadscope-reorder")
        length = "" if options.long else " and not long"
        passed = pytest(*side_by_side, "-m", f"not disruptive{length}", *options.paths, counts=counts)
        passed &= pytest("-m", f"disruptive{length}", *options.paths, counts=counts)
    finally:
        if not was_up:
            cluster.down()
    summary = ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items()))
    print(f"===== {summary} in {time.monotonic() - began:.2f}s =====")
    sys.exit(0 if passed and counts["passed"] and not counts["skipped"] else 1)


if __name__ == "__main__":
    main()
