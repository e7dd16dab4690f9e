"""Serves the console on loopback."""

import logging
import secrets
import socket
from collections.abc import Callable

from werkzeug.serving import make_server

from codabench_operator.client.kubectl import Kubectl
from codabench_operator.client.queries import SiteClient
from codabench_operator.console.app import create_app
from codabench_operator.console.context import Console
from codabench_operator.console.guard import LOOPBACK, Guard
from codabench_operator.errors import CliError

PATIENCE_SECONDS = 3  # A page that fails asks again by itself, so it need not wait long for a service.


def serve(kubectl: Kubectl, port: int, announce: Callable[[str], None]) -> None:
    """Serves until it is interrupted. `announce` gets the console's link once that works."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise CliError(f"port {port} cannot be used ({error.strerror}). Choose another --port.") from None
    with listener, SiteClient(kubectl, patience=PATIENCE_SECONDS) as site:
        kubectl.pods("gateway")  # A namespace without a release must fail before a link is printed.
        port = listener.getsockname()[1]
        token = secrets.token_urlsafe(24)
        app = Guard(create_app(Console(site)), port, token)
        logging.getLogger("werkzeug").setLevel(logging.CRITICAL)  # Werkzeug's log of requests has the token.
        server = make_server(LOOPBACK, port, app, threaded=True, fd=listener.fileno())
        announce(f"http://{LOOPBACK}:{port}/{token}/")
        server.serve_forever()
