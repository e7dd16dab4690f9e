"""`list`, `audit` and `usage`, against the gateway's real archive."""

import csv
import io
from datetime import timedelta

import pytest

from codabench_operator.admin_api.audit import Record, Sending
from tests.support.gateway import START, finished_run, write_run

HOSTILE = "=cmd|' /C calc'!A0\x1b[2J\nHead: forged"


@pytest.fixture
def reported(site):
    run = finished_run("one", spec={"approval": "Approved"})
    run.status.scores = {HOSTILE: -1}
    write_run(site.archive.root, run)
    write_run(site.archive.root, finished_run("old", queue="older", status={"allocations": []}))
    for fields in ({"output": "status", "text": HOSTILE}, {"output": "scores", "scores": run.status.scores}):
        sending = Sending(outcome="Sent", host="codabench.test", time=START, **fields)
        site.context.journal.chain.append([Record.of_sending(run, sending, START)])
    return site


@pytest.mark.parametrize(
    "command",
    [["list"], ["audit", "--since", "2020-01"], ["audit", "--since", "2020-01", "--each"]],
    ids=" ".join,
)
def test_a_programs_text_acts_neither_in_a_spreadsheet_nor_on_a_terminal(reported, command):
    rows = list(csv.reader(io.StringIO(reported.cli(*command, "-o", "csv").stdout)))
    cells = [cell for row in rows for cell in row if "calc" in cell]
    assert cells
    assert all(cell.startswith("'=") and "\x1b" not in cell for cell in cells)
    assert len({len(row) for row in rows}) == 1
    text = reported.cli(*command).stdout
    assert "calc" in text
    assert "\x1b" not in text
    assert "\nHead: forged" not in text


@pytest.mark.parametrize("output", [[], ["-o", "csv"], ["-o", "json"], ["--totals"]])
def test_every_form_of_the_report_has_the_head(reported, output):
    assert (
        reported.context.journal.chain.head.sha256
        in reported.cli("audit", "--since", "2020-01", *output).stdout
    )


def test_an_unnamed_approval_and_unknown_hours_are_called_so(reported):
    assert "approved by (unnamed)" in reported.cli("audit", "--since", "2020-01").stdout
    assert [line.split()[-7:-3] for line in reported.cli("usage").stdout.splitlines()[1:]] == [
        ["2.00", "1.00", "1.00", "0"],
        ["unknown", "unknown", "unknown", "1"],
    ]


def test_the_report_has_one_line_for_a_run_unless_each_record_is_asked_for(reported):
    for flags, count in (([], 1), (["--each"], 2), (["--queue", "lab"], 1), (["--queue", "older"], 0)):
        lines = reported.cli("audit", "--since", "2020-01", *flags).stdout.splitlines()
        assert sum("one" in line.split() for line in lines) == count


def test_a_changed_log_fails_the_verification(reported):
    assert reported.cli("audit", "--verify").exit_code == 0
    (file,) = reported.archive.root.glob("audit/*/*.jsonl")
    file.write_text(file.read_text().replace("calc", "edit", 1))
    result = reported.cli("audit", "--verify")
    assert result.exit_code == 1
    assert "One was edited" in result.stdout


def test_a_table_has_the_newest_page_and_data_has_every_run(site, monkeypatch):
    monkeypatch.setattr("codabench_operator.client.queries.MAX_PAGE", 2)
    monkeypatch.setattr("codabench_operator.cli.commands.list.TABLE_ROWS", 3)
    for number in range(5):
        write_run(site.archive.root, finished_run(f"run-{number}", START + timedelta(days=number)))
    table = site.cli("list")
    assert [line.split()[0] for line in table.stdout.splitlines()[1:]] == ["run-2", "run-3", "run-4"]
    assert "newest 3 of 5" in table.stderr
    assert [it["name"] for it in site.data("list", "--since", "2020-01-02")] == [
        f"run-{n}" for n in range(1, 5)
    ]
