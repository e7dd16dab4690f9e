"""A backup is consistent although the site runs, and a bad one changes nothing."""

import io
import tarfile

import pytest

from codabench_operator.api.audit import Record, Sending
from codabench_operator.gateway import backup
from codabench_operator.gateway.archive import Damaged, NoRoom
from codabench_operator.gateway.audit.verify import verify
from tests.support.gateway import START, finished_run, write_run


def add_run(context, name):
    run = finished_run(name)
    folder = write_run(context.archive.root, run)
    context.receipts.add(run, Sending(output="log", outcome="Sent", time=START))
    return run, folder


def backed_up(context, snapshot=None):
    backup.write(context.archive.root, snapshot or backup.Snapshot.of(context.audit), sink := io.BytesIO())
    return sink.getvalue()


def restore(context, content):
    backup.unpack(context.archive, io.BytesIO(content), staging := context.archive.temp_path())
    restored = backup.merge(context.archive, staging)
    context.audit.append(Record(type="restore", time=START, heads=restored.heads))
    return restored


def files(folder):
    return {it.relative_to(folder): (it.read_bytes(), int(it.stat().st_mtime)) for it in folder.rglob("*.*")}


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


def test_a_backup_joins_a_release_that_has_made_runs_of_its_own(start, fresh):
    _, folder = add_run(old := start(), "old")
    add_run(fresh, "trial")
    content = backed_up(old)

    assert len(restore(fresh, content).runs) == 1
    assert restore(fresh, content).skipped == 1

    assert files(fresh.archive.root / folder.relative_to(old.archive.root)) == files(folder)
    checked = verify(fresh.audit, fresh.audit.head, old.audit.head.sha256)
    assert (checked.problems, checked.records) == ([], 4)
    for file in (fresh.audit.folder / old.audit.chain).iterdir():
        file.unlink()
    assert "no longer ends as it did" in verify(fresh.audit, fresh.audit.head).problems[0]


def test_what_is_sent_during_a_backup_is_in_neither_its_log_nor_its_receipts(start, fresh):
    run, _ = add_run(old := start(), "old")
    snapshot = backup.Snapshot.of(old.audit)
    old.receipts.add(run, Sending(output="scores", outcome="Sent", time=START))
    add_run(old, "later")

    restore(fresh, backed_up(old, snapshot))

    assert verify(fresh.audit, fresh.audit.head, snapshot.head.sha256).problems == []
    with pytest.raises(Damaged, match="earlier backup"):
        restore(fresh, backed_up(old))


FORMAT = "FORMAT", b"1\n", tarfile.REGTYPE
BAD = {
    "cut short": lambda good: good[:-5],
    "cut in half": lambda good: good[: len(good) // 2],
    "one bit flipped": lambda good: good[:-6] + bytes([good[-6] ^ 1]) + good[-5:],
    "empty": lambda _: b"",
    "a zip": lambda _: b"PK\x03\x04",
    "another tar": lambda _: tar_of(("notes.txt", b"", tarfile.REGTYPE)),
    "a later format": lambda _: tar_of(("FORMAT", b"2\n", tarfile.REGTYPE)),
    "a path that leaves": lambda _: tar_of(FORMAT, ("submissions/a/../../../x", b"", tarfile.REGTYPE)),
    "a link": lambda _: tar_of(FORMAT, ("submissions/a/b/c", b"", tarfile.SYMTYPE)),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_backup_is_refused_and_restores_nothing(start, fresh, case):
    add_run(old := start(), "old")
    with pytest.raises(Damaged, match="backup"):
        restore(fresh, BAD[case](backed_up(old)))
    assert (fresh.archive.runs(), fresh.audit.chains()) == ([], [])


def test_a_backup_that_does_not_fit_is_refused(start, tmp_path):
    add_run(old := start(), "old")
    with pytest.raises(NoRoom, match=r"archive\.size"):
        restore(start({"archive": {"size": "100"}}, tmp_path / "small"), backed_up(old))
