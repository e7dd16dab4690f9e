"""Telling a program that never ran from one that crashed."""

import pytest

from codabench_operator.formats.exec_hints import cannot_run, env_interpreter, gives_shell_a_crlf_script
from tests.unit.formats.builders import tree


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("#!/usr/bin/env python\n", "python"),
        ("#! /bin/env python3.11 \nimport os", "python3.11"),
        ("#!/usr/bin/env -S python -u\n", "python"),
        ("#!/usr/bin/env -S PATH=/opt/bin python\n", ""),
        ("#!/usr/bin/python3\n", ""),
        ("  /usr/bin/env python\n", ""),
    ],
)
def test_the_interpreter_that_env_must_find(tmp_path, content, expected):
    assert env_interpreter(tree(tmp_path, {"run": content}), ["./run"]) == expected


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("run", "#!/usr/bin/env bash\n", False),
        ("run", "#!/usr/bin/python3 -u\r\n", True),
        ("run", "\ufeff#!/bin/sh\n", True),
        ("run.py", "import os\n", True),
        ("run.py", "#!/usr/bin/python3\nimport os\r\n", False),
        ("run.sh", "exit 1\n", False),
        ("run.bin", b"\x7fELF\r", False),
    ],
)
def test_a_file_that_cannot_run(tmp_path, name, content, expected):
    assert cannot_run(tree(tmp_path, {name: content}), [f"./{name}"]) is expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [("/bin/bash -e dos", True), ("sh unix", False), ("python dos", False), ("bash", False)],
)
def test_only_a_shell_minds_crlf(tmp_path, command, expected):
    tree(tmp_path, {"dos": "true\r\n", "unix": "true\n"})
    assert gives_shell_a_crlf_script(tmp_path, command.split()) is expected
