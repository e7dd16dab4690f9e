"""Times Submissions, and the floor: a new claim and two bare Jobs in turn."""

import copy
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
_MOUNTS = [{"name": "work", "mountPath": "/work"}]
BARE = {
    "restartPolicy": "Never",
    "automountServiceAccountToken": False,
    "containers": [{"name": "bare", "image": IMAGE, "command": ["true"], "volumeMounts": _MOUNTS}],
    "volumes": [{"name": "work"}],
}
OUTLAST_THE_HOOK = (
    "until [ -e /workspace/$CODABENCH_STAGE-1/prepared-$CODABENCH_POD_UID ]; do sleep 0.1; done"
)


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
        statuses = body["status"].get("containerStatuses", ())
        if any("terminated" in it["state"] for it in statuses if it["name"] != "runner"):
            self._marks.mark(body["metadata"].get("labels", {}).get("job-name"))

    def submission(self, wanted):
        began = time.monotonic()
        self.last = run = self.release.submit(wanted)
        seconds = self._marks.when(run.name) - began
        run.scores()
        return seconds

    def idle_pods(self):
        """The two pods of a real run, with next to nothing to do in place of the runner and the programs."""
        self.submission(trivial())
        jobs = sorted(self.last.children("jobs"), key=lambda job: job["metadata"]["name"])
        pods = [job["spec"]["template"]["spec"] for job in jobs]
        for pod in pods:
            del pod["affinity"]
            runner, program = pod["containers"]
            runner["env"] = [it for it in runner["env"] if it["name"] != "CODABENCH_TOKEN"]
            runner["command"], runner["args"] = ["/bin/busybox", "sh", "-c", OUTLAST_THE_HOOK], []
            program["args"] = ["true"]
        return pods

    def floor(self, pods=(BARE, BARE)):
        api, name, began = self.release.api, f"floor-{secrets.token_hex(4)}", time.monotonic()
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        api.create(
            "persistentvolumeclaims", {"metadata": {"name": name, "labels": {"floor": ""}}, "spec": claim}
        )
        for number, pod in enumerate(map(copy.deepcopy, pods)):
            job = f"{name}-{number}"
            pod["volumes"][0]["persistentVolumeClaim"] = {"claimName": name}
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
