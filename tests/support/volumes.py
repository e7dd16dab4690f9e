"""A site's own data, on a claim."""

import json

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
