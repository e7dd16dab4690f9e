"""An HTTP client for one of the operator's services, through a port-forward."""

import secrets
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, Self

import requests

from codabench_operator.admin_api import access
from codabench_operator.client.identity import in_own_name
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.errors import CliError, Forbidden, NotRunning
from codabench_operator.protocol import ADMIN_PORT

RECONNECT_TIMEOUT = 90  # A service that drops out during a command gets this many seconds to come back.
TIMEOUT = 120
_CONNECT_TIMEOUT = 30


class Tunnel:
    """A client whose port-forward opens on first use, and reopens if it breaks. Threads may share it."""

    def __init__(self, kubectl: Kubectl, component: str, patience: float = RECONNECT_TIMEOUT) -> None:
        self._kubectl, self._component, self._patience = kubectl, component, patience
        self._tokens: dict[access.Right, tuple[str, float]] = {}  # A token comes with the time of its making.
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
        stream: bool = False,
        timeout: float | None = TIMEOUT,
    ) -> requests.Response:
        """Sends a request, and reconnects as needed. Raises CliError for any error status except 404."""
        right = access.right_for(path)
        refusals = 0
        while True:
            url, token = self.prepare(right)
            try:
                response = self._session.request(
                    method,
                    url + path,
                    json=json,
                    data=body,
                    headers={"Authorization": f"Bearer {token}"},
                    stream=stream,
                    timeout=(_CONNECT_TIMEOUT, timeout),
                )
            except requests.RequestException:
                self._recover(url)
                continue
            if response.status_code == 401 and (refusals := refusals + 1) < 3:
                self._tokens.pop(right, None)  # A service that starts deletes every Lease.
                continue
            if not stream:
                self._broken_since = None
            return response if response.status_code == 404 else self._check(response)

    def prepare(self, right: access.Right) -> tuple[str, str]:
        """Returns the URL and a token with that right. Raises `Forbidden` if the user lacks it."""
        token, made = self._tokens.get(right, ("", 0))
        if token and time.monotonic() - made < access.RENEW_SECONDS:
            return self._connect(), token
        with ThreadPoolExecutor(1) as pool:
            new_token = pool.submit(self._patiently, lambda: self._make_token(right))
            return self._connect(), new_token.result()

    def _make_token(self, right: access.Right) -> str:
        token = secrets.token_urlsafe(32)
        made = time.monotonic()
        kubectl = self._kubectl
        in_own_name(
            kubectl, lambda user: kubectl.create(access.lease(token, user, right), "--validate=false")
        )
        self._tokens[right] = token, made
        return token

    def _check(self, response: requests.Response) -> requests.Response:
        if response.ok:
            return response
        kind = {401: Forbidden, 503: NotRunning}.get(response.status_code, CliError)
        raise kind(f"the {self._component} answered {response.status_code}: {response.text[:2000].strip()}")

    def _connect(self) -> str:
        def open_once() -> str:
            with self._lock:
                if self._url is None:
                    forward = self._kubectl.forward(self._component, ADMIN_PORT)
                    self._url = self._forward.enter_context(forward)
                return self._url

        return self._patiently(open_once)

    def _patiently(self, step: Callable[[], str]) -> str:
        """Tries a step again while the connection is being recovered."""
        while True:
            try:
                return step()
            except CliError as error:
                if isinstance(error, Forbidden) or self._broken_since is None or self._is_out_of_patience():
                    raise
                time.sleep(1)

    def _recover(self, url: str | None) -> None:
        self._disconnect(url)
        self._tokens.clear()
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
