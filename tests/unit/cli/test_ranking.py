"""The order of submissions, and how `submit` prints it."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.bundle import ranking
from codabench_operator.bundle.competition import Column
from codabench_operator.errors import CliError
from codabench_operator.views import tables
from tests.support.seeding import seeded
from tests.unit.cli import samples

ERROR = Column(0, "error", "Error", ascending=True)
SPEED = Column(1, "speed", "Speed", primary=True)


def order(columns, *entries):
    return [(standing.entry, standing.rank) for standing in ranking.rank(columns, entries)]


def test_the_primary_column_decides_then_the_others_then_the_order_given():
    entries = [{"speed": 1, "error": 2}, {"error": 0}, {}, {"speed": 1, "error": 1}, {"speed": 1.001}]
    ranked = order([ERROR, SPEED], *([it] for it in [*entries, entries[0]]))
    assert ranked == [(4, 1), (3, 2), (0, 3), (5, 4), (1, 5), (2, None)]


def test_a_hidden_column_breaks_no_tie():
    hidden = Column(0, "error", "Error", hidden=True)
    assert order([hidden, SPEED], [{"speed": 1, "error": 1}], [{"speed": 1, "error": 2}]) == [(0, 1), (1, 2)]


def test_with_several_tasks_the_best_run_counts_and_computed_columns_do_not():
    assert order([SPEED], [{"speed": 8}, {"speed": 8}], [{}, {"speed": 9}]) == [(1, 1), (0, 2)]
    columns = [ERROR, Column(1, "sum", "Sum", primary=True, computation="sum", operands=(0,))]
    assert order(columns, [{"error": 1}], [{"error": 2}]) == [(1, 1), (0, 2)]
    assert order(columns, [{"error": 1}] * 2, [{"error": 2}] * 2) == [(0, 1), (1, 2)]


def test_the_average_rank_shares_ties_sums_tasks_and_puts_a_missing_score_last():
    average = Column(2, "rank", "Rank", ascending=True, primary=True, computation="avg_rank", operands=(0, 1))
    entries = [
        [{"error": 1}, {"error": 1.001}],
        [{"error": 2, "speed": 1}, {"error": 0, "speed": 1}],
        [{"error": 5, "speed": 3}, {}],
    ]
    standings = ranking.rank([ERROR, Column(1, "speed", "Speed"), average], entries)
    assert [(it.entry, it.rows[0]["rank"]) for it in standings] == [(1, 1.75), (2, 2), (0, 2.25)]


@seeded
@given(
    st.lists(st.text() | st.sampled_from(["=1", "+1", "-1", "@a", "\t=", "\r="]), min_size=1),
    st.floats(-9, 9),
)
def test_csv_has_no_formula_and_keeps_numbers(texts, number):
    text = tables.csv_text([[*texts, number]])
    ((*cells, last),) = csv.reader(io.StringIO(text))
    assert (len(cells), float(last)) == (len(texts), number)
    assert not any(cell.startswith(("=", "+", "-", "@", "\t", "\r")) for cell in cells)
    assert "\x1b" not in text


@pytest.fixture
def submit(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bundle = samples.bundle(tmp_path)

    def submit(outcomes, *options):
        site.outcomes = list(outcomes.values())
        for name in outcomes:
            samples.write(tmp_path / name, {"model.sh": name})
        return site.cli("submit", bundle, *outcomes, "--task=0", *options)

    return submit


def test_several_submissions_are_printed_best_first(submit):
    outcomes = {"slow": None, "=low": {"answer": -1.5, "error": 1}, "high": {"answer": 7}}
    done = submit(outcomes, "--name=a")
    assert done.exit_code == 1
    assert done.stdout.splitlines() == [
        "RANK   SUBMISSION   TASK            NAME     PHASE       Answer   Error   Mean",
        "1      high         Small numbers   a-high   Succeeded   7        -       7.0",
        "2      =low         Small numbers   a-low    Succeeded   -2       1.00    -0.2",
        "-      slow         Small numbers   a-slow   Failed      -        -       -",
    ]
    assert submit(outcomes, "--name=b", "--output=csv").stdout.splitlines()[2:] == [
        "2,'=low,Small numbers,b-low,Succeeded,-1.5,1.0,-0.25",
        ",slow,Small numbers,b-slow,Failed,,,",
    ]


@pytest.mark.parametrize(("scores", "code"), [({"error": 1}, 0), ({"Error": 1}, 1), ({"mean": 1}, 1)])
def test_submit_fails_when_no_score_fills_a_column(submit, scores, code):
    done = submit({"one": scores})
    assert (done.exit_code, "no score fills a column" in done.stderr) == (code, bool(code))
    assert "did not fill: answer" in done.stderr


def test_scores_beyond_the_status_come_from_the_archive(submit, site, tmp_path):
    scores = {f"case{number}": number for number in range(600)} | {"answer": 5}
    done = submit({"one": scores}, "--name=many", "--output=json")
    (result,) = json.loads(done.stdout)
    assert (done.exit_code, result["scores"], result["leaderboard"]["answer"]) == (0, scores, 5)
    assert site.data("describe", "many")["status"]["scores"] == scores
    story = site.cli("describe", "many").stdout
    assert "These are 100 of 601 scores. `kubectl codabench get many`" in story
    assert "scoring: sha256:ab" in story
    site.cli("get", "many")
    assert json.loads((tmp_path / "many/scores.json").read_text()) == scores

    (site.archive.folder(site.live["many"]) / "scoring-1/scores.json").unlink()
    with pytest.raises(CliError, match=r"many has 601 scores.* missing or damaged"):
        site.cli("rescore", tmp_path / "bundle", "many")
