"""Redirects and requests to slow down, from a server on loopback."""

import ssl
from contextlib import suppress
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from codabench_operator.bridge import rate_limit
from codabench_operator.bridge.codabench import CallFailed, Codabench, Declined, form
from codabench_operator.bridge.message import Address
from codabench_operator.bridge.rate_limit import Lane
from tests.unit.bridge.builders import SECRET


@pytest.fixture
async def site():
    """It gives `site.answer` under /api, and a submission under /moved."""
    site = SimpleNamespace(bodies=[], api=Codabench(ssl.create_default_context(), 50))

    async def front(_):
        return site.answer

    async def moved(request):
        site.bodies.append(await request.read())
        return web.json_response({"status": "Running"})

    app = web.Application()
    app.add_routes([web.patch("/api/submissions/7/", front), web.patch("/moved/", moved)])
    async with TestServer(app) as server:
        site.port, site.address = server.port, Address(f"http://127.0.0.1:{server.port}/api", 7, SECRET)
        yield site
    await site.api.close()


@pytest.mark.parametrize("status", [307, 308])
async def test_a_redirect_to_the_same_host_keeps_the_method_and_the_body(site, status):
    site.answer = web.Response(status=status, headers={"Location": "/moved/"})
    assert (await site.api.update(site.address, form(site.address))).state == "Running"
    assert site.bodies == [form(site.address)]


async def test_the_secret_follows_no_redirect_to_another_host(site):
    site.answer = web.Response(status=307, headers={"Location": f"http://localhost:{site.port}/moved/"})
    with pytest.raises(Declined, match="307"):
        await site.api.update(site.address, form(site.address))
    assert site.bodies == []


@pytest.mark.parametrize("status", [429, 503])
async def test_retry_after_holds_that_servers_calls_and_no_others(site, status, clock):
    site.answer = web.Response(status=status, headers={"Retry-After": "600"})
    with pytest.raises(Declined):
        await site.api.update(site.address, form(site.address))

    limiter = site.api.limiter(Address(site.address.api, 8, SECRET))
    assert site.api.limiter(Address("https://other.test/api", 7, SECRET)).request(Lane.POLL).done()
    clock.now = 599
    ticket = limiter.request(Lane.RESULT)
    assert not ticket.done()
    clock.now = 600
    limiter.grant()
    assert ticket.done()


@pytest.mark.parametrize(
    ("statuses", "is_busy", "rate"),
    [
        ([200], True, 5.4),
        ([200], False, 5),
        ([429], True, 2.5),
        ([502], True, 2.5),
        ([503], True, 2.5),
        ([404], True, 5),
        ([500] * 20, True, 5),
        ([500, 200], False, 2.5),
    ],
)
async def test_the_rate_follows_the_replies(site, clock, statuses, is_busy, rate):
    limiter = site.api.limiter(site.address)
    for _ in range(rate_limit.MAX_BURST if is_busy else 1):
        limiter.request(Lane.RESULT)
    for status in statuses:
        site.answer = web.json_response({"status": "Running"}, status=status)
        with suppress(CallFailed):
            await site.api.update(site.address, form(site.address))
    assert limiter.pace.rate == rate
