import os
import socket
import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from devcluster.relay import Relay

Link = tuple[socket.socket, socket.socket, Relay]


@pytest.fixture
def link() -> Iterator[Link]:
    with (
        socket.create_server(("127.0.0.1", 0)) as front,
        socket.create_server(("127.0.0.1", 0)) as back,
        closing(Relay([front], back.getsockname()[1])) as relay,
        socket.create_connection(front.getsockname(), timeout=10) as client,
        back.accept()[0] as server,
    ):
        server.settimeout(10)
        yield client, server, relay


def test_a_reply_follows_a_large_request_and_a_half_close(link: Link) -> None:
    client, server, _ = link
    request = os.urandom(20_000_000)
    with ThreadPoolExecutor() as pool, server.makefile("rb") as stream:
        received = pool.submit(stream.read)
        client.sendall(request)
        client.shutdown(socket.SHUT_WR)
        assert received.result() == request
    server.sendall(b"done")
    server.close()
    assert (client.recv(10), client.recv(10)) == (b"done", b"")


@pytest.mark.parametrize("resetter", [0, 1])
def test_a_reset_arrives_as_a_reset(link: Link, resetter: int) -> None:
    ends = link[:2]
    ends[resetter].setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    ends[resetter].close()
    with pytest.raises(ConnectionResetError):
        ends[1 - resetter].recv(1)


def test_closing_the_relay_resets_open_connections(link: Link) -> None:
    client, _, relay = link
    relay.close()
    with pytest.raises(ConnectionResetError):
        client.recv(1)


def test_a_server_that_is_not_listening_shows_as_a_reset() -> None:
    with socket.create_server(("127.0.0.1", 0)) as front, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with (
            closing(Relay([front], deaf.getsockname()[1])),
            pytest.raises(ConnectionResetError),
            socket.create_connection(front.getsockname(), timeout=10) as client,
        ):
            client.recv(1)
