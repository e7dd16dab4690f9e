"""The provisioner of the default StorageClass: a directory on the node that the scheduler picked."""

import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path

from devcluster.native.api import Api, Mirror, Object
from devcluster.native.credentials import inner_kubeconfig
from devcluster.native.layout import NODES
from devcluster.system import ClusterError, say, wait_for

_PROVISIONER = "codabench.org/dev-local"
_CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
_VOLUMES = "/api/v1/persistentvolumes"
_VOLUME_ROOT = "/var/lib/local-volumes"
_NODE = "volume.kubernetes.io/selected-node"
_WANTED_FROM = "volume.kubernetes.io/storage-provisioner"
_MADE_BY = "pv.kubernetes.io/provisioned-by"

_DEFAULT_CLASS = {
    "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": _PROVISIONER,
    "volumeBindingMode": "WaitForFirstConsumer",
}


def volume_for(claim: Object, reclaim_policy: str) -> Object:
    metadata, spec = claim["metadata"], claim["spec"]
    name, node = f"pvc-{metadata['uid']}", metadata["annotations"][_NODE]
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    return {
        "metadata": {"name": name, "annotations": {_MADE_BY: _PROVISIONER, _NODE: node}},
        "spec": {
            "claimRef": {
                "namespace": metadata["namespace"],
                "name": metadata["name"],
                "uid": metadata["uid"],
            },
            "storageClassName": spec["storageClassName"],
            "accessModes": spec["accessModes"],
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "persistentVolumeReclaimPolicy": reclaim_policy,
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
            "hostPath": {"type": "Directory", "path": f"{_VOLUME_ROOT}/{name}"},
        },
    }


def _directory(volume: Object) -> Path | None:
    """None for a node that exists only in the API, and so has no disk."""
    node = NODES.get(volume["metadata"]["annotations"].get(_NODE))
    return node.on_disk(_VOLUME_ROOT) / volume["metadata"]["name"] if node else None


class Provisioner:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._changed = threading.Event()
        self._claims = Mirror(api, "/api/v1/persistentvolumeclaims", self._changed.set)
        self._volumes = Mirror(api, _VOLUMES, self._changed.set)
        self._classes = Mirror(api, _CLASSES, self._changed.set)
        # The mirrors lag behind this process's own writes, which must not be repeated meanwhile.
        self._handled: set[str] = set()

    def run(self) -> None:
        while self._changed.wait():
            self._changed.clear()
            work: list[tuple[Callable[[Object], None], Object]] = []
            work += [(self._provision, claim) for claim in self._claims.objects() if _is_waiting(claim)]
            work += [(self._delete, volume) for volume in self._volumes.objects() if _is_spent(volume)]
            self._handled &= {item["metadata"]["uid"] for _, item in work}
            failed = False
            for action, item in work:
                if item["metadata"]["uid"] not in self._handled:
                    try:
                        action(item)
                        self._handled.add(item["metadata"]["uid"])
                    except (ClusterError, OSError) as error:
                        say(f"{item['metadata']['name']}: {error}")
                        self._changed.set()
                        failed = True
            time.sleep(0.5 if failed else 0.02)

    def _provision(self, claim: Object) -> None:
        policies = {item["metadata"]["name"]: item["reclaimPolicy"] for item in self._classes.objects()}
        if (name := claim["spec"]["storageClassName"]) not in policies:
            raise ClusterError(f"there is no StorageClass {name}")
        volume = volume_for(claim, policies[name])
        if directory := _directory(volume):
            directory.mkdir(parents=True, exist_ok=True)
            # The kubelet applies no fsGroup to a hostPath, and pods may run as anyone.
            directory.chmod(0o777)
        self._api.request("POST", _VOLUMES, volume, tolerate=409)

    def _delete(self, volume: Object) -> None:
        if (directory := _directory(volume)) and directory.exists():
            shutil.rmtree(directory)
        self._api.request("DELETE", f"{_VOLUMES}/{volume['metadata']['name']}", tolerate=404)


def _is_waiting(claim: Object) -> bool:
    notes = claim["metadata"].get("annotations", {})
    return notes.get(_WANTED_FROM) == _PROVISIONER and _NODE in notes and not claim["spec"].get("volumeName")


def _is_spent(volume: Object) -> bool:
    return bool(
        volume["metadata"].get("annotations", {}).get(_MADE_BY) == _PROVISIONER
        and volume["status"].get("phase") == "Released"
        and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
    )


def main() -> None:
    api = Api(inner_kubeconfig())
    wait_for("the StorageClass", lambda: api.request("POST", _CLASSES, _DEFAULT_CLASS, tolerate=409))
    Provisioner(api).run()


if __name__ == "__main__":
    main()
