"""The gateway's entry point, which builds its parts and starts its servers and work queues."""

import asyncio
import logging
import os
from functools import partial
from pathlib import Path

from codabench_operator import protocol
from codabench_operator.config.settings import Settings
from codabench_operator.gateway import metrics
from codabench_operator.gateway.archive.room import Room
from codabench_operator.gateway.archive.volume import Archive
from codabench_operator.gateway.archive.volume_monitor import VolumeMonitor
from codabench_operator.gateway.audit.journal import Journal
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.http.access import limit_connections
from codabench_operator.gateway.http.admin_api import admin_app
from codabench_operator.gateway.http.bridge_api import bridge_app
from codabench_operator.gateway.http.log_filter import without_peer_input
from codabench_operator.gateway.http.run_api import RunApi
from codabench_operator.gateway.http.service_api import service_app
from codabench_operator.gateway.index.indexer import Indexer
from codabench_operator.gateway.outputs.reconciler import ArchiveReconciler
from codabench_operator.gateway.remote.egress import Egress
from codabench_operator.gateway.remote.secrets import Secrets
from codabench_operator.gateway.services.calls import ServiceCalls
from codabench_operator.gateway.sources import downloads
from codabench_operator.gateway.sources.entries import EntryReader
from codabench_operator.gateway.sources.outages import Outages
from codabench_operator.gateway.sources.placeholders import PlaceholderReader
from codabench_operator.gateway.status_writer import StatusWriter
from codabench_operator.gateway.upkeep import retention
from codabench_operator.gateway.upkeep.migration import migrate_archive
from codabench_operator.gateway.upkeep.orders import record_orders
from codabench_operator.kube import bridge_token
from codabench_operator.kube.client import Kube
from codabench_operator.kube.control import ControlWatch
from codabench_operator.kube.discovery import gateway_address
from codabench_operator.kube.store import SubmissionStore
from codabench_operator.service import process
from codabench_operator.service.workqueue import WorkQueue

ARCHIVE = Path("/archive")
WORKERS = 32


class _ProbeTarget(asyncio.Protocol):
    """The isolation probe's target, which accepts a connection and closes it at once."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


async def _serve() -> None:
    for handler in logging.getLogger().handlers:
        handler.addFilter(without_peer_input)
    settings = process.load_settings()
    kube = Kube.in_cluster(process.namespace())
    monitor = VolumeMonitor(kube, os.environ["CODABENCH_ARCHIVE_CLAIM"])
    serving = asyncio.Event()
    health = process.health_app(lambda: serving.is_set() and monitor.writable)
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(process.serve(health, protocol.METRICS_PORT))
            archive = await monitor.open(ARCHIVE, settings.archive)
            tasks.create_task(monitor.watch(archive))
            await _serve_runs(settings, kube, archive, serving)
    finally:
        await kube.close()


async def _serve_runs(settings: Settings, kube: Kube, archive: Archive, serving: asyncio.Event) -> None:
    def changed(name: str) -> None:
        context.transfers.check(name)
        index.note(name)
        for queue in (naming, examining, resolving, probing, reconciling):
            queue.add(name)

    own_addresses = frozenset({os.environ["CODABENCH_POD_IP"], await gateway_address(kube)})
    store = SubmissionStore(changed, lambda submission: reconciler.deleted(submission))
    journal = Journal(archive, lambda name: reconciling.add(name))
    index = Indexer(archive, store)
    context: Context = Context(
        settings=settings,
        kube=kube,
        store=store,
        control=ControlWatch(settings, lambda: ordering.add("control")),
        archive=archive,
        journal=journal,
        index=index,
        status_writer=StatusWriter(kube, store, journal),
        egress=Egress(settings.allow.hosts, own_addresses, process.tls_context()),
        secrets=Secrets(kube),
    )
    reconciler: ArchiveReconciler = ArchiveReconciler(context)
    outages = Outages(context, lambda name: probing.add(name))
    # The queues are separate, so that a Submission's uploads never delay the cache keys for its next Job.
    naming = WorkQueue("placeholders", PlaceholderReader(context).reconcile)
    examining: WorkQueue = WorkQueue(
        "entries", EntryReader(context, lambda name: examining.add(name)).reconcile
    )
    resolving = WorkQueue("resolve", partial(downloads.resolve, context, Room(archive, settings), outages))
    probing: WorkQueue = WorkQueue("outages", outages.reconcile)
    reconciling = WorkQueue("keep", reconciler.reconcile)  # The metrics show the queue under this name.
    ordering: WorkQueue = WorkQueue("orders", lambda _: record_orders(context))

    metrics.ARCHIVE_SIZE.set_function(lambda: archive.size)
    metrics.ARCHIVE_FREE.set_function(lambda: archive.free)
    metrics.OUTPUT_BYTES.set_function(lambda: archive.output_bytes)
    metrics.OUTPUT_QUOTA.set(archive.output_quota)

    try:
        await migrate_archive(archive, journal)
        async with asyncio.TaskGroup() as tasks:
            for cache in (store, context.control):
                tasks.create_task(cache.watch(kube))
                await cache.synced.wait()
            admin = admin_app(context, os.environ["CODABENCH_CONTROL"])
            tasks.create_task(process.serve(admin, protocol.ADMIN_PORT, host="127.0.0.1"))
            # The forbidden port opens first: with it closed, a runner would take itself to be isolated.
            async with await asyncio.get_running_loop().create_server(_ProbeTarget, port=protocol.PROBE_PORT):
                token_secret = os.environ.get("CODABENCH_TOKEN_SECRET", "")  # With no queue, there is none.
                bridge = bridge_app(context, bridge_token.Reader(kube, token_secret))
                calls = ServiceCalls(context)
                limit_calls = partial(limit_connections, limit=2 * protocol.SERVICE_CONNECTIONS)
                queues = (naming, examining, resolving, probing, reconciling, ordering)
                serving.set()
                await asyncio.gather(
                    process.serve(
                        RunApi(context, outages, calls).app(), protocol.RUN_PORT, wrap=limit_connections
                    ),
                    process.serve(service_app(context, calls), protocol.SERVICE_PORT, wrap=limit_calls),
                    process.serve(bridge, protocol.BRIDGE_PORT),
                    *(queue.run(WORKERS) for queue in queues),
                    index.run(),
                    retention.prune_forever(context),
                )
    finally:
        await context.egress.close()


def main() -> None:
    process.run(_serve)
