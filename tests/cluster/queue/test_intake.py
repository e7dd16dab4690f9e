"""From a message to a Submission."""

import json

import pytest

from codabench_operator.bridge import manifests, message
from codabench_operator.config.queues import Queue
from tests.cluster.queue.conftest import UNREACHABLE_STORAGE
from tests.support.codabench import PREDICT, RESULT, SCORE, Site, program
from tests.support.codabench_lab import task
from tests.support.waiting import eventually

OWN_COMMAND = program("open('/app/output/answer', 'w').write('42'); print('on my own')")
HAND_OVER = (
    "import os; os.system('cp /app/output/answer /app/shared/a && mv /app/shared/a /app/shared/answer')"
)
TAKE_OVER = """
    import os, shutil, threading
    while not os.path.exists("/app/shared/answer"):
        threading.Event().wait(0.05)
    shutil.copy("/app/shared/answer", "/app/input/res/answer")
"""
TOGETHER = {
    "during_scoring": True,
    "ingestion": program(PREDICT, HAND_OVER),
    "scoring": program(TAKE_OVER, SCORE),
}
KINDS = {
    "older result": (task(ingestion=None), RESULT),
    "newer result": (task(ingestion=None, dialect="newer"), RESULT),
    "older own command": (task(ingestion=None), OWN_COMMAND),
    "older together": (task(**TOGETHER),),
    "newer together": (task(**TOGETHER, dialect="newer"),),
}


@pytest.fixture(scope="module")
def entries(lab):
    return {kind: lab.submit(*arguments, participant=77) for kind, arguments in KINDS.items()}


@pytest.fixture(scope="module")
def tuned(lab):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    lab.release.api.create("persistentvolumeclaims", {"metadata": {"name": "site-data"}, "spec": claim})
    site = Site(
        lab.site.api, lab.site.storage, api_origin=lab.site.api_origin, storage_origin=UNREACHABLE_STORAGE
    )
    site.ids = lab.site.ids
    ingestion = program("import os; assert os.path.ismount('/app/data')", PREDICT)
    return site.submit(lab.queues["tuned"], task(ingestion=ingestion))


@pytest.fixture(scope="module")
def repeated(lab):
    entry = lab.prepare()
    entry.row.queue_scoring = lambda: (entry.send_scoring(), entry.send_scoring(), entry.send_prediction())
    entry.send_prediction()
    entry.send_prediction()
    return entry


@pytest.fixture(scope="module")
def half_stored(lab):
    """What a bridge leaves that dies between its two writes: a Submission without its Secret."""
    entry = lab.prepare(task(ingestion=None), RESULT)
    arguments = json.dumps([[entry.run_args(scoring=False)]], default=str)
    run = message.parse({"task": message.TASK}, arguments.encode())
    name = manifests.name_for("main", run.address)
    lab.release.api.create("submissions", manifests.submission(name, "main", Queue(), run))
    return entry


pytestmark = pytest.mark.usefixtures("half_stored", "entries", "tuned", "repeated")


@pytest.mark.long
def test_unusable_messages_are_set_aside_and_reported_where_possible(lab):
    queue, no_image, bad_second = lab.queues["main"], lab.prepare(), lab.prepare(task(ingestion=None), RESULT)
    bad_second.row.queue_scoring = lambda: bad_second.send_scoring(program_data="ftp://host/file")
    queue.send_raw(b"\xff not JSON", task="compute_worker_run")
    queue.send({}, task="another_task")
    no_image.send_prediction(docker_image="")
    bad_second.send_prediction()

    for entry, cause in ((no_image, "docker_image"), (bad_second, "program_data")):
        assert lab.reported(entry).status == "Failed"
        assert cause in entry.row.details
    assert queue.counts("compute-worker.set-aside")[0] == 4
    assert lab.release.metrics("bridge")['codabench_queue_messages_set_aside_total{queue="main"}'] == 4
    assert len(lab.release.api.items("events", fields="reason=MessageSetAside")) == 4


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_competition_is_scored(lab, entries, kind):
    assert lab.scored(entries[kind]).history.count("Scoring") == 1


def test_logs_go_to_the_urls_of_their_program_and_stage(lab, entries):
    alone, together = entries["older own command"], entries["newer together"]
    lab.scored(alone)
    lab.scored(together)

    assert b"on my own" in alone.stored("prediction_stdout")
    assert b"predicting" in together.stored("scoring_ingestion_stdout")


def test_a_person_finds_it_by_queue_id_and_participant(lab, entries):
    entry = entries["older result"]
    labels = f"codabench.org/queue=main,codabench.org/id={entry.row.id},codabench.org/participant=77"

    assert f"main-{entry.row.id}-" in lab.release.kubectl("get", "submissions", "-l", labels)


def test_credentials_are_only_in_secrets_that_the_submission_owns(lab, entries):
    entry = entries["newer together"]
    lab.scored(entry)
    run = lab.run(entry)
    visible = lab.release.kubectl("get", "submissions,jobs,pods,events,configmaps", "-o", "json")
    visible += lab.release.service_logs()

    for credential in (
        str(entry.row.secret),
        entry.row.secret.hex,
        "Signature=",
        entry.queue.broker.password,
    ):
        assert credential not in visible
    owners = [secret["metadata"]["ownerReferences"][0]["name"] for secret in run.children("secrets")]
    assert len(owners) >= 2
    assert set(owners) == {run.name}


def test_a_queue_has_its_own_rewrite_rule_resources_and_data(lab, tuned):
    lab.scored(tuned)
    containers = lab.run(tuned).pod("ingestion")["spec"]["containers"]

    assert "345Mi" in [container["resources"]["limits"]["memory"] for container in containers]


def test_repeated_messages_change_nothing(lab, repeated):
    history = lab.scored(repeated).history
    stages = lab.run(repeated).status["stages"]

    assert (history.count("Scoring"), history.count("scores")) == (1, 1)
    assert len(lab.names(repeated)) == 1
    assert [stage["attempt"] for stage in stages.values()] == [1, 1]


def test_a_late_redelivery_replaces_a_submission_that_never_got_its_secret(lab, half_stored):
    lab.run(half_stored).reaches("Failed")
    half_stored.send_prediction()

    assert half_stored.wait_until_over().scores == [("accuracy", 1)]


def test_the_same_id_on_another_site_is_another_submission(lab, servers, entries):
    first = entries["older result"]
    with servers.site() as other_site:
        twin = other_site.submit(first.queue, task(ingestion=None), {"answer": "0"}, id=first.row.id)

        assert twin.wait_until_over().scores == [("accuracy", 0)]
    assert first.wait_until_over().scores == [("accuracy", 1)]
    assert len(lab.names(first)) == 2


def test_it_appears_in_both_worker_panels(lab, servers):
    queue = lab.queues["reviewed"]
    ((node, stats),) = queue.inspect("stats").items()
    mailbox = f"queues/{queue.vhost}/{node}.celery.pidbox"

    assert node.startswith("compute-worker@reviewed.")
    assert stats["pool"]["max-concurrency"] == 20
    assert queue.inspect("active_queues")[node][0]["name"] == "compute-worker"
    assert queue.inspect("reserved") == {node: []}
    assert eventually(lambda: servers.broker.manage("GET", mailbox).get("consumers")) == 1
    expected = {"connected": True, "error": None, "messages": 0, "consumers": 1, "takes_entries": True}
    assert lab.health()["reviewed"] == expected


def test_a_re_run_that_keeps_its_id_is_a_new_submission(lab):
    entry = lab.submit(task(ingestion=None, dialect="newer"), RESULT)
    entry.wait_until_over()

    entry.re_run()

    assert entry.wait_until_over().scores == [("accuracy", 1)]
    assert len(lab.names(entry)) == 2
    assert entry.row.history.count("scores") == 2
