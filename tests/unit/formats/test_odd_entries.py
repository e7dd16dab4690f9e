"""Zip entries that no ordinary tool writes."""

import random
import stat

import pytest

from tests.unit.formats.builders import Link, Moded, listing, raw_zip, refused, said, unpacked

NOISE = random.Random(0).randbytes(700_000)


@pytest.mark.parametrize(
    "data",
    [
        {"../a": "1"},
        {"d/../../a": "1"},
        {"..\\a": "1"},
        {"a": "1", "a/b": "2"},
        {"a/b": "2", "a": "1"},
        {"a": Link(".."), "a/b": "2"},
        [("a", Link("../b")), ("a", "1")],
        {"a": Link("")},
        {"a": Link("x" * 5000)},
        {"x" * 256: "1"},
        {"d/" * 2000 + "a": "1"},
        {".": "1"},
        raw_zip(b"a\0b", b"1"),
        raw_zip(b"a", NOISE[:1000], copies=50),
    ],
    ids=lambda data: ascii(data)[:30],
)
def test_hostile_entries_are_refused(tmp_path, data):
    refused(tmp_path, data)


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
