"""The bridge's entry point, which builds its parts and starts their loops."""

import asyncio
import logging
import os
from dataclasses import asdict

from aiohttp import web

from codabench_operator.bridge.codabench import Codabench
from codabench_operator.bridge.gateway_client import GatewayClient
from codabench_operator.bridge.intake.broker import Consumer
from codabench_operator.bridge.intake.handler import Intake
from codabench_operator.bridge.report.live_log import LiveLog
from codabench_operator.bridge.report.reporter import Reporter
from codabench_operator.bridge.report.tracker import ReportTracker
from codabench_operator.kube import bridge_token
from codabench_operator.kube.admin import admin_app
from codabench_operator.kube.client import Kube
from codabench_operator.kube.control import ControlWatch
from codabench_operator.protocol import ADMIN_PORT, METRICS_PORT
from codabench_operator.service import process


def main() -> None:
    # These libraries log frames, whose headers hold the secret. The consumer reports their errors itself.
    for library in ("aio_pika", "aiormq"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    process.run(_serve)


async def _serve() -> None:
    settings, tls = process.load_settings(), process.tls_context()
    kube = Kube.in_cluster(process.namespace())
    api = Codabench(tls, settings.limits.codabench_calls_per_second)
    env = os.environ
    token = await bridge_token.ensure(kube, env["CODABENCH_TOKEN_SECRET"], env["CODABENCH_BRIDGE_SECRET"])
    gateway = GatewayClient(env["CODABENCH_GATEWAY_URL"], token)
    tracker = ReportTracker(kube, gateway, settings)
    reporter = Reporter(kube, api, tracker, settings)
    live_log = LiveLog(api, gateway, tracker)
    control = ControlWatch(settings)
    consumers = {}
    for name in settings.queues:
        intake = Intake(name, kube=kube, api=api, tracker=tracker, settings=settings, control=control)
        consumers[name] = Consumer(
            name,
            kube=kube,
            settings=settings,
            control=control,
            tracker=tracker,
            intake=intake,
            reporter=reporter,
        )

    async def queues(_: web.Request) -> web.Response:
        return web.json_response({name: asdict(consumer.health) for name, consumer in consumers.items()})

    admin = admin_app(kube)
    admin.router.add_get("/v1/queues", queues)
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(process.serve(process.health_app(tracker.store.synced.is_set), METRICS_PORT))
            tasks.create_task(process.serve(admin, ADMIN_PORT, host="127.0.0.1"))
            tasks.create_task(control.watch(kube))
            tasks.create_task(reporter.line.watch(kube))
            for loop in (tracker.watch, tracker.flush_receipts, reporter.run, live_log.run):
                tasks.create_task(loop())
            for consumer in consumers.values():
                tasks.create_task(consumer.run(tls))
    finally:
        await asyncio.gather(api.close(), gateway.close(), kube.close())
