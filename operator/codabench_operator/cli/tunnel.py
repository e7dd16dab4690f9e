"""An HTTP client for one of the operator's services, through a port-forward."""

import threading
import time
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, Self

import requests

from codabench_operator.cli.errors import CliError, Forbidden
from codabench_operator.cli.kubectl import Kubectl, NotRunning

RECONNECT_TIMEOUT = 90  # A service that drops out during a command gets this many seconds to come back.
TIMEOUT = 120
_CONNECT_TIMEOUT = 30


class Tunnel:
    """A client whose port-forward opens on first use, and reopens if it breaks. Threads may share it."""

    def __init__(
        self, kubectl: Kubectl, component: str, port: int, patience: float = RECONNECT_TIMEOUT
    ) -> None:
        self._kubectl, self._component, self._port, self._patience = kubectl, component, port, patience
        self._forward = ExitStack()
        self._url: str | None = None
        self._broken_since: float | None = None
        self._lock = threading.Lock()
        self._session = requests.Session()
        self._session.trust_env = False  # A proxy from the environment could not reach the port-forward.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._disconnect(self._url)

    def json(self, path: str, question: object = None, *, timeout: float | None = TIMEOUT) -> Any:
        """Returns the answer to a GET, or to a POST of `question`. It is None if there is no such thing."""
        response = self.request("GET" if question is None else "POST", path, json=question, timeout=timeout)
        return response.json() if response.ok else None

    def request(
        self,
        method: str,
        path: str,
        *,
        json: object = None,
        body: Iterable[bytes] | None = None,
        headers: dict[str, str] | None = None,
        stream: bool = False,
        timeout: float | None = TIMEOUT,
    ) -> requests.Response:
        """Sends a request, and reconnects as needed. Raises CliError for any error status except 404."""
        while True:
            url = self._connect()
            try:
                response = self._session.request(
                    method,
                    url + path,
                    json=json,
                    data=body,
                    headers=headers,
                    stream=stream,
                    timeout=(_CONNECT_TIMEOUT, timeout),
                )
            except requests.RequestException:
                self._recover(url)
                continue
            if not stream:
                self._broken_since = None
            return response if response.status_code == 404 else self._check(response)

    def _check(self, response: requests.Response) -> requests.Response:
        if response.ok:
            return response
        kind = {403: Forbidden, 503: NotRunning}.get(response.status_code, CliError)
        raise kind(f"the {self._component} answered {response.status_code}: {response.text[:2000].strip()}")

    def _connect(self) -> str:
        while True:
            try:
                with self._lock:
                    if self._url is None:
                        self._url = self._forward.enter_context(
                            self._kubectl.forward(self._component, self._port)
                        )
                    return self._url
            except CliError:
                if self._broken_since is None or self._is_out_of_patience():
                    raise
                time.sleep(1)

    def _recover(self, url: str | None) -> None:
        self._disconnect(url)
        if self._broken_since is None:
            self._broken_since = time.monotonic()
        elif self._is_out_of_patience():
            raise NotRunning(f"the connection to the {self._component} keeps breaking")
        else:
            time.sleep(1)

    def _is_out_of_patience(self) -> bool:
        return self._broken_since is not None and time.monotonic() - self._broken_since > self._patience

    def _disconnect(self, url: str | None) -> None:
        with self._lock:
            if url == self._url:  # Otherwise another thread has reconnected already.
                self._session.close()
                self._forward.close()
                self._url = None
