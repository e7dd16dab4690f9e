"""`make bench`: measures each row of docs/performance.md beside its baseline. It wants an idle machine."""

import argparse
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from devcluster import Cluster
from tests.bench import bulk, history, latency, scale
from tests.bench.instruments import PeakMemory, row
from tests.bench.timing import Stopwatch, trivial
from tests.support.codabench_lab import Lab, serve_codabench
from tests.support.release import ROOT, Release

PARTS = ("alone", "twenty", "datasets", "hand-over", "long-log", "scale", "history")
VALUES = {"cleanup": {"afterSeconds": 3600}}  # so that no clean-up falls into a measurement


def _installed(stack, cluster, values):
    release = Release(cluster, values)
    stack.callback(release.remove)
    return release


def _real_pods(cluster, parts, repeats, datasets, memory):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=cluster.kubeconfig.parent)))
        release = _installed(stack, cluster, VALUES)
        for node in cluster.node_names:
            stack.callback(
                cluster.node_run, node, ["rm", "-rf", f"/var/lib/codabench-operator/{release.namespace}"]
            )
        if parts & {"alone", "twenty"}:
            servers = stack.enter_context(serve_codabench(cluster, folder))
            lab = Lab(
                release.install, servers, stack.enter_context(servers.site(recorded=False)), {"main": {}}
            )
        else:
            release.install()
        watch = Stopwatch(release)
        for node in cluster.node_names:  # pulls the images
            watch.submission(trivial(placement={"nodeSelector": {"kubernetes.io/hostname": node}}))

        if "alone" in parts:
            latency.alone(watch, lab, repeats)
        if "twenty" in parts:
            latency.twenty(watch, lab, max(repeats // 3, 1))
        if "long-log" in parts:
            bulk.long_log(watch, max(repeats // 3, 1))
        if "hand-over" in parts:
            bulk.hand_over(watch, max(repeats // 3, 1))
        if "datasets" in parts:
            bulk.datasets(watch, folder, repeats, datasets)
    runner, gateway = memory.megabytes["runner"], memory.megabytes["gateway"]
    row("Runner's peak memory", f"{runner:.0f} MB", "")
    row("Gateway's peak memory", f"{gateway:.0f} MB", "", "150 MB", 0 < gateway < 150)


def main():
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--repeats", type=int, default=9, help="of the short rows; long ones get a third")
    parser.add_argument("--datasets", nargs="+", choices=bulk.DATASETS, default=bulk.DATASETS)
    parser.add_argument("--backlogs", type=int, nargs=2, default=(500, 5000))
    parser.add_argument("--through", type=int, help="run only this many of each backlog, and cancel the rest")
    parser.add_argument("--archived", type=int, default=50_000, help="runs, for the part `history`")
    options = parser.parse_args()
    if "datasets" in options.only and not (shutil.which("curl") and shutil.which("unzip")):
        sys.exit("The baseline for datasets needs curl and unzip.")

    cluster, memory = Cluster().up(), PeakMemory()
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", str(ROOT / "manifests/crd.yaml"))
    print("| Work | Measured | Baseline | Goal | |\n|---|---|---|---|---|")
    if parts := set(options.only) - {"scale", "history"}:
        _real_pods(cluster, parts, options.repeats, options.datasets, memory)
    if "scale" in options.only:
        with ExitStack() as stack:
            scale.scale(
                _installed(stack, cluster, scale.VALUES).install(), memory, options.backlogs, options.through
            )
    if "history" in options.only:
        with ExitStack() as stack:
            history.history(_installed(stack, cluster, VALUES).install(), options.archived)


main()
