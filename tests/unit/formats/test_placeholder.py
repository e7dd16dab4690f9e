"""`site-dataset.txt`, as people type it and zip it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.formats import placeholder
from codabench_operator.protocol import DATASET_NAME
from codabench_operator.reasons import Failure
from tests.support.specs import zip_bytes

SPACES = st.text(" \t\u00a0\u200b", max_size=3)


@given(
    name=st.from_regex(DATASET_NAME, fullmatch=True),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    quotes=st.sampled_from(["{}", '"{}"', "'{}'", "\u201c{}\u201d"]),
    before=st.sampled_from(["", "\n", "# The hidden set\n"]),
    after=st.sampled_from(["", "\n", "\n\n", " # final\n"]),
    spaces=SPACES,
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_every_usual_way_of_typing_a_name_gives_it(
    name, case, quotes, before, after, spaces, line_end, encoding
):
    text = f"{before}{spaces}{quotes.format(case(name))}{spaces}{after}".replace("\n", line_end)
    assert placeholder.parse(text.encode(encoding), what="input data") == name


@given(st.binary(max_size=40) | st.text(max_size=80).map(str.encode))
def test_anything_else_is_a_valid_name_or_a_refusal_that_a_terminal_can_show(data):
    try:
        message = placeholder.parse(data, what="input data")
    except Failure as failure:
        message = failure.message
    assert message.isascii()
    assert message.isprintable()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "holds no name"),
        ("dev\nfinal\n", "several different lines"),
        ("scans\u2013dev", "U\\+2013 EN DASH"),
        ("dataset: dev", "U\\+003A COLON"),
        ("{\\rtf1\\ansi dev}", "rich text"),
        ("x" * 64, "too long"),
    ],
)
def test_an_unclear_file_is_refused_with_the_cause(text, words):
    with pytest.raises(Failure, match=words):
        placeholder.parse(text.encode(), what="input data")


def name_in(folder, files):
    (folder / "data.zip").write_bytes(files if isinstance(files, bytes) else zip_bytes(files))
    return placeholder.dataset_in_zip(folder / "data.zip", what="input data")


@pytest.mark.parametrize(
    "path",
    [
        "site-dataset.txt",
        "./Site-Dataset.TXT",
        "site-dataset.txt.txt",
        "site_dataset",
        "dev\\site-dataset.txt",
    ],
)
def test_the_file_is_found_however_it_was_named_and_zipped(tmp_path, path):
    clutter = {"__MACOSX/._site-dataset.txt": b"\0\5\26\7", "sample.txt": "1"}
    assert name_in(tmp_path, {path: "dev\n", **clutter}) == "dev"


def test_other_data_names_nothing_and_a_broken_zip_or_two_names_are_refused(tmp_path):
    assert name_in(tmp_path, {"my-site-dataset.txt": "dev"}) is None
    assert name_in(tmp_path, {f"{number:0200}": "" for number in range(20_000)}) is None
    with pytest.raises(Failure, match="more than once"):
        name_in(tmp_path, {"site-dataset.txt": "dev", "old/site-dataset.txt": "final"})
    with pytest.raises(Failure, match="input data is plain text"):
        name_in(tmp_path, b"dev\n")
