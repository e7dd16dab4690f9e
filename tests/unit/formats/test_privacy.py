"""A `message` may leave the cluster under any policy, so nothing of a file may be in it."""

import stat

import pytest

from codabench_operator.formats import exec_hints, metadata
from codabench_operator.formats.scores import read_scores
from codabench_operator.formats.unzip import write_files
from codabench_operator.formats.zip_writer import pack
from codabench_operator.reasons import Failure
from codabench_operator.safefs import trees
from codabench_operator.safefs.mirror import mirror
from tests.unit.formats.builders import Link, Moded, raw_zip, tree, unpacked

ODD_TREE = {
    "canary1": Link("/canary"),
    "canary2": Link("canary"),
    "canary3": Moded(stat.S_IFIFO),
    "canary4": Link("."),
    "canary\\5": "canary",
}


def assert_private(action):
    try:
        problems = action() or []
    except Failure as failure:
        problems = [failure]
    assert problems
    assert not any("canary" in problem.message.lower() for problem in problems)


@pytest.mark.parametrize(
    "data",
    [
        {"canary/a": "canary"},
        {"../canary": ""},
        {"/canary": "", "a": Link("canary"), "canary2": Moded(stat.S_IFIFO)},
        {"canary": Link("/canary")},
        {"canary": "", "canary/canary": ""},
        {"canary" * 50: ""},
        [("canary", ""), ("canary", "")],
        b"canary,canary",
        raw_zip(b"canary\xe9", b""),
        raw_zip(b"canary", b"canary", flags=1),
        raw_zip(b"canary", b"canary", method=8),
    ],
    ids=lambda data: ascii(data)[:30],
)
def test_archives(tmp_path, data):
    assert_private(lambda: unpacked(tmp_path, data, program=True).notes)


def test_trees(tmp_path):
    source, target = tree(tmp_path / "canary", ODD_TREE), tree(tmp_path / "target", {})
    assert_private(lambda: mirror(source, target, mounted_at="/app/output", link=True))
    assert_private(lambda: pack(source, tmp_path / "out.zip", mounted_at="/app/output"))
    assert_private(lambda: trees.check_links(source, what="the data"))
    assert_private(lambda: write_files({"../canary": ""}, target, what="the data"))


@pytest.mark.parametrize(
    "text",
    [
        "canary",
        "command:canary",
        "command: *canary",
        "command: a 'canary",
        "command: canary | b",
        "%canary\n[",
    ],
)
@pytest.mark.parametrize("name", ["metadata", "metadata.canary", "canary/metadata"])
def test_metadata(tmp_path, name, text):
    tree(tmp_path, {name: text})
    assert_private(lambda: metadata.read_command(tmp_path, what="the program", role="scoring").notes)


@pytest.mark.parametrize("first", ["./canary", "./canary2", "canary=1", "canary canary"])
def test_hints(tmp_path, first):
    hint = exec_hints.start_hint(tree(tmp_path, {"canary": "#!/bin/canary\n"}), [first])
    assert hint
    assert "canary" not in hint


@pytest.mark.parametrize(
    "text",
    ["canary", "canary: nan", '{"canary', '{"a": 1, "canary": "canary"}', "a: 1\n" + "canary" * 9 + ": 1"],
)
@pytest.mark.parametrize(
    "name", ["scores.json", "scores.txt", "scores.canary", "canary/scores.txt", "canary"]
)
def test_scores(tmp_path, name, text):
    tree(tmp_path, {name: text})
    assert_private(lambda: read_scores(tmp_path, max_keys=5, max_key_length=20).notes)
