import gzip
import io
import os
import random
import resource
import struct
import sys
import tarfile
import zipfile
import zlib
from contextlib import contextmanager

import inflate64
import pytest

from codabench_operator.formats.unzip import UnzipLimits
from codabench_operator.reasons import Failure, Reason
from codabench_operator.safefs import descriptors
from codabench_operator.safefs.trees import sole_folder
from tests.unit.formats.builders import (
    Link,
    Moded,
    listing,
    mode_of,
    raw_zip,
    refused,
    said,
    unpacked,
    zipped,
)

SIDE_FILES = {"__MACOSX/": "", "__MACOSX/p/._a": "x", ".DS_Store": "x", "._p": b"\0\5\26\7 resource fork"}
NOISE = random.Random(0).randbytes(700_000)


def tarred(content):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        info = tarfile.TarInfo("inner")
        info.size = len(content)
        archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


@contextmanager
def file_size_limit(size):
    """Writing beyond `size` fails as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def compressed(content, method, **fields):
    """One entry in Deflate or Deflate64."""
    deflater = inflate64.Deflater()
    packed = deflater.deflate(content) + deflater.flush() if method == 9 else zlib.compress(content, 1, -15)
    return raw_zip(b"a", content, packed=packed, method=method, **fields)


def test_macos_side_files_are_dropped(tmp_path):
    result = unpacked(tmp_path, {**SIDE_FILES, "a": "1", "d/.DS_Store": "x", "._mine": "22"})
    assert sorted(os.listdir(tmp_path / "out")) == ["._mine", "a"]
    assert result.notes == []


@pytest.mark.parametrize("side_files", [{}, SIDE_FILES, {"Thumbs.db": "x"}])
@pytest.mark.parametrize("prefix", ["p/", "p/q/", "./p/", "p\\q\\"])
def test_a_programs_enclosing_folder_is_stepped_into(tmp_path, prefix, side_files):
    entries = {"p/": "", f"{prefix}lib/a": "1", f"{prefix}metadata": "m", f"{prefix}b": Link("lib/a")}
    result = unpacked(tmp_path, {**side_files, **entries}, program=True)
    assert listing(tmp_path / "out") == {"metadata": b"m", "lib/a": b"1", "b": Link("lib/a")}
    assert "stepped into" in said(result.notes)


def test_a_program_with_a_file_at_the_top_keeps_its_layout(tmp_path):
    assert unpacked(tmp_path, {"p/a": "1", "metadata": "m"}, program=True).notes == []
    assert listing(tmp_path / "out") == {"p/a": b"1", "metadata": b"m"}


def test_a_submissions_sole_folder_is_kept_and_can_be_named(tmp_path):
    unpacked(tmp_path, {**SIDE_FILES, "p/a": "1"})
    assert listing(tmp_path / "out") == {"p/a": b"1"}
    assert sole_folder(tmp_path / "out") == "p"
    assert sole_folder(tmp_path / "out/p") is None
    assert sole_folder(tmp_path) is None


def test_backslashes_become_folders(tmp_path):
    unpacked(tmp_path, {"d\\": "", "d\\e\\a": "1", "d/e\\b": "2"})
    assert listing(tmp_path / "out") == {"d/e/a": b"1", "d/e/b": b"2"}


@pytest.mark.parametrize(
    ("encoding", "flags"), [("utf-8", 0x800), ("utf-8", 0), ("gbk", 0)], ids=["marked", "unmarked", "gbk"]
)
def test_names_are_those_that_zipfile_gives(tmp_path, encoding, flags):
    data = raw_zip("my résumé/数据.csv".encode(encoding), b"1", flags=flags)
    unpacked(tmp_path, data)
    assert list(listing(tmp_path / "out")) == zipfile.ZipFile(io.BytesIO(data)).namelist()


def test_the_unicode_path_field_is_used(tmp_path):
    name = "数据".encode()
    extra = struct.pack("<HHBI", 0x7075, 5 + len(name), 1, zlib.crc32("数据".encode("gbk"))) + name
    unpacked(tmp_path, raw_zip("数据".encode("gbk"), b"1", extra=extra))
    assert listing(tmp_path / "out") == {"数据": b"1"}


def test_an_unmarked_name_too_long_in_code_page_437_is_refused(tmp_path):
    assert "too long" in refused(tmp_path, raw_zip("数".encode() * 60, b"1")).message


def test_modes_are_open_whatever_the_archive_and_the_umask(tmp_path):
    entries = {"d/e/a": Moded(0o100600, b"1"), "locked/": Moded(0o41000), "run": Moded(0o106700, b"2")}
    before = os.umask(0o077)
    try:
        unpacked(tmp_path, entries)
    finally:
        os.umask(before)
    modes = {name: mode_of(tmp_path / "out" / name) for name in (".", "d", "d/e", "locked", "run", "d/e/a")}
    assert modes == dict.fromkeys(modes, 0o777) | {"d/e/a": 0o666}


def test_inside_links_are_kept_in_canonical_form(tmp_path):
    unpacked(tmp_path, {"d/chain": Link("../e/./l"), "e/l": Link("../d/../f/a"), "f/a": "1", "up": Link(".")})
    expected = {"d/chain": Link("../f/a"), "e/l": Link("../f/a"), "f/a": b"1", "up": Link(".")}
    assert listing(tmp_path / "out") == expected


def test_a_link_to_an_unmarked_name_is_left_out_with_both_notes(tmp_path):
    result = unpacked(tmp_path, zipped({"XX": "1", "l": Link("é")}).replace(b"XX", "é".encode()))
    assert "code page 437" in said(result.notes)
    assert "no file or folder were left out. This applies to 'l'" in said(result.notes)


@pytest.mark.parametrize(
    "entries",
    [
        {"bad": Link("/app/input/ref/labels")},
        {"bad": Link("../in.zip")},
        {"bad": Link("../out/a"), "a": "1"},
        {"bad": Link("d/../in.zip"), "d": Link(".")},
        {"d/e/up": Link("../.."), "bad": Link("d/e/up/..")},
    ],
)
def test_a_link_that_leads_outside_is_left_out_and_named(tmp_path, entries):
    notes = said(unpacked(tmp_path, entries).notes)
    assert not os.path.lexists(tmp_path / "out/bad")
    assert "outside their own folder tree were left out. This applies to 'bad'" in notes


def test_stepping_into_a_folder_does_not_let_a_link_out(tmp_path):
    unpacked(tmp_path, {"p/metadata": "m", "p/bad": Link("..")}, program=True)
    assert os.listdir(tmp_path / "out") == ["metadata"]


def test_a_zipped_virtual_environment_loses_only_its_interpreter(tmp_path):
    links = {"bin/python": Link("python3"), "bin/python3": Link("/usr/bin/python3"), "lib64": Link("lib")}
    unpacked(tmp_path, links | {"bin/activate": "a", "lib/module.py": "m"})
    assert os.listdir(tmp_path / "out/bin") == ["activate"]
    assert (tmp_path / "out/lib64/module.py").read_text() == "m"


def test_dangling_and_looping_links_are_left_out(tmp_path):
    result = unpacked(tmp_path, {"a": "1", "gone": Link("no/../../x"), "p": Link("q"), "q": Link("p")})
    assert listing(tmp_path / "out") == {"a": b"1"}
    assert "'gone', 'p', 'q'" in said(result.notes)


def test_a_zip_that_was_written_as_a_stream_is_read(tmp_path):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    pipe = Pipe()
    with (
        zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as out,
        out.open("a", "w", force_zip64=True) as file,
    ):
        file.write(NOISE)
    assert unpacked(tmp_path, pipe.getvalue()).size == len(NOISE)
    assert listing(tmp_path / "out") == {"a": NOISE}


def test_zip64_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    data = zipped({"a": "111", "b": "222"})
    assert b"PK\6\6" in data
    unpacked(tmp_path, data)
    assert listing(tmp_path / "out") == {"a": b"111", "b": b"222"}


def test_a_launcher_in_front_and_a_comment_behind_are_ignored(tmp_path):
    comment = b"Made by a tool that signs its work"
    unpacked(tmp_path, b"#!/bin/sh\n" + zipped({"a": "1"})[:-2] + struct.pack("<H", len(comment)) + comment)
    assert listing(tmp_path / "out") == {"a": b"1"}


def test_many_large_files_are_unpacked_whole(tmp_path):
    entries = {f"{number}": bytes([number]) * 300_000 for number in range(50)}
    unpacked(tmp_path, entries)
    assert listing(tmp_path / "out") == entries


WRONG_FILES = {
    "tar": (tarred(b"1"), "a tar archive"),
    "tar of a zip": (tarred(zipped({"a": "1"})), "a tar archive"),
    "tar.gz": (gzip.compress(b"1"), "gzip"),
    "rar": (b"Rar!\x1a\x07\x01\x00", "RAR"),
    "7z": (b"7z\xbc\xaf\x27\x1c", "7z"),
    "csv": (b"id,label\n1,2\n", "CSV"),
    "html": (b"<!DOCTYPE html>", "web page"),
    "empty": (b"", "0 bytes"),
    "cut": (zipped({"a": NOISE})[:5000], "end is missing"),
    "cut by a byte": (zipped({"a": "1"})[:-1], "end is missing"),
    "cut after an inner zip": (raw_zip(b"model.npz", zipped({"a": "1"}))[:-30], "end is missing"),
    "no entries": (zipped({}), "no files"),
    "only side files": (zipped(SIDE_FILES), "no files"),
    "split": (b"PK\7\10PK\3\4", "split"),
}


@pytest.mark.parametrize("kind", WRONG_FILES)
def test_what_is_not_a_zip_is_described(tmp_path, kind):
    data, words = WRONG_FILES[kind]
    assert words in refused(tmp_path, data).message


@pytest.mark.parametrize("size", [1000, len(NOISE)])
@pytest.mark.parametrize("method", [0, 8, 9, 12, 14])
def test_a_changed_byte_is_noticed(tmp_path, size, method):
    data = bytearray(compressed(NOISE[:size], 9) if method == 9 else zipped({"a": NOISE[:size]}, method))
    data[500] ^= 0xFF
    assert "damaged" in refused(tmp_path, bytes(data)).message


@pytest.mark.parametrize("content", [b"", b"1", bytes(2_000_000) + NOISE], ids=len)
@pytest.mark.parametrize("method", [0, 8, 9, 12, 14])
def test_unusual_methods_are_read(tmp_path, method, content):
    unpacked(tmp_path, compressed(content, 9) if method == 9 else zipped({"a": content}, method))
    assert listing(tmp_path / "out") == {"a": content}


@pytest.mark.parametrize(
    ("flags", "method", "words"), [(1, 8, "password"), (1, 99, "password"), (0, 98, "PPMd"), (0, 77, "77")]
)
def test_the_password_or_method_is_named(tmp_path, flags, method, words):
    assert words in refused(tmp_path, raw_zip(b"a", b"1", flags=flags, method=method)).message


def test_the_allowance_is_stated(tmp_path):
    entries = {"a": bytes(1 << 20), "b": "1"}
    assert (
        "1 MiB"
        in refused(tmp_path, entries, Reason.DISK_LIMIT_EXCEEDED, limits=UnzipLimits(1 << 20, 9)).message
    )
    assert unpacked(tmp_path, entries, limits=UnzipLimits((1 << 20) + 1, 2)).size == (1 << 20) + 1


@pytest.mark.parametrize("entries", [dict.fromkeys("abcd", ""), {"a/b/c/d": ""}])
def test_entries_and_implied_folders_are_counted(tmp_path, entries):
    assert (
        "3 files" in refused(tmp_path, entries, Reason.DISK_LIMIT_EXCEEDED, limits=UnzipLimits(99, 3)).message
    )


@pytest.mark.parametrize("method", [8, 9])
def test_no_more_is_written_than_was_declared(tmp_path, method):
    with file_size_limit(300_000):
        assert "damaged" in refused(tmp_path, compressed(bytes(5_000_000), method, size=300_000)).message


@pytest.mark.parametrize("size", [2000, 700_000])
def test_a_disk_that_is_full_within_the_allowance_is_the_clusters_fault(tmp_path, size):
    with file_size_limit(1000), pytest.raises(Failure, match="The disk filled up") as caught:
        unpacked(tmp_path, {"a": bytes(size)})
    assert (caught.value.reason, caught.value.fault) == (Reason.DISK_LIMIT_EXCEEDED, "Cluster")


def test_an_archive_may_go_round_more_folders_than_stay_open(tmp_path, monkeypatch):
    monkeypatch.setattr(descriptors, "MAX_OPEN_FOLDERS", 2)
    files = {f"{number % 3}/a/b/{number % 2}/{number}": b"%d" % number for number in range(20)}
    unpacked(tmp_path, files)
    assert listing(tmp_path / "out") == files


def test_deflate64_without_its_package_says_what_to_do(tmp_path, monkeypatch):
    data = compressed(b"text", 9)
    monkeypatch.setitem(sys.modules, "inflate64", None)
    assert "needs the Python package inflate64" in refused(tmp_path, data).message
