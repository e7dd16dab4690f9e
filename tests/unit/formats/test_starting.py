"""Telling a program that never ran from one that crashed."""

import pytest

from codabench_operator.formats.starting import gives_shell_a_crlf_script, never_ran
from tests.unit.formats.builders import tree


@pytest.mark.parametrize(
    ("name", "content", "last_words", "expected"),
    [
        ("run", "#!/usr/bin/env python\n", "/usr/bin/env: 'python': No such file or directory", True),
        ("run", "#!/usr/bin/env python\n", "env: \u2018python\u2019: No such file or directory", True),
        ("run", "#!/usr/bin/env python\n", "env: can't execute 'python': No such file or directory", True),
        ("run", "#!/usr/bin/env bash\n", "/usr/bin/env: 'python': No such file or directory", False),
        ("run", "#!/usr/bin/python3 -u\r\n", "", True),
        ("run", "\ufeff#!/bin/sh\n", "", True),
        ("run.py", "import os\n", "", True),
        ("run.py", "#!/usr/bin/python3\nimport os\r\n", "KeyError", False),
        ("run.sh", "exit 1\n", "", False),
        ("run.bin", b"\x7fELF\r", "", False),
    ],
)
def test_row_21_never_ran(tmp_path, name, content, last_words, expected):
    assert never_ran(tree(tmp_path, {name: content}), [f"./{name}"], last_words) is expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [("/bin/bash -e dos", True), ("sh unix", False), ("python dos", False), ("bash", False)],
)
def test_row_21_only_a_shell_minds_crlf(tmp_path, command, expected):
    tree(tmp_path, {"dos": "true\r\n", "unix": "true\n"})
    assert gives_shell_a_crlf_script(tmp_path, command.split()) is expected
