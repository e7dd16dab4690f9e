"""The archive's promises: one writer, and room for the logs of each run that it lets start."""

import pytest

from codabench_operator.api.submission import Submission
from codabench_operator.config.sections import ArchiveSettings
from codabench_operator.gateway.archive.room import Room
from codabench_operator.gateway.archive.volume import Archive, InUse, NoRoom
from tests.unit.gateway.reconciling import TIME, scored, stage, status

MIB = 1 << 20
SITE = {
    "archive": {"size": "32Mi", "outputQuota": "32Mi"},
    "limits": {"logSize": "1536Ki"},
}  # A run takes 7 MiB.


def run(state=None):
    metadata = {"name": "run", "namespace": "lab", "uid": "uid", "creationTimestamp": TIME}
    state = state or status("Pending", stage("ingestion", "Starting", result=None))
    return Submission.model_validate({"metadata": metadata, "spec": {"image": "image"}, "status": state})


def test_a_second_gateway_touches_nothing_until_the_first_has_ended(tmp_path):
    first = Archive(tmp_path, ArchiveSettings())
    (arriving := first.temp_path()).write_text("half of an output")
    with pytest.raises(InUse):
        Archive(tmp_path, ArchiveSettings())
    assert arriving.exists()
    first.close()
    Archive(tmp_path, ArchiveSettings()).close()


def test_runs_start_while_there_is_room_and_the_next_when_one_has_ended(start):
    context = start(SITE)
    room = Room(context.archive, context.settings)
    assert [room.update(name, run()) for name in "abcde"] == ["Reserved"] * 4 + ["Lacking"]
    assert room.update("a", run(scored())) is None
    assert room.update("e", run()) == "Reserved"


async def test_an_output_cannot_take_the_room_of_a_log_nor_a_log_that_of_the_records(start):
    context = start(SITE)
    archive = context.archive
    Room(archive, context.settings).update("a", run())
    archive.check_quota(23 * MIB)
    with pytest.raises(NoRoom):
        archive.check_quota(24 * MIB)
    assert await archive.append(archive.root / "log", 0, bytes(30 * MIB)) == 30 * MIB
    with pytest.raises(NoRoom):
        await archive.append(archive.root / "log", 30 * MIB, b"x")
    assert archive.free == 2 * MIB


def test_a_new_gateway_honours_a_reservation_even_if_the_room_has_gone(start):
    context = start(SITE)
    context.archive.used = context.archive.size
    started = run()
    started.status.gateway.room = "Reserved"
    assert Room(context.archive, context.settings).update("a", started) == "Reserved"


def test_a_run_that_waits_for_a_turn_holds_no_room(start):
    context = start(SITE)
    waiting = run(
        status("AwaitingScoring", stage("ingestion"), reason="Queued", gateway={"room": "Reserved"})
    )
    assert Room(context.archive, context.settings).update("a", waiting) is None
    assert context.archive.promised == 0
