"""Times Submissions, and the floor: a new claim and two bare Jobs in turn."""

import random
import secrets
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from tests.bench.instruments import Marks, watch
from tests.support.release import FINAL
from tests.support.specs import IMAGE, spec
from tests.support.waiting import eventually

NOTHING = {"metadata.yaml": "command: 'true'"}
SCORER = {"metadata.yaml": "command: cp scores.json detailed_results.html /app/output"}
SCORER |= {"scores.json": '{"accuracy": 1}', "detailed_results.html": "<p>"}


def trivial(**changes):
    return spec({"files": NOTHING}, {"files": SCORER}, **changes)


class Stopwatch:
    def __init__(self, release):
        self.release, self.last, self._marks = release, None, Marks()
        watch(release, "submissions", self._on_submission)
        watch(release, "pods", self._on_pod)

    def _on_submission(self, _, body):
        if body.get("status", {}).get("phase") in FINAL:
            self._marks.mark(body["metadata"]["name"])

    def _on_pod(self, _, body):
        if any("terminated" in it["state"] for it in body["status"].get("containerStatuses", ())):
            self._marks.mark(body["metadata"].get("labels", {}).get("job-name"))

    def submission(self, wanted):
        began = time.monotonic()
        self.last = run = self.release.submit(wanted)
        seconds = self._marks.when(run.name) - began
        run.scores()
        return seconds

    def floor(self):
        api, name, began = self.release.api, f"floor-{secrets.token_hex(4)}", time.monotonic()
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        api.create(
            "persistentvolumeclaims", {"metadata": {"name": name, "labels": {"floor": ""}}, "spec": claim}
        )
        container = {"name": "bare", "image": IMAGE, "command": ["true"]}
        pod = {
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "containers": [{**container, "volumeMounts": [{"name": "work", "mountPath": "/work"}]}],
            "volumes": [{"name": "work", "persistentVolumeClaim": {"claimName": name}}],
        }
        for job in (f"{name}-1", f"{name}-2"):
            api.create("jobs", {"metadata": {"name": job}, "spec": {"template": {"spec": pod}}})
            ended = self._marks.when(job)
        return ended - began

    def settle(self):
        """Waits for quiet, and then for a random point of the kubelet's one-second cycle."""
        eventually(lambda: not self.release.api.items("pods", "job-name", "status.phase!=Succeeded"))
        time.sleep(0.5 + random.random())

    def clear(self):
        self.release.kubectl("delete", "submissions,jobs", "--all")
        self.release.kubectl("delete", "pvc", "--selector=floor")
        eventually(lambda: not self.release.api.items("persistentvolumeclaims", "codabench.org/submission"))

    def medians(self, repeats, *measures):
        """In turns, so that a drift in the machine's speed touches all alike."""
        samples = [[] for _ in measures]
        for _ in range(repeats):
            for found, measure in zip(samples, measures, strict=True):
                self.settle()
                found.append(measure())
        return [statistics.median(found) for found in samples]


def at_once(count, measure):
    def until_the_last_ends():
        began = time.monotonic()
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(lambda _: measure(), range(count)))
        return time.monotonic() - began

    return until_the_last_ends
