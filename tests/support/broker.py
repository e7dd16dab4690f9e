"""A real RabbitMQ on loopback, and a real Celery client that sends as Codabench does."""

import os
import secrets
import signal
import subprocess
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import requests
from celery import Celery
from kombu import Connection, Exchange, Queue

from devcluster import tools
from devcluster.system import wait_for
from tests.support.codabench_wire import LOOPBACK, Certificates, accepts, free_port

QUEUE = Queue("compute-worker", Exchange("compute-worker"), "compute-worker", max_priority=10)
USER = "codabench"


class Broker:
    def __init__(self, folder: Path, certificates: Certificates | None = None) -> None:
        self.port, self.tls_port, self.management_port = free_port(), free_port(), free_port()
        self.password = secrets.token_hex(12)
        self._folder = folder
        self._bin = tools.require("queue")
        settings = {
            "listeners.tcp.1": f"{LOOPBACK}:{self.port}",
            "management.tcp.ip": LOOPBACK,
            "management.tcp.port": self.management_port,
            "distribution.listener.interface": LOOPBACK,
            "default_user": USER,
            "default_pass": self.password,
        }
        if certificates:
            settings["listeners.ssl.1"] = f"{LOOPBACK}:{self.tls_port}"
            settings["ssl_options.certfile"] = certificates.certificate
            settings["ssl_options.keyfile"] = certificates.key
        (folder / "rabbitmq.conf").write_text(
            "".join(f"{key} = {value}\n" for key, value in settings.items())
        )
        (folder / "plugins").write_text("[rabbitmq_management].")
        self._epmd_port = free_port()
        self._environment = {
            "PATH": f"{self._bin}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "ERL_EPMD_ADDRESS": LOOPBACK,
            "ERL_EPMD_PORT": str(self._epmd_port),
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "logs"),
            # Erlang's schedulers spin while idle unless told not to.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none "
            "-kernel inet_dist_use_interface {127,0,0,1}",
        }

    def __enter__(self) -> Self:
        self._epmd = self._spawn("epmd")  # or Erlang would start one that outlives us
        self._server = self._spawn("rabbitmq-server")
        try:
            self._wait_until_up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in (self._server, self._epmd):
            _end(process, signal.SIGKILL)

    def stop(self) -> None:
        _end(self._server, signal.SIGTERM)
        wait_for("RabbitMQ to stop", lambda: not accepts(self.port) and not _group_lives(self._server.pid))

    def start(self) -> None:
        self._server = self._spawn("rabbitmq-server")
        self._wait_until_up()

    def restart(self) -> None:
        self.stop()
        self.start()

    def new_queue(self) -> "PrivateQueue":
        vhost = str(uuid.uuid4())
        self.manage("PUT", f"vhosts/{vhost}")
        self.manage("PUT", f"permissions/{vhost}/{USER}", configure=".*", write=".*", read=".*")
        return PrivateQueue(self, vhost)

    def manage(self, method: str, path: str, **body: object) -> Any:
        url = f"http://{LOOPBACK}:{self.management_port}/api/{path}"
        with requests.Session() as session:
            session.trust_env = False
            reply = session.request(method, url, json=body or None, auth=(USER, self.password), timeout=60)
        reply.raise_for_status()
        return reply.json() if reply.content else None

    def _spawn(self, program: str) -> subprocess.Popen[bytes]:
        with (self._folder / f"{program}.log").open("ab") as log:
            return subprocess.Popen(
                [self._bin / program],
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _wait_until_up(self) -> None:
        def is_up() -> bool:
            assert self._server.poll() is None, (self._folder / "rabbitmq-server.log").read_text()
            return accepts(self.port) and accepts(self.management_port)

        wait_for("RabbitMQ", is_up, timeout=240)


def _group_lives(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except ProcessLookupError:
        return False
    return True


def _end(process: subprocess.Popen[bytes], how: signal.Signals) -> None:
    if process.poll() is None:
        os.killpg(process.pid, how)
        process.wait()


class PrivateQueue:
    """One vhost, from Codabench's side."""

    def __init__(self, broker: Broker, vhost: str) -> None:
        self.broker = broker
        self.vhost = vhost
        self._celery = Celery(broker=self.url(LOOPBACK), set_as_current=False)
        self._celery.conf.task_queues = [QUEUE]
        self._celery.conf.broker_transport_options = {"confirm_publish": True}
        self._lock = threading.Lock()

    def url(self, host: str, *, scheme: str = "pyamqp", tls: bool = False) -> str:
        port = self.broker.tls_port if tls else self.broker.port
        return f"{scheme}://{USER}:{self.broker.password}@{host}:{port}/{self.vhost}"

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """A new one each time, as in Codabench. It waits for a broker that is restarting."""
        with self._celery.connection_for_write() as connection:
            yield connection.ensure_connection(interval_start=0.2, interval_step=0, timeout=240)

    def send(
        self, run_args: object, *, priority: int = 0, task: str = "compute_worker_run", **more: Any
    ) -> str:
        with self.connection() as connection, self._lock:
            options = {"queue": QUEUE.name, "priority": priority, "connection": connection, **more}
            return self._celery.send_task(task, args=(run_args,), soft_time_limit=1800, **options).id

    def send_raw(self, body: bytes, **headers: object) -> None:
        with self.connection() as connection:
            connection.Producer().publish(
                body,
                routing_key=QUEUE.name,
                headers=headers,
                content_type="application/json",
                declare=[QUEUE],
            )

    def revoke(self, task_id: str) -> None:
        with self.connection() as connection, self._lock:
            self._celery.control.revoke(task_id, terminate=True, connection=connection)

    def inspect(self, question: str) -> dict[str, Any]:
        """The first worker's answer, as the worker panel of v1.27 and v1.28 gets it."""
        with self.connection() as connection:
            return getattr(
                self._celery.control.inspect(connection=connection, limit=1, timeout=30), question
            )()

    def counts(self, name: str = QUEUE.name) -> tuple[int, int]:
        """Ready messages, and consumers."""
        with self.connection() as connection:
            declared = connection.default_channel.queue_declare(name, passive=True)
            return declared.message_count, declared.consumer_count
