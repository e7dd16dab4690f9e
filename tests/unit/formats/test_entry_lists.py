"""The two lists by which an entry asks for packages and models, and finding them in its zip."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.formats import entry_files
from codabench_operator.formats.model_list import read_models
from codabench_operator.formats.requirements import Kind, read_requirements
from codabench_operator.reasons import Failure
from tests.support.seeding import seeded
from tests.unit.formats.builders import ENCODINGS, zipped

LINES = {
    Kind.INDEX: [
        "numpy",
        "scikit-learn == 1.5.*",
        "torch==2.1.0+cu118",
        "uvicorn[standard]>=0.2 ; python_version > '3.7'",
        "six==1.16.0 --hash=sha256:ab12 --hash=sha256:cd34",
        "--only-binary :all:",
    ],
    Kind.SERVER: [
        "--extra-index-url https://other.test/whl",
        "-ihttps://other.test",
        "git+https://other.test/repo.git@v1#egg=repo",
        "-e git+https://other.test/repo.git#egg=repo",
        "repo @ https://other.test/repo.whl",
    ],
    Kind.FILES: [
        ".",
        "-e .",
        "./mine",
        "numpy.whl",
        "numpy-1.tar.gz",
        "-r more.txt",
        "-f wheels",
        "numpy @ file:///tmp/build",
        "numpy --config-settings=a=b",
        "${NAME}",
        "numpy=1.2",
    ],
}


@pytest.mark.parametrize(("kind", "text"), [(kind, text) for kind, texts in LINES.items() for text in texts])
def test_a_requirement_is_sorted_by_what_it_needs(kind, text):
    (line,) = read_requirements(text.encode())
    assert (line.kind, line.text) == (kind, text)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_both_lists_are_the_same_however_they_are_saved(encoding, ending):
    def saved(*lines):
        return ending.join(lines).encode(encoding)

    requirements = saved("# Größen", "", "  numpy\xa0 # why", "six==1 \\", "  --hash=sha256:ab")
    found = [(it.number, it.package) for it in read_requirements(requirements)]
    assert found == [(3, "numpy"), (4, "six")]
    models = saved("# Größen", '"org/model" ', "org/model@main", "gpt2 @ refs/pr/1  # why")
    assert [it.text for it in read_models(models)] == ["org/model@main", "gpt2@refs/pr/1"]


@pytest.mark.parametrize(
    "text",
    ["https://hub.test/org/model", "a/b/c", "../up", "org/model@../up", "a--b", "org/model main", "a@"],
)
def test_a_line_that_is_no_repository_is_named(text):
    with pytest.raises(Failure, match=r"Line 2 of the submission's models\.txt") as failure:
        read_models(f"fine/model\n{text}".encode())
    assert text not in failure.value.message


pieces = st.sampled_from(
    [*"\n\r\\#@/.- \t\0;", "a", "-r ", "https://x", "--pre", "a==1", "\xe9", "\x0c", "\u2028"]
)


@seeded
@given(st.lists(pieces, max_size=10).map("".join))
def test_what_is_passed_to_pip_reads_as_what_was_checked(text):
    with suppress(Failure):
        lines = read_requirements(text.encode())
        passed = "\n".join(line.text for line in lines)
        assert len(passed.splitlines()) == len(lines)
        assert [it[1:] for it in read_requirements(passed.encode())] == [it[1:] for it in lines]


@seeded
@given(st.lists(pieces, max_size=10).map("".join))
def test_no_model_or_revision_leads_out_of_its_folder(text):
    with suppress(Failure):
        for model in read_models(text.encode()):
            assert not {"", ".", ".."} & {*model.name.split("/"), *model.revision.split("/")}


def found_in(folder, files):
    (path := folder / "entry.zip").write_bytes(files if isinstance(files, bytes) else zipped(files))
    return entry_files.from_zip(path)


def test_the_lists_are_found_at_the_top_under_the_names_that_people_give_them(tmp_path):
    files = {"./Requirements.TXT.txt": "a", "models.txt": "b", "MODELS.txt": "x", "lib/metadata.yaml": "x"}
    assert found_in(tmp_path, files).found == {"requirements.txt": b"a", "models.txt": b"b"}


def test_the_digest_of_an_entry_follows_each_of_its_files(tmp_path):
    digests = [found_in(tmp_path, {"lib/code.py": text}).sha256 for text in ("a", "a", "b")]
    assert digests[0] == digests[1] != digests[2]


def test_a_damaged_zip_is_left_for_the_runner_to_explain(tmp_path):
    assert found_in(tmp_path, b"not a zip").found == {}
