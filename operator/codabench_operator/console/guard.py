"""The console's outermost layer, which admits only requests from its own link and its own pages.

The token is the first part of every path. A cookie would not do, since a browser sends the cookies of
127.0.0.1 to every port there.
"""

import hmac
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug import Request, Response

LOOPBACK = "127.0.0.1"

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


class Guard:
    """A WSGI middleware that checks the Host header, the origin and the token."""

    def __init__(self, app: WSGIApplication, port: int, token: str) -> None:
        self._app, self._token = app, token
        suffix = "" if port == 80 else f":{port}"
        self._hosts = {f"{name}{suffix}" for name in (LOOPBACK, "localhost")}

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if refusal := self._refusal(Request(environ)):
            return Response(refusal, 403, HEADERS, mimetype="text/plain")(environ, start_response)
        environ["SCRIPT_NAME"] = f"/{self._token}"
        environ["PATH_INFO"] = environ["PATH_INFO"].removeprefix(environ["SCRIPT_NAME"])
        return self._app(environ, start_response)

    def _refusal(self, request: Request) -> str | None:
        host, headers = request.headers.get("Host"), request.headers
        if host not in self._hosts:
            return "The console answers only under the address in its link."
        origin = f"http://{host}"
        from_elsewhere = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        if from_elsewhere or headers.get("Origin", origin) != origin:
            return "The console answers no other page. Paste its link into the address bar."
        if not hmac.compare_digest(request.path.split("/")[1].encode(), self._token.encode()):
            return "Open the link that `kubectl codabench ui` printed. Each start makes a new one."
        return None
