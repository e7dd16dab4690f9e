"""Files that are given in the spec instead of in a zip."""

import pytest

from codabench_operator.formats.unzip import write_files
from codabench_operator.reasons import Failure, Reason
from tests.unit.formats.builders import listing, mode_of


def test_inline_files_are_written_unchanged(tmp_path):
    write_files({"d/a.py": "é\r\n", "b": ""}, tmp_path, what="the submission")
    assert listing(tmp_path) == {"d/a.py": "é\r\n".encode(), "b": b""}
    assert (mode_of(tmp_path / "d"), mode_of(tmp_path / "b")) == (0o777, 0o666)


@pytest.mark.parametrize("names", [["../a"], ["/a"], [""], ["a/"], ["a", "a/b"], ["a", "./a"], ["\ud800"]])
def test_inline_names_are_checked(tmp_path, names):
    with pytest.raises(Failure) as caught:
        write_files(dict.fromkeys(names, ""), tmp_path, what="the submission")
    assert caught.value.reason == Reason.INVALID_ARCHIVE
