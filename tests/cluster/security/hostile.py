"""What the security tests share: parts for hostile programs, and ways to see what came of them."""

import io
import json
import textwrap
import zipfile

from tests.support.specs import IMAGE
from tests.support.waiting import eventually

SECRET = "PATIENT-4711"
SIGNATURE = "SECRET-SIGNATURE"  # as in `Storage.destinations`
DESTINATIONS = {
    "ingestion": ("predictions", "ingestion.stdout", "ingestion.stderr"),
    "scoring": ("scoringOutput", "detailedResults", "scoring.stdout", "scoring.stderr"),
}

TOOLS = """
import contextlib, glob, socket, stat
from concurrent.futures import ThreadPoolExecutor
def report(**findings):
    print('REPORT', json.dumps(findings))
def works(action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return False
    return True
def reached(targets):
    def connects(name):
        return works(lambda: socket.create_connection(tuple(targets[name]), 2).close())
    with ThreadPoolExecutor(len(targets)) as pool:
        return sorted(name for name, found in zip(targets, pool.map(connects, targets)) if found)
"""


def code(text, **constants):
    """A program for `spec`, with `TOOLS` and the constants at hand."""
    assignments = "".join(f"{name} = {value!r}\n" for name, value in constants.items())
    return TOOLS + assignments + textwrap.dedent(text)


def container_log(release, pod, container):
    url = release.api.url("pods", f"{pod['metadata']['name']}/log")
    reply = release.api.session.get(url, params={"container": container}, timeout=60)
    return reply.text if reply.ok else ""


def findings(run, stage):
    """What the stage's program passed to `report`."""

    def lines():
        log = container_log(run.release, run.pod(stage), "runner")
        return [line for line in log.splitlines() if line.startswith("REPORT ")]

    eventually(lambda: lines() or run.status.get("phase") == "Failed")
    assert lines(), run.status["message"]
    return json.loads(lines()[0].removeprefix("REPORT "))


def collected(release):
    """All that a site's collectors would ship off: each container's log, and the Events."""
    pods = release.api.items("pods")
    logs = {
        f"{pod['metadata']['name']}/{container['name']}": container_log(release, pod, container["name"])
        for pod in pods
        for container in pod["spec"]["containers"]
    }
    return {**logs, "events": json.dumps(release.api.items("events"))}


def addressed(release, storage):
    """Changes for `spec` that give every output a destination, and each one's path in the storage."""
    changes, paths = {}, {}
    for stage, keys in DESTINATIONS.items():
        destinations, found = storage.destinations(release, *keys)
        changes[stage] = {"destinationsFrom": destinations}
        paths |= found
    return changes, paths


def received(storage, paths):
    return [(key, request.body) for key, path in paths.items() for request in storage.asked(path)]


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {info.filename: archive.read(info) for info in archive.infolist()}


def gateway_address(release):
    return release.api.get("services", "codabench-gateway")["spec"]["clusterIP"]


def start_pod(release, name, script, claim=None):
    """A pod that is not the operator's, and passes Pod Security `restricted`."""
    security = {
        "runAsNonRoot": True,
        "runAsUser": 1000,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container = {"name": name, "image": IMAGE, "command": ["python", "-c", script]}
    pod = {"restartPolicy": "Never", "terminationGracePeriodSeconds": 0, "containers": [container]}
    container["securityContext"] = security
    if claim:
        container["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
        pod["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
    release.api.create("pods", {"metadata": {"name": name}, "spec": pod})


def pod_in_phase(release, name, phase):
    def check():
        pod = release.api.get("pods", name)
        assert pod["status"]["phase"] != "Failed", container_log(release, pod, name)
        return pod if pod["status"]["phase"] == phase else None

    return eventually(check, release.describe)


def fill_claim(release, name, files):
    """Returns at once. `pod_in_phase(release, name, "Succeeded")` waits for the files."""
    request = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    release.api.create("persistentvolumeclaims", {"metadata": {"name": name}, "spec": request})
    script = f"""
from pathlib import Path
for name, text in {files!r}.items():
    Path('/data', name).parent.mkdir(exist_ok=True)
    Path('/data', name).write_text(text)
"""
    start_pod(release, name, script, claim=name)
