"""The RabbitMQ consumer for Codabench's queues."""

import asyncio
import base64
import logging
import os
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import aio_pika
from aio_pika import DeliveryMode, ExchangeType, Message
from aio_pika.abc import (
    AbstractChannel,
    AbstractConnection,
    AbstractExchange,
    AbstractIncomingMessage,
    AbstractQueue,
)
from aio_pika.exceptions import AMQPError, ChannelInvalidStateError
from yarl import URL

from codabench_operator.bridge import metrics
from codabench_operator.bridge.intake import celery_control
from codabench_operator.bridge.intake.backlog import Capacity
from codabench_operator.bridge.intake.handler import SHARED_QUEUE, Intake
from codabench_operator.bridge.intake.search import Search
from codabench_operator.bridge.pace import Pace
from codabench_operator.bridge.report.reporter import Reporter
from codabench_operator.bridge.report.tracker import ReportTracker
from codabench_operator.config.settings import Settings
from codabench_operator.kube.client import SECRETS, ApiError, Kube
from codabench_operator.kube.control import ControlWatch
from codabench_operator.kube.events import post_event
from codabench_operator.rules.shared_queues import needs_one_worker
from codabench_operator.service.logs import without_urls

log = logging.getLogger(__name__)

SET_ASIDE_QUEUE = f"{celery_control.QUEUE}.set-aside"
# RabbitMQ counts only consumers, so a bridge that polls for runs consumes this queue, which stays empty.
POLLERS_QUEUE = f"{celery_control.QUEUE}.pollers"
POLLERS_QUEUE_SECONDS = 60  # The broker removes it once no bridge has used it for this long.
PREFETCH = 8
HEARTBEAT_SECONDS = 20
CALL_SECONDS = 15
POLL_SECONDS = 5
REQUEUE_SECONDS = 2
MAX_BACKOFF = 10.0
PULL_SECONDS = 0.5  # A shared backlog is polled this often.
PROBE_SECONDS = 1.0


@dataclass
class Health:
    """The state of a queue's connection, as the plugin and the metrics show it."""

    connected: bool = False
    error: str | None = None
    messages: int | None = None
    consumers: int | None = None
    takes_entries: bool = False


def broker_url(given: str, *, tls: bool) -> URL:
    """Converts Celery's broker URL to aio-pika's. Options are dropped, so none can disable TLS checks."""
    try:
        url = URL(given.strip())
    except ValueError:
        url = URL()  # the error might quote the password
    if url.scheme not in ("pyamqp", "amqp", "amqps") or not url.host:
        raise ValueError("the broker URL must look like pyamqp://USER:PASSWORD@HOST:PORT/VHOST")
    tls = tls or url.scheme == "amqps" or url.query.get("ssl", "").lower() in ("1", "true")
    return url.with_scheme("amqps" if tls else "amqp").with_query(heartbeat=HEARTBEAT_SECONDS)


async def _pollers(channel: AbstractChannel) -> AbstractQueue:
    return await channel.declare_queue(
        POLLERS_QUEUE,
        durable=True,
        arguments={"x-expires": POLLERS_QUEUE_SECONDS * 1000},
        timeout=CALL_SECONDS,
    )


@dataclass
class _Backlog:
    """A queue that is polled, on a channel that has no other unacknowledged messages."""

    queue: AbstractQueue

    async def next(self) -> AbstractIncomingMessage | None:
        return await self.queue.get(fail=False, timeout=CALL_SECONDS)

    async def hand_back(self) -> None:
        channel = await self.queue.channel.get_underlay_channel()
        await channel.basic_nack(delivery_tag=0, multiple=True, requeue=True)  # The tag 0 means all.


class Consumer:
    """Consumes one queue's runs and control commands, and reconnects whenever the connection is lost."""

    def __init__(
        self,
        name: str,
        *,
        kube: Kube,
        settings: Settings,
        control: ControlWatch,
        tracker: ReportTracker,
        intake: Intake,
        reporter: Reporter,
    ) -> None:
        self.health = Health()
        self._name = name
        self._node = celery_control.node_name(name)
        self._kube = kube
        self._settings = settings
        self._control = control
        self._pulls = False  # whether this connection polls the queue instead of consuming it
        self._tracker = tracker
        self._intake = intake
        self._reporter = reporter
        self._search: Search[AbstractIncomingMessage] = Search(
            self._capacity, lambda message: intake.new_run(message.headers, message.body)
        )
        self._mailbox: AbstractQueue | None = None  # It is set while revokes can arrive.
        reporter.revokes.probes[name] = self._mailbox_answers
        metrics.CONNECTED.labels(name).set_function(lambda: self.health.connected)
        metrics.MESSAGES.labels(name).set_function(lambda: self.health.messages or 0)
        metrics.CONSUMERS.labels(name).set_function(lambda: self.health.consumers or 0)
        metrics.start(name, call_rate=Pace(settings.limits.codabench_calls_per_second).rate)

    async def run(self, tls: ssl.SSLContext) -> None:
        await self._tracker.store.synced.wait()
        await self._control.synced.wait()
        delay = 0.5
        while True:
            # The session is a separate task, since aio-pika cancels a task whose connection breaks.
            session = asyncio.create_task(self._session(tls))
            try:
                await asyncio.wait([session])
            finally:
                session.cancel()
                self._mailbox = None
            error = ConnectionError("the connection broke") if session.cancelled() else session.exception()
            if not error:  # The queue is to be polled instead of consumed, or the reverse.
                continue
            text = without_urls(f"{type(error).__name__}: {error}")
            delay = 0.5 if self.health.connected else min(delay * 2, MAX_BACKOFF)
            if text != self.health.error:
                await self._warn("QueueUnreachable", f"Connecting again after {text}")
            self.health = Health(error=text)
            await asyncio.sleep(delay)

    async def _configured_url(self) -> str:
        """Returns the broker URL. The site's own Secret is reread, as it can change without an upgrade."""
        source = self._settings.queues[self._name].broker_url_from
        if not source:
            return os.environ.get(f"CODABENCH_BROKER_URL_{self._name.upper().replace('-', '_')}", "")
        reference = source.secret_key_ref
        data = (await self._kube.get(SECRETS, reference.name) or {}).get("data", {})
        if reference.key not in data:
            raise ValueError(f"there is no Secret {reference.name} with the key {reference.key}")
        return base64.b64decode(data[reference.key]).decode("utf-8-sig", "replace")

    async def _url_has_changed(self, configured_url: str) -> bool:
        try:
            return await self._configured_url() != configured_url
        except (ApiError, ValueError):  # keep the working connection if the Secret cannot be read
            return False

    async def _session(self, tls: ssl.SSLContext) -> None:
        configured_url = await self._configured_url()
        url = broker_url(configured_url, tls=self._settings.queues[self._name].broker_tls)
        connection = await aio_pika.connect(
            url, ssl_context=tls, timeout=CALL_SECONDS, client_properties={"connection_name": self._node}
        )
        async with connection:
            lost, self._pulls = asyncio.Event(), self._leaves_backlog
            async with asyncio.timeout(CALL_SECONDS):
                channel = await connection.channel(publisher_confirms=False)
                channel.close_callbacks.add(lambda *_: lost.set())
                (await channel.get_underlay_channel()).on_consumer_cancel_callbacks.add(lambda _: lost.set())
                mailbox = await self._open_mailbox(channel)
                self._reporter.check_all(self._name)  # revokes sent while disconnected are lost
                self._mailbox = mailbox
                queue = await self._subscribe(connection, channel)
            log.info("Queue %s: connected as %s", self._name, self._node)
            while not lost.is_set():
                await self._poll_queue(channel)
                if await self._url_has_changed(configured_url):
                    raise ConnectionError("the broker URL in the Secret has changed")
                for _ in range(round(POLL_SECONDS / PULL_SECONDS)):
                    if self._pulls != self._leaves_backlog:
                        return
                    self.health.takes_entries = not self._control.control.intake_pause(self._name)
                    if self._pulls and not lost.is_set():
                        await self._search.pull(_Backlog(queue), partial(self._receive, connection))
                    with suppress(TimeoutError):
                        await asyncio.wait_for(lost.wait(), PULL_SECONDS)
            raise ConnectionError("the broker ended the subscription")

    @property
    def _leaves_backlog(self) -> bool:
        is_paused = self._control.control.intake_pause(self._name) is not None
        return is_paused or self._settings.queues[self._name].share_backlog

    def _capacity(self) -> Capacity:
        submissions = (report.submission for report in self._tracker.reports.values())
        return Capacity(self._name, submissions, self._settings, self._control.control)

    async def _mailbox_answers(self) -> bool:
        """The broker sends its answer behind any revoke that the mailbox has had."""
        if not self._mailbox:
            return False
        # The call is a separate task, since aio-pika closes a channel whose call is cancelled.
        call = asyncio.create_task(self._mailbox.declare(timeout=CALL_SECONDS))
        call.add_done_callback(lambda _: call.cancelled() or call.exception())
        await asyncio.wait([call], timeout=PROBE_SECONDS)
        return call.done() and not call.cancelled() and not call.exception()

    async def _open_mailbox(self, channel: AbstractChannel) -> AbstractQueue:
        """Subscribes to Celery's control commands."""
        commands = await channel.declare_exchange(celery_control.EXCHANGE, ExchangeType.FANOUT)
        replies = await channel.declare_exchange(celery_control.REPLY_EXCHANGE, ExchangeType.DIRECT)
        # Codabench's worker panel finds workers by queue names of this form.
        mailbox = await channel.declare_queue(f"{self._node}.{celery_control.EXCHANGE}", exclusive=True)
        await mailbox.bind(commands, routing_key="")
        await mailbox.consume(partial(self._handle_control, replies), no_ack=True)
        return mailbox

    async def _subscribe(self, connection: AbstractConnection, channel: AbstractChannel) -> AbstractQueue:
        """Declares what Celery would, with the same arguments, since RabbitMQ refuses any others."""
        await channel.set_qos(prefetch_count=PREFETCH)
        runs = await channel.declare_exchange(celery_control.QUEUE, ExchangeType.DIRECT, durable=True)
        queue = await channel.declare_queue(
            celery_control.QUEUE, durable=True, arguments={"x-max-priority": 10}
        )
        await queue.bind(runs, routing_key=celery_control.QUEUE)
        pollers = await _pollers(channel)
        await self._update_counts(queue, pollers, joining=1)
        if self._pulls:
            await pollers.consume(lambda message: message.ack())
        else:
            # A consumer with a higher priority gets every message that it has room for.
            priority = 1 if needs_one_worker(self._settings, self._name) else 0
            await queue.consume(partial(self._receive, connection), arguments={"x-priority": priority})
        return queue

    async def _poll_queue(self, channel: AbstractChannel) -> None:
        queue = await channel.declare_queue(celery_control.QUEUE, passive=True, timeout=CALL_SECONDS)
        await self._update_counts(queue, await _pollers(channel))
        self.health.connected, self.health.error = True, None

    async def _update_counts(self, runs: AbstractQueue, pollers: AbstractQueue, joining: int = 0) -> None:
        was_shared = self._is_shared
        self.health.messages = runs.declaration_result.message_count
        self.health.consumers = (
            sum(it.declaration_result.consumer_count or 0 for it in (runs, pollers)) + joining
        )
        if needs_one_worker(self._settings, self._name) and self._is_shared and not was_shared:
            await self._warn("QueueShared", SHARED_QUEUE)

    @property
    def _is_shared(self) -> bool:
        return (self.health.consumers or 0) > 1

    async def _receive(self, connection: AbstractConnection, message: AbstractIncomingMessage) -> None:
        # If the channel has gone, the broker delivers the message again.
        with suppress(AMQPError, ChannelInvalidStateError):
            try:
                reason = await self._intake.take(message.headers, message.body, shared=self._is_shared)
            except ApiError as error:
                log.warning("Queue %s: a message goes back, as it could not be stored: %s", self._name, error)
                await asyncio.sleep(REQUEUE_SECONDS)
                await message.nack(requeue=True)
                return
            except Exception:
                log.exception("Queue %s: a message could not be handled", self._name)
                reason = "the bridge failed on it"
            if reason:
                await self._set_aside(connection, message, reason)
            await message.ack()

    async def _set_aside(
        self, connection: AbstractConnection, message: AbstractIncomingMessage, reason: str
    ) -> None:
        """Copies a message to a dead-letter queue. It stays on its broker, since it may hold secrets."""
        metrics.SET_ASIDE.labels(self._name).inc()
        await self._warn("MessageSetAside", f"A message was moved to {SET_ASIDE_QUEUE}: {reason}.")
        copy = Message(
            message.body,
            headers={**message.headers, "x-set-aside-reason": reason},
            content_type=message.content_type,
            content_encoding=message.content_encoding,
            delivery_mode=DeliveryMode.PERSISTENT,
        )
        try:
            async with asyncio.timeout(CALL_SECONDS), connection.channel() as channel:
                await channel.declare_queue(SET_ASIDE_QUEUE, durable=True, arguments={"x-max-length": 1000})
                await channel.default_exchange.publish(copy, SET_ASIDE_QUEUE)
        except Exception as error:  # a failed copy must not block the queue
            log.warning("Queue %s: the broker took no copy (%s)", self._name, type(error).__name__)

    async def _handle_control(self, replies: AbstractExchange, message: AbstractIncomingMessage) -> None:
        match celery_control.parse(message.body, self._node):
            case celery_control.Revoke(task_ids):
                try:
                    await self._reporter.revoke(self._name, task_ids)
                except ApiError as error:
                    log.warning("Queue %s: a revoke is left to the status check: %s", self._name, error)
            case celery_control.Inspect(method, reply_key, ticket):
                submissions = [report.submission for report in self._tracker.of_queue(self._name)]
                reply = Message(
                    celery_control.answer(method, self._node, submissions, self._settings.limits.max_running),
                    headers={"ticket": ticket, "clock": 0},
                    content_type="application/json",
                    content_encoding="utf-8",
                )
                await replies.publish(reply, reply_key, mandatory=False)

    async def _warn(self, reason: str, text: str) -> None:
        text = f"Queue {self._name}: {text}"
        log.warning("%s", text)
        pod = {"apiVersion": "v1", "kind": "Pod", "name": socket.gethostname()}
        await post_event(self._kube, pod, reason, text, component="bridge", warning=True)
