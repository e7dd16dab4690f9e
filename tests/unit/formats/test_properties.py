import json
import math
import os
import shlex
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml
from hypothesis import assume, given
from hypothesis import strategies as st

from codabench_operator.formats import exec_hints, metadata
from codabench_operator.formats.scores import read_scores
from codabench_operator.reasons import Failure
from codabench_operator.safefs.mirror import mirror
from tests.unit.formats.builders import ENCODINGS, SEEDED, Link, listing, tree, unpacked, zipped


def joined(pieces, separator="", max_size=12):
    return st.lists(st.sampled_from(pieces), min_size=1, max_size=max_size).map(separator.join)


plain_paths = joined(["a", "b", "c"], "/", 3)
odd_paths = joined(["a", "b", "c", "..", ".", ""], "/", 4).filter(bool)
contents = st.one_of(st.binary(max_size=9), odd_paths.map(Link))
unicode_encodings = st.sampled_from(ENCODINGS)
METADATA_PIECES = [
    *(
        "command",
        "command: ",
        "python3 ",
        "a",
        "$input",
        "null",
        "<<: ",
        "&a ",
        "*a",
        "!!",
        "---",
        "- ",
        "\\U",
    ),
    *" \n\r\t:#'\"\\[]{}|>%?,\0é",
]
SCORES_PIECES = [
    *("a", "b: ", '"a":', "0.5", "1", "e9", "nan", "tensor(", "np.float64(", "- ", "---", "\\u"),
    *" \n\r\t:=#'\"\\[]{}(),;%-_\0é",
]


@contextmanager
def scratch():
    """A new folder for each example, which must also leave no descriptor open."""
    before = len(os.listdir("/proc/self/fd"))
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder).resolve()
    assert len(os.listdir("/proc/self/fd")) <= before


def assert_closed(root):
    for name in listing(root):
        assert Path(os.path.realpath(root / name)).is_relative_to(root)


@SEEDED
@given(st.lists(st.tuples(st.one_of(plain_paths, odd_paths), contents), max_size=5), st.booleans())
def test_no_archive_reaches_outside(entries, program):
    with scratch() as folder:
        with suppress(Failure):
            unpacked(folder, entries, program=program)
        assert sorted(os.listdir(folder)) == ["in.zip", "out"]
        assert_closed(folder / "out")


@SEEDED
@given(
    st.sampled_from([0, 8, 12, 14]), st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255)), max_size=4)
)
def test_a_damaged_archive_is_refused_or_gives_true_contents(method, changes):
    data = bytearray(zipped({"d/a": b"first" * 20, "b": b"second"}, method))
    for position, byte in changes:
        data[position % len(data)] = byte
    with scratch() as folder, suppress(Failure):
        unpacked(folder, bytes(data))
        assert set(listing(folder / "out").values()) <= {b"first" * 20, b"second"}


@SEEDED
@given(st.lists(st.dictionaries(plain_paths, contents, max_size=5), min_size=2, max_size=2))
def test_no_pair_of_trees_reaches_outside(pair):
    with scratch() as folder:
        target = tree(folder / "target", {})
        for number, entries in enumerate(pair):
            leaves = {
                name: content
                for name, content in entries.items()
                if not any(other.startswith(name + "/") for other in entries)
            }
            mirror(tree(folder / str(number), leaves), target, mounted_at="/a/b", link=True)
        assert_closed(target)


@SEEDED
@given(
    st.one_of(joined(METADATA_PIECES).map(str.encode), st.binary()),
    st.sampled_from(["scoring", "submission"]),
)
def test_any_metadata_gives_a_command_or_a_failure(data, role):
    with scratch() as folder, suppress(Failure):
        command = metadata.read_command(tree(folder, {"metadata": data}), what="it", role=role)
        assert command.words[0] if command else role == "submission"
        if command:
            exec_hints.start_hint(folder, exec_hints.make_startable(folder, command.words))


@SEEDED
@given(st.lists(st.text("ab é数'\"\\#:&|", min_size=1), min_size=1, max_size=4), unicode_encodings)
def test_a_written_command_is_read_back(words, encoding):
    text = yaml.safe_dump({"command": shlex.join(words)}, allow_unicode=True)
    with scratch() as folder:
        tree(folder, {"metadata": text.encode(encoding)})
        assert metadata.read_command(folder, what="it", role="scoring").words == words


@SEEDED
@given(st.lists(st.sampled_from(["a", "b c", "'d'", "$x", "é"]), min_size=1), st.sampled_from(["\n", "\r\n"]))
def test_the_last_command_is_the_one_that_pyyaml_loads(values, end):
    text = "".join(f"command: run {value}{end}" for value in values)
    with scratch() as folder:
        command = metadata.read_command(tree(folder, {"metadata": text}), what="it", role="scoring")
    assert command.words == shlex.split(yaml.safe_load(text)["command"])
    assert bool(command.notes) == (len(set(values)) > 1)


@SEEDED
@given(st.one_of(joined(SCORES_PIECES).map(str.encode), st.binary()), st.sampled_from([b"", b"{", b"a: "]))
def test_any_scores_file_gives_storable_numbers_or_a_failure(data, start):
    with scratch() as folder, suppress(Failure):
        values, *_ = read_scores(tree(folder, {"scores.txt": start + data}), max_keys=3, max_key_length=9)
        assert 1 <= len(values) <= 3
        assert all(key.isprintable() and len(key) <= 9 for key in values)
        assert all(math.isfinite(value) and abs(value) < 1e10 for value in values.values())


@SEEDED
@given(
    st.dictionaries(
        st.text("ab1 é数:=,#'\"{]-", min_size=1, max_size=9).filter(str.strip),
        st.floats(-1e9, 1e9),
        min_size=1,
    ),
    st.recursive(
        st.none() | st.text(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=5
    ),
    st.sampled_from([("scores.json", json.dumps), ("scores.txt", yaml.safe_dump), ("scores.txt", repr)]),
    unicode_encodings,
)
def test_written_scores_are_read_back(values, extra, writer, encoding):
    name, dump = writer
    # Python escapes a quote in a text that has both kinds, which YAML does not read.
    assume(dump is not repr or "\\'" not in repr([values, extra]))
    with scratch() as folder:
        tree(folder, {name: dump({"Extra": [extra, extra], **values}).encode(encoding)})
        assert read_scores(folder, max_keys=999, max_key_length=99).values == values
