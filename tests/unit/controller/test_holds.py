"""How runs wait for room in the archive, and for a store that is down."""

from codabench_operator.api.reports import Outage
from tests.unit.controller.builders import EXITED, Scene

DOWN = Outage(message="store.test answered HTTP 503.")
GAVE_UP = {"failure": {"reason": "DownloadFailed", "message": "No.", "fault": "Cluster", "passing": True}}


def test_no_job_is_made_until_the_archive_has_reserved_room():
    scene = Scene()
    for room, reason in ((None, "Starting"), ("Lacking", "ArchiveFull")):
        scene.status.gateway.room = room
        assert scene.step(60).reason == reason
        assert scene.decision.create is None
    scene.status.gateway.room = "Reserved"
    assert scene.after().decision.create == "ingestion"


def test_a_run_does_not_start_into_an_outage_and_fails_if_that_never_ends():
    scene = Scene()
    scene.status.gateway.outage = DOWN.model_copy()
    status = scene.step()
    assert status.reason == "StoreUnavailable"
    assert status.start_time is None
    assert scene.decision.wants_turn is None

    status = scene.run_out_the_clock()
    assert status.reason == "DownloadFailed"
    assert "HTTP 503" in status.message


def test_a_run_that_has_its_turn_gives_it_back_and_gets_no_job():
    scene = Scene().after()
    scene.status.gateway.outage = DOWN.model_copy()
    assert scene.step().reason == "StoreUnavailable"
    assert scene.status.stages["ingestion"].state == "Ended"
    assert scene.decision.create is None


def test_an_attempt_that_an_outage_ended_costs_no_retry():
    scene = Scene({"limits": {"retries": 0}}).pod(EXITED, EXITED, finished=True).report(result=GAVE_UP)
    scene.status.gateway.outage = DOWN.model_copy()
    assert scene.step().reason == "StoreUnavailable"

    scene.status.gateway.outage.end_time = scene.seen.now
    status = scene.step()

    assert status.stages["ingestion"].attempt == 2
    assert status.retries == []


def test_a_download_that_fails_while_the_store_answers_costs_a_retry():
    scene = Scene().pod(EXITED, EXITED, finished=True).report(result=GAVE_UP)
    assert [retry.reason for retry in scene.step().retries] == ["DownloadFailed"]
