"""A TCP relay that passes on half-closes and resets as well as bytes."""

import select
import socket
import struct
import threading
from contextlib import suppress

_CHUNK = 256 * 1024
_CONNECT_TIMEOUT = 10


class Relay:
    """Joins each connection that a listener accepts to a port on this process's loopback."""

    def __init__(self, listeners: list[socket.socket], port: int) -> None:
        self._listeners = listeners
        self._port = port
        # Closing one end of the pair wakes every thread that polls the other.
        self._stop, self._stopped = socket.socketpair()
        self._threads: list[threading.Thread] = []
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        """Stop accepting and reset the connections that are still open."""
        self._stop.close()
        self._acceptor.join()
        for thread in self._threads:
            thread.join()
        self._stopped.close()

    def wait(self) -> None:
        self._acceptor.join()

    def _accept(self) -> None:
        for listener in self._listeners:
            listener.setblocking(False)
        while ready := self._poll(dict.fromkeys(self._listeners, select.POLLIN)):
            for listener in ready:
                with suppress(BlockingIOError, ConnectionError):
                    thread = threading.Thread(target=self._serve, args=(listener.accept()[0],), daemon=True)
                    thread.start()
                    self._threads = [other for other in self._threads if other.is_alive()] + [thread]

    def _serve(self, client: socket.socket) -> None:
        with client, socket.socket() as server:
            with suppress(OSError):
                server.settimeout(_CONNECT_TIMEOUT)
                server.connect(("127.0.0.1", self._port))
                if self._shuttle(client, server):
                    return
            for end in (client, server):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def _shuttle(self, client: socket.socket, server: socket.socket) -> bool:
        """Copy both ways until both ends have finished (True) or the relay is closed (False)."""
        peer = {client: server, server: client}
        owed = dict.fromkeys(peer, b"")
        sending = set(peer)
        for end in peer:
            end.setblocking(False)
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while sending or any(owed.values()):
            # An end is read only once its last chunk is delivered, so a slow reader slows the writer.
            readable = {end for end in sending if not owed[peer[end]]}
            interest = {
                end: (select.POLLIN if end in readable else 0) | (select.POLLOUT if owed[end] else 0)
                for end in peer
                if end in readable or owed[end]
            }
            if not (ready := self._poll(interest)):
                return False
            for end in ready:
                if end in readable:
                    with suppress(BlockingIOError):
                        owed[peer[end]] = end.recv(_CHUNK)
                        if not owed[peer[end]]:
                            sending.remove(end)
                            peer[end].shutdown(socket.SHUT_WR)
            for end in peer:
                if owed[end]:
                    with suppress(BlockingIOError):
                        owed[end] = owed[end][end.send(owed[end]) :]
        return True

    def _poll(self, interest: dict[socket.socket, int]) -> list[socket.socket]:
        """The sockets that are ready, or none once the relay is closed."""
        poller = select.poll()
        for end, events in {**interest, self._stopped: select.POLLIN}.items():
            poller.register(end, events)
        ready = {descriptor for descriptor, _ in poller.poll()}
        return [] if self._stopped.fileno() in ready else [end for end in interest if end.fileno() in ready]
