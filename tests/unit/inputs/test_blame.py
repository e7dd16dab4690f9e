"""Whose fault a failure is, by what the traceback, the missing path and the entry show."""

from tests.support.specs import spec
from tests.unit.inputs.podless import Script
from tests.unit.tables import table

INGEST = """import numpy
import sys
sys.path.append('/app/ingested_program')
from model import predict
predict()
"""
PROGRAM = {"files": {"metadata": "command: python ingest.py", "ingest.py": INGEST}}
MODEL = {"model.py": ""}


def crash(exception, *frames):
    calls = "".join(f'  File "{path}", line {line}, in <module>\n    {code}\n' for path, line, code in frames)
    return Script(exit_code=1, stderr=f"Traceback (most recent call last):\n{calls}{exception}\n")


def own(line):
    return "/app/program/ingest.py", line, INGEST.splitlines()[line - 1]


def missing(path):
    return f"FileNotFoundError: [Errno 2] No such file or directory: '{path}'"


IN_MODEL = "/app/ingested_program/model.py", 1, "x"
IN_LIBRARY = "/usr/lib/python3/site-packages/numpy/core.py", 9, "y"
NO_MODEL = crash("ModuleNotFoundError: No module named 'model'", own(4))


@table(
    ("script", "entry", "fault"),
    {
        "it ends in the entry": (crash("KeyError: 1", own(5), IN_MODEL), MODEL, "Participant"),
        "in a library that the entry called": (
            crash("KeyError: 1", own(5), IN_MODEL, IN_LIBRARY),
            MODEL,
            "Participant",
        ),
        "in the program, on what the entry returned": (crash("TypeError: None", own(5)), MODEL, None),
        "a typing mistake in the program": (crash("NameError: name 'x'", own(5)), MODEL, "Organizer"),
        "an import before the entry is on the path": (
            crash("ModuleNotFoundError: No module named 'numpy'", own(1)),
            MODEL,
            "Organizer",
        ),
        "the entry has its module in a folder": (NO_MODEL, {"src/model.py": "", "a.txt": ""}, "Participant"),
        "the entry has no code": (NO_MODEL, {"answers.csv": ""}, "Participant"),
        "a module that either may lack": (NO_MODEL, {"solution.py": ""}, None),
        "the entry's module lacks a name": (
            crash(
                "ImportError: cannot import name 'predict' from 'model' (/app/ingested_program/model.py)",
                own(4),
            ),
            MODEL,
            "Participant",
        ),
        "the program misses its data": (crash(missing("/app/input_data/x"), own(5)), MODEL, "Organizer"),
        "the entry misses some data": (crash(missing("/app/input_data/x"), own(5), IN_MODEL), MODEL, None),
        "the program misses a submitted file": (
            crash(missing("/app/ingested_program/w"), own(5)),
            MODEL,
            "Participant",
        ),
        "a shell misses a submitted script": (
            Script(
                exit_code=127,
                stderr="/app/program/run.sh: line 5: /app/ingested_program/run.sh: No such file",
            ),
            MODEL,
            "Participant",
        ),
        "somebody's R code misses some data": (
            Script(exit_code=1, stderr="Error in file(f) : cannot open file '/app/input_data/x.csv'"),
            MODEL,
            None,
        ),
        "no traceback": (Script(exit_code=1), MODEL, None),
    },
)
def test_a_crash_in_ingestion(podless, script, entry, fault):
    whole = spec(submission={"files": entry})
    whole["ingestion"]["program"] = PROGRAM
    podless.run(whole, ingestion=script, scoring=crash(missing("/app/input/res/private")))
    podless.fails("IngestionFailed", fault)


@table(
    ("script", "reason", "fault", "quote"),
    {
        "it misses a submitted file": (
            crash(missing("/app/input/res/answers.txt"), own(1)),
            "ScoringFailed",
            "Participant",
            "holds 'Answers.csv'",
        ),
        "it misses its own data": (
            crash(missing("/app/input/ref/y"), own(1)),
            "ScoringFailed",
            "Organizer",
            "ref/y",
        ),
        "it refuses the entry": (crash("ValueError: too few", own(1)), "ScoringFailed", None, "too few"),
        "it says why on stdout": (
            Script(exit_code=1, stdout="Refused: x"),
            "ScoringFailed",
            None,
            "Refused: x",
        ),
        "it says why and exits with 0": (Script(stderr="Refused: x"), "InvalidScores", None, "Refused: x"),
        "it writes bad JSON": (Script({"scores.json": "{1"}), "InvalidScores", "Organizer", "'{1'"),
    },
)
def test_a_scorer_that_fails_on_submitted_results(podless, script, reason, fault, quote):
    podless.run(spec(None, submission={"files": {"Answers.csv": "1"}}), scoring=script)
    podless.fails(reason, fault, detail=[quote])


def test_a_command_that_names_a_missing_script_is_the_organizers_fault(podless):
    whole = spec()
    whole["ingestion"]["program"] = {"files": {"metadata": "command: python3 -u private.py $input"}}
    podless.run(whole, ingestion=Script(exit_code=2), scoring=Script(exit_code=1))
    podless.fails("IngestionFailed", "Organizer", "names a script", detail=["private.py"])


def test_a_crash_that_is_scored_all_the_same_is_not_called_usual(podless):
    podless.run(spec(), ingestion=crash("KeyError: 'private'", IN_MODEL))
    assert podless.scores()
    assert podless.noted("exited with code 1", "KeyError")
    assert "usual" not in str(podless.status["notes"])
