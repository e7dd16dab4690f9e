import errno
import os
import stat
import zipfile

import pytest

from codabench_operator.formats import zip_writer
from codabench_operator.reasons import Failure, Reason
from tests.unit.formats.builders import Link, Moded, listing, mode_of, said, tree, unpacked


def content(archive, entry):
    data = archive.read(entry)
    return Link(data.decode()) if stat.S_ISLNK(entry.external_attr >> 16) else data


def packed(folder, entries, **options):
    """The files that both zipfile and `unpack` find in the result, and the notes."""
    source = tree(folder / "source", entries)
    notes = zip_writer.pack(source, folder / "out.zip", mounted_at="/app/output", **options)
    with zipfile.ZipFile(folder / "out.zip") as archive:
        files = {it.filename: content(archive, it) for it in archive.infolist() if not it.is_dir()}
    assert unpacked(folder, (folder / "out.zip").read_bytes()).notes == []
    assert listing(folder / "out") == files
    return files, said(notes)


@pytest.mark.parametrize("zip64_from", [zipfile.ZIP64_LIMIT, 100])
def test_a_round_trip(tmp_path, monkeypatch, zip64_from):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_from)
    files = {
        "none": b"",
        "é/数据": b"1",
        "small": b"a" * 999,
        "text": b"1,2\n" * 200_000,
        "z": os.urandom(600_000),
    }
    entries = {**files, "empty/": "", "run": Moded(0o4700, b"2")}
    assert packed(tmp_path, entries) == (files | {"run": b"2"}, "")
    assert (mode_of(tmp_path / "out/empty"), mode_of(tmp_path / "out/run")) == (0o777, 0o777)
    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        assert [archive.getinfo(name).compress_type for name in ("text", "z")] == [8, 0]


@pytest.mark.parametrize(
    "old", [{"metadata": "old"}, {"metadata/a": "old"}, {"metadata": Link("d/metadata")}]
)
def test_an_old_metadata_file_is_replaced(tmp_path, old):
    files, _ = packed(tmp_path, {**old, "d/metadata": "1"}, extra={"metadata": b"new"})
    assert files == {"metadata": b"new", "d/metadata": b"1"}


def test_links_to_files_become_files_those_to_folders_stay_and_the_rest_is_left_out(tmp_path):
    tree(tmp_path, {"secret": "2"})
    left_out = {"pipe": Moded(stat.S_IFIFO), "gone": Link("no"), "out": Link("../secret")}
    files, notes = packed(
        tmp_path,
        {"a": "1", "d/l": Link("../a"), "m": Link("/app/output/a"), "e": Link("/app/output/d"), **left_out},
    )
    assert files == {"a": b"1", "d/l": b"1", "m": b"1", "e": Link("d")}
    assert zip_writer.why_inexact(tmp_path / "out.zip") == ""
    assert all(f"'{name}'" in notes for name in left_out)


@pytest.mark.parametrize("make_link", [os.symlink, os.link])
def test_links_cannot_multiply_a_file(tmp_path, monkeypatch, make_link):
    monkeypatch.setattr(zip_writer, "MAX_REPEATED_BYTES", 20_000)
    monkeypatch.chdir(tree(tmp_path / "source", {"a": os.urandom(10_000)}))
    for number in range(30):
        make_link("a", f"l{number}")
    files, notes = packed(tmp_path, {})
    assert len(files) == 31
    assert sum(isinstance(it, bytes) for it in files.values()) == 4
    assert "too large" in notes


def test_a_huge_sparse_file_is_left_out(tmp_path):
    os.truncate(tree(tmp_path / "source", {"sparse": ""}) / "sparse", 1 << 40)
    files, notes = packed(tmp_path, {"a": "1"})
    assert files == {"a": b"1"}
    assert "'sparse'" in notes
    assert "Sparse files" in zip_writer.why_inexact(tmp_path / "out.zip")


def test_what_looks_like_the_clutter_of_macos_is_a_programs_output_all_the_same(tmp_path):
    entries = {"__MACOSX/a": b"1", ".DS_Store": b"2"}
    assert packed(tmp_path, entries) == (entries, "")


def test_names_and_times_that_a_zip_cannot_hold(tmp_path):
    os.utime(tree(tmp_path / "source", {"old": "1"}) / "old", (0, 0))
    files, notes = packed(tmp_path, {"..\\up": "1", os.fsdecode(b"caf\xe9"): "2"})
    assert files == {"old": b"1", "..%5Cup": b"1", "caf%E9": b"2"}
    assert "%XX" in notes
    assert "%XX" in zip_writer.why_inexact(tmp_path / "out.zip")


def test_a_full_disk_leaves_no_half_archive(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(zipfile.ZipFile, "open", full)
    with pytest.raises(Failure) as caught:
        packed(tmp_path, {"a": "1"})
    assert caught.value.reason == Reason.DISK_LIMIT_EXCEEDED
    assert os.listdir(tmp_path) == ["source"]
