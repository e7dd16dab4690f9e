"""The two ends of `data put`, joined by pipes."""

import io
import os
import threading

import pytest

from codabench_operator.cli import progress
from codabench_operator.client.data import sender
from codabench_operator.errors import CliError
from codabench_operator.loader import receiver
from tests.unit.formats.builders import listing

FILES = {"a.bin": bytes(range(256)) * 40, "sub/b é\n.txt": b"b", "empty": b""}


class CutOff(io.BufferedReader):
    """A connection that breaks after this many bytes of content."""

    budget = 1 << 60

    def read(self, size):
        block = super().read(min(size, self.budget))
        self.budget -= len(block)
        return block


@pytest.fixture
def folder(tmp_path):
    for name, content in FILES.items():
        (path := tmp_path / "folder" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return tmp_path / "folder"


@pytest.fixture
def claim(tmp_path):
    (claim := tmp_path / "claim").mkdir()
    return claim


@pytest.fixture(autouse=True)
def no_sync(monkeypatch):
    monkeypatch.setattr(os, "sync", lambda: None)


def put(offered, claim, budget=CutOff.budget, *, path="", delete=False):
    """Returns the exchange, once it has made its change."""
    (source, sink), (answers, answerer) = os.pipe(), os.pipe()

    def receive():
        with CutOff(io.FileIO(source)) as reader, open(answerer, "w") as writer:
            reader.budget = budget
            receiver.receive(claim, reader, writer)

    (thread := threading.Thread(target=receive)).start()
    with open(sink, "wb", buffering=0) as writer, open(answers, "rb") as reader:
        try:
            exchange = sender.Exchange(
                {"path": path, "changes": True}, offered, writer, reader, bar=progress.bar
            )
            exchange.change(delete=delete)
            return exchange
        finally:
            writer.close()
            thread.join()


def test_a_copy_that_broke_off_goes_on_within_its_file(folder, claim):
    (folder / "no files").mkdir()
    offered = sender.offers(folder, "scans/2030", progress.bar)
    with pytest.raises(CliError, match="connection broke"):
        put(offered, claim, budget=4000)
    assert not (claim / "scans/2030/a.bin").exists()

    assert put(offered, claim).missing_bytes == len(FILES["a.bin"]) - 4000 + 1
    assert put(offered, claim).missing_bytes == 0
    assert listing(claim) == {f"scans/2030/{name}": content for name, content in FILES.items()}
    assert (claim / "scans/2030/no files").is_dir()


def test_only_a_changed_file_is_sent_again_and_nothing_is_deleted(folder, claim):
    put(sender.offers(folder, "", progress.bar), claim)
    (folder / "a.bin").unlink()
    (claim / "sub/b é\n.txt").write_bytes(b"x")
    exchange = put(sender.offers(folder, "", progress.bar), claim)
    assert (exchange.missing_bytes, exchange.extra) == (1, {"a.bin": len(FILES["a.bin"])})
    assert listing(claim) == FILES


def test_delete_makes_the_folder_match_and_touches_nothing_beside_it(folder, claim):
    (folder / "wanted but empty").mkdir()
    for name in ("dev/gone/deep/x", "dev/wanted but empty/y", "dev-2/x", "lost+found/x"):
        (claim / name).parent.mkdir(parents=True)
        (claim / name).write_bytes(b"x")
    (claim / "dev/hollow").mkdir()
    (claim / "dev/link").symlink_to(claim / "dev-2")

    exchange = put(sender.offers(folder, "dev", progress.bar), claim, path="dev", delete=True)

    assert list(exchange.extra) == ["dev/gone/deep/x", "dev/hollow/", "dev/link", "dev/wanted but empty/y"]
    assert sorted(os.listdir(claim / "dev")) == sorted(os.listdir(folder))
    assert (claim / "dev-2/x").exists()
    assert list(put([], claim, path="dev/empty", delete=True).extra) == ["dev/empty"]
    put([], claim, delete=True)
    assert os.listdir(claim) == ["lost+found"]


def test_a_file_that_changes_on_its_way_is_not_kept(folder, claim):
    offered = sender.offers(folder, "", progress.bar)
    (folder / "a.bin").write_bytes(bytes(len(FILES["a.bin"])))
    with pytest.raises(CliError, match="another checksum"):
        put(offered, claim)
    assert listing(claim) == {}


def test_a_clash_or_a_second_copy_changes_nothing(folder, claim):
    offered = sender.offers(folder, "", progress.bar)
    with receiver.lock(claim), pytest.raises(CliError, match="another `data put`"):
        put(offered, claim)
    (claim / "sub").write_bytes(b"a file")
    with pytest.raises(CliError, match="a file on one side"):
        put(offered, claim)
    assert listing(claim) == {"sub": b"a file"}


def test_a_link_out_of_the_folder_is_refused(folder):
    (folder / "labels").symlink_to(folder.parent)
    with pytest.raises(CliError, match="leads outside"):
        sender.offers(folder, "", progress.bar)
