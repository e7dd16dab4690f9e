"""The gateway's servers on loopback, with a dictionary for the API server."""

import asyncio
import base64
import ssl
import uuid
from contextlib import AsyncExitStack

import aiohttp
import pytest
from aiohttp import web

from codabench_operator.admin_api import access
from codabench_operator.gateway.http.access import limit_connections
from codabench_operator.gateway.http.admin_api import admin_app
from codabench_operator.gateway.http.bridge_api import bridge_app
from codabench_operator.gateway.http.run_api import RunApi
from codabench_operator.gateway.remote.egress import Egress
from codabench_operator.gateway.services.calls import ServiceCalls
from codabench_operator.gateway.sources.outages import Outages
from codabench_operator.kube.bridge_token import Reader
from codabench_operator.kube.client import CONFIG_MAPS, LEASES
from tests.support.gateway import close_context, open_context

TIME = "2030-01-01T00:00:00Z"


@pytest.fixture(autouse=True)
def dialled(monkeypatch):
    """Every address that was dialled. Only loopback is connected to, even if a guard under test is broken."""
    addresses, connect = [], asyncio.SelectorEventLoop.sock_connect

    async def sock_connect(loop, sock, address):
        addresses.append(address[0])
        if address[0] != "127.0.0.1":
            raise ConnectionRefusedError
        await connect(loop, sock, address)

    monkeypatch.setattr(asyncio.SelectorEventLoop, "sock_connect", sock_connect)
    for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.delenv(name, raising=False)
    return addresses


@pytest.fixture
async def serve():
    """Serves an application on loopback, and returns its port."""
    async with AsyncExitStack() as stack:

        async def serve(app, wrap=lambda factory: factory):
            runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            server = await asyncio.get_running_loop().create_server(wrap(runner.server), "127.0.0.1", 0)
            stack.callback(server.close)
            return server.sockets[0].getsockname()[1]

        yield serve


class Kube:
    def __init__(self):
        self.leases, self.control = {}, {"metadata": {"uid": str(uuid.uuid4())}, "data": {}}

    def grant(self, user, right):
        """Returns a token, whose Lease the admission policy would have let that user make."""
        token = uuid.uuid4().hex
        self.leases[access.lease_name(token)] = access.lease(token, user, right)
        return token

    async def items(self, _resource, **_query):
        return list(self.leases.values())

    async def delete(self, _resource, name):
        self.leases.pop(name, None)

    async def get(self, resource, name):
        if resource is LEASES:
            return self.leases.get(name)
        if resource is CONFIG_MAPS:
            return self.control
        tokens = {stage: f"{stage}-token" for stage in ("ingestion", "scoring")} | {"token": "bridge-token"}
        return {"data": {key: base64.b64encode(token.encode()).decode() for key, token in tokens.items()}}


class Gateway:
    """Serves one Submission, `run`, which is in its first ingestion."""

    def __init__(self, context, ports, session):
        self.context, self.ports, self._session, self._version = context, ports, session, 0
        self.put()

    def put(self, workspace="InUse", **spec):
        self._version += 1
        metadata = {"name": "run", "namespace": "lab", "uid": "uid", "creationTimestamp": TIME}
        stage = {"attempt": 1, "state": "Running", "job": "run-ingestion", "createTime": TIME}
        body = {
            "metadata": {**metadata, "resourceVersion": str(self._version)},
            "spec": {"image": "image", "submission": {"url": "https://storage.test/SIGNED"}, **spec},
            "status": {
                "stages": {"ingestion": stage},
                "workspace": {"number": 1, "claimName": "run-workspace", "state": workspace},
            },
        }
        self.context.store.put(body)

    async def call(self, port, method, path, token="", body=None):
        url = aiohttp.client.URL(f"http://127.0.0.1:{self.ports[port]}{path}", encoded=True)
        headers = {"Authorization": f"Bearer {token}"}
        async with self._session.request(method, url, headers=headers, data=body) as reply:
            return reply.status, await reply.read()

    async def as_user(self, method, path, body=None, user="host-1"):
        return await self.call(
            "admin", method, path, self.context.kube.grant(user, access.right_for(path)), body
        )

    async def as_runner(self, method, path, body=None):
        return await self.call("run", method, f"/v1/runs/run/ingestion/1/{path}", "ingestion-token", body)


@pytest.fixture
async def gateway(tmp_path, serve):
    site = {"limits": {"logSize": "4Ki"}, "workspace": {"size": "1Mi"}}
    kube, egress = Kube(), Egress([], frozenset(), ssl.create_default_context())
    context = open_context(tmp_path, site, kube=kube, egress=egress)
    runs = RunApi(context, Outages(context, lambda _: None), ServiceCalls(context))
    ports = {
        "run": await serve(runs.app(), limit_connections),
        "bridge": await serve(bridge_app(context, Reader(kube, "bridge-secret"))),
        "bridge without a queue": await serve(bridge_app(context, Reader(kube, ""))),
        "admin": await serve(admin_app(context, "control")),
    }
    async with aiohttp.ClientSession() as session:
        yield Gateway(context, ports, session)
    await egress.close()
    close_context(context)


@pytest.fixture
def start(tmp_path):
    """Starts a gateway's parts on a folder, after stopping any that had it."""
    running = {}

    def start(site=None, folder=tmp_path):
        if folder in running:
            close_context(running[folder])
        running[folder] = open_context(folder, site)
        return running[folder]

    yield start
    for context in running.values():
        close_context(context)
