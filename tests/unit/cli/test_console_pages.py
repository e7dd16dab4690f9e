"""The console's guard and pages, through werkzeug's test client. The cluster tests use a browser."""

import pytest
from werkzeug.test import Client

from codabench_operator.client.queries import SiteClient
from codabench_operator.client.rights import Rights
from codabench_operator.console import context
from codabench_operator.console.app import create_app
from codabench_operator.console.guard import HEADERS, Guard
from tests.support.gateway import finished_run, write_run
from tests.unit.tables import table

ORIGIN = "http://127.0.0.1:8000"
HOSTILE = "<script>alert(1)</script>"


@pytest.fixture
def browse(site, monkeypatch):
    monkeypatch.setattr(context, "rights_of", lambda _: Rights(review=False, cancel=False, pause=False))
    with SiteClient(site) as client:
        browser = Client(Guard(create_app(context.Console(client)), 8000, "token"))

        def browse(path, method="GET", **headers):
            return browser.open(path, base_url=ORIGIN, method=method, headers=headers)

        yield browse


@pytest.fixture
def run(site):
    """The address of an archived run whose message and log are hostile."""
    failed = finished_run("scan", status={"phase": "Failed", "reason": "ScoringFailed", "message": HOSTILE})
    write_run(site.archive.root, failed, {"scoring-1/scoring.stderr": f"{HOSTILE}\n"})
    return "/token/runs" + failed.archive_path.removeprefix("submissions")


def test_a_page_names_its_context_and_namespace(browse):
    assert "<b>production / lab</b>" in browse("/token/runs").text


@table(
    ("path", "headers", "words"),
    {
        "no token": ("/runs", {}, "Open the link"),
        "another token": ("/tokens/runs", {}, "Open the link"),
        "a name that points here": ("/token/runs", {"Host": "evil.test:8000"}, "only under the address"),
        "another port's page": ("/token/runs", {"Origin": "http://127.0.0.1:9000"}, "no other page"),
        "another site's link": ("/token/runs", {"Sec-Fetch-Site": "cross-site"}, "no other page"),
    },
)
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_the_guard_refuses(browse, method, path, headers, words):
    response = browse(path, method, **headers)
    assert response.status_code == 403
    assert words in response.text


@pytest.mark.parametrize(
    "page",
    [
        "runs",
        "rankings",
        "ranking",
        "reviews",
        "reviews?list=held",
        "audit",
        "usage",
        "report",
        "audit/verification",
    ],
)
def test_a_page_opens_with_every_protective_header(browse, run, page):
    response = browse(f"/token/{page}", Origin=ORIGIN)
    assert response.status_code == 200
    assert {name: response.headers[name] for name in HEADERS} == HEADERS


def test_the_list_links_to_a_run_and_filters(browse, run):
    assert f'href="{run}"' in browse("/token/runs?phase=Failed").text
    assert run not in browse("/token/runs?phase=Succeeded").text
    assert browse("/token/runs.csv").text.splitlines()[1].startswith("scan,")


def test_a_runs_page_gives_advice_and_shows_markup_as_text(browse, run):
    page = browse(run).text
    assert "Read the exception" in page
    assert "the fault is undetermined" in page
    assert "&lt;script&gt;alert(1)" in page
    assert HOSTILE not in page


def test_a_log_comes_as_data_and_a_file_as_a_download(browse, run):
    assert browse(f"{run}/log").json["text"] == f"{HOSTILE}\n"
    saved = browse(f"{run}/download?file=scoring-1/scoring.stderr")
    assert saved.mimetype == "application/octet-stream"
    assert saved.headers["Content-Disposition"].startswith("attachment")


@table(
    ("path", "status", "words"),
    {
        "a run that is gone": ("/token/runs/gone/20300101T000000Z-00000000", 404, "no such run"),
        "a wrong phase": ("/token/runs?phase=Done", 400, "must be one of"),
        "a wrong period": ("/token/audit?since=lately", 200, "This page ignores it"),
        "a wrong period for a file": ("/token/audit.csv?since=lately", 400, "30d"),
        "a start after the end": ("/token/report?since=2999-01", 400, "in the future"),
        "a mistyped score": ("/token/runs?sort=dise", 200, "None of these runs has the score"),
    },
)
def test_a_mistake_gets_a_page_that_names_it(browse, run, path, status, words):
    response = browse(path)
    assert response.status_code == status
    assert words in response.text


def test_a_ranking_has_each_participants_best_run_on_its_own_dataset(browse, site):
    runs = [("a", "1", "dev", 0.5), ("b", "1", "dev", 0.7), ("c", "2", "dev", 0.6), ("d", "2", "final", 0.9)]
    for name, participant, dataset, dice in runs:
        status = {"scores": {"dice": dice}, "dataset": {"name": dataset}}
        write_run(site.archive.root, finished_run(name, queue="lab", participant=participant, status=status))

    def ranked(query):
        return [line.split(",")[:2] for line in browse(f"/token/ranking.csv?{query}").text.splitlines()[1:]]

    assert ranked("queue=lab&dataset=dev&sort=dice") == [["1", "b"], ["2", "c"]]
    assert ranked("queue=lab&dataset=dev&sort=dice&order=asc") == [["1", "a"], ["2", "c"]]
    assert "ranking?queue=lab&amp;dataset=final" in browse("/token/rankings").text
    listed = browse("/token/runs.csv?sort=dice&order=asc").text.splitlines()[1:]
    assert [line[0] for line in listed] == ["a", "c", "b", "d"]
