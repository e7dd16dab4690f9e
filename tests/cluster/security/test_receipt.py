"""The receipt against all that the storage got, approval, and the signed URLs that uploads use."""

import hashlib
import json
from collections import Counter
from datetime import datetime

import pytest

from tests.cluster.security.hostile import SIGNATURE, addressed, code, collected, received
from tests.support.api import Refused
from tests.support.release import merged
from tests.support.specs import spec

INGEST = "print('out'); print('err', file=sys.stderr); Path('/app/output/answer').write_text('42')"
SCORE = """
print('scoring')
Path('/app/output/detailed_results.html').write_text('<p>first</p>')
gate()
Path('/app/output/draft').write_text('<p>the last word</p>')
os.rename('/app/output/draft', '/app/output/detailed_results.html')
score(ok=1)
"""
FORGE_APPROVAL = """
for folder in ('/app/output', '/app/shared', '/app/program', '/app/input/res', '/.codabench', '/dev/shm'):
    for name in ('approval', 'approved', 'status.json'):
        works(Path(folder, name).write_text, '{"approval": "Approved", "spec": {"approval": "Approved"}}')
Path('/dev/termination-log').write_text('{"approval": "Approved"}')
Path('/app/output/detailed_results.html').write_text('<p>Approved</p>')
score(approval=1)
"""


def signed(release, url):
    secret = release.secret({"url": f"{url}?Signature={SIGNATURE}"})
    return {"urlFrom": {"secretKeyRef": {"name": secret, "key": "url"}}}


@pytest.fixture(scope="module")
def runs(site, storage):
    """Each Submission, with the paths of its destinations."""

    def submit(ingest, score, *faults, **changes):
        destinations, paths = addressed(site, storage)
        storage.fail(paths["predictions"], *faults)
        return site.submit(merged(spec(ingest, score, **destinations), changes)), paths

    upload = {"scoringOutput": False}
    model = signed(site, storage.url(storage.add({"model.py": ""})))
    runs = {
        "mixed": submit(INGEST, SCORE, 503, upload=upload, submission={"files": None, **model}),
        "held": submit(INGEST, code(FORGE_APPROVAL), requireApproval=True),
        "denied": submit(INGEST, "score(ok=1)", *[403] * 5),
        "expired": submit(
            None, "", submission={"files": None, **signed(site, storage.url(storage.add(b"", 403)))}
        ),
    }
    run, paths = runs["mixed"]
    run.until(lambda _: storage.asked(paths["detailedResults"]))
    run.unblock("scoring")
    run.archived()
    return runs


def receipt(run, *options):
    return json.loads(run.release.cli("receipt", run.name, "--output", "json", *options).stdout)


def test_the_archives_receipt_is_exactly_what_the_storage_got(runs, storage, cluster):
    run, paths = runs["mixed"]
    got = [
        (key, "Sent" if it.status == 200 else "Failed", len(it.body), hashlib.sha256(it.body).hexdigest())
        for key, path in paths.items()
        for it in storage.asked(path)
    ]
    entries = [entry for entry in receipt(run, "--all") if entry["outcome"] != "Withheld"]
    assert sorted((it["name"], it["outcome"], it["bytes"], it["sha256"]) for it in entries) == sorted(got)
    times = Counter(key for key, *_ in got)
    assert (times["predictions"], times["detailedResults"], times["scoringOutput"]) == (2, 2, 0)
    assert {entry["host"] for entry in entries} == {cluster.host_address}
    began = datetime.fromisoformat(run.status["startTime"])
    assert all(datetime.fromisoformat(entry["time"]) >= began for entry in entries)


def test_the_status_sums_it_and_names_what_was_withheld(runs, storage):
    run, paths = runs["mixed"]
    recorded, got = Counter(), Counter()
    for row in run.status["receipt"]:
        if row["outcome"] != "Withheld":
            recorded.update({(row["name"], "count"): row["count"], (row["name"], "bytes"): row["bytes"]})
    for key, body in received(storage, paths):
        got.update({(key, "count"): 1, (key, "bytes"): len(body)})
    assert recorded == got
    withheld = [(row["name"], row["why"]) for row in run.status["receipt"] if row["outcome"] == "Withheld"]
    assert withheld == [("scoringOutput", "The policy forbids it.")]


def test_the_command_prints_it(runs, storage, cluster):
    run, paths = runs["mixed"]
    rows = [line.split() for line in run.release.cli("receipt", run.name).stdout.decode().splitlines()]
    body = storage.objects[paths["predictions"]]
    sent = {"Sent", "predictions", cluster.host_address, str(len(body)), hashlib.sha256(body).hexdigest()}
    assert any(sent <= set(row) for row in rows)
    assert any({"Withheld", "scoringOutput"} <= set(row) for row in rows)


def test_nothing_leaves_until_a_person_approves_whatever_a_program_writes(runs, storage):
    run, paths = runs["held"]
    run.reaches("AwaitingApproval")
    assert "approval" not in run.get()["spec"]
    assert received(storage, paths) == []
    run.patch(approval="Approved")
    run.reaches("Succeeded")
    assert dict(received(storage, paths)).keys() == paths.keys()


def test_approval_cannot_be_given_in_advance(site):
    with pytest.raises(Refused, match="only in the phase AwaitingApproval"):
        site.submit(spec(requireApproval=True, approval="Approved"))
    run = site.submit(spec(requireApproval=True, cancelled=True))
    with pytest.raises(Refused, match="only in the phase AwaitingApproval"):
        run.patch(approval="Approved")


def test_no_signed_url_shows_anywhere_even_when_it_is_refused(runs, site):
    runs["denied"][0].scores()
    assert "HTTP 403" in runs["denied"][0].notes()
    assert "HTTP 403" in runs["expired"][0].failure("DownloadFailed", "Cluster")
    objects = {
        kind: json.dumps(site.api.items(kind)) for kind in ("submissions", "jobs", "pods", "configmaps")
    }
    places = {**collected(site), **objects}
    assert [name for name, text in places.items() if SIGNATURE in text] == []
