"""The object store and the archive misbehave."""

import hashlib
import io
import random
import zipfile

import pytest

from tests.support.specs import spec, zip_bytes
from tests.support.volumes import on_volume
from tests.support.waiting import eventually

BLOB = random.Random(1).randbytes(1 << 20)
ZIP = zip_bytes({"blob": BLOB})
CHECKS_BLOB = f"import hashlib; score(whole=hashlib.sha256(Path('/app/input/res/blob').read_bytes()).hexdigest() == '{hashlib.sha256(BLOB).hexdigest()}')"  # noqa: E501
PREDICTS = "print('said'); Path('/app/output/p.txt').write_text('7')"


@pytest.fixture(scope="module")
def impatient(install_for_module):
    return install_for_module({"timeouts": {"download": 3, "outage": 3}, "cache": {"enabled": False}})


@pytest.fixture(scope="module")
def stalled(release, storage):
    """Started early, since a stall is given 20 s."""
    storage.only_downloads.add(path := storage.add(ZIP, "stall"))
    return release.submit(spec(None, CHECKS_BLOB, submission={"url": storage.url(path)})), path


@pytest.mark.long
def test_a_download_resumes_after_each_kind_of_fault(release, storage, stalled):
    storage.only_downloads.add(path := storage.add(ZIP, 503, "reset", "truncate", 500, "truncate"))
    source = {"url": storage.url(path), "sha256": hashlib.sha256(ZIP).hexdigest()}
    assert release.submit(spec(None, CHECKS_BLOB, submission=source)).scores() == {"whole": 1}
    assert storage.asked(path)[-1].status == 206
    assert sum(request.sent for request in storage.asked(path)) < 1.5 * len(ZIP)


@pytest.mark.long
@pytest.mark.parametrize(
    ("faults", "more", "fault", "words"),
    [
        ([403], {}, "Cluster", "may have expired"),
        ([404], {}, "Organizer", "HTTP 404"),
        ([], {"sha256": "0" * 64}, "Organizer", "checksum"),
    ],
)
def test_a_download_that_cannot_work_says_why(impatient, storage, faults, more, fault, words):
    run = impatient.submit(spec(None, submission=storage.source(ZIP, *faults, **more)))
    message = run.failure("DownloadFailed", fault)
    assert words in message
    assert "the submission" in message


@pytest.mark.long
def test_a_store_that_stays_down_fails_the_run_in_the_end(impatient, storage):
    run = impatient.submit(spec(None, submission=storage.source(ZIP, *[503] * 999)))
    assert "HTTP 503" in run.failure("DownloadFailed", "Cluster")
    assert run.status["stages"]["scoring"]["attempt"] == 1


@pytest.mark.long
def test_a_missing_secret_is_named(impatient):
    source = {"urlFrom": {"secretKeyRef": {"name": "absent", "key": "url"}}}
    assert "Secret absent" in impatient.submit(spec(None, submission=source)).finished()["message"]


@pytest.mark.long
def test_results_wait_for_a_storage_that_is_down_and_are_not_computed_again(release, storage):
    destinations, paths = storage.destinations(release, "predictions", "ingestion.stdout")
    storage.fail(paths["predictions"], "reset", *[500] * 99)
    storage.fail(paths["ingestion.stdout"], 503)
    run = release.submit(spec(PREDICTS, ingestion={"destinationsFrom": destinations}))
    assert run.until(lambda status: status.get("reason") == "Uploading" and status.get("scores"))
    storage.clear_faults(paths["predictions"])
    assert run.scores() == {"ok": 1}
    assert zipfile.ZipFile(io.BytesIO(storage.objects[paths["predictions"]])).read("p.txt") == b"7"
    assert storage.objects[paths["ingestion.stdout"]] == b"said\n"
    assert run.status["stages"]["ingestion"]["attempt"] == 1


def test_a_refused_upload_is_a_note_on_the_scores_and_loses_nothing(release, storage):
    destinations, paths = storage.destinations(release, "predictions", "ingestion.stdout")
    storage.fail(paths["predictions"], *[(400, "EntityTooLarge")] * 9)
    storage.fail(paths["ingestion.stdout"], *[403] * 9)
    run = release.submit(spec(PREDICTS, ingestion={"destinationsFrom": destinations}))
    assert run.scores() == {"ok": 1}
    for words in ("Could not upload predictions", "5 GB", "Could not upload ingestion.stdout"):
        assert words in run.notes()
    gateway = release.pod("gateway")["metadata"]["name"]
    kept = f"/archive/{run.archived()['archivePath']}/outputs/predictions.zip"
    release.kubectl("exec", gateway, "--", "test", "-s", kept)


def test_a_refused_upload_fails_a_run_that_has_no_scorer(release, storage):
    destinations, paths = storage.destinations(release, "predictions")
    storage.fail(paths["predictions"], *[403] * 9)
    run = release.submit(spec(None, None, ingestion={"destinationsFrom": destinations}))
    assert "predictions" in run.failure("UploadFailed", "Cluster")


def test_uploads_follow_redirects_and_outlast_a_request_timeout(release, storage):
    destinations, paths = storage.destinations(release, "predictions", "ingestion.stdout")
    moved = {key: storage.add(None) for key in paths}
    storage.fail(paths["predictions"], *[(307, storage.url(moved["predictions"]))] * 9)
    storage.fail(
        paths["ingestion.stdout"], (400, "RequestTimeout"), (308, storage.url(moved["ingestion.stdout"]))
    )
    run = release.submit(spec(PREDICTS, ingestion={"destinationsFrom": destinations}))
    assert (run.scores(), run.notes()) == ({"ok": 1}, "")
    assert zipfile.ZipFile(io.BytesIO(storage.objects[moved["predictions"]])).read("p.txt") == b"7"
    assert storage.objects[moved["ingestion.stdout"]] == b"said\n"


@pytest.mark.long
def test_a_stalled_download_resumes(storage, stalled):
    run, path = stalled
    assert run.scores() == {"whole": 1}
    assert [request.status for request in storage.asked(path)] == [200, 206]


@pytest.mark.long
def test_a_full_archive_loses_nothing_and_lets_no_further_run_start(install, storage):
    values = {"archive": {"size": "2Mi", "outputQuota": "100Ki"}, "cleanup": {"afterSeconds": 0}}
    release = install({**values, "cache": {"enabled": False}})
    large = "Path('/app/output/p').write_bytes(os.urandom(2 << 20))"
    destinations, paths = storage.destinations(release, "predictions")
    uploaded = release.submit(spec(large, ingestion={"destinationsFrom": destinations}))
    assert uploaded.scores() == {"ok": 1}
    assert len(storage.objects[paths["predictions"]]) > 2 << 20
    assert uploaded.notes() == ""

    runs = {"outputs": release.submit(spec(large)), "logs": release.submit(spec("print('x' * 3_000_000)"))}
    for what, run in runs.items():
        assert run.scores() == {"ok": 1}
        status = run.until(lambda status: status["workspace"]["state"] == "Kept", may_end=True)
        assert what in status["workspace"]["message"]
        assert run.children("persistentvolumeclaims")
    eventually(lambda: release.api.items("events", fields="reason=ArchiveFilling"))
    on_volume(release, "codabench-archive", "sh", "-c", 'head -c 600000 /dev/zero > "$0/audit/other"')
    release.kill("gateway")  # The next one measures the volume.
    release.wait_until_ready()
    eventually(lambda: release.metrics("gateway").get("codabench_archive_free_bytes", 1e9) < 512 << 10)
    waiting = release.submit(spec(None))
    waiting.waits("ArchiveFull")
    assert waiting.children("jobs") == []

    # The volume itself is large enough: only the size that the chart asked for held the gateway back.
    release.install({"archive": {"existingClaim": "codabench-archive", "outputQuota": "1Gi"}})
    assert waiting.scores() == {"ok": 1}
    eventually(lambda: not any(run.children("persistentvolumeclaims") for run in runs.values()))
    assert len(runs["logs"].log("ingestion")) == 3_000_001


@pytest.mark.long
def test_only_a_retention_prunes_the_archive_and_never_a_live_submission(install):
    release = install({"archive": {"retentionDays": 2 / 86400}, "cache": {"enabled": False}})
    live, gone = (release.submit(spec(None, "print('judged'); score(ok=1)")) for _ in range(2))
    live.archived()
    gone.archived()
    release.kubectl("delete", "submission", gone.name)
    eventually(lambda: release.cli("logs", gone.name, check=False).returncode)
    assert live.log("scoring") == b"judged\n"
