import io

import pytest

from codabench_operator.cli.commands.logs import Printer
from codabench_operator.protocol import Stage
from codabench_operator.views.log_choice import LogChoice

INGESTION, SCORING = Stage.INGESTION, Stage.SCORING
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
        (IN_ORDER, LogChoice(), IN_ORDER),
        (IN_ORDER, LogChoice(SCORING), IN_ORDER[5:]),
        (IN_ORDER, LogChoice(INGESTION, "stdout"), ["ingestion-10/ingestion.stdout"]),
        (IN_ORDER, LogChoice(INGESTION, "stderr"), []),
        (IN_ORDER, LogChoice(INGESTION, attempt=1), IN_ORDER[:3]),
        (IN_ORDER, LogChoice(stream="stdout"), IN_ORDER[4:]),
        (DURING, LogChoice(SCORING), DURING[1:]),
        (DURING, LogChoice(SCORING, "stdout"), ["scoring-1/scoring.stdout"]),
        (DURING, LogChoice(SCORING, "stdout", "ingestion"), ["scoring-1/ingestion.stdout"]),
        (DURING, LogChoice(INGESTION, "stdout"), ["scoring-1/ingestion.stdout"]),
    ],
)
def test_choice(files, choice, expected):
    everything = sorted([*files, "submission.json", "outputs/predictions.zip"], reverse=True)
    assert [file.path for file in choice.pick(everything, {})] == expected


def test_a_silent_latest_attempt_is_not_mistaken_for_the_one_before():
    assert LogChoice(SCORING, "stdout").pick(IN_ORDER, {SCORING: 2}) == []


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
