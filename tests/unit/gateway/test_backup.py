"""A restore brings back every file that was not removed, and a bad backup changes nothing."""

import io
import json
import tarfile
import zlib

import pytest

from codabench_operator.admin_api.audit import Sending
from codabench_operator.admin_api.control import erasure_key
from codabench_operator.gateway.archive.files import read_removal, read_submission, run_folders
from codabench_operator.gateway.archive.volume import Damaged, NoRoom
from codabench_operator.gateway.audit import chain
from codabench_operator.gateway.upkeep import backup, removal
from codabench_operator.gateway.upkeep.restore import restore
from tests.support.gateway import START, finished_run, write_run
from tests.unit.gateway.test_audit import problems

ZIP = "a" * 64


async def add_run(context, name, **changes):
    run = finished_run(name, **changes)
    folder = write_run(context.archive.root, run)
    await context.journal.note(run, Sending(output="log", outcome="Sent", time=START))
    return run, folder


def backed_up(context, sizes=None, **site):
    root = context.archive.root
    backup.write(root, sizes or backup.chain_sizes(root), backup.Site(**site), sink := io.BytesIO())
    return sink.getvalue()


async def restored(context, content, **site):
    return await restore(context, io.BytesIO(content), backup.Site(**site), "host-1")


def files(folder):
    return {str(it.relative_to(folder)): it.read_bytes() for it in folder.rglob("*.*")}


def tar_of(*members):
    with tarfile.open(fileobj=(sink := io.BytesIO()), mode="w:gz") as tar:
        for name, content, kind in members:
            member = tarfile.TarInfo(name)
            member.size, member.type = len(content), kind
            tar.addfile(member, io.BytesIO(content))
    return sink.getvalue()


@pytest.fixture
def fresh(start, tmp_path):
    return start(folder=tmp_path / "fresh")


async def test_after_a_lost_volume_a_run_whose_submission_exists_gets_its_files_back(start, fresh):
    run, folder = await add_run(old := start(), "one")
    content = backed_up(old)
    fresh.store.put(run.dump())
    await fresh.archive.record(run)
    assert (await fresh.journal.receipt(run.archive_path)).latest == {}

    assert (await restored(fresh, content)).runs == 1
    assert (await restored(fresh, content)).skipped == 1

    assert files(fresh.archive.folder(run)) == files(folder)
    assert len((await fresh.journal.receipt(run.archive_path)).latest) == 1
    assert problems(fresh, old.journal.chain.head.sha256) == ""
    for file in chain.days(fresh.archive.root / "audit" / old.journal.chain.name):
        file.unlink()
    assert "no longer ends as it did" in problems(fresh)


async def test_two_sites_logs_verify_with_a_head_of_each(start, fresh):
    await add_run(fresh, "earlier")
    own = fresh.journal.chain.head.sha256
    await add_run(other := start(), "later")
    await restored(fresh, backed_up(other))
    assert "give a --head of each" in problems(fresh, other.journal.chain.head.sha256)
    assert problems(fresh, other.journal.chain.head.sha256, own) == ""
    assert problems(fresh, fresh.journal.chain.head.sha256) == ""


async def test_what_is_sent_during_a_backup_is_not_in_it(start, fresh):
    run, _ = await add_run(old := start(), "old")
    sizes, head = backup.chain_sizes(old.archive.root), old.journal.chain.head
    await old.journal.note(run, Sending(output="scores", outcome="Sent", time=START))

    await restored(fresh, backed_up(old, sizes))

    assert problems(fresh, head.sha256) == ""
    assert [it.output for it in await fresh.journal.entries(run.archive_path)] == ["log"]
    with pytest.raises(Damaged, match="earlier backup"):
        await restored(fresh, backed_up(old))


@pytest.mark.parametrize("volume", ["the same", "a new one"])
async def test_an_erased_run_does_not_come_back(start, fresh, volume):
    spec = {"submission": {"stored": {"sha256": ZIP}}, "predictions": {"files": {"a": "canary"}}}
    run, folder = await add_run(site := start(), "one", spec=spec)
    site.archive.stored(ZIP).write_text("canary")
    content = backed_up(site)
    await removal.erase(site, [folder], "host-1")

    if volume == "the same":
        await restored(site, content)
    else:
        await restored(site := fresh, content, control={erasure_key(run.archive_path): "2030-01-01"})

    left = files(site.archive.folder(run))
    assert sorted(left) == ["removed.json", "submission.json"]
    assert b"canary" not in left["submission.json"]
    assert read_removal(site.archive.folder(run)).erased_by == "host-1"
    assert not site.archive.stored(ZIP).exists()


@pytest.mark.parametrize(
    ("is_live", "phase", "reason"), [(True, "Scoring", None), (False, "Cancelled", "OpenAtBackup")]
)
async def test_a_run_that_was_open_gets_an_end_unless_it_goes_on_here(start, fresh, is_live, phase, reason):
    run, _ = await add_run(old := start(), "one", status={"phase": "Scoring"})
    if is_live:
        fresh.store.put(run.dump())

    result = await restored(fresh, backed_up(old))

    status = read_submission(fresh.archive.folder(run)).status
    assert status.phase == phase
    assert status.reason == reason
    assert [it.name for it in result.open_runs] == ([] if is_live else ["one"])


@pytest.mark.parametrize(("uid", "carried"), [("another", ["block.lab.7", "erased.a.b"]), ("first", [])])
async def test_blocks_and_erasures_move_to_another_site_and_pauses_do_not(start, fresh, uid, carried):
    control = dict.fromkeys(["pause", "intake.lab", "block.lab.7", "by.block.lab.7", "erased.a.b"], "{}")
    content = backed_up(start(), uid="first", control=control)
    assert sorted((await restored(fresh, content, uid=uid)).control) == carried


async def test_a_zip_is_not_compressed_again_and_a_log_is(start):
    context, text = start(), "the same line\n" * 100_000
    write_run(context.archive.root, finished_run("one"), {"scoring-1/scoring.stdout": text})
    assert len(backed_up(context)) < len(text) / 10
    context.archive.stored(ZIP).write_text(text)
    content = backed_up(context)
    assert len(content) > len(text)
    with tarfile.open(fileobj=io.BytesIO(content)) as tar:
        assert tar.extractfile(f"stored/{ZIP}.zip").read().decode() == text
        assert json.load(tar.extractfile("site.json")) == {"uid": "", "control": {}}


def first_gzip_member(content):
    member = zlib.decompressobj(wbits=31)
    member.decompress(content)
    return content.removesuffix(member.unused_data)


FORMAT = "FORMAT", b"1\n", tarfile.REGTYPE
BAD = {
    "cut short": lambda good: good[:-5],
    "cut in half": lambda good: good[: len(good) // 2],
    "cut between two gzip members": first_gzip_member,
    "one bit flipped": lambda good: good[:-6] + bytes([good[-6] ^ 1]) + good[-5:],
    "empty": lambda _: b"",
    "a zip": lambda _: b"PK\x03\x04",
    "another tar": lambda _: tar_of(("notes.txt", b"", tarfile.REGTYPE)),
    "a later format": lambda _: tar_of(("FORMAT", b"3\n", tarfile.REGTYPE)),
    "a path that leaves": lambda _: tar_of(FORMAT, ("submissions/a/../../../x", b"", tarfile.REGTYPE)),
    "a link": lambda _: tar_of(FORMAT, ("submissions/a/b/c", b"", tarfile.SYMTYPE)),
}


@pytest.mark.parametrize("case", BAD)
async def test_a_bad_backup_is_refused_and_restores_nothing(start, fresh, case):
    await add_run(old := start(), "old")
    old.archive.stored(ZIP).write_text("large enough for a gzip member of its own" * 1000)
    with pytest.raises(Damaged, match="backup"):
        await restored(fresh, BAD[case](backed_up(old)))
    assert run_folders(fresh.archive.root) == []
    assert chain.chains(fresh.archive.root) == []


async def test_a_backup_that_does_not_fit_is_refused(start, tmp_path):
    await add_run(old := start(), "old")
    with pytest.raises(NoRoom, match=r"archive\.size"):
        await restored(start({"archive": {"size": "100"}}, tmp_path / "small"), backed_up(old))
