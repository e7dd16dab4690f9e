"""`make bench`: measures each figure beside its baseline, on an otherwise idle machine."""

import argparse
import shutil
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from devcluster import Cluster
from tests.bench import bulk, commands, cost, entries, fairness, history, latency, neighbours, rush, scale
from tests.bench.instruments import PeakMemory, row
from tests.bench.timing import Stopwatch, trivial
from tests.support.codabench_lab import Lab, serve_codabench
from tests.support.release import ROOT, Release
from tests.support.released import RELEASES
from tests.support.storage import serve_storage

TIMED_PARTS = (
    "alone",
    "twenty",
    "overhead",
    "outliving",
    "spread",
    "long-log",
    "hand-over",
    "datasets",
    "neighbours",
)
PARTS = (
    *TIMED_PARTS,
    "writes",
    "calls",
    "rush",
    "waiting",
    "endurance",
    "scale",
    "history",
    "commands",
    "entries",
)
VALUES = {"cleanup": {"afterSeconds": 3600}}  # so that no clean-up falls into a measurement


class Bench:
    """Each part gets a release of its own, but for the timed ones, which share one."""

    def __init__(self, cluster, servers, folder, options):
        self.cluster, self.servers, self.folder, self.options = cluster, servers, folder, options
        self.memory = PeakMemory()

    @contextmanager
    def release(self, values, image=None):
        release = Release(self.cluster, values, image=image)
        try:
            yield release
        finally:
            release.remove()
            for node in self.cluster.node_names:
                self.cluster.node_run(node, ["rm", "-rf", f"/var/lib/codabench-operator/{release.namespace}"])

    @contextmanager
    def lab(self, values=VALUES, image=None, queues=latency.QUEUES, **install):
        with self.release(values, image) as release, self.servers.site(recorded=False) as site:
            yield Lab(partial(release.install, **install), self.servers, site, queues)

    def timed(self, parts):
        repeats = self.options.repeats
        few = max(repeats // 3, 1)
        with self.lab() as lab, serve_storage(self.cluster) as storage:
            watch = Stopwatch(lab.release)
            for node in self.cluster.node_names:  # pulls the images
                watch.submission(trivial(placement={"nodeSelector": {"kubernetes.io/hostname": node}}))
            measures = {
                "alone": partial(latency.alone, watch, lab, repeats),
                "twenty": partial(latency.twenty, watch, lab, few),
                "overhead": partial(fairness.overhead, watch, max(few, 5)),
                "outliving": partial(fairness.outliving, watch, storage, self.folder, few),
                "spread": partial(fairness.spread, watch, max(few, 5)),
                "long-log": partial(bulk.long_log, watch, few),
                "hand-over": partial(bulk.hand_over, watch, few),
                "datasets": partial(bulk.datasets, watch, self.folder, repeats, self.options.datasets),
            }
            for part in filter(parts.__contains__, measures):
                measures[part]()
            runner, gateway = self.memory.megabytes["runner"], self.memory.megabytes["gateway"]
            row("Runner's peak memory", f"{runner:.0f} MB", "")
            row("Gateway's peak memory", f"{gateway:.0f} MB", "", "150 MB", 0 < gateway < 150)
            if "neighbours" in parts:
                neighbours.neighbours(watch, lab, self.memory)

    def writes(self):
        (tree := self.folder / "released").mkdir()
        image = Cluster(RELEASES[0].tree(tree)).build_operator()
        chart, values = tree / "helm/codabench-operator", VALUES | {"crds": {"install": False}}
        with self.lab() as lab, self.lab(values, image, chart=chart) as released_lab:
            cost.writes(lab, released_lab, RELEASES[0])

    def calls(self):
        with self.lab() as lab:
            rush.calls(lab, self.options.repeats)

    def rush(self):
        with self.lab(scale.VALUES, queues=rush.QUEUES) as lab:
            rush.throughput(lab, self.options.rush)

    def waiting(self):
        with self.lab() as lab:
            cost.waiting(lab, self.options.waiting, self.memory)

    def endurance(self):
        with self.lab(cost.ENDURANCE_VALUES) as lab:
            cost.endurance(lab, self.options.runs)

    def scale(self):
        self.memory.megabytes["controller"] = 0
        with self.release(scale.VALUES) as release:
            scale.scale(release.install(), self.memory, self.options.backlogs, self.options.through)

    def commands(self):
        def measure(size):
            with self.release(VALUES) as release, serve_storage(self.cluster) as storage:
                return commands.measure(release.install(), storage, self.folder / release.namespace, size)

        commands.compare(measure(commands.SMALL), measure(commands.LARGE))

    def entries(self):
        entries.entries(self)

    def history(self):
        with self.release(VALUES) as release:
            history.history(release.install(), self.options.archived)


def main():
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--repeats", type=int, default=9, help="of the short rows; long ones get a third")
    parser.add_argument("--datasets", nargs="+", choices=bulk.DATASETS, default=bulk.DATASETS)
    parser.add_argument("--rush", type=int, default=500, help="submissions, for the part `rush`")
    parser.add_argument("--waiting", type=int, default=5000, help="submissions, for the part `waiting`")
    parser.add_argument("--runs", type=int, default=1000, help="for the part `endurance`")
    parser.add_argument("--backlogs", type=int, nargs=2, default=(500, 5000))
    parser.add_argument("--through", type=int, help="run only this many of each backlog, and cancel the rest")
    parser.add_argument("--archived", type=int, default=50_000, help="runs, for the part `history`")
    options = parser.parse_args()
    if "datasets" in options.only and not (shutil.which("curl") and shutil.which("unzip")):
        sys.exit("The baseline for datasets needs curl and unzip.")

    cluster = Cluster().up()
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", str(ROOT / "manifests/crd.yaml"))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=cluster.kubeconfig.parent)))
        bench = Bench(cluster, stack.enter_context(serve_codabench(cluster, folder)), folder, options)
        print("| Work | Measured | Baseline | Goal | |\n|---|---|---|---|---|")
        if timed := [part for part in options.only if part in TIMED_PARTS]:
            bench.timed(timed)
        for part in options.only:
            if part not in TIMED_PARTS:
                getattr(bench, part)()


main()
