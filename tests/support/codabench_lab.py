"""Codabench's side as a cluster sees it, and a release that serves some of its queues."""

import json
import secrets
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devcluster import Cluster
from tests.support.broker import Broker, PrivateQueue
from tests.support.codabench import MODEL, RESULT, Bundle, Entry, Site, Task
from tests.support.codabench_api import Api, Row
from tests.support.codabench_wire import Certificates
from tests.support.release import Release, Run
from tests.support.s3 import RecordingFront, Storage
from tests.support.specs import IMAGE
from tests.support.waiting import eventually

_CONNECTIONS = """
import json, sys
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.client.queries import SiteClient
with SiteClient(Kubectl({"namespace": sys.argv[1]})) as site:
    print(json.dumps(site.connections()))
"""


@dataclass
class Servers:
    cluster: Cluster
    certificates: Certificates
    broker: Broker
    storage: Storage

    @contextmanager
    def site(self, *, tls: bool = False, recorded: bool = True) -> Iterator["ExposedSite"]:
        """With `recorded`, the storage is behind a front that keeps every request."""
        certificates = self.certificates if tls else None
        with ExitStack() as stack:
            api = stack.enter_context(Api(certificates))
            front = stack.enter_context(RecordingFront(self.storage, certificates))
            for port in (api.port, front.port):
                stack.enter_context(self.cluster.expose(port))
            yield ExposedSite(self, api, front, recorded=recorded)


@contextmanager
def serve_codabench(cluster: Cluster, folder: Path) -> Iterator[Servers]:
    certificates = Certificates(folder, cluster.host_address)
    with Broker(folder, certificates) as broker, Storage(folder) as storage, ExitStack() as stack:
        for port in (broker.port, broker.tls_port, storage.port):
            stack.enter_context(cluster.expose(port))
        yield Servers(cluster, certificates, broker, storage)


class ExposedSite(Site):
    def __init__(self, servers: Servers, api: Api, front: RecordingFront, *, recorded: bool) -> None:
        host = servers.cluster.host_address
        files = (
            f"{front.scheme}://{host}:{front.port}" if recorded else f"http://{host}:{servers.storage.port}"
        )
        super().__init__(
            api, servers.storage, api_origin=f"{api.scheme}://{host}:{api.port}", storage_origin=files
        )
        self.front = front
        self._public = f"http://{servers.cluster.public_address}:{api.port}"

    def gate(self) -> tuple[str, threading.Event]:
        """A line of Python that waits until the event is set."""
        name = secrets.token_hex(4)
        self.api.gates[name] = threading.Event()
        return (
            f"import urllib.request; urllib.request.urlopen('{self._public}/gates/{name}')",
            self.api.gates[name],
        )


def task(**changes: Any) -> Task:
    return Task(**{"image": IMAGE, **changes})


class Lab:
    """A release with a new private queue for each key of `queues`, whose values are that queue's settings."""

    def __init__(
        self, install: Any, servers: Servers, site: ExposedSite, queues: dict[str, Any], **values: Any
    ) -> None:
        self.site = site
        self.queues: dict[str, PrivateQueue] = {name: servers.broker.new_queue() for name in queues}
        host = servers.cluster.host_address
        values["queues"] = {
            name: {"brokerUrl": self.queues[name].url(host, tls=settings.get("brokerTls", False)), **settings}
            for name, settings in queues.items()
        }
        self.release: Release = install(values)

    def prepare(
        self, of: Task | None = None, files: Bundle = MODEL, *, queue: str = "main", **row: Any
    ) -> Entry:
        return self.site.prepare(self.queues[queue], of or task(), files, **row)

    def submit(self, *args: Any, **options: Any) -> Entry:
        entry = self.prepare(*args, **options)
        entry.send_prediction()
        return entry

    def unreported(self, *, queue: str = "main") -> Entry:
        """A submission that has been scored. Codabench is down for it until `row.down` is cleared."""
        entry = self.prepare(task(ingestion=None), RESULT, queue=queue)

        def send_scoring_and_go_down() -> None:
            entry.row.down = True
            entry.send_scoring()

        entry.row.queue_scoring = send_scoring_and_go_down
        entry.send_prediction()
        self.run(entry).reaches("Succeeded")
        return entry

    def names(self, entry: Entry) -> list[str]:
        queue = next(name for name, queue in self.queues.items() if queue is entry.queue)
        found = self.release.api.items(
            "submissions", f"codabench.org/queue={queue},codabench.org/id={entry.row.id}"
        )
        return sorted(each["metadata"]["name"] for each in found)

    def run(self, entry: Entry) -> Run:
        return Run(self.release, eventually(lambda: self.names(entry), self.release.describe)[-1])

    def reported(self, entry: Entry) -> Row:
        """Waits until the bridge has nothing more to send for it."""
        run = self.run(entry)

        def is_reported() -> bool:
            return "codabench.org/unreported" not in run.get()["metadata"]["annotations"]

        eventually(is_reported, lambda: f"{entry.row.history} {run.get()}\n{self.release.describe()}")
        return entry.row

    def scored(self, entry: Entry) -> Row:
        """Checks the end that `task()` should have."""
        row = self.reported(entry)
        assert (row.status, row.scores) == ("Finished", [("accuracy", 1)]), row.details
        return row

    def freed(self, entry: Entry) -> None:
        run = self.run(entry)
        kinds = ("pods", "persistentvolumeclaims")
        eventually(lambda: not any(run.children(kind) for kind in kinds), self.release.describe)

    def health(self) -> dict[str, Any]:
        return json.loads(self.release.run(sys.executable, "-c", _CONNECTIONS, self.release.namespace).stdout)

    def check_receipt(self, entry: Entry) -> list[dict[str, Any]]:
        """The servers got all that the receipt calls sent, and nothing that it does not list."""
        self.reported(entry)
        run = self.run(entry)
        run.archived()
        receipt = json.loads(self.release.cli("receipt", run.name, "--all", "-o", "json").stdout)

        def listed(*outcomes: str) -> Counter[tuple[int, str]]:
            elsewhere = ("liveLog", "serviceCall", "onSiteCall")
            summed_up = ("check", "waiting, in the live view")
            entries = (it for it in receipt if it["name"] not in summed_up and it["output"] not in elsewhere)
            return Counter((it["bytes"], it["sha256"]) for it in entries if it["outcome"] in outcomes)

        requests = [it for it in entry.row.received if it.what not in ("check", "frame")]
        arrived = Counter(it.fingerprint for it in requests + self.site.front.uploads(entry.folder))
        assert not arrived - listed("Sent", "Failed"), receipt
        assert not listed("Sent") - arrived, receipt
        assert not entry.row.frames or any(it["output"] == "liveLog" for it in receipt), receipt
        return receipt
