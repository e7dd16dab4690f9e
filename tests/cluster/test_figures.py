"""What a program used is measured from outside, whatever it does."""

import json

import pytest
import yaml

from tests.cluster.inputs.cases import reporter, submit_all
from tests.support.specs import spec
from tests.support.waiting import eventually

MIB = 1 << 20
WORK = """
import time
def work(seconds, mebibytes):
    began, held = time.process_time(), b"x" * (mebibytes << 20)
    while time.process_time() < began + seconds:
        pass
"""
# Nobody waits for the two workers, so no parent's own count includes them.
SPREADS = f"""{WORK}
import signal
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
for name in "ab":
    if not os.fork():
        held = b"x" * (100 << 20)
        Path("/tmp", name).touch()
        until(lambda: all(Path("/tmp", it).exists() for it in "ab"))
        work(0.5, 0)
        Path("/tmp", name * 2).touch()
        os._exit(0)
until(lambda: all(Path("/tmp", it).exists() for it in ("aa", "bb")))
"""
FEIGNS = f"""{WORK}
import socket
for pid in {{int(name) for name in os.listdir("/proc") if name.isdigit()}} - {{1, os.getpid()}}:
    os.kill(pid, 9)
try:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.connect("/.codabench/counters")
        report(sent=socket.send_fds(sender, [b"."], [os.open("/tmp", os.O_RDONLY)] * 2))
except OSError:
    report(sent=0)
Path("/.codabench/pipes/events").write_text("exit 0\\n")
work(1.5, 150)
Path("/app/output/metadata").write_text("ingestionElapsedTime: 0.01\\ncpuSeconds: 0.01\\n")
"""
WRITES_FILES = """
with open("/tmp/scratch", "wb") as file:
    for _ in range(400):
        file.write(bytes(1 << 20))
        threading.Event().wait(0.002)
"""
READS_METADATA = {"files": reporter("report(metadata=open('/app/input/res/metadata').read()); score(ok=1)")}
THREADS = {"files": reporter("report(**{k: v for k, v in os.environ.items() if 'THREADS' in k})")}
FLOODS = "import subprocess; children = [subprocess.Popen(['sleep', '600']) for _ in range(150)]; forever()"


@pytest.fixture(scope="module")
def runs(install_for_module, storage):
    specs = {
        "spreads": spec(SPREADS, READS_METADATA),
        "feigns": spec({"files": reporter(FEIGNS)}, READS_METADATA),
        "files": spec(WRITES_FILES),
        "share": spec(THREADS),
        "limited": spec(THREADS, ingestion={"resources": {"requests": {"cpu": "1m"}, "limits": {"cpu": 3}}}),
        "floods": spec(FLOODS),
        "lines": spec("sys.stdout.write('\\n' * 4_000_000 + 'the end')"),
    }
    return submit_all(install_for_module({"limits": {"processes": 100}}), storage, specs)


def ingestion_use(run):
    run.scores()
    return run.status["stages"]["ingestion"]["programs"]["ingestion"]


def test_every_process_of_a_program_counts(runs):
    use = ingestion_use(runs["spreads"])
    assert use["cpuSeconds"] >= 1
    assert 200 * MIB <= use["peakMemoryBytes"] < 300 * MIB


def test_the_file_cache_does_not_count(runs):
    assert MIB < ingestion_use(runs["files"])["peakMemoryBytes"] < 200 * MIB


def test_a_program_that_feigns_its_end_is_measured_to_its_real_one(runs):
    use, told = ingestion_use(runs["feigns"]), yaml.safe_load(runs["feigns"].seen("scoring")["metadata"])

    assert runs["feigns"].seen("ingestion") == {"sent": 0}
    assert use["seconds"] >= 1.5, "one thread has used that much CPU time"
    assert use["cpuSeconds"] >= 1
    assert use["peakMemoryBytes"] >= 150 * MIB
    assert told.items() >= use.items()
    assert told["ingestionElapsedTime"] == told["elapsedTime"] == use["seconds"]


def test_hosts_and_participants_see_the_figures(runs):
    run = runs["spreads"]
    use, release = ingestion_use(run), run.release
    run.archived()

    line = "Measured for ingestion: " + " ".join(
        f"{key}={use[key]}" for key in ("seconds", "cpuSeconds", "peakMemoryBytes")
    )
    (upload,) = run.uploads("scoring.stderr")
    assert line.encode() in upload
    described = release.cli("describe", run.name).stdout.decode()
    assert f"{use['cpuSeconds']:.1f}s of CPU, peak memory 2" in described
    assert "ingestion: saving logs and outputs" in described or "waiting for the exit code" in described
    (usage,) = json.loads(release.cli("usage", "-o", "json").stdout)
    assert usage["cpuSeconds"] >= use["cpuSeconds"]
    assert usage["peakMemoryBytes"] >= use["peakMemoryBytes"]


@pytest.mark.parametrize(("name", "threads"), [("share", "1"), ("limited", "3")])
def test_thread_pools_get_the_programs_share(runs, name, threads):
    seen = runs[name].seen("ingestion")
    assert {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"} <= seen.keys()
    assert set(seen.values()) == {threads}


def test_a_flood_of_processes_is_stopped(runs):
    runs["floods"].fails("TooManyProcesses", "Participant", "more than 100 processes")
    eventually(
        lambda: all(pod["status"]["phase"] != "Running" for pod in runs["floods"].children("pods")),
    )


def test_the_pods_log_gets_only_the_first_lines_and_the_archive_gets_all(runs):
    run = runs["lines"]
    assert run.uploaded("ingestion.stdout") == b"\n" * 4_000_000 + b"the end"
    assert 0 < run.pod_log("ingestion").count("\n") <= 10_002
