import socket
from contextlib import ExitStack

from codabench_operator.runner.blocked import BlockedWatch


def test_a_connection_that_gets_no_answer_is_named_in_the_detail_alone():
    watch = BlockedWatch("192.0.2.1")
    with ExitStack() as stack:
        # A server whose backlog is full drops further requests, as a NetworkPolicy does.
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
        for _ in range(4):
            client = stack.enter_context(socket.socket())
            client.setblocking(False)
            client.connect_ex(server.getsockname())
        watch.sample()
        assert watch.hints() == []
        watch.sample()
    (hint,) = watch.hints()
    assert "127.0.0.1" not in hint.message
    assert "The address is " in hint.detail
