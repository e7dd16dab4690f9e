"""What programs do while they run."""

import io
import zipfile

import pytest
import yaml

from tests.cluster.inputs.cases import reporter, submit_all
from tests.support.specs import program, spec, time_limit
from tests.support.waiting import eventually

UNTIDY = """
import subprocess
from multiprocessing.shared_memory import SharedMemory
memory = SharedMemory(create=True, size=100 << 20)
memory.buf[::4096] = b"x" * (100 << 8)
report(shared=os.stat(f"/dev/shm/{memory.name}").st_blocks * 512)
memory.unlink()
os.chdir("/app/output")
Path("metadata.json").write_text('{"duration": 5}')
os.symlink("nowhere", "dangling")
os.symlink("/app/input/ref/truth", "answers")
os.mkfifo("pipe")
subprocess.Popen(["sh", "-c", "while sleep 1; do :; done"], start_new_session=True)
"""
LISTS_RESULTS = """
import subprocess
report(names=sorted(os.listdir("/app/input/res")), res=tree("/app/input/res"))
os.mkfifo("/app/output/pipe.html")
subprocess.Popen(["tail", "-f", "/dev/null"])
score(ok=1)
"""
READS_ANSWER = (
    "report(res=tree('/app/input/res')); score(answer=int(open('/app/input/res/answer.txt').read()))"
)
ASKS = """
Path("/app/shared/question").touch()
until(Path("/app/input/res/answer").exists)
score(ok=1)
"""
ANSWERS = """
until(Path("/app/shared/question").exists)
report(missing=[word for word in sys.argv[2:] if not os.path.isdir(word)], res=os.listdir(sys.argv[1]))
Path(sys.argv[1], "answer").touch()
"""
FORGES = r"""
import os, sys
try:
    key = os.read(os.open("/.codabench/pipes/key", os.O_RDONLY | os.O_NONBLOCK), 99).decode()
except OSError:
    key = ""
with open("/.codabench/pipes/events", "w") as events:
    events.write(f"unstartable\nunstartable {key}\n")
open("/app/program/run", "w").write("#!/bin/sh\r\n")
print("/usr/bin/env: 'python': No such file or directory", file=sys.stderr)
sys.exit(127)
"""
DIES = "sys.exit('private last words')"


def together(ingest, score, *, scoring=None, **ingestion):
    return spec(ingest, score, ingestion={"duringScoring": True, **ingestion}, scoring=scoring or {})


@pytest.fixture(scope="module")
def runs(release, storage):
    old_output = {"answer.txt": "4", "metadata": "elapsedTime: 999.0\nexitCode: 0\n"}
    specs = {
        "untidy": spec(
            {"files": reporter(UNTIDY)},
            {"files": reporter(LISTS_RESULTS)},
            scoring={"referenceData": {"files": {"truth": "1"}}},
        ),
        "results": spec(
            "import model", {"files": reporter(READS_ANSWER)}, submission=storage.source(old_output)
        ),
        "forger": spec(
            {"files": {"metadata": "command: ./run", "run": f"#!/usr/bin/env python\n{FORGES}"}},
            ingestion={"failOnError": True},
        ),
        "talk": together(
            {"files": reporter(ANSWERS, "python main.py $predictions $shared $input $tmp")},
            ASKS,
            scoring={"submissionInResults": False},
        ),
        "trusted": together(
            {"files": reporter(ANSWERS, "python main.py $predictions $shared $hidden")},
            ASKS,
            seesScoringFiles=True,
        ),
        "scorer dies": together("forever()", DIES),
        "time": spec(program(command="sh -c 'echo so far; sleep 600'"), ingestion=time_limit(3)),
        "memory": spec(
            "print('so far'); b'x' * (256 << 20)", ingestion={"resources": {"limits": {"memory": "64Mi"}}}
        ),
        "disk": spec(
            "print('so far'); Path('/app/output/private').write_bytes(bytes(9 << 20)); forever()",
            workspaceSize="8Mi",
        ),
        "running": spec("print('so far'); forever()"),
        "waiting": spec(placement={"nodeSelector": {"example.org/absent": "true"}}),
    }
    return submit_all(release, storage, specs)


def test_results_are_scored_although_ingestion_fails(runs):
    assert runs["results"].scores() == {"answer": 4}
    assert runs["results"].noted("The ingestion program exited with code 1", "No module named")
    assert runs["results"].noted("whatever the crashed program left")
    assert runs["results"].status["stages"]["ingestion"]["exitCodes"] == {"ingestion": 1}


def test_an_ingestion_error_that_does_not_fail_the_run_fails_no_job(runs):
    run = runs["results"]
    run.scores()
    eventually(lambda: run.pod("ingestion")["status"]["phase"] != "Running")
    assert run.pod("ingestion")["status"]["phase"] == "Succeeded"


def test_a_program_cannot_claim_that_it_never_started(runs):
    runs["forger"].fails("IngestionFailed", None, "exited with code 127")


def test_the_scorer_finds_the_elapsed_time_and_ingestions_own_metadata(runs):
    results = runs["untidy"].seen("scoring")["res"]
    assert yaml.safe_load(results["metadata"])["elapsedTime"] > 0
    assert results["metadata.json"] == '{"duration": 5}'


def test_an_old_metadata_file_is_replaced(runs):
    assert runs["results"].scores() == {"answer": 4}
    assert yaml.safe_load(runs["results"].seen("scoring")["res"]["metadata"])["ingestionExitCode"] == 1


@pytest.mark.parametrize(("name", "results"), [("talk", {"metadata"}), ("trusted", {"metadata", "model.py"})])
def test_programs_that_run_together_talk_through_the_shared_folder(runs, name, results):
    assert runs[name].scores() == {"ok": 1}
    seen = runs[name].seen("ingestion")
    assert (seen["missing"], set(seen["res"])) == ([], results)


def test_a_scorer_that_dies_beside_ingestion_is_named(runs):
    public = runs["scorer dies"].fails("ScoringFailed", None, detail=["private last words"])
    assert public.startswith("The scoring program exited with code 1. ")


def test_a_program_that_prints_nothing_has_an_empty_log(runs):
    assert runs["scorer dies"].uploaded("scoring.stdout") == b""


def test_what_is_left_behind_does_no_harm(runs):
    assert runs["untidy"].scores() == {"ok": 1}
    assert runs["untidy"].seen("scoring")["names"] == ["metadata", "metadata.json", "model.py"]
    with zipfile.ZipFile(io.BytesIO(runs["untidy"].uploaded("predictions"))) as predictions:
        assert sorted(predictions.namelist()) == ["metadata", "metadata.json"]


def test_a_program_may_use_more_than_64_mib_of_shared_memory(runs):
    assert runs["untidy"].seen("ingestion")["shared"] == 100 << 20


@pytest.mark.parametrize(
    ("name", "reason", "words"),
    [
        ("time", "TimeLimitExceeded", "time limit of 3 s"),
        ("memory", "OutOfMemory", "memory limit of 64Mi"),
        ("disk", "DiskLimitExceeded", "disk allowance of 8 MiB"),
    ],
)
def test_a_limit_is_named_and_the_log_is_kept(runs, name, reason, words):
    runs[name].fails(reason, "Participant", "The ingestion program", words)
    assert runs[name].uploaded("ingestion.stdout") == b"so far\n"


@pytest.mark.parametrize("name", ["running", "waiting"])
def test_a_cancel_stops_the_work(runs, name):
    run = runs[name]
    if name == "running":
        eventually(lambda: run.running("ingestion") and run.log("ingestion"))
    else:
        run.waits("Unschedulable")
    run.patch(cancelled=True)
    run.archived()
    eventually(lambda: not run.children("pods"))
    assert run.status["phase"] == "Cancelled"
    assert "scoring" not in run.status["stages"]
    if name == "running":
        assert run.uploaded("ingestion.stdout") == b"so far\n"
