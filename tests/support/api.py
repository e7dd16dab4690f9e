"""The real API server over plain HTTP, which costs far less than a kubectl per call."""

import requests
from kubernetes import client, config

_PREFIXES = {
    "submissions": "/apis/codabench.org/v1alpha1",
    "jobs": "/apis/batch/v1",
    "deployments": "/apis/apps/v1",
    "daemonsets": "/apis/apps/v1",
    "networkpolicies": "/apis/networking.k8s.io/v1",
}
_CLUSTER_WIDE = {"nodes", "namespaces", "persistentvolumes"}


class Refused(Exception):
    pass


class Api:
    def __init__(self, kubeconfig, namespace):
        found = client.Configuration()
        config.load_kube_config(str(kubeconfig), client_configuration=found)
        self.namespace, self.host, self.session = namespace, found.host, requests.Session()
        self.session.trust_env = False
        self.session.verify = found.ssl_ca_cert
        self.session.cert = (found.cert_file, found.key_file) if found.cert_file else None
        self.session.headers.update({it["key"]: it["value"] for it in found.auth_settings().values()})

    def url(self, kind, name=""):
        scope = "" if kind in _CLUSTER_WIDE else f"/namespaces/{self.namespace}"
        return f"{self.host}{_PREFIXES.get(kind, '/api/v1')}{scope}/{kind}/{name}".rstrip("/")

    def call(self, method, kind, name="", **options):
        reply = self.session.request(method, self.url(kind, name), timeout=60, **options)
        if reply.status_code == 404 and method in ("GET", "DELETE"):
            return None
        if not reply.ok:
            raise Refused(reply.json().get("message", reply.text))
        return reply.json()

    def get(self, kind, name):
        return self.call("GET", kind, name)

    def items(self, kind, labels="", fields=""):
        return self.call("GET", kind, params={"labelSelector": labels, "fieldSelector": fields})["items"]

    def create(self, kind, body):
        return self.call("POST", kind, json=body, params={"fieldValidation": "Strict"})

    def patch(self, kind, name, patch):
        return self.call(
            "PATCH", kind, name, json=patch, headers={"Content-Type": "application/merge-patch+json"}
        )

    def delete(self, kind, name, *, grace=None):
        self.call("DELETE", kind, name, json={"propagationPolicy": "Background", "gracePeriodSeconds": grace})
