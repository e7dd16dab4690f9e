"""The `ui` command, which serves the console on loopback until it is interrupted."""

import logging
import secrets
import socket
import threading
import webbrowser

from werkzeug.serving import make_server

from codabench_operator.cli import terminal
from codabench_operator.cli.console.app import create_app
from codabench_operator.cli.console.context import Console
from codabench_operator.cli.console.guard import LOOPBACK, Guard
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.cli.site.queries import Site

PATIENCE_SECONDS = 3  # A page that fails asks again by itself, so it need not wait long for a service.


def serve(kubectl: Kubectl, port: int, *, open_browser: bool) -> None:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise CliError(f"port {port} cannot be used ({error.strerror}). Choose another --port.") from None
    with listener, Site(kubectl, patience=PATIENCE_SECONDS) as site:
        kubectl.pods("gateway")  # This fails if the namespace has no release.
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        app = Guard(create_app(Console(site)), port, token)
        logging.getLogger("werkzeug").setLevel(logging.CRITICAL)  # Its log of requests has the token.
        server = make_server(LOOPBACK, port, app, threaded=True, fd=listener.fileno())
        link = f"http://{LOOPBACK}:{port}/{token}/"
        terminal.say(link)
        terminal.note("The console is at this link until you press Ctrl-C. The link acts in your name.")
        if open_browser:
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
        server.serve_forever()
