"""The product, installed by Helm in a namespace of its own, and the Submissions that it runs."""

import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

from codabench_operator.client.kubectl import is_ready
from tests.support.api import Api
from tests.support.waiting import eventually

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "helm" / "codabench-operator"
FINAL = ("Succeeded", "Failed", "Cancelled")

_LABELS = {"pod-security.kubernetes.io/enforce": "baseline", "codabench.org/enforce-network-policy": "true"}

# Many releases share two small nodes.
_SMALL = {"resources": {"requests": {"cpu": "1m"}}}
_SMALL_PROGRAM = {"resources": {"requests": {"cpu": "1m", "memory": "256Mi"}}}
_VALUES = {
    **dict.fromkeys(("controller", "gateway", "bridge"), _SMALL),
    "defaults": dict.fromkeys(("setup", "ingestion", "scoring"), _SMALL_PROGRAM),
    "runs": {"runnerResources": _SMALL["resources"]},
    "cache": {"minFreePercent": 0},  # The nodes' disk is the host's, and may be nearly full.
}


def merged(base, changes):
    """A merge patch: `None` removes a key."""
    result = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if nested else value
    return {key: value for key, value in result.items() if value is not None}


class Release:
    name = "codabench"

    def __init__(self, cluster, values=None, *, labels=None, image=None, namespace=None):
        self.cluster, self.namespace = cluster, namespace or f"test-{secrets.token_hex(4)}"
        repository, tag = image or cluster.build_operator()
        self.values = merged({**_VALUES, "image": {"repository": repository, "tag": tag}}, values or {})
        self.api = Api(cluster.kubeconfig, self.namespace)
        labels = _LABELS | (labels or {})
        self.api.create("namespaces", {"metadata": {"name": self.namespace, "labels": labels}})

    def environment(self):
        env = {**os.environ, **self.cluster.env()}
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
        return env

    def run(self, *argv, stdin=b"", check=True):
        done = subprocess.run(
            [str(it) for it in argv], input=stdin, env=self.environment(), capture_output=True, check=False
        )
        assert not check or done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
        return done

    def kubectl(self, *argv, stdin=""):
        return self.run("kubectl", "-n", self.namespace, *argv, stdin=stdin.encode()).stdout.decode()

    def cli(self, *argv, check=True):
        """`kubectl codabench`, as a finished process with bytes in its streams."""
        return self.run("kubectl", "codabench", *argv, "-n", self.namespace, check=check)

    def helm(self, *argv, program="helm", **options):
        return self.run(program, "-n", self.namespace, *argv, **options)

    def install(self, changes=None, *, program="helm", chart=CHART):
        """Also upgrades."""
        self.values = merged(self.values, changes or {})
        stdin = json.dumps(self.values).encode()
        self.helm("upgrade", "--install", self.name, chart, "--values=-", program=program, stdin=stdin)
        self.wait_until_ready()
        return self

    def wait_until_ready(self):
        def ready(deployment):
            status, wanted = deployment["status"], deployment["spec"]["replicas"]
            counts = [status.get(key, 0) for key in ("replicas", "updatedReplicas", "readyReplicas")]
            # For a moment after a pod is deleted, its Deployment's status still counts it as ready.
            pods = self.pods(deployment["spec"]["selector"]["matchLabels"]["app.kubernetes.io/component"])
            return (
                status.get("observedGeneration") == deployment["metadata"]["generation"]
                and counts == [wanted] * 3
                and sum(map(is_ready, pods)) == wanted
            )

        eventually(lambda: all(map(ready, self.api.items("deployments"))), self.describe)

    def remove(self):
        """Quicker than `helm uninstall`, which has tests of its own."""
        for deployment in self.api.items("deployments"):
            self.api.delete("deployments", deployment["metadata"]["name"])
        self.api.delete("namespaces", self.namespace)
        self.api.delete("submissions", "")  # first, so that a controller on its way out adds no finalizer
        for submission in self.api.items("submissions"):
            if submission["metadata"].get("finalizers"):
                name = submission["metadata"]["name"]
                self.api.session.patch(
                    self.api.url("submissions", name),
                    json={"metadata": {"finalizers": None}},
                    headers={"Content-Type": "application/merge-patch+json"},
                )
        name = f"{self.name}.{self.namespace}"
        cluster_wide = (
            f"clusterrole/{name}",
            f"clusterrole/{name}.admin",
            f"clusterrolebinding/{name}",
            f"pv/{name}.cache",
            f"priorityclass/{name}.1000000",
            *(
                f"validatingadmissionpolicy{kind}/{name}.{policy}"
                for kind in ("binding", "")
                for policy in ("submissions", "signatures", "access", "deletions")
            ),
        )
        self.kubectl("delete", "--ignore-not-found", "--wait=false", *cluster_wide)

    def pods(self, component):
        pods = self.api.items("pods", f"app.kubernetes.io/component={component}")
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def pod(self, component):
        return eventually(lambda: self.pods(component))[0]

    def kill(self, component):
        """SIGKILL from the node, as a crash would be: deleting the pod would let it finish what it does."""
        pod = eventually(lambda: [it for it in self.pods(component) if _running(it)])[0]
        container = pod["status"]["containerStatuses"][0]["containerID"].partition("://")[2]
        kill = ["ctr", "-n", "k8s.io", "tasks", "kill", "-s", "KILL", container]
        self.cluster.node_run(pod["spec"]["nodeName"], kill)
        self.api.delete("pods", pod["metadata"]["name"], grace=0)  # spares the kubelet's growing back-off

    def scale(self, component, replicas):
        self.api.patch("deployments", f"{self.name}-{component}", {"spec": {"replicas": replicas}})
        selector = f"app.kubernetes.io/component={component}"
        eventually(lambda: len(self.api.items("pods", selector)) == replicas)
        self.wait_until_ready()

    def service_logs(self):
        selector = "--selector=app.kubernetes.io/name=codabench-operator"
        return self.run(
            "kubectl", "-n", self.namespace, "logs", selector, "--tail=-1", check=False
        ).stdout.decode()

    def metrics(self, component):
        pod = self.pod(component)["metadata"]["name"]
        script = "import urllib.request as u; print(u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:9090/metrics').read().decode())"
        lines = self.kubectl("exec", pod, "--", "python", "-c", script).splitlines()
        return {
            key: float(value) for key, value in (it.rsplit(" ", 1) for it in lines if it and it[0] != "#")
        }

    def describe(self):
        return f"{self.kubectl('get', 'submissions,pods,pvc', '-o', 'wide')}\n{self.service_logs()[-6000:]}"

    def secret(self, data):
        name = f"secret-{secrets.token_hex(4)}"
        self.api.create("secrets", {"metadata": {"name": name}, "stringData": data})
        return name

    def submit(self, spec, name=None, *, labels=None):
        name = name or f"run-{secrets.token_hex(4)}"
        metadata = {"name": name, "labels": labels or {}}
        body = {
            "apiVersion": "codabench.org/v1alpha1",
            "kind": "Submission",
            "metadata": metadata,
            "spec": spec,
        }
        self.api.create("submissions", body)
        return Run(self, name)


def _running(pod):
    return any("running" in it["state"] for it in pod["status"].get("containerStatuses", ()))


class Run:
    def __init__(self, release, name):
        self.release, self.api, self.name = release, release.api, name

    def get(self):
        return self.api.get("submissions", self.name)

    @property
    def status(self):
        return self.get().get("status", {})

    def patch(self, **spec):
        self.api.patch("submissions", self.name, {"spec": spec})

    def until(self, condition, *, may_end=False):
        """The first status that meets the condition. Ending without it fails at once."""

        def check():
            status = self.status
            if status and condition(status):
                return status
            assert may_end or status.get("phase") not in FINAL, f"{status['reason']}: {status['message']}"
            return None

        return eventually(check, lambda: f"{self.name}: {self.status}\n{self.release.describe()}")

    def reaches(self, phase):
        return self.until(lambda status: status["phase"] == phase)

    def waits(self, reason):
        return self.until(lambda status: status.get("reason") == reason)

    def running(self, stage, attempt=1):
        def check(status):
            current = status.get("stages", {}).get(stage, {})
            return current.get("attempt") == attempt and current.get("state") == "Running"

        return self.until(check)

    def finished(self):
        return self.until(lambda status: status["phase"] in FINAL)

    def scores(self):
        return self.reaches("Succeeded")["scores"]

    def failure(self, reason, fault):
        """Returns the message."""
        status = self.finished()
        found = status["phase"], status["reason"], status.get("fault")
        assert found == ("Failed", reason, fault), status["message"]
        return status["message"]

    def archived(self):
        return self.until(lambda status: status.get("gateway", {}).get("archived"), may_end=True)

    def notes(self):
        return " ".join(
            f"{note['message']} {note.get('detail', '')}" for note in self.status.get("notes", ())
        )

    def log(self, stage, stream="stdout", *options):
        return self.release.cli("logs", self.name, "--stage", stage, "--stream", stream, *options).stdout

    def children(self, kind, stage=None):
        selector = f"codabench.org/submission={self.name}" + (
            f",codabench.org/stage={stage}" if stage else ""
        )
        return self.api.items(kind, selector)

    def pod(self, stage):
        return eventually(lambda: self.children("pods", stage))[-1]

    def pod_log(self, stage):
        """Waits until the kubelet knows that the containers have started, which it may learn after we do."""

        def read():
            arguments = "--all-containers", "-n", self.release.namespace, self.pod(stage)["metadata"]["name"]
            done = self.release.run("kubectl", "logs", *arguments, check=False)
            return done.returncode == 0 and done

        return eventually(read).stdout.decode()

    def events(self):
        return self.api.items(
            "events", fields=f"involvedObject.kind=Submission,involvedObject.name={self.name}"
        )

    def unblock(self, stage, container=None):
        """Lets a program that called `gate()` go on."""
        pod = self.pod(stage)["metadata"]["name"]
        self.release.kubectl("exec", pod, "-c", container or stage, "--", "touch", "/dev/shm/open")
