"""Which words of a program's output a failure quotes."""

import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.formats import last_words
from tests.support.seeding import seeded
from tests.unit.tables import table


def said(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    return last_words.read(done.stdout, done.stderr).sentence("It")


@table(
    ("code", "sentence"),
    {
        "an exception of several lines": (
            "assert 0, 'Too few rows.\\nSee the rules.'",
            "It stopped with 'AssertionError: Too few rows. See the rules.'.",
        ),
        "the last of a chain": (
            "try: {}['a']\nexcept KeyError: raise ValueError('no a')",
            "It stopped with 'ValueError: no a'.",
        ),
        "a syntax error": ("1 +", "It stopped with 'SyntaxError: invalid syntax'."),
        "a traceback on stdout": (
            "import traceback\ntry: 1 / 0\nexcept Exception: print(traceback.format_exc())",
            "It stopped with 'ZeroDivisionError: division by zero'.",
        ),
        "own words on stdout, beside a warning": (
            "import warnings; warnings.warn('old'); print('Refused: no file')",
            "It's stdout ends with 'Refused: no file'.",
        ),
        "own words on both streams": (
            "print('Reading'); exit('Refused')",
            "It's stderr ends with 'Refused', and its stdout ends with 'Reading'.",
        ),
        "an exception that was handled long before": (
            "import sys, traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc()\n"
            "print('step\\n' * 40, file=sys.stderr); exit('Refused')",
            "It's stderr ends with 'Refused'.",
        ),
        "silence": ("exit(1)", ""),
    },
)
def test_a_python_program_is_quoted_where_it_says_why(code, sentence):
    assert said(code) == sentence


def test_a_long_exception_is_quoted_from_its_start():
    sentence = said("raise ValueError('Input X contains NaN.\\n' + 'Some advice. ' * 100)")
    assert sentence.startswith("It stopped with 'ValueError: Input X contains NaN. Some advice.")
    assert len(sentence) < 350


def test_an_error_in_r_is_quoted_and_not_its_last_line():
    stderr = "Loading required package: x\nError in read.table(f) : no lines\nExecution halted\n"
    assert last_words.read("", stderr).exception.startswith("Error in read.table(f) : no lines")


PIECES = [
    '  File "/app/x.py", line 3',
    "    code",
    "Error: x",
    "a.py:1: UserWarning: w",
    "\x1b[31m",
    "\r",
    "é",
]
streams = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=12).map("\n".join)


@seeded
@given(streams, streams)
def test_any_output_gives_a_short_sentence_that_a_terminal_does_not_act_on(stdout, stderr):
    sentence = last_words.read(stdout, stderr).sentence("It")
    assert sentence.isprintable()
    assert len(sentence) < 7000
