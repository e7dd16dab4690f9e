"""Where the gateway may connect. The `dialled` fixture keeps every test from connecting beyond loopback."""

import asyncio
import socket
import ssl

import pytest
from aiohttp import web

from codabench_operator.gateway.remote import egress
from codabench_operator.gateway.remote.egress import Egress, forbidden, parse_url
from codabench_operator.gateway.remote.transfer_errors import Redirected, TransferError

OWN = frozenset({"10.0.0.7"})
LINK_LOCAL = "169.254.7.7"


@pytest.mark.parametrize(
    "host",
    [
        *("169.254.169.254", "2852039166", "0xa9fea9fe", "0251.0376.0251.0376", "169.254.43518"),
        *("::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "fe80::1", "fe80::1%eth0"),
        *(
            "fd00:ec2::254",
            "fd00:0ec2:0::254",
            "fd20:ce::254",
            "100.100.100.200",
            "168.63.129.16",
            "192.0.0.192",
        ),
        *("127.0.0.1", "127.1", "::1", "0.0.0.0", "0", "::", "224.0.0.1", "10.0.0.7", "::ffff:10.0.0.7"),
    ],
)
def test_every_spelling_of_a_forbidden_address_is_known(host):
    assert forbidden(host, OWN)


@pytest.mark.parametrize("host", ["203.0.113.10", "10.0.0.8", "2001:db8::1", "64:ff9b::cb00:710a", "a.test"])
def test_other_addresses_are_not_forbidden(host):
    assert not forbidden(host, OWN)


@pytest.mark.parametrize(
    "text",
    [
        "file:///etc/passwd",
        "amqp://user:SECRET@broker/",
        "SECRET",
        "http://",
        "http://a.test/\r\nSECRET: 1",
        f"http://{'a.' * 200}test/SECRET",
    ],
)
def test_only_http_urls_are_taken_and_none_is_quoted(text):
    with pytest.raises(TransferError, match=r"^its address is not an http or https URL\.$"):
        parse_url(text)


def test_a_pasted_space_is_dropped_from_the_ends_of_a_url_and_named_inside_it():
    assert str(parse_url("http://a.test/data.zip\u00a0")) == "http://a.test/data.zip"
    with pytest.raises(TransferError, match=r"U\+202F NARROW NO-BREAK SPACE"):
        parse_url("http://a.test/my\u202fdata.zip")


@pytest.fixture
async def storage(serve, monkeypatch):
    """Redirects to `?to=`. It is on loopback, for which the guard makes an exception here."""

    async def answer(request):
        asked.append(request.method)
        if "to" in request.query:
            raise web.HTTPTemporaryRedirect(request.query["to"] or request.rel_url)
        if "GoogleAccessId" in request.query and request.content_type != "application/zip":
            raise web.HTTPForbidden
        if "hang-up" in request.query:
            request.transport.abort()
        if "stall" in request.query:
            await asyncio.Event().wait()
        return web.Response(text="data")

    async def getaddrinfo(host, port, **_):
        address = LINK_LOCAL if host == "rebound.test" else "127.0.0.1"
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port))]

    app, asked = web.Application(), []
    app.router.add_route("*", "/", answer)
    monkeypatch.setattr(egress, "forbidden", lambda host, own: host != "127.0.0.1" and forbidden(host, own))
    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", getaddrinfo)
    return await serve(app), asked


async def transfer(method, url, hosts=()):
    async def blocks():
        yield b"data"

    client = Egress(list(hosts), OWN, ssl.create_default_context())
    try:
        if method == "PUT":
            return await client.put(parse_url(url), blocks(), 4, "text/plain")
        async with client.get(parse_url(url), {}) as reply:
            return await reply.read()
    finally:
        await client.close()


@pytest.mark.parametrize("method", ["GET", "PUT"])
@pytest.mark.parametrize("host", [LINK_LOCAL, "rebound.test", "[fe80::7]", "10.0.0.7"])
async def test_a_link_local_destination_is_never_dialled(storage, dialled, method, host):
    with pytest.raises(TransferError, match="link-local") as refusal:
        await transfer(method, f"http://{host}/")
    assert refusal.value.reason == "NotAllowed"
    assert not refusal.value.transient
    assert dialled == []


@pytest.mark.parametrize("target", [f"http://{LINK_LOCAL}/", f"//{LINK_LOCAL}/", "http://rebound.test/"])
async def test_nor_is_one_that_a_redirect_names(storage, dialled, target):
    with pytest.raises(TransferError, match="link-local"):
        await transfer("GET", f"http://storage.test:{storage[0]}/?to={target}")
    assert dialled == ["127.0.0.1"]


async def test_a_download_follows_redirects_but_not_for_ever(storage):
    assert await transfer("GET", f"http://storage.test:{storage[0]}/?to=/") == b"data"
    with pytest.raises(TransferError, match="redirects without end"):
        await transfer("GET", f"http://storage.test:{storage[0]}/?to=")


async def test_a_redirected_upload_is_left_to_the_caller_to_send_again(storage):
    port, asked = storage
    with pytest.raises(Redirected) as redirect:
        await transfer("PUT", f"http://storage.test:{port}/?to=/other")
    assert (asked, str(redirect.value.target)) == (["PUT"], f"http://storage.test:{port}/other")


async def test_a_download_from_google_gets_the_type_that_codabench_signed_into_it(storage):
    assert await transfer("GET", f"http://storage.test:{storage[0]}/?GoogleAccessId=a") == b"data"


async def test_a_proxy_that_buffers_gets_time_to_answer_by_the_uploads_size(storage, monkeypatch):
    deadlines, reschedule = [], asyncio.Timeout.reschedule

    def recorded(timeout, when):
        deadlines.append((when or 0) - asyncio.get_running_loop().time())
        reschedule(timeout, when)

    monkeypatch.setattr(asyncio.Timeout, "reschedule", recorded)
    monkeypatch.setattr(egress, "PROXY_BYTES_PER_SECOND", 0.001)
    await transfer("PUT", f"http://storage.test:{storage[0]}/")
    assert max(deadlines) > 3900


async def test_a_hang_up_on_an_upload_above_the_limit_names_it_and_is_final(storage, monkeypatch):
    url = f"http://storage.test:{storage[0]}/?hang-up"
    with pytest.raises(TransferError, match=r"broke off \(\w+\)\.$") as small:
        await transfer("PUT", url)
    monkeypatch.setattr(egress, "S3_PUT_LIMIT", 3)
    with pytest.raises(TransferError, match="5 GB") as large:
        await transfer("PUT", url)
    assert small.value.transient
    assert not large.value.transient


async def test_slow_downloads_hold_up_only_their_own_server(gateway, storage, monkeypatch):
    port, asked = storage
    monkeypatch.setattr(egress, "TRANSFERS_PER_SERVER", 2)
    healthy = {"url": f"http://healthy.test:{port}/"}
    gateway.put(submission={"url": f"http://slow.test:{port}/?stall"}, predictions=healthy)
    stalled = [asyncio.create_task(gateway.as_runner("GET", "sources/submission")) for _ in range(3)]
    (refused,), stalled = await asyncio.wait(stalled, return_when=asyncio.FIRST_COMPLETED)

    assert refused.result()[0] == 429
    assert await gateway.as_runner("GET", "sources/predictions") == (200, b"data")
    assert len(asked) == 3
    for task in stalled:
        task.cancel()


@pytest.mark.parametrize("method", ["GET", "PUT"])
@pytest.mark.parametrize(
    "host", ["other.test", "a.site.test.other.test", "a.site.test@other.test", "asite.test"]
)
async def test_only_listed_hosts_are_asked(storage, method, host):
    port, asked = storage
    with pytest.raises(TransferError, match=r"allow\.hosts"):
        await transfer(method, f"http://{host}:{port}/", ["*.site.test"])
    await transfer(method, f"http://A.Site.test:{port}/", ["*.site.test"])
    assert asked == [method]
