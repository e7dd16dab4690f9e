"""Things that programs do and that score on Codabench's own worker. Each habit is a score of its own."""

import json
from types import SimpleNamespace

import pytest

from tests.support.codabench import RESULT, program, unzipped
from tests.support.codabench_lab import task

INGESTION_HABITS = {
    "has fresh data": "assert [it.read_text() for it in pathlib.Path('/app/input_data').iterdir()] == ['21']",
    "edits its data": "write('/app/input_data/number', '0')",
    "caches in its data": "write('/app/input_data/cache.npy')",
    "makes a folder in /app": "os.makedirs('/app/scratch/deep')",
    "reads stdin": "assert sys.stdin.read() == ''",
    "leaves an empty folder": "os.mkdir('/app/output/empty')",
    "opens many files": "files = [open(os.devnull) for _ in range(3000)]",
    "runs a script in /tmp": "write('/tmp/s', '#!/bin/sh'); os.chmod('/tmp/s', 0o700); run('/tmp/s')",
    "has a user and a home": "getpass.getuser(); os.makedirs(os.path.expanduser('~/.cache/hub'))",
    "lists /app/data": "assert os.listdir('/app/data') == []",
    "reads the proxy": "os.environ['http_proxy']",
    "predicts": "write('/app/output/predictions.csv')",
}
OLDER_INGESTION_HABITS = {
    "saves a checkpoint": "os.chdir('/app/ingested_program'); write('checkpoint.pt')",
    "makes a folder beside the code": "os.mkdir('/app/ingested_program/work')",
    "rewrites the code": "write('/app/ingested_program/weights', 'changed')",
    "loads weights from the output": "assert read('/app/output/weights') == 'submitted'",
}
SCORING_HABITS = {
    "has fresh references": "assert os.listdir('/app/input/ref') == ['answer']",
    "sees the submission as sent": "assert {n: read(f'/app/ingested_program/{n}') "
    "for n in os.listdir('/app/ingested_program')} == {'weights': 'submitted'}",
    "finds the weights": "assert read('/app/input/res/weights') == 'submitted'",
    "finds the empty folder": "assert os.listdir('/app/input/res/empty') == []",
    "lists /app/input": "assert sorted(os.listdir('/app/input')) == ['ref', 'res']",
    "reads the elapsed time": "assert 'elapsedTime' in read('/app/input/res/metadata')",
    "links the references": "os.link('/app/input/ref/answer', '/app/input/res/truth')",
    "keeps a database": "sqlite3.connect('/app/input/ref/index.db').execute('create table cases(id)')",
    "uses /app/shared": "write('/app/shared/note')",
    "moves a prediction": "os.rename('/app/input/res/predictions.csv', '/app/input/predictions.csv')",
    "makes a folder in /app/input": "os.mkdir('/app/input/work')",
    "removes the results": "shutil.rmtree('/app/input/res')",
}
TRY_EACH = """
    import getpass, json, os, pathlib, shutil, sqlite3, sys, traceback
    from subprocess import check_call as run
    def read(path): return pathlib.Path(path).read_text()
    def write(path, text=''): pathlib.Path(path).write_text(text)
    def attempt(habits):
        worked = {}
        for name, code in habits.items():
            try:
                exec(code, dict(globals()))
                worked[name] = 1
            except Exception:
                traceback.print_exc()
        return worked
"""
CASES = 99_000
# The real scores come last, after more keys than a status can hold.
WRITE_JSON = f"""
    scores = {{f'case{{n}}': 0.5 for n in range({CASES})}} | {{'k' * 200: 1}}
    scores['details'] = [{{'id': n, 'note': 'x' * 60}} for n in range({CASES})]
    write('/app/output/scores.json', json.dumps(scores | worked))
"""
WRITE_FLOW_YAML = "write('/app/output/scores.txt', json.dumps(worked).replace('\"', ''))"
ONE_CSV = """
    import glob
    assert glob.glob('/app/input/res/*.csv') == ['/app/input/res/predictions.csv']
    text = '---\\naccuracy: 0\\nfolds:\\n- 0.5\\n- &best 1\\naccuracy: *best # at last\\n'
    open('/app/output/scores.txt', 'w').write(text)
"""
BESIDE_SCORER = """
    import os
    assert os.listdir('/app/input') == ['res']
    open('/app/ingested_program/draft', 'w').write(open('/app/input/res/answer').read())
    os.rename('/app/ingested_program/draft', '/app/ingested_program/copy')
"""
AWAITS_COPY = """
    import json, os, threading
    while not os.path.exists('/app/input/res/copy'):
        threading.Event().wait(0.05)
    right = open('/app/input/res/copy').read() == '42' and os.listdir('/app/ingested_program') == ['answer']
    json.dump({'accuracy': float(right)}, open('/app/output/scores.json', 'w'))
"""
HABITS = {
    "older": [*INGESTION_HABITS, *OLDER_INGESTION_HABITS, *SCORING_HABITS],
    "newer": [*INGESTION_HABITS, *SCORING_HABITS],
}


def submit_habits(lab, dialect, write_scores):
    habits = INGESTION_HABITS | (OLDER_INGESTION_HABITS if dialect == "older" else {})
    ingestion = program(TRY_EACH, f"write('/app/output/worked', json.dumps(attempt({habits!r})))")
    gather = f"worked = json.loads(read('/app/input/res/worked')) | attempt({SCORING_HABITS!r})"
    of = task(dialect=dialect, ingestion=ingestion, scoring=program(TRY_EACH, gather, write_scores))
    return lab.submit(
        of, {"weights": "submitted"}, columns=(*HABITS[dialect], f"case{CASES - 1}"), queue="one-node"
    )


@pytest.fixture(scope="module")
def entries(lab):
    predicts = program("open('/app/output/predictions.csv', 'w')")
    beside = task(
        during_scoring=True, ingestion=program(BESIDE_SCORER), scoring=program(AWAITS_COPY), time_limit=120
    )
    return SimpleNamespace(
        older=submit_habits(lab, "older", WRITE_JSON),
        described=lab.submit(
            task(ingestion=predicts, scoring=program(ONE_CSV)),
            {"words.csv": "a", "metadata": "description: x"},
        ),
        result=lab.submit(task(dialect="newer", ingestion=None), RESULT),
        beside=lab.submit(beside, RESULT),
        tripped=lab.submit(
            task(ingestion=program("open('/app/input_data/secret-name', 'w')")), queue="frugal"
        ),
    )


def assert_all_worked(lab, entry):
    scores = dict(lab.reported(entry).scores)
    errors = entry.stored("prediction_ingestion_stderr") + entry.stored("scoring_stderr")
    assert [name for name in HABITS[entry.task.dialect] if scores.get(name) != 1] == [], errors.decode()


def test_habits_that_score_on_the_older_worker(lab, entries):
    assert_all_worked(lab, entries.older)
    assert unzipped(entries.older.stored("prediction_result"))["weights"] == b"submitted"


def test_habits_that_score_on_the_newer_worker_and_find_the_cache_unchanged(lab, entries):
    lab.run(entries.older).finished()
    entry = submit_habits(lab, "newer", WRITE_FLOW_YAML)
    assert_all_worked(lab, entry)
    assert "weights" not in unzipped(entry.stored("prediction_result"))
    reports = lab.run(entry).status["gateway"]["reports"]
    assert [report["result"]["cacheHits"] for report in reports.values()] == [1, 1]


def test_every_number_is_posted_once_and_the_status_stays_small(lab, entries):
    row, run = lab.reported(entries.older), lab.run(entries.older)
    (posted,) = (json.loads(request.body)["scores"] for request in row.received if request.what == "scores")
    assert len(posted) == run.status["scoreCount"] == CASES + len(HABITS["older"])
    assert (f"case{CASES - 1}", 0.5) in row.scores
    assert run.status["scores"].keys() >= set(HABITS["older"])
    assert len(json.dumps(run.status)) < 30_000


def test_each_stage_records_its_images_digest(lab, entries):
    stages = lab.run(entries.older).finished()["stages"]
    assert stages["ingestion"]["imageDigest"] == stages["scoring"]["imageDigest"]
    assert stages["scoring"]["imageDigest"].startswith("sha256:")
    assert stages["ingestion"]["refreshesImage"]


def test_a_submission_with_a_metadata_file_stays_out_of_the_results(lab, entries):
    lab.scored(entries.described)
    assert b"its last value counts" in entries.described.footed("scoring_stderr")


def test_the_newer_worker_does_not_upload_a_result_submission_again(lab, entries):
    lab.scored(entries.result)
    assert list(unzipped(entries.result.stored("prediction_result"))) == ["metadata"]


def test_ingestion_beside_the_scorer_has_the_results_without_the_references(lab, entries):
    lab.scored(entries.beside)


def test_a_read_only_folder_is_explained_in_a_log_even_where_logs_are_withheld(lab, entries):
    row = lab.reported(entries.tripped)
    assert "writableDatasets: Always" in lab.run(entries.tripped).failure("IngestionFailed", "Organizer")
    ((log, text),) = row.appended
    assert (row.status, log) == ("Failed", "scoring_stderr")
    assert row.details in text
    assert "secret-name" not in text
