"""What the gateway uploads, withholds and records for each state of a Submission."""

import asyncio
import hashlib
from datetime import UTC, datetime, timedelta

import pytest

from codabench_operator.admin_api.audit import Record, Sending
from codabench_operator.api.base import now
from codabench_operator.gateway.outputs.preview import preview
from codabench_operator.gateway.remote.transfer_errors import TransferError
from codabench_operator.messages.footer import HEADING
from tests.unit.gateway.reconciling import ALL_FILES, INGESTION_FILES, Scene, scored, stage, status
from tests.unit.tables import table

OUTPUTS = ["detailedResults", "predictions", "scoringOutput"]
LOGS = sorted(set(ALL_FILES) - set(OUTPUTS))
FAILURE = {"failure": {"reason": "TimeLimitExceeded", "message": "Too slow."}}
FAILED = {"reason": "ScoringFailed", "message": "It exited with code 1.", "workspace": "Saved"}
UNADDRESSED = {"ingestion": {"program": {"files": {}}}, "scoring": {"program": {"files": {}}}}


def ingested():
    return status("Ingesting", stage("ingestion"))


@table(
    ("state", "uploaded"),
    {
        "queued": (status("Pending"), []),
        "ingestion runs": (status("Ingesting", stage("ingestion", "Running", result=None)), []),
        "a clean result, before the kubelet's word": (
            status("Ingesting", stage("ingestion", "Running")),
            INGESTION_FILES,
        ),
        "a failure that may yet be tried again": (
            status("Ingesting", stage("ingestion", "Running", result=FAILURE)),
            [],
        ),
        "a failure that stands": (status("Ingesting", stage("ingestion", result=FAILURE)), INGESTION_FILES),
        "an attempt that is replaced": (status("Ingesting", stage("ingestion", superseded=True)), []),
        "a report on an earlier attempt": (
            status("Ingesting", stage("ingestion", "Starting", attempt=2)),
            [],
        ),
        "the scorer runs": (
            status("Scoring", stage("ingestion"), stage("scoring", "Running", result=None)),
            INGESTION_FILES,
        ),
        "the scorer has ended": (scored("Scoring"), ALL_FILES),
        "cancelled, with logs still to come": (
            status("Cancelled", stage("ingestion", result=None, logs_saved=False)),
            [],
        ),
        "cancelled, with its logs saved": (
            status("Cancelled", stage("ingestion", result=None)),
            INGESTION_FILES,
        ),
    },
)
async def test_a_stages_files_are_uploaded_once_when_they_are_final(tmp_path, state, uploaded):
    scene = Scene(tmp_path, state)
    await scene.reconcile()
    scene.restart()
    await scene.reconcile()
    assert sorted(scene.storage.requests) == sorted(await scene.receipt("Sent")) == uploaded
    files = {name: body.partition(f"\n{HEADING}".encode())[0] for name, body in scene.storage.files.items()}
    assert files == {name: name.encode() for name in uploaded}
    assert scene.recorded["phase"] == state["phase"]
    assert not scene.status.gateway.archived


@table(
    ("site", "spec", "withheld", "why"),
    {
        "nothing is forbidden": ({}, {}, [], ""),
        "no logs": ({}, {"upload": {"logs": False}}, [*LOGS, "podLog"], "The policy forbids it."),
        "no predictions": ({}, {"upload": {"predictions": False}}, ["predictions"], "The policy forbids it."),
        "no pod log": ({}, {"mirrorLogs": False}, ["podLog"], "The policy forbids it."),
        "confidential": ({}, {"confidential": True}, [*ALL_FILES, "podLog"], "The policy forbids it."),
        "a confidential site": (
            {"policy": {"confidential": True}},
            {},
            [*ALL_FILES, "podLog"],
            "The policy forbids it.",
        ),
        "rejected": (
            {},
            {"requireApproval": True, "approval": "Rejected"},
            ALL_FILES,
            "It was not approved.",
        ),
        "no destinations": ({}, UNADDRESSED, ALL_FILES, "It has no destination."),
    },
)
async def test_at_the_end_each_file_was_sent_or_is_kept_with_a_reason(tmp_path, site, spec, withheld, why):
    scene = Scene(tmp_path, scored(workspace="Saved"), site, **spec)
    await scene.reconcile()
    held_pod_log = {"podLog": "The policy forbids it."} if spec.get("requireApproval") else {}
    assert await scene.receipt("Withheld") == dict.fromkeys(withheld, why) | held_pod_log
    assert sorted(scene.storage.requests) == [name for name in ALL_FILES if name not in withheld]
    kept = sorted(path.read_text() for path in scene.folder.glob("*/*"))
    assert kept == [name for name in ALL_FILES if name in LOGS or name in withheld]
    assert scene.recorded["gateway"]["archived"]


@pytest.mark.parametrize(
    ("workspace", "archived"), [("InUse", False), ("Saving", False), ("Saved", True), ("Kept", True)]
)
async def test_a_submission_is_archived_once_nothing_more_comes_from_its_workspace(
    tmp_path, workspace, archived
):
    scene = Scene(tmp_path, scored(workspace=workspace))
    await scene.reconcile()
    assert scene.status.gateway.archived is archived


async def test_nothing_leaves_before_the_approval_and_everything_after_it(tmp_path):
    scene = Scene(tmp_path, scored("AwaitingApproval"), requireApproval=True)
    await scene.reconcile()
    assert (scene.storage.requests, scene.status.gateway.deliveries, await scene.receipt("Withheld")) == (
        [],
        {},
        {},
    )
    scene.change(spec={"approval": "Approved"})
    await scene.reconcile()
    assert sorted(scene.storage.requests) == ALL_FILES


@table(
    ("review", "expected"),
    {"with a review": (True, datetime(2030, 1, 1, tzinfo=UTC)), "without one": (False, None)},
)
async def test_a_reviewer_is_told_when_the_first_url_expires(tmp_path, review, expected):
    scene = Scene(tmp_path, scored("Scoring"), requireApproval=review)
    scene.storage.urls["predictions"] += "?sig=a&se=2030-01-02T00:00:00Z"
    scene.storage.urls["scoringOutput"] += "?sig=a&se=2030-01-01T00:00:00Z"
    await scene.reconcile()
    assert scene.status.gateway.urls_expire_time == expected


@table(
    ("error", "failing_hours", "again"),
    {
        "an error that may pass": (TransferError("HTTP 503", transient=True), 0, True),
        "it has lasted for five hours": (TransferError("HTTP 503", transient=True), 5, True),
        "it has outlasted timeouts.upload": (TransferError("HTTP 503", transient=True), 7, False),
        "the server names a pause": (TransferError("HTTP 429", transient=True, retry_after=7200), 0, True),
        "that would outlast it": (TransferError("HTTP 429", transient=True, retry_after=7200), 5, False),
        "an error that will not pass": (TransferError("HTTP 403"), 0, False),
    },
)
async def test_a_failed_upload_is_tried_again_or_given_up_and_its_file_is_kept(
    tmp_path, error, failing_hours, again
):
    scene = Scene(tmp_path, ingested())
    scene.storage.errors["predictions"] = error
    # The first failure is on the receipt, where an earlier gateway left it.
    since = now() - timedelta(hours=failing_hours)
    first = Sending(output="predictions", name="predictions", stage="ingestion", outcome="Failed", time=since)
    await scene.context.journal.append(Record.of_sending(scene.store.get("run"), first, since))

    delay = await scene.reconcile()

    delivery = scene.status.delivery("ingestion")
    assert (delivery is None) is again
    assert delay is not None or not again
    assert again or delivery.error == f"Could not upload predictions: {error}"
    assert sorted(scene.storage.files) == ["ingestion.stderr", "ingestion.stdout"]
    assert (scene.folder / "outputs/predictions.zip").exists()


async def test_only_the_failed_upload_is_repeated_and_only_after_its_pause(tmp_path):
    scene = Scene(tmp_path, scored(workspace="Saved"))
    scene.storage.errors["predictions"] = TransferError("HTTP 429", transient=True, retry_after=3600)
    await scene.reconcile()
    scene.storage.errors.clear()
    assert await scene.reconcile() is not None
    assert sorted(scene.storage.requests) == ALL_FILES
    assert not scene.status.gateway.archived

    scene.restart()
    await scene.reconcile()
    assert scene.storage.requests[len(ALL_FILES) :] == ["predictions"]
    assert scene.status.delivery("ingestion").error is None
    assert scene.status.gateway.archived


async def test_a_missing_secret_is_named_in_the_delivery(tmp_path):
    scene = Scene(tmp_path, ingested())
    scene.storage.urls = None
    await scene.reconcile()
    assert "the Secret urls does not exist" in scene.status.delivery("ingestion").error


@table(
    ("state", "spec", "log", "words"),
    {
        "a plain success": (
            scored(workspace="Saved"),
            {},
            "scoring.stderr",
            "Measured for scoring: seconds=",
        ),
        "a note": (
            scored(notes=[{"message": "Mind.", "detail": "This."}]),
            {},
            "scoring.stderr",
            "Mind. This.",
        ),
        "scoring failed": (scored("Failed", **FAILED), {}, "scoring.stderr", FAILED["message"]),
        "it never reached scoring": (
            status("Failed", stage("ingestion"), **FAILED),
            {},
            "ingestion.stderr",
            FAILED["message"],
        ),
        "it never ran": (status("Failed", **FAILED), {}, "ingestion.stderr", FAILED["message"]),
        "logs may not leave": (scored("Failed", **FAILED), {"upload": {"logs": False}}, None, None),
    },
)
async def test_the_footer_goes_on_the_last_uploaded_stderr_and_never_in_the_archive(
    tmp_path, state, spec, log, words
):
    scene = Scene(tmp_path, state, **spec)
    await scene.reconcile()
    footers = {name: body.decode().partition(HEADING)[2] for name, body in scene.storage.files.items()}
    assert {name: words in text for name, text in footers.items() if text} == ({log: True} if log else {})
    assert not any(HEADING in path.read_text() for path in scene.folder.glob("*/*"))


async def test_the_stderr_of_a_plain_success_is_uploaded_once(tmp_path):
    scene = Scene(tmp_path, scored("Scoring"))
    await scene.reconcile()
    scene.change(status=scored())
    await scene.reconcile()
    assert sorted(scene.storage.requests) == ALL_FILES


async def test_a_stderr_that_left_before_the_end_is_uploaded_once_more_with_its_footer(tmp_path):
    scene = Scene(tmp_path, scored("Scoring"))
    await scene.reconcile()
    scene.change(status=scored("Failed", **FAILED))
    await scene.reconcile()
    assert scene.storage.requests[len(ALL_FILES) :] == ["scoring.stderr"]
    assert scene.storage.files["scoring.stderr"].startswith(f"scoring.stderr\n{HEADING}".encode())


async def test_a_log_of_which_the_archive_has_only_the_start_says_so_and_is_not_called_sent(tmp_path):
    scene = Scene(tmp_path, status("Cancelled", stage("ingestion", logs_saved=False), workspace="Kept"))
    await scene.reconcile()
    assert scene.storage.files["ingestion.stdout"].startswith(b"ingestion.stdout\n[... the rest")
    assert "only its start" in scene.status.delivery("ingestion").error
    assert "ingestion.stdout" in await scene.receipt("Failed")


@table(
    ("change", "later_uploads"),
    {
        "cancelled": ({"spec": {"cancelled": True}}, ["scoring.stderr", "scoring.stdout"]),
        "erased": ({"metadata": {"annotations": {"codabench.org/erased": "true"}}}, []),
        "made confidential": ({"spec": {"confidential": True}}, []),
    },
)
async def test_an_upload_is_broken_off_and_only_a_cancelled_runs_logs_follow(tmp_path, change, later_uploads):
    scene = Scene(tmp_path, ingested())
    began = scene.storage.stalls["predictions"] = asyncio.Event()
    reconciling = asyncio.create_task(scene.reconcile_once())
    await began.wait()

    scene.change(**change)
    await scene.context.transfers.stop("run")
    await reconciling

    assert "broken off" in (await scene.receipt("Failed"))["predictions"]
    scene.storage.requests.clear()
    for name in ("scoring-1/scoring.stdout", "scoring-1/scoring.stderr", "outputs/scoring-output.zip"):
        (scene.folder / name).parent.mkdir(exist_ok=True)
        (scene.folder / name).write_text(name)
    scene.change(status=scored("Cancelled", workspace="Saved"))
    scene.restart()
    await scene.reconcile()
    assert sorted(name for name in scene.storage.requests if "ingestion" not in name) == later_uploads
    assert scene.status.gateway.archived


async def test_an_upload_is_on_disk_before_it_begins(tmp_path):
    scene = Scene(tmp_path, ingested())
    began = scene.storage.stalls["predictions"] = asyncio.Event()
    reconciling = asyncio.create_task(scene.reconcile_once())
    await began.wait()
    (file,) = scene.archive.root.glob("audit/*/*.jsonl")
    assert '"name":"predictions"' in file.read_text()
    scene.store.remove("run")
    await asyncio.wait([reconciling])


async def test_nothing_is_uploaded_that_cannot_be_recorded(tmp_path):
    scene = Scene(tmp_path, ingested())
    (scene.archive.root / "audit" / scene.context.journal.chain.name).write_text("in the folder's place")
    with pytest.raises(FileExistsError):
        await scene.reconcile()
    assert scene.storage.requests == []


async def test_a_retry_does_not_read_the_output_again_for_its_digest(tmp_path, monkeypatch):
    scene, reads, file_digest = Scene(tmp_path, ingested()), [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *given: reads.append(given) or file_digest(*given))
    scene.storage.errors["predictions"] = TransferError("HTTP 503", transient=True)
    for _ in range(3):
        scene.restart()
        await scene.reconcile()
    assert scene.storage.requests.count("predictions") >= 3
    assert len(reads) == 1


@table(
    ("state", "phase"),
    {"while it ran": (status("Ingesting"), "Cancelled"), "after its end": (status("Succeeded"), "Succeeded")},
)
async def test_a_deleted_submission_is_recorded_with_an_ending(tmp_path, state, phase):
    scene = Scene(tmp_path, state)
    scene.store.remove("run")
    assert (await scene.reconcile(), scene.recorded["phase"]) == (None, phase)


async def test_a_submission_is_left_alone_until_the_controller_has_seen_it(tmp_path):
    scene = Scene(tmp_path, {})
    body = scene.store.get("run").dump()
    del body["status"]
    scene.store.put(body | {"metadata": body["metadata"] | {"resourceVersion": "2"}})
    assert (await scene.reconcile(), scene.archive.runs("run")) == (None, [])


@table(
    ("change", "recorded"),
    {
        "a new reason": ({}, False),
        "a new phase": ({"phase": "AwaitingScoring"}, True),
        "a new attempt": ({"stages": {"ingestion": {"attempt": 2}}}, True),
    },
)
async def test_before_the_end_only_a_new_phase_or_attempt_is_recorded(tmp_path, change, recorded):
    scene = Scene(tmp_path, status("Ingesting", stage("ingestion", "Running", result=None)))
    await scene.reconcile()
    scene.change(status={"reason": "Later", **change})
    await scene.reconcile()
    assert (scene.recorded.get("reason") == "Later") is recorded


async def test_a_submission_that_cannot_be_recorded_is_uploaded_and_not_called_archived(tmp_path):
    scene = Scene(tmp_path, scored(workspace="Saved"))
    (obstacle := scene.folder / "submission.json").mkdir()
    assert await scene.reconcile() > 0
    assert sorted(scene.storage.files) == ALL_FILES
    assert not scene.status.gateway.archived
    obstacle.rmdir()
    assert await scene.reconcile() is None
    assert scene.status.gateway.archived


async def test_an_approval_sends_exactly_what_its_preview_showed(tmp_path):
    noted = scored("AwaitingApproval", notes=[{"message": "A note.", "detail": "A quote."}])
    scene = Scene(tmp_path, noted, requireApproval=True, upload={"predictions": False})
    await scene.reconcile()
    shown = await preview(scene.context, scene.store.get("run"))
    assert (scene.storage.files, [it.name for it in shown.stays]) == ({}, ["predictions"])

    scene.change(spec={"approval": "Approved", "review": {"reviewer": "reviewer-1", "comment": "Fine."}})
    await scene.reconcile()
    scene.change(status={"phase": "Succeeded"})
    scene.restart()
    await scene.reconcile()

    sent = {name: hashlib.sha256(content).hexdigest() for name, content in scene.storage.files.items()}
    assert {it.name: it.sha256 for it in shown.leaves} == sent
    assert "A quote." in shown.footer
    (file,) = scene.archive.root.glob("audit/*/*.jsonl")
    assert file.read_text().count('"comment":"Fine."') == 1
