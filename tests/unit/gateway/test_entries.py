"""Reading an entry from a store, keeping what a setup fetched, and the parts of a relayed call."""

import os
import random
import ssl
import time

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.api.open_stages import Fetched
from codabench_operator.formats import entry_files
from codabench_operator.gateway.archive.fetched import Busy, FetchedCache
from codabench_operator.gateway.archive.volume import NoRoom
from codabench_operator.gateway.remote import egress
from codabench_operator.gateway.services.relaying import below, without
from codabench_operator.gateway.sources import partial_zip
from tests.support.seeding import seeded
from tests.support.specs import zip_bytes

BASE = "https://service.test/v1"


async def blocks(*parts):
    for part in parts:
        yield part


@pytest.mark.parametrize("has_ranges", [True, False])
async def test_the_lists_of_a_large_zip_are_read_without_downloading_it(
    tmp_path, serve, monkeypatch, has_ranges
):
    content = zip_bytes(
        {"requirements.txt": "numpy", "weights": random.Random(1).randbytes(4 << 20), "models.txt": "a"}
    )
    (whole := tmp_path / "whole.zip").write_bytes(content)

    async def answer(_):
        return web.FileResponse(whole) if has_ranges else web.Response(body=content)

    app = web.Application()
    app.router.add_get("/", answer)
    url, path = egress.parse_url(f"http://127.0.0.1:{await serve(app)}/"), tmp_path / "part.zip"
    monkeypatch.setattr(egress, "forbidden", lambda *_: False)
    monkeypatch.setattr(partial_zip, "END_BYTES", 1 << 10)
    client = egress.Egress([], frozenset(), ssl.create_default_context())
    assert not await partial_zip.download_end(client, url, path, limit=1 << 30)
    for start, end in entry_files.spans_in_zip(path):
        await partial_zip.download_span(client, url, path, start, end)
    await client.close()
    assert entry_files.from_zip(path) == entry_files.from_zip(whole)
    assert path.read_bytes()[1 << 20 : 3 << 20] == bytes(2 << 20)


async def test_the_cache_drops_the_oldest_that_no_run_uses_and_makes_a_setup_wait_for_the_rest(start):
    archive = start({"archive": {"size": "1Gi", "outputQuota": "1000"}}).archive
    cache, digests = FetchedCache(archive), []
    for age, letter in enumerate((b"a", b"b", b"c")):
        digests.append(sha256 := await cache.keep(blocks(letter * 150)))
        cache.remember(letter.decode(), Fetched(sha256=sha256, pins=[]))
        os.utime(cache.zip(sha256), (0, time.time() - 9000 + age))
    cache.make_room(150, in_use={digests[0]})
    assert [bool(cache.find(key)) for key in "abc"] == [True, False, True]

    def is_full(size, in_transit):
        if size > 100:
            raise NoRoom

    archive.check_quota = is_full
    with pytest.raises(Busy):
        cache.make_room(200, in_use=digests)
    with pytest.raises(NoRoom):
        cache.make_room(900, in_use=digests)


@pytest.mark.parametrize(
    ("method", "path"), [("PUT", "fetched/packages"), ("PUT", "logs/rehearsal-1/ingestion.stdout?offset=0")]
)
async def test_a_pod_with_private_data_can_leave_nothing_where_an_open_stage_would(gateway, method, path):
    assert (await gateway.as_runner(method, path, b"private"))[0] == 403


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("", BASE),
        ("?a=../b", f"{BASE}?a=../b"),
        ("/models/org%2Fname?v=1", f"{BASE}/models/org%2Fname?v=1"),
        ("//other.test/a", f"{BASE}//other.test/a"),
        ("/a/..", None),
        ("/%2E./a", None),
        ("/%25252e%25252e/a", None),
        ("/..%5ca", None),
        ("/..%00/a", None),
        ("/%EF%BC%8E%EF%BC%8E/a", None),
    ],
)
def test_a_target_stays_below_the_services_url(target, expected):
    url = below(BASE, target)
    assert (url and str(url)) == expected


@seeded
@given(st.lists(st.sampled_from([b"k", b"ke", b"ey", b"y", b"key", b" "]), max_size=8))
async def test_a_key_is_blanked_out_however_the_answer_is_cut(parts):
    found = [block async for block in without(b"key", blocks(*parts))]
    assert b"".join(found) == b"".join(parts).replace(b"key", b"***")


async def test_nothing_is_held_back_that_cannot_be_the_key():
    assert await anext(without(b"key", blocks(b"data: word\n\n"))) == b"data: word\n\n"
