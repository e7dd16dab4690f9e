"""An admission webhook that adds a container to run pods, as a service mesh does."""

import base64
import json
from contextlib import contextmanager

from aiohttp import web

from tests.support.codabench_wire import Certificates, Server
from tests.support.specs import IMAGE
from tests.support.waiting import eventually

SIDECAR = {"name": "sidecar", "image": IMAGE, "command": ["tail", "-f", "/dev/null"]}


class _Injector(Server):
    def app(self):
        app = web.Application()
        app.router.add_post("/", self._review)
        return app

    async def _review(self, request):
        review = await request.json()
        patch = json.dumps([{"op": "add", "path": "/spec/containers/-", "value": SIDECAR}])
        review["response"] = {
            "uid": review.pop("request")["uid"],
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": base64.b64encode(patch.encode()).decode(),
        }
        return web.json_response(review)


@contextmanager
def injecting_sidecars(release, folder):
    cluster = release.cluster
    certificates = Certificates(folder, cluster.host_address)
    with _Injector(certificates) as server, cluster.expose(server.port):
        webhook = {
            "name": "sidecars.example.org",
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
            trial = ("run", "trial", f"--image={IMAGE}", "--dry-run=server", "-o=json")
            eventually(lambda: "sidecar" in release.kubectl(*trial))
            yield
        finally:
            release.kubectl("delete", "mutatingwebhookconfiguration", release.namespace)
