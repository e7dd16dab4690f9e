import errno
import os
import stat
import subprocess

import pytest
import yaml

from codabench_operator.formats.exec_hints import make_startable, start_hint
from codabench_operator.formats.metadata import read_command, result_metadata
from codabench_operator.reasons import Failure, Forgiven, Reason
from tests.unit.formats.builders import ENCODINGS, LINE_ENDS, Link, Moded, mode_of, said, tree

WORDS = ["python3", "score.py"]
SCRIPT = "#!/bin/sh\necho ran\n"


def command(folder, content, role="scoring"):
    tree(folder, content if isinstance(content, dict) else {"metadata": content})
    found = read_command(folder, what=f"the {role} program", role=role)
    return found and found._replace(notes=[it for it in found.notes if not isinstance(it, Forgiven)])


def refused(folder, content, role="scoring"):
    with pytest.raises(Failure) as caught:
        command(folder, content, role)
    assert (caught.value.reason, caught.value.fault) == (Reason.INVALID_METADATA, None)
    assert f"the {role} program" in caught.value.message.lower()
    return caught.value


@pytest.mark.parametrize("words", [["./run"], ["/app/program/run"], ["run"], ["./link"]])
def test_the_file_that_is_started_becomes_executable(tmp_path, words):
    tree(tmp_path, {"run": Moded(0o600, b"echo ran"), "link": Link("run"), "data": Moded(0o666, b"1")})
    assert make_startable(tmp_path, words) == words
    assert (mode_of(tmp_path / "run"), mode_of(tmp_path / "data")) == (0o755, 0o666)


def test_what_a_script_starts_becomes_executable(tmp_path):
    tree(tmp_path, {"bin/inner": SCRIPT, "bin/tool": b"\x7fELF"})
    words = make_startable(tmp_path, ["sh", "-c", "bin/inner"])
    assert subprocess.check_output(words, cwd=tmp_path) == b"ran\n"
    assert os.access(tmp_path / "bin/tool", os.X_OK)


def test_a_script_in_a_read_only_folder_goes_to_its_interpreter(tmp_path, monkeypatch):
    def read_only(*_):
        raise OSError(errno.EROFS, "read-only")

    monkeypatch.setattr(os, "fchmod", read_only)
    tree(tmp_path, {"run": "#! /usr/bin/env python3\n"})
    assert make_startable(tmp_path, ["./run", "a"]) == ["/usr/bin/env", "python3", "./run", "a"]


def test_nothing_outside_becomes_executable(tmp_path):
    tree(tmp_path, {"ours": Moded(0o600, SCRIPT.encode()), "program/run": Link("../ours")})
    for word in ("./run", "../ours", str(tmp_path / "ours")):
        make_startable(tmp_path / "program", [word])
    assert mode_of(tmp_path / "ours") == 0o600


@pytest.mark.parametrize("name", ["metadata", "metadata.yaml"])
@pytest.mark.parametrize(
    "text",
    [
        "command: python3 score.py",
        "# scorer\n\ndescription: Scores it\ncommand: python3 score.py   \n\n",
        "---\ncommand : 'python3 score.py' # why\n...\n",
        "command:\tpython3 score.py\t\n",
        "  command: python3\n    score.py\n  description: |\n    command: no\n",
        "command: >\n  python3\n  score.py\n",
        "command: |\n  python3 \\\n    score.py\n",
        '{"command": "python3 score.py"}',
        "base: &base {a: 1, b: 2, command: python3 score.py, c: 3, d: 4}\n<<: *base\n",
        "command: python3 score.py\nb: [" + "1," * 11_000 + "]",
        "base: &base python3 score.py\ncommand: *base\nwhen: 2024-99-99\nx: !unknown 1\n---\n",
    ],
)
def test_ordinary_spellings_give_the_same_command(tmp_path, name, text):
    assert command(tmp_path, {name: text}) == (WORDS, [])


def test_metadata_yaml_is_preferred(tmp_path):
    assert command(tmp_path, {"metadata": "command: no", "metadata.yaml": "command: yes"}).words == ["yes"]


def test_the_last_of_two_commands_is_run_with_a_note(tmp_path):
    result = command(tmp_path, "command: first\ncommand: second\n")
    assert result.words == ["second"]
    assert "more than one command" in said(result.notes)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("end", LINE_ENDS)
def test_metadata_is_read_in_any_unicode_encoding_and_with_any_line_end(tmp_path, encoding, end):
    text = f"command: python3 évaluer.py{end}description: Évalue{end}"
    assert command(tmp_path, text.encode(encoding)) == (["python3", "évaluer.py"], [])


def test_a_description_may_be_in_another_encoding(tmp_path):
    assert command(tmp_path, "description: Évalue\ncommand: python3 score.py".encode("latin-1")) == (
        WORDS,
        [],
    )


@pytest.mark.parametrize(
    "name", ["metadata.txt", "metadata.yml", "Metadata", "meta_data.yaml", "src/metadata"]
)
def test_a_near_miss_is_named(tmp_path, name):
    failure = refused(tmp_path, {name: "command: a", "score.py": ""})
    assert "'metadata.yaml' or 'metadata'" in failure.message
    assert failure.detail == f"Found '{name}'."


def test_a_program_without_metadata_is_refused(tmp_path):
    assert "no metadata file" in refused(tmp_path, {"score.py": ""}, "ingestion").message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("\ufeff \r\n", "is empty"),
        ("description: a\n", "has no command"),
        ("command:python3 score.py", "space after 'command:' on line 1"),
        ("description: a\ncommand:python3 score.py\n", "space after 'command:' on line 2"),
        ("command:python3 score.py\ndescription: a\n", "space after 'command:' on line 1"),
        ("command: a\ndescription: Scorer: v2\n", "not valid YAML on line 2"),
        ('a: b\ncommand: "python3\n\nc: d\n', "not valid YAML on line 2"),
        ("# a\nCommand: python3 score.py", "misspelt, indented or missing its colon on line 2"),
        ("command:\n", "empty command on line 1"),
        ("command: [python3, score.py]", "a list"),
        ("command: echo 'a", "unclosed quote"),
        ('command: "a\\0"', "no command can hold"),
        ('command: "\\UFFFFFFFF"', "not valid YAML on line 1"),
        ("command: python3 évaluer.py".encode("latin-1"), "not UTF-8 on line 1"),
        ("a: b\ncommand: \1", "not text on line 2"),
        ("{\\rtf1 command: a}", "rich text"),
        ("command: a\nb: " + "[" * 110 + "]" * 110, "100 levels"),
        ("command: a\nb: " + "[" * 100_000, "on line 2"),
        ("command: a\n" + "#" * 200_000, "128 KiB"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_the_file_the_line_and_the_form_are_named(tmp_path, text, words):
    message = refused(tmp_path, text).message
    assert "'metadata'" in message
    assert words in message


def test_aliases_are_never_expanded(tmp_path):
    levels = "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}, *a{n}]}}\n" for n in range(60))
    assert command(tmp_path, f"a0: &a0 {{x: y}}\n{levels}<<: *a60\n", "submission") is None


@pytest.mark.parametrize(
    "content",
    [
        {},
        {"metadata/a": "1"},
        {"metadata": Moded(stat.S_IFIFO)},
        {"metadata": Link("../metadata")},
        *(
            "",
            "description: mine",
            "command:",
            "id,label\n1,2",
            "a: [",
            "- 1",
            "x" * 200_000,
            bytes(range(256)),
        ),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_submissions_unrelated_metadata_gives_no_command(tmp_path, content):
    tree(tmp_path, {"metadata": "command: outside"})
    assert command(tmp_path / "submission", content, "submission") is None


@pytest.mark.parametrize("text", ["command:python3 a.py", "command: a: b", "command = a"])
def test_a_submissions_broken_command_is_not_ignored(tmp_path, text):
    refused(tmp_path, text, "submission")


@pytest.mark.parametrize(
    ("role", "inputs", "predictions"),
    [
        ("ingestion", "/app/input_data", "/app/output"),
        ("submission", "/app/input_data", "/app/output"),
        ("scoring", "/app/input", "/app/input/res"),
    ],
)
def test_the_older_names_are_replaced_by_their_folders(tmp_path, role, inputs, predictions):
    expected = {
        "run.py": "run.py",
        "$program/a.py": "/app/program/a.py",
        "--in=$input/": f"--in={inputs}/",
        "$input_data": "/app/input_data",
        "$predictions": predictions,
        "$output,${output},$tmp": "/app/output,/app/output,/app/output",
        "$ingestion_program:$submission_program": "/app/program:/app/ingested_program",
        "$hidden:$shared": "/app/input/ref:/app/shared",
        "$HOME": "$HOME",
    }
    assert command(tmp_path, "command: " + " ".join(expected), role) == (list(expected.values()), [])


def test_quotes_group_words_and_a_script_is_unchanged(tmp_path):
    script = 'for input_file in *; do echo "$input_file" ${tmp} $(pwd) | cat; done && ls >'
    result = command(tmp_path, f"""command: bash -c '{script} $output/a' "two words" ''""")
    assert result == (["bash", "-c", f"{script} /app/output/a", "two words", ""], [])


@pytest.mark.parametrize("rest", ["&& b", "| b", "> b", "2>&1", "; b"])
def test_shell_syntax_stays_literal_with_a_note(tmp_path, rest):
    result = command(tmp_path, f"command: a {rest}")
    assert result.words == ["a", *rest.split()]
    assert 'bash -c "' in result.notes[0].message


@pytest.mark.parametrize(
    ("first", "content", "words"),
    [
        ("python", "", "python3"),
        ("./run", "#!/bin/sh\r\necho\r\n", "CRLF"),
        ("run", "#!/usr/bin/env python\n", "python3"),
        ("/app/program/run", "#!/bin/zsh\n", "interpreter"),
        ("./run", "\ufeff#!/bin/sh\n", "byte order mark"),
        ("./run", "print(1)\n", "no #! line"),
        ("./run", b"\x7fELF", "processor"),
        ("./run", b"MZ", "Windows"),
        ("./other", "", "does not exist"),
        ("/app/program", "", "folder"),
        ("cd", "", "bash -c"),
        ("SEED=1", "", "env"),
    ],
)
def test_the_hint_says_why_a_command_may_not_start(tmp_path, first, content, words):
    assert words in start_hint(tree(tmp_path, {"run": content}), [first, "a"])


def test_there_is_no_hint_without_a_clue(tmp_path):
    assert start_hint(tmp_path, ["Rscript", "a.R"]) == start_hint(tmp_path, ["/usr/bin/java"]) == ""


def test_a_results_metadata_is_yaml_with_no_command(tmp_path):
    figures = {"seconds": 2, "cpuSeconds": None}
    data = result_metadata(
        exit_code=None, elapsed=None, ingestion_exit_code=0, ingestion_elapsed=1e-05, figures=figures
    )
    expected = {"exitCode": None, "elapsedTime": 1e-05, "ingestionExitCode": 0, "ingestionElapsedTime": 1e-05}
    assert yaml.safe_load(data) == expected | {"seconds": 2}
    assert command(tmp_path, data, "submission") is None
