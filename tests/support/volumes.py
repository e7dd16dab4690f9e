"""A site's own data, on a claim."""

import json
from contextlib import contextmanager

from codabench_operator.quantities import amount
from tests.support.specs import IMAGE
from tests.support.waiting import eventually

_WRITE = """
import json, pathlib, sys
for name, text in json.loads(sys.argv[1]).items():
    path = pathlib.Path('/volume', name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
"""


def on_volume(release, claim, *command):
    """Runs a command as root on the claim's node, with the volume's folder as its last argument."""
    volume = release.api.get(
        "persistentvolumes", release.api.get("persistentvolumeclaims", claim)["spec"]["volumeName"]
    )
    (term,) = volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"]
    node = term["matchExpressions"][0]["values"][0]
    return release.cluster.node_run(node, [*command, volume["spec"]["hostPath"]["path"]])


def filled_claim(release, name, files, node=None):
    api, size = release.api, {"requests": {"storage": "10Mi"}}
    claim = {"metadata": {"name": name}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": size}}
    api.create("persistentvolumeclaims", claim)
    container = {
        "name": "fill",
        "image": IMAGE,
        "command": ["python", "-c", _WRITE, json.dumps(files)],
        "volumeMounts": [{"name": "volume", "mountPath": "/volume"}],
    }
    pod = {
        "restartPolicy": "Never",
        "nodeSelector": {"kubernetes.io/hostname": node} if node else {},
        "containers": [container],
        "volumes": [{"name": "volume", "persistentVolumeClaim": {"claimName": name}}],
    }
    eventually(lambda: api.get("serviceaccounts", "default"))
    api.create("pods", {"metadata": {"name": f"fill-{name}"}, "spec": pod})
    eventually(lambda: api.get("pods", f"fill-{name}")["status"]["phase"] == "Succeeded")
    api.delete("pods", f"fill-{name}")
    return name


@contextmanager
def mounted(cluster, node, folder, options):
    """Mounts a new file system on a node. Like a new disk, it belongs to root and has `lost+found`."""
    script = 'mkdir -p "$0" && mount -t tmpfs -o mode=755 new "$0" && mkdir -m 700 "$0/lost+found"'
    cluster.node_run(node, ["sh", "-c", f'{script} && mount -o "remount,$1" "$0"', folder, options])
    try:
        yield
    finally:
        cluster.node_run(node, ["umount", "--lazy", folder])


@contextmanager
def exact_volume(run, node):
    """Binds the run's workspace, whose class has no provisioner, to a disk of exactly the size asked for."""
    (claim,) = eventually(lambda: run.children("persistentvolumeclaims"))
    name, size = f"exact-{claim['metadata']['uid']}", claim["spec"]["resources"]["requests"]["storage"]
    on_node = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    volume = {
        "storageClassName": claim["spec"]["storageClassName"],
        "claimRef": {key: claim["metadata"][key] for key in ("name", "namespace", "uid")},
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": size},
        "local": {"path": f"/var/lib/{name}"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
    }
    with mounted(run.release.cluster, node, volume["local"]["path"], f"size={amount(size)}"):
        run.api.create("persistentvolumes", {"metadata": {"name": name}, "spec": volume})
        try:
            yield
        finally:
            run.api.delete("persistentvolumes", name)


def lose_archive(release):
    """Empties the archive's volume while no gateway runs, as replacing its claim would."""
    release.scale("gateway", 0)
    on_volume(release, "codabench-archive", "sh", "-c", 'find "$0" -mindepth 1 -delete')
    release.scale("gateway", 1)
