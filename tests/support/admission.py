"""Admission webhooks that change pods, as service meshes and OpenShift do."""

import base64
import json
from contextlib import contextmanager

from aiohttp import web

from tests.support.codabench_wire import Certificates, Server
from tests.support.specs import IMAGE
from tests.support.waiting import eventually

SIDECAR = {"name": "sidecar", "image": IMAGE, "command": ["tail", "-f", "/dev/null"]}
ASSIGNED_UID = 1000680000
SEEN = "example.org/admitted"


def add_sidecar(pod):
    pod["spec"]["containers"].append(SIDECAR)


def add_mesh_sidecar(pod):
    """Adds a sidecar unless the pod opts out of both Istio and Linkerd."""
    labels, annotations = (pod["metadata"].get(key, {}) for key in ("labels", "annotations"))
    if labels.get("sidecar.istio.io/inject") != "false" or annotations.get("linkerd.io/inject") != "disabled":
        add_sidecar(pod)


def assign_uid(pod):
    """Refuses any uid or group but the namespace's own, as OpenShift's `restricted-v2` does."""
    spec = pod["spec"]
    for holder in (spec, *spec["containers"], *spec.get("initContainers", ())):
        for key in ("runAsUser", "fsGroup"):
            if holder.get("securityContext", {}).get(key, ASSIGNED_UID) != ASSIGNED_UID:
                raise PermissionError(f"{key}: not usable by user or serviceaccount")
    spec.setdefault("securityContext", {}).update(runAsUser=ASSIGNED_UID, fsGroup=ASSIGNED_UID)


class _Webhook(Server):
    def __init__(self, certificates, changes):
        super().__init__(certificates)
        self._changes = changes

    def app(self):
        app = web.Application()
        app.router.add_post("/", self._review)
        return app

    async def _review(self, request):
        review = await request.json()
        asked = review.pop("request")
        pod, response = asked["object"], {"uid": asked["uid"]}
        try:
            for change in self._changes:
                change(pod)
        except PermissionError as error:
            response |= {"allowed": False, "status": {"code": 403, "message": str(error)}}
        else:
            annotations = pod["metadata"].get("annotations", {}) | {SEEN: "true"}
            patch = [
                {"op": "replace", "path": "/spec", "value": pod["spec"]},
                {"op": "add", "path": "/metadata/annotations", "value": annotations},
            ]
            encoded = base64.b64encode(json.dumps(patch).encode()).decode()
            response |= {"allowed": True, "patchType": "JSONPatch", "patch": encoded}
        return web.json_response(review | {"response": response})


@contextmanager
def changing_pods(release, folder, *changes):
    """Applies each function to every new pod of the release's namespace."""
    cluster = release.cluster
    certificates = Certificates(folder, cluster.host_address)
    with _Webhook(certificates, changes) as server, cluster.expose(server.port):
        webhook = {
            "name": "pods.example.org",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": release.namespace}},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
            ],
            "clientConfig": {
                "url": f"https://{cluster.host_address}:{server.port}/",
                "caBundle": base64.b64encode(certificates.authority.read_bytes()).decode(),
            },
        }
        configuration = {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": release.namespace},
            "webhooks": [webhook],
        }
        release.kubectl("create", "-f-", stdin=json.dumps(configuration))
        try:
            eventually(lambda: release.api.get("serviceaccounts", "default"))
            trial = ("run", "trial", f"--image={IMAGE}", "--dry-run=server", "-o=json")
            eventually(lambda: SEEN in release.kubectl(*trial))
            yield
        finally:
            release.kubectl("delete", "mutatingwebhookconfiguration", release.namespace)
