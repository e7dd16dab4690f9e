import io

import pytest

from codabench_operator.cli.logs import Choice, Printer
from codabench_operator.protocol import Stage

INGESTION, SCORING = Stage
IN_ORDER = [
    "ingestion-1/ingestion.stdout",
    "ingestion-1/ingestion.stderr",
    "ingestion-1/runner.log",
    "ingestion-2/ingestion.stdout",
    "ingestion-10/ingestion.stdout",
    "scoring-1/scoring.stdout",
]
DURING = ["ingestion-1/runner.log", "scoring-1/ingestion.stdout", "scoring-1/scoring.stdout"]


@pytest.mark.parametrize(
    ("files", "choice", "expected"),
    [
        (IN_ORDER, Choice(), IN_ORDER),
        (IN_ORDER, Choice(SCORING), IN_ORDER[5:]),
        (IN_ORDER, Choice(INGESTION, "stdout"), ["ingestion-10/ingestion.stdout"]),
        (IN_ORDER, Choice(INGESTION, "stderr"), []),
        (IN_ORDER, Choice(INGESTION, attempt=1), IN_ORDER[:3]),
        (IN_ORDER, Choice(stream="stdout"), IN_ORDER[4:]),
        (DURING, Choice(SCORING), DURING[1:]),
        (DURING, Choice(SCORING, "stdout"), ["scoring-1/scoring.stdout"]),
        (DURING, Choice(SCORING, "stdout", "ingestion"), ["scoring-1/ingestion.stdout"]),
        (DURING, Choice(INGESTION, "stdout"), ["scoring-1/ingestion.stdout"]),
    ],
)
def test_choice(files, choice, expected):
    everything = sorted([*files, "submission.json", "outputs/predictions.zip"], reverse=True)
    assert [file.path for file in choice.pick(everything, {})] == expected


def test_a_silent_latest_attempt_is_not_mistaken_for_the_one_before():
    assert Choice(SCORING, "stdout").pick(IN_ORDER, {SCORING: 2}) == []


def printed(*chunks, **options):
    printer = Printer(sink := io.BytesIO(), **options)
    for path, chunk in chunks:
        printer.write(path, chunk)
    printer.finish()
    return sink.getvalue()


def test_a_pipe_gets_the_exact_bytes():
    assert printed(("a", bytes(range(256))), headers=False, tty=False) == bytes(range(256))


def test_a_header_starts_on_its_own_line_whenever_the_file_changes():
    chunks = ("a", b"one"), ("a", b" two"), ("b", b"three\n"), ("a", b"four")
    assert (
        printed(*chunks, headers=True, tty=False)
        == b"==> a <==\none two\n\n==> b <==\nthree\n\n==> a <==\nfour\n"
    )


def test_a_terminal_gets_text_even_when_a_character_is_split():
    chunks = ("a", b"\x1b]0;title\x07 50%\r\xc3"), ("a", b"\xa9 \xff \xc2"), ("a", b"\x9b2J")
    assert printed(*chunks, headers=False, tty=True).decode() == "\\x1b]0;title\\x07 50%\ré \\xff \\x9b2J\n"
