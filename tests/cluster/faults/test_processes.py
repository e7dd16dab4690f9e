"""Our own processes die, are upgraded or doubled. Programs go on, run once, and lose no log."""

import pytest

from tests.support.specs import spec
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

PAUSES = "print('before'); gate(); print('after')"


@pytest.fixture(scope="module")
def own(install_for_module):
    return install_for_module({"cache": {"enabled": False}})


def assert_undisturbed(run):
    assert run.scores() == {"ok": 1}
    status = run.status
    assert [stage["attempt"] for stage in status["stages"].values()] == [1, 1]
    assert run.log("ingestion") == b"before\nafter\n"


def program_ended(run):
    statuses = run.pod("ingestion")["status"]["containerStatuses"]
    return any("terminated" in it["state"] for it in statuses if it["name"] == "ingestion")


@pytest.mark.parametrize("component", ["controller", "gateway"])
def test_a_program_ends_while_a_service_is_away(own, component):
    run = own.submit(spec(PAUSES))
    run.running("ingestion")
    own.scale(component, 0)
    run.unblock("ingestion")
    eventually(lambda: program_ended(run))
    own.scale(component, 1)
    assert_undisturbed(run)


def test_services_are_killed_while_submissions_are_at_every_step(own, storage):
    runs = []
    for component in ("controller", "gateway", "controller"):
        destinations, paths = storage.destinations(own, "ingestion.stdout")
        code = spec("print('before'); print('after')", ingestion={"destinationsFrom": destinations})
        runs.append((own.submit(code), paths["ingestion.stdout"]))
        own.wait_until_ready()
        runs[-1][0].until(lambda status: status.get("node"))
        own.kill(component)
    for run, uploaded in runs:
        assert_undisturbed(run)
        assert storage.objects[uploaded] == b"before\nafter\n"


def test_an_upgrade_in_mid_run(own):
    run = own.submit(spec(PAUSES))
    run.running("ingestion")
    before = own.pod("gateway")["metadata"]["uid"]
    own.install({"limits": {"retries": 2}})
    assert own.pod("gateway")["metadata"]["uid"] != before
    run.unblock("ingestion")
    assert_undisturbed(run)


def test_two_controllers_do_no_harm(own):
    own.scale("controller", 2)
    runs = [own.submit(spec("print('before'); print('after')")) for _ in range(3)]
    for run in runs:
        assert_undisturbed(run)
        assert [len(run.children(kind)) for kind in ("jobs", "pods", "persistentvolumeclaims")] == [2, 2, 1]
    own.scale("controller", 1)


def test_logs_that_a_cancelled_runner_could_not_ship_are_saved_later(own):
    run = own.submit(spec(PAUSES + "; forever()"))
    run.running("ingestion")
    own.scale("gateway", 0)
    run.unblock("ingestion")
    eventually(lambda: "after" in run.pod_log("ingestion"))
    run.patch(cancelled=True)
    eventually(lambda: not run.children("pods", "ingestion"))
    assert run.children("persistentvolumeclaims")
    own.scale("gateway", 1)
    eventually(lambda: not run.children("persistentvolumeclaims"), own.describe)
    assert run.log("ingestion") == b"before\nafter\n"
