"""The life cycle of a service process: its settings, its HTTP servers and its shutdown."""

import asyncio
import os
import signal
import ssl
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from codabench_operator.config.settings import Settings
from codabench_operator.service import logs

# DNS lookups run in this thread pool, which is large so that a few hanging lookups cannot fill it.
THREADS = 64

ProtocolFactory = Callable[[], asyncio.Protocol]


def namespace() -> str:
    return os.environ["CODABENCH_NAMESPACE"]


def load_settings() -> Settings:
    return Settings.model_validate_json(Path(os.environ["CODABENCH_SETTINGS"]).read_bytes())


def tls_context() -> ssl.SSLContext:
    """Returns a TLS context that trusts the system's authorities and the chart's `caBundle`."""
    context = ssl.create_default_context()
    if bundle := os.environ.get("CODABENCH_CA_BUNDLE"):
        context.load_verify_locations(bundle)
    return context


def health_app(ready: Callable[[], bool]) -> web.Application:
    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def readiness(_: web.Request) -> web.Response:
        return web.Response(text="ok") if ready() else web.Response(status=503, text="not ready")

    app = web.Application()
    app.add_routes([web.get("/metrics", metrics), web.get("/healthz", alive), web.get("/readyz", readiness)])
    return app


async def serve(
    app: web.Application,
    port: int,
    host: str | None = None,
    *,
    wrap: Callable[[ProtocolFactory], ProtocolFactory] = lambda factory: factory,
) -> None:
    """Serves until cancelled, on every address unless `host` names one."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    assert runner.server
    server = await asyncio.get_running_loop().create_server(wrap(runner.server), host, port)
    try:
        await asyncio.Event().wait()
    finally:
        server.close()
        await runner.cleanup()


def run(main: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Runs a service until SIGTERM. Its state is in the API server and on volumes, so it just stops."""

    async def until_stopped() -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
        task = asyncio.create_task(main())
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()

    logs.configure()
    asyncio.run(until_stopped())
