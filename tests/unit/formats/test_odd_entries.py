"""Zip entries that no ordinary tool writes."""

import random
import stat
import zipfile

import pytest

from tests.unit.formats.builders import Link, Moded, listing, raw_zip, refused, said, unpacked

NOISE = random.Random(0).randbytes(700_000)


@pytest.mark.parametrize(
    "data",
    [
        {"a": "1", "a/b": "2"},
        {"a/b": "2", "a": "1"},
        {"a": Link(".."), "a/b": "2"},
        [("a", Link("../b")), ("a", "1")],
        {"x" * 256: "1"},
        {"d/" * 2000 + "a": "1"},
        {".": "1"},
        raw_zip(b"a", NOISE[:1000], copies=50),
    ],
    ids=lambda data: ascii(data)[:30],
)
def test_hostile_entries_are_refused(tmp_path, data):
    refused(tmp_path, data)


@pytest.mark.parametrize("name", ["../a", "d/../../a", "../../d/./a", "d/..x/a.."])
def test_parent_folders_are_dropped_from_a_path_as_zipfile_drops_them(tmp_path, name):
    result = unpacked(tmp_path, {name: "1"})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.zip", "out"]
    with zipfile.ZipFile(tmp_path / "in.zip") as archive:
        archive.extractall(tmp_path / "stock")
    assert listing(tmp_path / "out") == listing(tmp_path / "stock")
    assert ("'..'" in said(result.notes)) == (".." in name.split("/"))


@pytest.mark.parametrize("data", [{"..\\a": "1"}, raw_zip(b"a\0b", b"1")], ids=["backslash", "NUL"])
def test_other_odd_names_are_made_harmless(tmp_path, data):
    unpacked(tmp_path, data)
    assert listing(tmp_path / "out") == {"a": b"1"}


@pytest.mark.parametrize("destination", ["", "x" * 5000, "x\0y"], ids=["empty", "long", "NUL"])
def test_a_link_whose_destination_is_no_path_is_left_out(tmp_path, destination):
    result = unpacked(tmp_path, {"a": Link(destination), "b": "1"})
    assert listing(tmp_path / "out") == {"b": b"1"}
    assert "left out. This applies to 'a'" in said(result.notes)


def test_absolute_paths_land_inside(tmp_path):
    result = unpacked(tmp_path, {"/": "", f"{tmp_path}/a": "1"})
    assert listing(tmp_path / "out") == {f"{tmp_path}/a"[1:]: b"1"}
    assert "slash" in said(result.notes)


def test_the_last_of_two_equal_names_wins(tmp_path):
    result = unpacked(tmp_path, [("a", NOISE), ("a", "2")])
    assert listing(tmp_path / "out") == {"a": b"2"}
    assert "more than once" in said(result.notes)


def test_pipes_and_devices_are_never_created(tmp_path):
    entries = {"pipe": Moded(stat.S_IFIFO), "disk": Moded(stat.S_IFBLK), "-": Moded(stat.S_IFIFO, b"piped")}
    assert "'pipe', 'disk'" in said(unpacked(tmp_path, entries).notes)
    assert listing(tmp_path / "out") == {"-": b"piped"}
