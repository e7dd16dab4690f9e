"""A real Chromium that can reach only loopback, and a port that notices any connection."""

import select
import socket
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from devcluster import tools
from tests.support.codabench_wire import LOOPBACK
from tests.support.waiting import DEADLINE

FLAGS = ["--no-proxy-server", f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}", "--disable-quic"]


@contextmanager
def chromium():
    expect.set_options(timeout=DEADLINE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=tools.browser(), args=FLAGS)
        yield browser
        browser.close()


class Listener:
    """It accepts nothing. The kernel keeps each connection, even one that sends no request."""

    def __init__(self):
        self.socket = socket.create_server((LOOPBACK, 0))
        self.url = f"http://{LOOPBACK}:{self.socket.getsockname()[1]}"

    def has_heard(self):
        return bool(select.select([self.socket], [], [], 0)[0])
