"""Just enough of a Kubernetes client for the cluster's own controllers."""

import json
import ssl
import threading
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPException, HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any

from devcluster.backend import kubeconfig_path
from devcluster.system import ClusterError, say

Object = dict[str, Any]


class Api:
    """Keeps one connection open for `request`, so only one thread may call that."""

    def __init__(self, kubeconfig: Path | None = None) -> None:
        settings = json.loads((kubeconfig or kubeconfig_path()).read_text())
        cluster, user = settings["clusters"][0]["cluster"], settings["users"][0]["user"]
        self._server = cluster["server"].removeprefix("https://")
        self._tls = ssl.create_default_context(cafile=cluster["certificate-authority"])
        self._headers = {"Authorization": f"Bearer {user['token']}", "Content-Type": "application/json"}
        self._connection = self.connect(timeout=30)

    def connect(self, timeout: float | None) -> HTTPSConnection:
        return HTTPSConnection(self._server, context=self._tls, timeout=timeout)

    def request(
        self, method: str, path: str, body: Object | None = None, tolerate: int | None = None
    ) -> Object:
        """Raise `ClusterError` unless the status is a success or the one to tolerate."""
        try:
            result: Object = json.load(self.send(self._connection, method, path, body, tolerate))
        except (OSError, HTTPException) as error:
            self._connection.close()
            raise ClusterError(f"{method} {path}: {error}") from error
        return result

    def send(
        self,
        connection: HTTPSConnection,
        method: str,
        path: str,
        body: Object | None = None,
        tolerate: int | None = None,
    ) -> HTTPResponse:
        connection.request(method, path, json.dumps(body).encode() if body else None, self._headers)
        response = connection.getresponse()
        if response.status >= 300 and response.status != tolerate:
            raise ClusterError(f"{method} {path}: {response.status} {response.read().decode()}")
        return response


class Mirror:
    """A copy of one collection that a thread keeps current, across API server restarts."""

    def __init__(self, api: Api, path: str, on_change: Callable[[], None]) -> None:
        self.synced = False
        self._api, self._path, self._on_change = api, path, on_change
        self._objects: dict[str, Object] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._follow, daemon=True).start()

    def objects(self) -> list[Object]:
        return list(self._objects.copy().values())

    def close(self) -> None:
        """Let the thread end at its next event; until then it only sleeps."""
        self._closed.set()

    def _follow(self) -> None:
        while not self._closed.is_set():
            try:
                with closing(self._api.connect(timeout=None)) as connection:
                    self._list_and_watch(connection)
            except (OSError, HTTPException, ValueError, ClusterError) as error:
                say(f"watching {self._path}: {error}")
                self._closed.wait(0.5)

    def _list_and_watch(self, connection: HTTPSConnection) -> None:
        listing = json.load(self._api.send(connection, "GET", self._path))
        self._objects = {item["metadata"]["uid"]: item for item in listing["items"]}
        self.synced = True
        self._on_change()
        watch = f"{self._path}?watch=true&resourceVersion={listing['metadata']['resourceVersion']}"
        for line in self._api.send(connection, "GET", watch):
            event = json.loads(line)
            if self._closed.is_set():
                return
            if event["type"] == "ERROR":
                raise ClusterError(event["object"]["message"])
            uid = event["object"]["metadata"]["uid"]
            if event["type"] == "DELETED":
                self._objects.pop(uid, None)
            else:
                self._objects[uid] = event["object"]
            self._on_change()
