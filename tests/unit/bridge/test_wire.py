"""Broker URLs, Celery's commands, and the pieces of the live log."""

import json

import pytest

from codabench_operator.bridge.intake import celery_control
from codabench_operator.bridge.intake.broker import broker_url
from codabench_operator.bridge.report.live_log import excerpt
from tests.unit.bridge.builders import submission


@pytest.mark.parametrize(
    ("given", "tls", "expected"),
    [
        ("pyamqp://u:p@host:5672/vhost\n", False, "amqp://u:p@host:5672/vhost"),
        ("pyamqp://u:p%40@host//", True, "amqps://u:p%40@host//"),
        ("pyamqp://u:p@host/vhost?ssl=1", False, "amqps://u:p@host/vhost"),
        ("amqps://u:p@host/vhost?no_verify_ssl=1", False, "amqps://u:p@host/vhost"),
    ],
)
def test_broker_url(given, tls, expected):
    assert str(broker_url(given, tls=tls)) == f"{expected}?heartbeat=20"


@pytest.mark.parametrize("given", ["", "redis://u:hunter2@host", "pyamqp://u:hunter2@host:port/", "hunter2"])
def test_bad_broker_url_is_not_quoted(given):
    with pytest.raises(ValueError, match="must look like") as caught:
        broker_url(given, tls=False)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            {"method": "revoke", "arguments": {"task_id": "a"}, "destination": None},
            celery_control.Revoke(["a"]),
        ),
        ({"method": "revoke", "arguments": {"task_id": ["a", ""]}}, celery_control.Revoke(["a"])),
        ({"method": "revoke", "arguments": {"task_id": "a"}, "destination": ["other"]}, None),
        (
            {"method": "ping", "reply_to": {"routing_key": "k"}, "ticket": "t"},
            celery_control.Inspect("ping", "k", "t"),
        ),
        ({"method": "shutdown", "reply_to": {"routing_key": "k"}, "ticket": "t"}, None),
        ([1], None),
    ],
)
def test_commands(command, expected):
    assert celery_control.parse(json.dumps(command).encode(), "node") == expected


@pytest.mark.parametrize(("question", "count"), [("active", 1), ("reserved", 2)])
def test_worker_panel_counts(question, count):
    submissions = [submission(phase=phase) for phase in ("Pending", "Pending", "Ingesting", "Failed")]
    tasks = json.loads(celery_control.answer(question, "node", submissions, 20))["node"]

    assert [task["id"] for task in tasks] == ["task-1"] * count


def test_excerpt_leaves_a_split_character_for_later():
    assert excerpt("aé".encode()[:-1], 0) == ("a", 1)
    assert excerpt(b"\xffb", 9) == ("\n[9 bytes skipped]\n\ufffdb", 2)
