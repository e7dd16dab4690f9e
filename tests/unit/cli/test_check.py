"""`check`: what it finds without a cluster, and how it judges the runs of solutions."""

import shutil

import pytest
from hypothesis import HealthCheck, given, settings

from codabench_operator.bundle.check.report import examine
from codabench_operator.bundle.plan import RunOptions
from codabench_operator.bundle.reader import Bundle
from codabench_operator.bundle.task_datasets import SiteQueue
from codabench_operator.config.settings import Settings
from codabench_operator.errors import CliError
from tests.support.seeding import seeded
from tests.unit.cli import samples
from tests.unit.cli.mutations import with_any_value

STARTER = (samples.STARTER / "competition.yaml").read_text()
LEGACY = """\
title: Old
image: logo.png
html: {overview: overview.md, terms: terms.md}
phases:
  1: {phasenumber: 1, label: One, start_date: 2030-01-01, scoring_program: scoring/}
  2: {phasenumber: 2, label: Two, start_date: 1 June 2030, scoring_program: scoring/}
leaderboard:
  leaderboards: {Results: &results {label: Results}}
  columns: {mean_error: {leaderboard: *results, rank: 1, sort: asc}}
"""
SECOND_PHASE = "  - {index: 1, name: Final, tasks: [0], start: %s}\nleaderboards:"
COLUMN = "      - {index: 2, key: both, title: Both, %s}\n"
FULL = {"mean_error": 1, "worst_error": 2}


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(samples.STARTER, tmp_path / "bundle")


def findings(bundle, text=None):
    if text:
        (bundle / "competition.yaml").write_text(text)
    report = examine(Bundle(bundle, bundle.parent, {}), RunOptions())
    return {finding["where"]: finding["message"] for finding in report.findings}


@pytest.mark.parametrize(
    "text",
    [
        STARTER,
        LEGACY,
        STARTER.replace("limit: 60", "limit: 60\n    max_submissions_scope: organization") + "tags: [1, 2]\n",
        STARTER + COLUMN % "computation: avg_rank, computation_indexes: '01'",
        STARTER + COLUMN % "computation: null, computation_indexes: null",
        STARTER.replace("input_data/", samples.KEY),
        STARTER.replace("limit: 60", "limit: 60\n    end: '2030-01-01 10:00'").replace(
            "leaderboards:", SECOND_PHASE % "'2030-01-01 11:00'"
        ),
    ],
    ids=["starter", "legacy", "newer-keys", "average-rank", "not-computed", "dataset-key", "quoted-times"],
)
def test_what_codabench_accepts_has_no_finding(bundle, text):
    assert findings(bundle, text) == {}


@pytest.mark.parametrize(
    ("old", "new", "where", "words"),
    [
        ("title: Starter", "title: yes", "title", "Put it in quotes"),
        ("image: logo.png", "image: terms.md", "image", "must be a PNG"),
        ("terms: terms.md", "terms: Terms.md", "terms", "There is 'terms.md'"),
        ("file: overview.md", "file: logo.png", "pages[0].file", "not saved as UTF-8"),
        ("file: overview.md", "file: ../secret", "pages[0].file", "leads outside"),
        ("3.11-slim", "3.11 slim", "docker_image", "cannot be a run's image"),
        ("version: 2", "version: 2\ncontact_email: a@b.org, c@d.org", "contact_email", "one email"),
        ("version: 2", "version: 2\nfact_sheet: {team: {key: team}}", "fact_sheet.team", "exactly the keys"),
        ("version: 2", "version: 2\ntags: medicine", "tags", "must be a list"),
        (
            "limit: 60",
            "limit: 60\n    max_submissions_scope: team",
            "phases[0].max_submissions_scope",
            "one of",
        ),
        ("    name: Deliveries\n", "", "tasks[0].name", "is missing"),
        ("input_data/", "", "tasks[0].input_data", "is empty"),
        ("input_data/", "input_data.zip", "tasks[0].input_data", "only the folder 'input_data'"),
        ("input_data/", "terms.md", "tasks[0].input_data", "not a zip file"),
        ("m: scoring/", "m: input_data/", "tasks[0].scoring_program", "has no metadata file"),
        ("mean/\n    tasks: [0]", "mean/\n    tasks: [1]", "solutions[0].tasks", "names 1"),
        ("60\n    tasks: [0]", "60\n    tasks: ['0']", "phases[0].tasks", "quotes"),
        ("2025-01-01", "soon", "phases[0].start", "must be a date"),
        ("limit: 60", "limit: 60\n    starting_kit: kit.zip", "phases[0].starting_kit", "not in the bundle"),
        ("leaderboards:", SECOND_PHASE % "2031-01-01", "phases[0].end", "only the last phase"),
        ("Force_Best", "Best", "leaderboards[0].submission_rule", "must be one of"),
        ("{index: 0, key", "{index: 5, key", "leaderboards[0].primary_index", "no column has that index"),
        ("key: worst_error", "key: mean_error", "leaderboards[0].columns[1].key", "an earlier column's"),
        ("key: worst_error", f"key: {'k' * 37}", "leaderboards[0].columns[1].key", "has 37 characters"),
    ],
)
def test_a_mistake_gives_one_finding(bundle, old, new, where, words):
    found = findings(bundle, STARTER.replace(old, new))
    assert list(found) == [where]
    assert words in found[where]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("computation: median, computation_indexes: [0]", "must be one of"),
        ("computation: avg", "must list the columns"),
        ("computation_indexes: [0]", "computation is missing"),
        ("computation: avg, computation_indexes: '0,1'", "list in brackets"),
        ("computation: avg, computation_indexes: [0, 2]", "the column itself"),
        ("computation: avg, computation_indexes: [0, 7]", "names 7"),
    ],
)
def test_a_mistake_in_a_computed_column(bundle, fields, words):
    (message,) = findings(bundle, STARTER + COLUMN % fields).values()
    assert words in message


def test_unquoted_times_count_as_midnight(bundle):
    text = STARTER.replace("limit: 60", "limit: 60\n    end: 2030-01-01 10:00:00")
    text = text.replace("leaderboards:", SECOND_PHASE % "2030-01-01 11:00:00")
    assert list(findings(bundle, text)) == ["phases[1].start"]


def test_mistakes_in_a_legacy_bundle(bundle):
    text = LEGACY.replace(", terms: terms.md", "").replace("2030, scoring_program: scoring/", "2030")
    found = findings(bundle, text.replace("sort: asc", "sort: up"))
    assert found.keys() == {"html.terms", "phases.2.scoring_program", "leaderboard.columns.mean_error.sort"}


def test_one_run_names_every_finding(bundle, site, tmp_path):
    (bundle / "competition.yaml").write_text(STARTER.replace("limit: 60", "limit: 1 min"), encoding="utf-16")
    for name in ("logo.png", "ingestion/ingest.py", "scoring/metadata.yaml", "solutions/mean/model.py"):
        (bundle / name).unlink()
    report = site.data("check", samples.zipped(bundle, tmp_path / "b.zip", "folder/"))
    assert [finding["where"] for finding in report["findings"]] == [
        "bundle",
        "bundle",
        "phases[0].execution_time_limit",
        "image",
        "tasks[0].ingestion_program",
        "tasks[0].scoring_program",
        "solutions[0].path",
    ]
    assert (report["runs"], site.live) == ([], {})


def test_a_file_that_cannot_be_read_is_a_finding(bundle, site):
    (bundle / "competition.yaml").write_text("title: [")
    done = site.cli("check", bundle, "--dry-run")
    assert done.exit_code == 1
    assert done.stdout.startswith("finding: competition.yaml: line 1")


@settings(seeded, max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(with_any_value(STARTER + COLUMN % "computation: avg, computation_indexes: [0, 1]", LEGACY))
def test_whatever_submit_refuses_is_a_finding(bundle, text):
    if not findings(bundle, text):
        opened = Bundle(bundle, bundle.parent, {})
        assert opened.document.problems == {}
        assert all(map(opened.components, opened.competition.choose(None, [])[1]))


def test_solutions_that_fill_every_column_pass(bundle, site):
    (bundle / "competition.yaml").write_text(
        STARTER + COLUMN % "computation: sum, computation_indexes: [0, 1]"
    )
    assert site.cli("check", bundle, "--dry-run").exit_code == 0
    site.outcomes = [FULL, FULL]
    done = site.cli("check", bundle, "--image=other", "--dialect=newer")
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (0, "No findings, and 2 runs of solutions.")
    assert {name: (run.spec.image, run.spec.dialect) for name, run in site.live.items()} == {
        "starter-check-1-mean-0": ("other", "newer"),
        "starter-check-1-line-0": ("other", "newer"),
    }


@pytest.mark.parametrize(
    ("outcome", "words"),
    [
        (None, "did not score: Failed (TimeLimitExceeded). Too slow."),
        ({"mean_error": 1, "worst": 2}, "left columns unfilled: worst_error. It scored mean_error=1 worst=2"),
    ],
)
def test_solutions_run_despite_other_findings_and_are_judged(bundle, site, outcome, words):
    (bundle / "terms.md").unlink()
    site.outcomes = [FULL, outcome]
    done = site.cli("check", bundle)
    assert (done.exit_code, done.stdout.count("finding: ")) == (1, 2)
    assert "finding: solutions[1] (solutions/line/) on task 0" in done.stdout
    assert words in done.stdout


def test_a_solution_needs_the_datasets_that_are_on_a_server(bundle, site):
    (bundle / "competition.yaml").write_text(STARTER.replace("input_data/", samples.KEY))
    assert site.cli("check", bundle, "--dry-run").exit_code == 0
    assert f"--dataset {samples.KEY}=PATH" in site.data("check", bundle)["findings"][0]["message"]
    site.outcomes = [FULL, FULL]
    report = site.data("check", bundle, f"--dataset={samples.KEY}={bundle / 'input_data'}")
    assert (report["findings"], [run["leaderboard"] for run in report["runs"]]) == ([], [FULL, FULL])


def test_a_cluster_that_cannot_be_reached_costs_no_other_finding(bundle, site):
    def refuse(*_):
        raise CliError("no cluster")

    site.run = refuse
    (bundle / "terms.md").unlink()
    assert [finding["where"] for finding in site.data("check", bundle)["findings"]] == ["terms", "solutions"]


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        (b"command: python3 ingest.py $input_data", "'/app/input_data_data'"),
        (b"command: python3 ${program}/ingest.py", "'${program}/ingest.py'"),
        ("command: python3 ingest.py".encode("utf-16"), "not saved as UTF-8"),
        (b"command: ./ingest.py", "execute bit"),
    ],
)
def test_a_command_that_only_this_operator_forgives_is_a_finding(bundle, metadata, words):
    (script,) = (bundle / "ingestion").glob("*.py")
    script.rename(bundle / "ingestion/ingest.py")
    (bundle / "ingestion/metadata.yaml").write_bytes(metadata)
    (message,) = findings(bundle).values()
    assert words in message
    assert "Codabench's own worker" in message


def test_a_folder_around_a_program_is_a_finding_unless_this_site_will_run_it(bundle):
    samples.zipped(bundle / "scoring", bundle / "scoring.zip", "scoring/")
    (message,) = findings(bundle, STARTER.replace("scoring/", "scoring.zip")).values()
    assert "enclosing folder" in message
    queue = SiteQueue("lab", Settings(queues={"lab": {}}))
    report = examine(Bundle(bundle, bundle.parent, {}), RunOptions(queue=queue))
    assert report.findings == []
    assert any("enclosing folder" in note for note in report.notes)


@pytest.mark.parametrize(
    "command", ["python3 -u gone.py", "env A=1 python -W ignore gone.py x.py", "./gone.py"]
)
def test_a_missing_script_is_found_behind_options(bundle, command):
    (bundle / "scoring/metadata.yaml").write_text(f"command: {command}")
    assert "gone.py', and no such file" in findings(bundle)["tasks[0].scoring_program"]


def test_a_colon_in_a_title_is_quoted_with_its_remedy(bundle):
    with pytest.raises(CliError, match=r"line 2 .* It reads 'title: A: B'.* in quotes"):
        findings(bundle, "version: 2\ntitle: A: B\n")


@pytest.mark.parametrize(
    "command", ['bash -ce "cd src && python a.py"', "env -C src python a.py", "python -m a b.py"]
)
def test_a_script_that_may_be_elsewhere_is_no_finding(bundle, command):
    (bundle / "scoring/metadata.yaml").write_text(f"command: {command}")
    assert findings(bundle) == {}
