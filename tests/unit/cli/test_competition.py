from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.bundle import competition, document, leaderboard, ranking
from codabench_operator.bundle.competition import Competition
from codabench_operator.errors import CliError
from codabench_operator.views import score_tables
from tests.unit.cli.mutations import with_any_value
from tests.unit.cli.samples import LEGACY, V2
from tests.unit.formats.builders import SEEDED


def parse(content):
    section = document.load(content)
    found = competition.read(section)
    section.raise_problems()
    return found


def test_version_2():
    found = parse(V2.encode())
    assert (found.title, found.image) == ("Größte Zahl", "example.org/numbers:1")
    assert [(p.number, p.name, p.time_limit, [t.number for t in p.tasks]) for p in found.phases] == [
        (0, "Development", 90, [0, 1]),
        (1, "Final", 600, [2]),
    ]
    assert found.phases[1].tasks[0].components == {
        "scoring_program": "scoring.zip",
        "reference_data": "answers/",
    }
    assert [(column.key, column.precision) for column in found.columns] == [
        ("answer", 0),
        ("error", 2),
        ("mean", 1),
    ]


def test_legacy_version():
    found = parse(LEGACY.encode())
    assert found.image == "codalab/codalab-legacy:py37"
    assert [(p.number, p.name, p.time_limit, p.tasks[0].during_scoring) for p in found.phases] == [
        (1, "Development", 500, False),
        (2, "Final", 600, True),
    ]
    assert [(c.key, c.title, c.precision) for c in found.columns] == [
        ("answer", "Answer", 4),
        ("error", "error", 2),
    ]


def test_the_parent_phase_of_version_1_8_is_not_run():
    text = LEGACY.replace("label: Final", "label: Final\n    parent_phasenumber: 1")
    assert [phase.name for phase in parse(text.encode()).phases] == ["Final"]


def test_phases_go_by_their_index():
    text = V2.replace("- name: Development", "- index: 7\n    name: Development")
    text = text.replace("- name: Final", "- index: 3\n    name: Final")
    assert [(phase.number, phase.name) for phase in parse(text.encode()).phases] == [
        (3, "Final"),
        (7, "Development"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        V2.replace("\n", "\r\n").encode("utf-8-sig"),
        V2.encode("utf-16"),
        V2.replace("version: 2", "version: '2'").replace("limit: 90", "limit: '90'").encode(),
        V2.replace("computation_indexes: [0, 1]", "computation_indexes: '0,1'").encode(),
        V2.replace("computation_indexes: [0, 1]", "computation_indexes: '01'").encode(),
        V2.replace("name: Results only", "name: Results only\n    ingestion_only_during_scoring: n").encode(),
        V2.replace("tasks: [2]", "tasks: [2]\n    execution_time_limit: false").encode(),
        V2.replace("name: Results only", "name: Results only\n    input_data:").encode(),
    ],
    ids=[
        "notepad",
        "utf-16",
        "quoted-numbers",
        "indexes-as-text",
        "digits",
        "n",
        "no-limit",
        "blank-component",
    ],
)
def test_other_spellings_mean_the_same(content):
    assert parse(content) == parse(V2.encode())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version: 2\n", "", "`version: 2` is missing"),
        ("version: 2", "version: 3", "version is '3'"),
        ("  - index: 1", "\t- index: 1", "line 11 is not valid YAML"),
        ("title: G", "title:\xa0G", "no-break spaces"),
        ("- index: 1", "- index: 0", "two tasks have the index 0"),
        ("tasks: [2]", "tasks: [9]", r"phases\[1\].tasks names 9"),
        ("tasks: [2]", "tasks: 2", r"phases\[1\].tasks must be a list"),
        ("limit: 90", "limit: 5 min", "execution_time_limit must be a whole number, not '5 min'"),
        ("2030-06-01", "2030-13-01", "month must be in 1..12"),
        ("indexes: [0, 1]", "indexes: [answer]", "must be a list of column indexes"),
        ("Results only", "Results only\n    ingestion_only_during_scoring: maybe", "must be true or false"),
    ],
)
def test_a_mistake_is_named(old, new, message):
    with pytest.raises(CliError, match=message):
        parse(V2.replace(old, new).encode())


def test_indexes_and_columns_that_only_codabench_would_think_of():
    text = V2.replace("- index: 2", "- index: last").replace("tasks: [2]", "tasks: [last]")
    text = text.replace("tasks: [0, 1]", "tasks: []\n    index: -1").replace("precision: 0", "precision: -1")
    found = parse(text.replace("computation: avg", "computation: median").encode())
    phase, (task,) = found.choose(None, [])
    assert (phase.name, task.number) == ("Final", "last")
    row = leaderboard.row(found.columns, {"answer": 26, "error": 1})
    assert score_tables.cells(found.columns, row, exact=False) == ["30", "1.00", None]
    with pytest.raises(CliError, match="phase 0 has no task"):
        found.choose("dev", [])


def test_a_file_in_another_encoding_is_named_as_such():
    with pytest.raises(CliError, match=r"line 2 .* not saved as UTF-8"):
        parse(V2.encode("cp1252"))


@pytest.mark.parametrize(
    ("phase", "tasks", "expected"),
    [
        (None, [], ("Development", [0, 1])),
        ("1", [], ("Final", [2])),
        ("dev", ["LARGE", "1"], ("Development", [1])),
        (None, ["2"], ("Final", [2])),
    ],
)
def test_choosing(phase, tasks, expected):
    chosen, found = parse(V2.encode()).choose(phase, tasks)
    assert (chosen.name, [task.number for task in found]) == expected


@pytest.mark.parametrize(
    ("phase", "tasks", "message"),
    [
        ("test", [], "no phase 'test'.*\n0  Development\n1  Final"),
        (None, ["numbers"], "more than one task"),
        ("Final", ["0"], "no task '0'"),
        (None, ["0", "2"], "no phase has all"),
    ],
)
def test_a_wrong_choice_shows_the_right_ones(phase, tasks, message):
    with pytest.raises(CliError, match=message):
        parse(V2.encode()).choose(phase, tasks)


def test_the_leaderboard_computes_rounds_and_points_out_mismatches():
    columns = parse(V2.encode()).columns
    results = {"a": {"answer": 6, "error": 1.004}, "b": {"answer": 3, "Error": 1}}
    assert score_tables.table(
        columns, {name: leaderboard.row(columns, it) for name, it in results.items()}
    ).splitlines() == [
        "NAME   Answer   Error   Mean",
        "a      6        1.00    3.5",
        "b      3        -       3.0",
    ]
    assert score_tables.remarks(columns, results["a"]) == []
    unfilled, unused = score_tables.remarks(columns, results["b"])
    assert unfilled.endswith("did not fill: error")
    assert unused.endswith("column: Error=1")


def check_usable(content):
    """Either a message, or a competition that can be run and shown."""
    with suppress(CliError):
        found = parse(content)
        assert isinstance(found, Competition)
        phase, tasks = found.choose(None, [])
        assert phase.time_limit > 0
        assert tasks
        (standing,) = ranking.rank(found.columns, [[{"answer": 1.0}]])
        assert "run" in score_tables.table(found.columns, {"run": standing.rows[0]})


@SEEDED
@given(with_any_value(V2, LEGACY))
def test_any_value_in_any_place(text):
    check_usable(text.encode())


@SEEDED
@given(
    st.sampled_from([V2.encode(), LEGACY.encode()]),
    st.integers(0, len(V2)),
    st.integers(0, 30),
    st.binary(max_size=3)
    | st.sampled_from([b"!!int ", b"!!bool ", b"!!timestamp ", b"*x", b"<<: ", b"[" * 600]),
)
def test_any_slip_of_the_keyboard(text, position, length, typed):
    check_usable(text[:position] + typed + text[position + length :])
