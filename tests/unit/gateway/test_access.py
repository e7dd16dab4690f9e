"""The gateway answers only a user who has proved the right, and records what people read and order."""

import json
from types import SimpleNamespace

import pytest

from codabench_operator.admin_api.access import VALID_SECONDS, Right
from codabench_operator.admin_api.audit import RecordQuery
from codabench_operator.admin_api.control import signature
from codabench_operator.api.base import now
from codabench_operator.gateway.audit import rows
from codabench_operator.gateway.http.admin_api import admin_app
from codabench_operator.gateway.upkeep.orders import record_orders
from codabench_operator.kube import admin
from tests.unit.gateway.conftest import Kube

RUN = "submissions/run/20300101T000000Z-uid"
LOG = f"/v1/files/{RUN}/ingestion-1/ingestion.stdout"


async def records(context):
    return (await context.journal.ask(rows.records, context.archive.root, RecordQuery())).records


async def test_no_route_answers_without_a_token(gateway):
    routes = admin_app(gateway.context, "control").router.routes()
    requests = [
        (route.method, route.resource.canonical.replace("{", "").replace("}", "")) for route in routes
    ]
    assert len(requests) > 20
    for method, path in requests:
        for token in ("", "made-up"):
            assert (await gateway.call("admin", method, path, token))[0] == 401


@pytest.mark.parametrize(
    ("method", "path", "needed"),
    [
        ("GET", LOG, Right.READ),
        ("POST", "/v1/search", Right.READ),
        ("POST", "/v1/audit/records", Right.AUDIT),
        ("POST", "/v1/usage", Right.AUDIT),
        ("PUT", f"/v1/stored/{'a' * 64}", Right.SUBMIT),
        ("POST", f"/v1/predictions/{RUN}", Right.SUBMIT),
        ("GET", "/v1/backup", Right.HOST),
        ("GET", "/v1/%62ackup", Right.HOST),
        ("PUT", "/v1/backup", Right.HOST),
        ("POST", "/v1/erasures", Right.HOST),
    ],
)
async def test_a_token_is_good_for_one_right(gateway, method, path, needed):
    for right in Right:
        status, _ = await gateway.call(
            "admin", method, path, gateway.context.kube.grant("someone", right), b"{}"
        )
        assert (status != 401) is (right is needed)


async def test_a_token_expires_and_its_lease_is_deleted(monkeypatch):
    clock, kube = SimpleNamespace(now=0, monotonic=lambda: clock.now), Kube()
    monkeypatch.setattr(admin, "time", clock)
    grants, older_than_the_service = admin.Grants(kube), kube.grant("viewer-1", Right.READ)
    await grants.sweep()
    assert await grants.user(older_than_the_service, Right.READ) is None

    used, saved_for_later = kube.grant("viewer-1", Right.READ), kube.grant("viewer-1", Right.READ)
    assert await grants.user(used, Right.READ) == "viewer-1"
    await grants.sweep()
    clock.now += VALID_SECONDS

    assert await grants.user(used, Right.READ) is None
    assert await grants.user(saved_for_later, Right.READ) is None
    await grants.sweep()
    assert kube.leases == {}


async def test_readings_are_recorded_once_for_each_user_and_every_backup_is(gateway):
    await gateway.as_runner("PUT", "logs/ingestion-1/ingestion.stdout", b"words")
    await gateway.context.archive.record(gateway.context.store.get("run"))
    for path in (f"/v1/files/{RUN}/", f"/v1/files/{RUN}/submission.json", f"/v1/receipts/{RUN}"):
        assert (await gateway.as_user("GET", path, user="lister"))[0] == 200
    for user in ("viewer-1", "viewer-2", "viewer-1"):
        assert await gateway.as_user("GET", LOG, user=user) == (200, b"words")
    for _ in range(2):
        await gateway.as_user("GET", "/v1/backup")

    assert [(it.type, it.by, it.run) for it in await records(gateway.context)] == [
        ("reading", "viewer-1", RUN),
        ("reading", "viewer-2", RUN),
        ("backup", "host-1", None),
        ("backup", "host-1", None),
    ]


async def test_each_order_is_recorded_once_under_the_name_that_was_signed(start):
    data = {}
    for change in (
        {
            "block.lab.7": json.dumps({"by": "forged", "message": "Why."}),
            "by.block.lab.7": signature("host-1", now()),
        },
        {"pause": "true"},
        {"block.lab.7": None},  # The signature is left from the block.
        {"pause": None, "by.pause": signature("host 2", now()), "erased.a.b": "2030-01-01"},
    ):
        data = {key: value for key, value in (data | change).items() if value}
        for _ in range(2):
            context = start()
            context.control.data = data
            await record_orders(context)

    assert [(it.type, it.queue, it.participant, it.by, it.comment) for it in await records(context)] == [
        ("block", "lab", "7", "host-1", "Why."),
        ("pause", None, None, None, None),
        ("unblock", "lab", "7", None, None),
        ("resume", None, None, "host 2", None),
    ]
