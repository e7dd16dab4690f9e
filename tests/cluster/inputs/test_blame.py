"""Real programs that fail, and what the run's message and `check` then say."""

import json
import shutil

import pytest

from tests.support.outcomes import assert_failed
from tests.support.release import ROOT
from tests.support.specs import spec, time_limit

LOADS = "import sys; sys.path.append('/app/ingested_program'); import model"
READS = "open('/app/input/res/private.txt')"
CASES = {
    "model": (
        spec(LOADS, READS, submission={"files": {"model.py": "import private"}}),
        "IngestionFailed",
        "Participant",
        "No module named 'private'",
    ),
    "data": (
        spec("open('/app/input_data/private')", READS),
        "IngestionFailed",
        "Organizer",
        "input_data/private",
    ),
    "misnamed": (
        spec(None, READS, submission={"files": {"Private.csv": ""}}),
        "ScoringFailed",
        "Participant",
        "Private.csv",
    ),
    "refused": (spec(None, "print('private reason')"), "InvalidScores", None, "private reason"),
}


@pytest.fixture(scope="module")
def failing(release):
    return {name: release.submit(case[0]) for name, case in CASES.items()}


@pytest.mark.parametrize("name", CASES)
def test_the_party_and_the_quote_follow_the_evidence(failing, name):
    _, reason, fault, quote = CASES[name]
    assert_failed(failing[name].finished(), reason, fault, detail=[quote])


def test_a_hang_on_a_blocked_address_gets_a_hint(release):
    hangs = "import socket; socket.create_connection((os.environ['KUBERNETES_SERVICE_HOST'], 443))"
    status = release.submit(spec(None, hangs, scoring=time_limit(8))).finished()
    assert_failed(status, "TimeLimitExceeded", "Organizer", "may block that address", detail=["port 443"])


def test_check_finds_a_crash_that_scores_and_a_file_that_only_we_can_read(release, tmp_path):
    bundle = shutil.copytree(ROOT / "examples/starter", tmp_path / "bundle")
    (bundle / "solutions/mean/model.py").write_text("import tidetables")
    (scorer,) = (bundle / "scoring").glob("*.py")
    scorer.write_text("open('/app/output/scores.txt', 'w').write('mean_error:-1\\nworst_error:-1')")
    done = release.cli("check", bundle, "-o", "json", check=False)
    crash, forgiven = (finding["message"] for finding in json.loads(done.stdout)["findings"])
    assert done.returncode == 1
    assert "crashed" in crash
    assert "No module named 'tidetables'" in crash
    assert "is not YAML" in forgiven
    assert b"IngestionFailed" in release.cli("list", "-l", "codabench.org/competition=starter").stdout
