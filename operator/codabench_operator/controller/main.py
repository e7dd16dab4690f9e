"""The controller's entry point. kopf only watches: it updates the caches, which feed the work queue."""

import asyncio
import dataclasses
import os
from typing import Any

import kopf
from aiohttp import web

from codabench_operator.controller.reconciler import Reconciler
from codabench_operator.controller.specs.jobs import ReleaseConfig
from codabench_operator.kube.admin import admin_app
from codabench_operator.kube.cache import Cache
from codabench_operator.kube.client import EVENTS, Kube, Resource
from codabench_operator.kube.discovery import gateway_address
from codabench_operator.protocol import ADMIN_PORT, METRICS_PORT
from codabench_operator.service import process


class _NoDiffs(kopf.AnnotationsDiffBaseStorage):
    """A kopf diff storage that stores nothing, which spares kopf several copies of each watched object."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}


def _selector(resource: Resource) -> tuple[str, str, str]:
    group, _, version = resource.prefix.split("/", 2)[2].rpartition("/")
    return group, version, resource.plural


def _watch(registry: kopf.OperatorRegistry, cache: Cache[Any]) -> None:
    @kopf.on.event(*_selector(cache.resource), registry=registry, id=cache.resource.plural)
    async def on_event(event: kopf.RawEvent, **_: Any) -> None:
        cache.apply(event["type"], dict(event["object"]))


def _kopf(reconciler: Reconciler, server: str) -> tuple[kopf.OperatorRegistry, kopf.OperatorSettings]:
    registry, settings = kopf.OperatorRegistry(), kopf.OperatorSettings()
    settings.scanning.disabled = True  # Scanning would need rights on namespaces and CRDs.
    settings.posting.enabled = False
    settings.persistence.diffbase_storage = _NoDiffs()
    settings.queueing.idle_timeout = 1
    settings.watching.server_timeout, settings.watching.client_timeout = 600, 630
    settings.watching.connect_timeout = settings.networking.connect_timeout = 10
    settings.networking.request_timeout = 60
    settings.networking.error_backoffs = [1] * 120

    @kopf.on.login(registry=registry)
    async def login(**arguments: Any) -> kopf.ConnectionInfo | None:
        # kopf would look the API server up by name, and so watch nothing while DNS is down.
        info = kopf.login_with_service_account(**arguments)
        return info and dataclasses.replace(info, server=server)

    @kopf.on.event(*_selector(EVENTS), registry=registry)
    async def on_warning(event: kopf.RawEvent, **_: Any) -> None:
        reconciler.cluster.warn(dict(event["object"]))

    settings.watching.field_selectors[_selector(EVENTS)] = "type=Warning"
    for cache in reconciler.caches:
        _watch(registry, cache)
        if cache.selector:
            settings.watching.label_selectors[_selector(cache.resource)] = cache.selector
    return registry, settings


def _admin_app(kube: Kube, reconciler: Reconciler) -> web.Application:
    async def activity(_: web.Request) -> web.Response:
        await reconciler.restored.wait()
        return web.json_response(reconciler.turns.activity().dump())

    app = admin_app(kube)
    app.router.add_get("/v1/activity", activity)
    return app


async def _serve() -> None:
    env, kube = os.environ, Kube.in_cluster(process.namespace())
    release = ReleaseConfig(
        process.load_settings(),
        await gateway_address(kube),
        service_account=env["CODABENCH_RUN_SERVICE_ACCOUNT"],
        cache_claim=env["CODABENCH_CACHE_CLAIM"],
        archive_claim=env["CODABENCH_ARCHIVE_CLAIM"],
    )
    reconciler = Reconciler(kube, release)
    registry, settings = _kopf(reconciler, kube.server)
    health = asyncio.create_task(
        process.serve(process.health_app(reconciler.store.synced.is_set), METRICS_PORT)
    )
    admin = asyncio.create_task(process.serve(_admin_app(kube, reconciler), ADMIN_PORT, host="127.0.0.1"))
    await reconciler.relist()
    work = asyncio.create_task(reconciler.run())
    tasks = [health, admin, work]
    if release.settings.queues:
        tasks.append(asyncio.create_task(reconciler.turns.publish_line(kube, env["CODABENCH_LINE"])))
    stop = asyncio.Event()
    for task in tasks:
        task.add_done_callback(lambda _: stop.set())
    try:
        # kopf's peering is off, since it is not a lock. Two controllers can at worst exceed `maxRunning`.
        await kopf.operator(
            registry=registry, settings=settings, standalone=True, namespaces=[kube.namespace], stop_flag=stop
        )
    finally:
        await kube.close()
    for task in (health, admin, work):
        if task.done() and not task.cancelled():
            task.result()


def main() -> None:
    process.run(_serve)
