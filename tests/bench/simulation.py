"""Nodes that exist only in the API. For their pods, this plays the kubelet, the runner and its reports."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

from tests.bench.instruments import watch
from tests.support.api import Api, Refused

KEY = "codabench.org/simulated"
PLACEMENT = {"nodeSelector": {KEY: "true"}, "tolerations": [{"key": KEY, "operator": "Exists"}]}
NODES = 10


def _now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


class SimulatedNodes:
    def __init__(self, release, exited):
        """`exited(submission, stage)` is called just before the write that lets the stage end."""
        self._api, self._exited = Api(release.cluster.kubeconfig, release.namespace), exited
        self._names = [f"simulated-{number}" for number in range(NODES)]
        self._pool, self._seen, self._over = ThreadPoolExecutor(4), set(), threading.Event()
        self.working = threading.Event()
        """While it is clear, pods stay as they are."""
        watch(release, "pods", self._on_pod)

    def __enter__(self):
        for name in self._names:
            metadata = {"name": name, "labels": {KEY: "true", "kubernetes.io/hostname": name}}
            self._api.create(
                "nodes", {"metadata": metadata, "spec": {"taints": [{"key": KEY, "effect": "NoSchedule"}]}}
            )
        threading.Thread(target=self._beat, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._over.set()
        self.working.set()
        for name in self._names:
            self._api.delete("nodes", name)

    def _beat(self):
        room = {"cpu": "64", "memory": "256Gi", "pods": "110", "ephemeral-storage": "1Ti"}
        while not self._over.is_set():
            ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": _now()}
            for name in self._names:
                with suppress(Refused):
                    status = {"capacity": room, "allocatable": room, "conditions": [ready]}
                    self._api.patch("nodes", f"{name}/status", {"status": status})
            time.sleep(5)

    def _on_pod(self, kind, pod):
        uid = pod["metadata"]["uid"]
        if kind == "DELETED":
            self._seen.discard(uid)
        elif "deletionTimestamp" in pod["metadata"] and pod["metadata"]["deletionGracePeriodSeconds"]:
            self._pool.submit(self._api.delete, "pods", pod["metadata"]["name"], grace=0)
        elif pod["spec"].get("nodeName") in self._names and uid not in self._seen:
            self._seen.add(uid)
            self._pool.submit(self._run, pod)

    def _run(self, pod):
        self.working.wait()
        metadata = pod["metadata"]
        name, stage = (metadata["labels"].get(f"codabench.org/{key}") for key in ("submission", "stage"))
        if not stage:  # it saves the predictions of a Submission that was cancelled
            self._api.patch("submissions", f"{name}/status", {"status": {"gateway": {"outputs": "Saved"}}})
            return self._exit(pod)
        result = {
            "programs": {stage: {"exitCode": 0}},
            **({"scores": {"ok": 1}} if stage == "scoring" else {}),
        }
        report = {"attempt": 1, "podUid": metadata["uid"], "startTime": _now(), "resultTime": _now()}
        gateway = {"reports": {stage: {**report, "result": result, "logsSaved": True}}}
        gateway |= {"outputs": "Saved"} if stage == "scoring" else {}
        if stage == "scoring":  # Its result alone ends the stage.
            self._exited(name, stage)
        self._api.patch("submissions", f"{name}/status", {"status": {"gateway": gateway}})
        if stage == "ingestion":
            self._exited(name, stage)
        self._exit(pod)

    def _exit(self, pod):
        metadata = pod["metadata"]
        state = {
            "terminated": {"exitCode": 0, "reason": "Completed", "startedAt": _now(), "finishedAt": _now()}
        }
        facts = {"state": state, "ready": False, "restartCount": 0, "imageID": ""}
        statuses = [{"name": it["name"], "image": it["image"], **facts} for it in pod["spec"]["containers"]]
        self._api.patch(
            "pods",
            f"{metadata['name']}/status",
            {"status": {"phase": "Succeeded", "containerStatuses": statuses}},
        )
