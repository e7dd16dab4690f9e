"""A released version at work, with Submissions in every state that an upgrade can find them in."""

import base64
import hashlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from devcluster import Cluster
from tests.support import surfaces
from tests.support.codabench import PREDICT, SCORE, program
from tests.support.codabench_lab import Lab, task
from tests.support.release import CHART, ROOT, Release, Run
from tests.support.specs import IMAGE, spec, zip_bytes
from tests.support.waiting import eventually
from tests.unit.cli import samples

STAGES = ("ingestion", "scoring")
_VALUES = {
    # The four programs that are held take every turn.
    "limits": {"maxRunning": 4},
    # Nothing about a finished run changes by itself while the test looks at it.
    "cleanup": {"afterSeconds": 3600},
}

_INGEST = """
    print("before", flush=True)
    {}
    print("after")
    Path("/app/output/answer").write_text("42")
"""
_SCORE = """
    print("before", flush=True)
    {}
    print("after")
    Path("/app/output/detailed_results.html").write_text("<p>final</p>")
    score(accuracy=float(Path("/app/input/res/answer").read_text() == "42"))
"""

# These two run in the gateway's pod, since the checkout's plugin need not work with an older gateway.
_READ_ARCHIVE = """
import base64, json, pathlib
root = pathlib.Path("/archive")
paths = [path for top in ("submissions", "stored") for path in (root / top).rglob("*") if path.is_file()]
paths = [path for path in paths if not path.name.startswith(".")]
print(json.dumps({str(it.relative_to(root)): base64.b64encode(it.read_bytes()).decode() for it in paths}))
"""
_STORE = """
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", 8090, timeout=60)
connection.request("PUT", "/v1/stored/" + sys.argv[1], bytes.fromhex(sys.argv[2]))
assert connection.getresponse().status == 200
"""


def _spec(held=None, **changes):
    ingest, score = (
        code.format("gate()" if stage == held else "")
        for stage, code in zip(STAGES, (_INGEST, _SCORE), strict=True)
    )
    return spec(ingest, score, **changes)


def readme_tag(tree):
    """The tag that a checkout's README tells its reader to push."""
    return re.search(r"docker push \$IMAGE:(\S+)", (tree / "README.md").read_text())[1]


def apply_crd(cluster, tree):
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", str(tree / "manifests/crd.yaml"))
    cluster.kubectl("wait", "--for=condition=Established", "crd/submissions.codabench.org")


@contextmanager
def released_lab(cluster, servers, released, folder, queues, **values):
    """Installs the release with its own CRD, which is cluster-wide, and puts the checkout's back after."""
    tree = released.tree(folder)
    (tree / "operator/codabench_operator/RELEASED").write_text(released.commit)  # It marks the old image.
    # No earlier test, with other code, can have left an image under this name.
    name = f"upgrade-{released}-{cluster.build_operator()[1]}"
    image = Cluster(tree).build_operator(name, readme_tag(tree))
    release = Release(cluster, {"image": {"tag": None}, "defaults": {"setup": None}}, image=image)
    try:
        apply_crd(cluster, tree)
        with servers.site() as site:
            install = partial(release.install, chart=tree / CHART.relative_to(ROOT))
            try:
                yield Lab(install, servers, site, queues, **values)
            finally:
                for gate in site.api.gates.values():
                    gate.set()
    finally:
        try:
            release.remove()
        finally:
            apply_crd(cluster, ROOT)


@contextmanager
def released_at_work(cluster, servers, released, folder):
    queues = {"main": {}, "reviewed": {"policy": {"requireApproval": True}}}
    with released_lab(cluster, servers, released, folder, queues, **_VALUES) as lab:
        yield Scenario(lab)


def upgrade(release, *options):
    """Takes the manual's steps, which name no image. The release does not own the CRD."""
    name = release.values["image"]["repository"].rpartition("/")[2]
    release.cluster.build_operator(name, readme_tag(ROOT))
    apply_crd(release.cluster, ROOT)
    release.helm("upgrade", release.name, CHART, "--reset-then-reuse-values", *options)
    release.wait_until_ready()


class Scenario:
    """`entries` has the submissions from the queue, and `applied` those from kubectl, each by its state."""

    def __init__(self, lab):
        self.lab, self.release = lab, lab.release
        self.old_image = self.release.pod("gateway")["spec"]["containers"][0]["image"]
        self.entries, self.applied = {}, {}
        self._wait, self._gate = lab.site.gate()
        self._bring_to_rest()
        self._take_every_turn()
        self.old_pods = {
            (source, stage): self.run(source, stage).pod(stage)
            for source in ("queue", "kubectl")
            for stage in STAGES
        }
        self.old_archive = eventually(self._final_archive, self.release.describe)

    def run(self, source, state):
        return self.lab.run(self.entries[state]) if source == "queue" else self.applied[state]

    def finished_runs(self):
        """Those that had ended and were archived before the upgrade, and still have their Submission."""
        return [self.run("queue", "finished"), self.applied["finished"], self.applied["failed"]]

    def archive(self):
        files = json.loads(self._in_gateway(_READ_ARCHIVE))
        return {path: base64.b64decode(content) for path, content in files.items()}

    def go_on(self):
        """Ends the outage, opens the gates and gives the approvals."""
        self.entries["unreported"].row.down = False
        self._gate.set()
        for stage in STAGES:
            self.applied[stage].unblock(stage)
        self.release.cli("approve", self.run("queue", "approval").name, self.applied["approval"].name)

    def json_shapes(self, folder):
        """The shape of each command's JSON, about runs that began after the upgrade."""
        self.lab.reported(self.entries["waiting"])
        queued = self.run("queue", "waiting")
        bundle = samples.bundle(folder), samples.doubler(folder), "--task=0", f"--image={IMAGE}"

        def shape(argv):
            done = self.release.cli(*argv, "-o", "json", check=False)
            assert done.stdout, done.stderr.decode()
            return surfaces.json_shape(json.loads(done.stdout))

        def shapes(commands):
            with ThreadPoolExecutor() as pool:
                return dict(zip(commands, pool.map(shape, commands.values()), strict=True))

        found = shapes(
            {
                "submit": ("submit", *bundle),
                "rerun": ("rerun", "finished", "--name=finished-again"),
                "rerun of a failure": ("rerun", "failed", "--name=failed-again"),
                "doctor": ("doctor", "--no-trial"),
            }
        )
        # The finalizer goes last, after the run is archived. From then on, no key comes or goes.
        described = queued, Run(self.release, "failed-again")
        eventually(lambda: not any(run.get()["metadata"].get("finalizers") for run in described))
        return found | shapes(
            {
                "list": ("list",),
                "describe": ("describe", queued.name),
                "describe of a failure": ("describe", "failed-again"),
                "receipt": ("receipt", queued.name),
                "receipt --all": ("receipt", queued.name, "--all"),
                "status": ("status",),
                "usage": ("usage",),
                "audit --totals": ("audit", "--since=1d", "--totals"),
                "audit --verify": ("audit", "--verify"),
            }
        )

    def _bring_to_rest(self):
        lab, entries = self.lab, self.entries
        wait, outage_began = lab.site.gate()
        entries["unreported"] = lab.submit(task(scoring=program(wait, SCORE)))
        entries["finished"] = lab.submit()
        entries["approval"] = lab.submit(task(dialect="newer"), queue="reviewed")

        model = zip_bytes({"model.py": "ANSWER = 42\n"})
        digest = hashlib.sha256(model).hexdigest()
        self._in_gateway(_STORE, digest, model.hex())
        self._apply("finished", _spec(submission={"stored": {"sha256": digest}}))
        self._apply("approval", _spec(requireApproval=True))
        self._apply("failed", spec("", "print('before'); a_typing_mistake"))
        self._apply("deleted", spec(None, "print('before'); score(accuracy=1)"))

        self.run("queue", "unreported").running("scoring")
        entries["unreported"].row.down = True
        outage_began.set()
        self.run("queue", "unreported").reaches("Succeeded")

        self.deleted_path = self.applied["deleted"].archived()["archivePath"]
        self.release.api.delete("submissions", "deleted")
        for source in ("queue", "kubectl"):
            self.run(source, "approval").reaches("AwaitingApproval")

    def _take_every_turn(self):
        lab, entries = self.lab, self.entries
        entries["ingestion"] = lab.submit(task(ingestion=program(PREDICT, self._wait, "print('after')")))
        entries["scoring"] = lab.submit(task(scoring=program(SCORE, self._wait, "print('after')")))
        for stage in STAGES:
            self._apply(stage, _spec(held=stage))
        for stage in STAGES:
            for source in ("queue", "kubectl"):
                self.run(source, stage).running(stage)

        entries["waiting"] = lab.submit()
        self._apply("waiting", _spec())
        for source in ("queue", "kubectl"):
            self.run(source, "waiting").waits("Queued")

        # Part of the live log has been relayed and written down, so the next bridge must not repeat it.
        eventually(lambda: any(it.get("offsets") for it in self.progress("ingestion")), self.release.describe)
        lab.scored(entries["finished"])
        assert not entries["unreported"].row.scores

    def progress(self, state):
        """The progress annotations on the Secrets of a submission from the queue."""
        return [
            json.loads(text)
            for secret in self.run("queue", state).children("secrets")
            for key, text in secret["metadata"].get("annotations", {}).items()
            if key.startswith("codabench.org/progress")
        ]

    def _final_archive(self):
        """The archive, once the record of each finished run has caught up with its Submission."""
        live = [run.get() for run in self.finished_runs()]
        if not all(it["status"].get("gateway", {}).get("archived") for it in live):
            return None
        files = self.archive()
        for each in live:
            record = json.loads(files[f"{each['status']['archivePath']}/submission.json"])
            if record["metadata"]["resourceVersion"] != each["metadata"]["resourceVersion"]:
                return None
        return files if self.release.api.get("submissions", "deleted") is None else None

    def _apply(self, state, body):
        self.applied[state] = self.release.submit(body, state, labels={"team": "imaging"})

    def _in_gateway(self, script, *argv):
        pod = self.release.pod("gateway")["metadata"]["name"]
        return self.release.kubectl("exec", pod, "--", "python", "-S", "-c", script, *argv)
