"""Programs that call services through the gateway, with the network closed."""

import pytest

from tests.cluster.entries.story import assert_nothing_left, marked_task, model, reported
from tests.support.codabench import PREDICT, SCORE, program
from tests.support.specs import spec
from tests.support.suppliers import SERVICE_KEY

CALLS = """
    import http.client, urllib.parse
    def call(path, service="LLM", method="GET", body=None, headers={}):
        url = urllib.parse.urlsplit(os.environ[f"{service}_URL"])
        connection = http.client.HTTPConnection(url.netloc)
        connection.request(method, url.path + path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()
"""
TRICKS = """
    paths = ["/../admin", "/%2e%2e/admin", "/..%2fadmin", "/%252e%252e/admin", "/..;/admin"]
    paths.append("/x/..\\\\..\\\\admin")
    forged = {"Codabench-Caller": "x ingestion 1 scoring judge 0", "X-Original-URL": "/admin"}
    report(
        paths=[call(path)[0] for path in paths] + [call("", method="TRACE")[0], call("-admin")[0]],
        redirect=call("/redirect")[0],
        echo=call("/echo", method="POST", body="x" * 100, headers=forged)[1],
        outside=call("/outside", "OUTSIDE"),
        variables=str(os.environ),
    )
"""
SPENDS = """
    statuses = [call("/count")[0] for _ in range(5)]
    while not os.path.exists("/dev/shm/open"):
        __import__("time").sleep(0.05)
    statuses += [call("/count")[0] for _ in range(3)]
    report(statuses=statuses, last=call("/count", method="POST", body="x" * 5_000_000))
"""


def rows(lab, entry, name):
    receipt = lab.run(entry).archived()["receipt"]
    return {row["outcome"]: row for row in receipt if row["name"] == name}


def test_a_program_reaches_only_what_is_below_the_url_and_never_sees_the_key(lab, supplies):
    slow = lab.submit(marked_task(), model(CALLS + "    call('/wait/slow')"), queue="direct")
    assert supplies.chat.arrived["slow"].wait(240)
    lab.scored(entry := lab.submit(marked_task(), model(CALLS + TRICKS), queue="direct"))
    found = reported(lab.run(entry).log("ingestion"))
    assert (found["paths"], found["redirect"]) == ([403] * 7 + [404], 502)
    assert f"Bearer {'*' * len(SERVICE_KEY)}" in found["echo"]
    assert not [it for it in (SERVICE_KEY, "Codabench-Caller", "/admin", "CODABENCH_") if it in str(found)]
    assert (found["outside"][0], "not on the site" in found["outside"][1]) == (403, True)
    assert not [path for path in supplies.chat.requests if not path.startswith("/v1/") or "outside" in path]
    assert "not on the site" in entry.row.details
    assert list(rows(lab, entry, "outside")) == ["Withheld"]
    sent = rows(lab, entry, "llm")["Sent"]
    assert (sent["output"], sent["count"], sent["receivedBytes"]) == ("onSiteCall", 1, len(found["echo"]))
    assert sent["bytes"] > 100
    assert_nothing_left(lab, entry)

    assert lab.run(slow).status["phase"] == "Ingesting"
    supplies.chat.gates["slow"].set()
    lab.scored(slow)


def test_the_budget_outlasts_the_gateway_and_a_call_waits_for_its_return(lab, supplies):
    run = lab.run(entry := lab.submit(marked_task(), model(CALLS + SPENDS), queue="direct"))
    run.until(
        lambda status: [row["count"] for row in status.get("receipt", ()) if row["name"] == "llm"] == [5]
    )
    lab.release.kill("gateway")
    run.unblock("ingestion")
    lab.scored(entry)
    found = reported(run.log("ingestion"))
    assert found["statuses"] == [200] * 8
    assert (found["last"][0], "budget of 8 calls" in found["last"][1]) == (429, True)
    assert supplies.chat.requests.count("/v1/count") == rows(lab, entry, "llm")["Sent"]["count"] == 8


def test_a_scorer_calls_its_own_service(lab, supplies):
    asks = "import os, urllib.request; urllib.request.urlopen(os.environ['JUDGE_URL'] + '/verdict')"
    lab.scored(
        lab.submit(marked_task(scoring=program(asks, SCORE)), model("assert 'JUDGE_URL' not in os.environ"))
    )
    assert "/v1/verdict" in supplies.chat.requests


def test_a_scorers_secret_is_refused_where_the_entry_runs_beside_it(lab):
    entry = lab.submit(marked_task(during_scoring=True, ingestion=program(PREDICT)), model())
    assert "runs beside the scorer" in lab.run(entry).failure("NotAllowed", "Organizer")


@pytest.mark.parametrize(
    ("stage", "secret", "words"),
    [("ingestion", "other", "only the scorer's may"), ("scoring", "codabench-bridge", "operator's own")],
)
def test_a_submission_cannot_give_a_program_a_secret_that_is_not_for_it(lab, stage, secret, words):
    env = [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": secret, "key": "any"}}}]
    assert words in lab.release.submit(spec(**{stage: {"env": env}})).failure("NotAllowed", "Organizer")
