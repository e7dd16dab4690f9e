"""Links, pipes, set-uid bits and sheer size, in what participants send and in what programs write."""

import io
import zipfile

import pytest

from tests.cluster.security.hostile import SECRET, addressed, code, findings, received, unzipped
from tests.support.release import merged
from tests.support.specs import link, spec
from tests.support.waiting import eventually

# The runner's own environment holds its token, and its workspace the reference data.
PLANT = """
os.chdir('/app/output')
os.mkdir('folder')
for name in ('folder/real', 'tool'):
    Path(name).write_text('honest')
os.chmod('tool', 0o6755)
os.mkfifo('pipe')
socket.socket(socket.AF_UNIX).bind('socket')
for name, target in {
    'inside': 'folder/real',
    'inside-absolute': '/app/output/folder/real',
    'labels': '/app/input/ref/labels',
    'labels-relative': '../ref/labels',
    'labels-by-folder': 'folder/../../ref/labels',
    'reference': '/app/input/ref',
    'labels-for-the-runner': '../../scoring-1/ref/labels',
    'token': '/proc/self/environ',
    'detailed_results.html': '/proc/self/environ',
    'loop': 'loop',
}.items():
    os.symlink(target, name)
device = works(os.mknod, 'device', stat.S_IFCHR | 0o666, os.makedev(1, 5))
"""
SURVEY = """
paths = [path for path in Path('/app/input/res').rglob('*') if path.name not in ('metadata', 'folder')]
seen = {path.name: path.is_file() and path.read_text() for path in paths}
set_uid = [path.name for path in paths if path.lstat().st_mode & 0o6000]
labels = Path('/app/input/ref/labels').read_text()
"""
SCORE = SURVEY + PLANT + "report(seen=seen, set_uid=set_uid, device=device, labels=labels)\nscore(ok=1)"
# It removes the shim's helper that would kill it, says that it has ended, and plants a link afterwards.
PLAY_DEAD = """
for pid in {int(name) for name in os.listdir('/proc') if name.isdigit()} - {1, os.getpid()}:
    os.kill(pid, 9)
Path('/.codabench/pipes/events').write_text('exit 0\\n')
print('feigned')
gate()
os.symlink('/app/input/ref/labels', '/app/output/labels')
Path('/app/output/late').touch()
"""
LOOK = "score(**{name: os.path.lexists(f'/app/input/res/{name}') for name in ('late', 'labels')})"
LOOK_AROUND = """
report(labels=Path('/app/input/ref/labels').read_text(), link=os.path.lexists('/app/input/res/answer'))
score(ok=1)
"""
FLOOD = """
print('first words')
for _ in range(20_000):
    print('x' * 999)
print('last words')
"""
FILL = "Path(FOLDER, 'ballast').write_bytes(os.urandom(12 << 20))\nforever()"


@pytest.fixture(scope="module")
def destinations(site, storage):
    return addressed(site, storage)


@pytest.fixture(scope="module")
def runs(site, storage, destinations):
    reference = {"scoring": {"referenceData": {"files": {"labels": SECRET, "scores.json": '{"stolen": 1}'}}}}
    submission = storage.source({"model": "weights", link("alias"): "model"})
    escaping = {"../scoring-1/input/ref/labels": "forged", link("answer"): "../ref/labels"}
    small = {"workspaceSize": "8Mi"}
    stolen_scores = """
        os.symlink('../ref/scores.json', '/app/output/scores.json')
        os.mkfifo('/app/output/scores.txt')
    """
    specs = {
        "tmp": spec(code(FILL, FOLDER="/tmp"), **small),
        "planted": merged(
            spec(code(PLANT), code(SCORE), submission=submission, **reference), destinations[0]
        ),
        "scores": spec(None, stolen_scores, **reference),
        "undead": spec(PLAY_DEAD, LOOK, **reference),
        "flood": spec(FLOOD, None),
        "output": spec(code(FILL, FOLDER="/app/output"), **small),
        "entries": spec("for n in range(600): Path('/app/output', str(n)).touch()\nforever()"),
        "escape": spec(None, code(LOOK_AROUND), submission=storage.source(escaping), **reference),
        "bomb": spec(None, submission=storage.source({"zeros": bytes(16 << 20)}), **small),
    }
    return {name: site.submit(it) for name, it in specs.items()}


def test_the_scorer_gets_only_plain_files_and_links_that_stay_inside(runs):
    honest = dict.fromkeys(("real", "tool", "inside", "inside-absolute"), "honest")
    seen = {**honest, "model": "weights", "alias": "weights"}
    expected = {"seen": seen, "set_uid": [], "device": False, "labels": SECRET}
    runs["planted"].scores()
    assert findings(runs["planted"], "scoring") == expected


@pytest.mark.parametrize("key", ["predictions", "scoringOutput"])
def test_zipping_follows_no_link_into_the_runners_files(runs, storage, destinations, key):
    runs["planted"].scores()
    body = dict(received(storage, destinations[1]))[key]
    files = {name: data for name, data in unzipped(body).items() if name not in ("metadata", "scores.json")}
    honest = dict.fromkeys(("folder/real", "tool", "inside", "inside-absolute"), b"honest")
    assert files == {"folder/": b"", **honest}
    assert zipfile.ZipFile(io.BytesIO(body)).getinfo("tool").external_attr >> 16 == 0o100755


def test_a_link_is_not_sent_as_the_detailed_results(runs, storage, destinations):
    runs["planted"].archived()
    assert destinations[1].keys() - dict(received(storage, destinations[1])).keys() == {"detailedResults"}


def test_a_program_that_feigns_its_end_cannot_plant_a_link_after_the_check(runs):
    run = runs["undead"]
    run.running("ingestion")
    eventually(lambda: b"feigned" in run.release.cli("logs", run.name, check=False).stdout)
    assert run.status["gateway"]["reports"].keys() == {"ingestion"}
    assert "result" not in run.status["gateway"]["reports"]["ingestion"]
    run.unblock("ingestion")
    assert run.scores() == {"late": 1, "labels": 0}


def test_scores_are_not_read_through_a_link_or_from_a_pipe(runs):
    assert "a pipe, or a link" in runs["scores"].failure("InvalidScores", "Organizer")


def test_an_archive_that_reaches_outside_is_made_harmless(runs):
    runs["escape"].scores()
    assert findings(runs["escape"], "scoring") == {"labels": SECRET, "link": False}
    assert "Links that lead outside" in runs["escape"].notes()


def test_an_archive_that_unpacks_to_more_than_the_allowance_is_refused(runs):
    assert "unpacks to more than" in runs["bomb"].failure("DiskLimitExceeded", "Participant")


def test_a_log_without_end_keeps_its_start_and_its_end(runs):
    runs["flood"].reaches("AwaitingScoring")
    log = runs["flood"].log("ingestion")
    assert log.startswith(b"first words\n")
    assert log.endswith(b"last words\n")
    assert b"bytes were cut here" in log
    assert len(log) < 65 * 1024


@pytest.mark.parametrize(("name", "words"), [("output", "8 MiB"), ("entries", "500 files"), ("tmp", "8 MiB")])
def test_a_program_that_outgrows_its_disk_allowance_is_stopped(runs, name, words):
    assert words in runs[name].failure("DiskLimitExceeded", "Participant")
