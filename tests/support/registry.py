"""A login for the private registry, and a registry that fails one pull and is slow to answer the next."""

import asyncio
import base64
import json
import threading
from contextlib import contextmanager

from aiohttp import web

from tests.support.codabench_wire import Server
from tests.support.specs import IMAGE


def registry_login(release):
    """Returns the name of a new pull secret."""
    cluster = release.cluster
    token = base64.b64encode(f"{cluster.private_user}:{cluster.private_password}".encode()).decode()
    config = json.dumps({"auths": {cluster.private_registry: {"auth": token}}})
    secret = {"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": config}}
    created = release.api.create("secrets", {"metadata": {"generateName": "login-"}, **secret})
    return created["metadata"]["name"]


class _Registry(Server):
    """It only names the base image's manifest. The node has all of that image's content already."""

    def __init__(self, media_type, digest, manifest):
        super().__init__(None)
        self._headers, self._manifest = (
            {"Content-Type": media_type, "Docker-Content-Digest": digest},
            manifest,
        )
        self.failing, self.pulling, self.may_answer = threading.Event(), threading.Event(), threading.Event()
        self.failing.set()

    def app(self):
        app = web.Application()
        app.router.add_get("/v2/{name}/manifests/{tag}", self._answer)
        return app

    async def _answer(self, _):
        if self.failing.is_set():
            raise web.HTTPServiceUnavailable
        self.pulling.set()
        await asyncio.to_thread(self.may_answer.wait)
        return web.Response(body=self._manifest, headers=self._headers)


@contextmanager
def unreliable_registry(cluster, node):
    """Yields the registry and the name of its one image. The node must have the base image."""
    ctr = ["ctr", "-n", "k8s.io"]
    listing = cluster.node_run(node, [*ctr, "images", "list", f"name==docker.io/library/{IMAGE}"])
    _, media_type, digest, *_ = listing.splitlines()[1].split()
    manifest = cluster.node_run(node, [*ctr, "content", "get", digest]).encode()
    with _Registry(media_type, digest, manifest) as registry, cluster.expose(registry.port):
        host = f"unreliable-{registry.port}.registry.test"
        url, folder = (
            f"http://{cluster.host_address}:{registry.port}",
            f"{cluster.registry_hosts_folder}/{host}",
        )
        hosts = f'server = "{url}"\n[host."{url}"]\n'
        cluster.node_run(node, ["sh", "-c", 'mkdir -p "$0" && echo "$1" >"$0/hosts.toml"', folder, hosts])
        try:
            yield registry, f"{host}/python:1"
        finally:
            registry.may_answer.set()
