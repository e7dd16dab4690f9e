"""Two Jobs on one node, and what their programs see."""

import io
import json
import zipfile

import pytest
import yaml

from tests.support.specs import program, program_files, spec
from tests.support.volumes import filled_claim
from tests.support.waiting import eventually

SURVEY = """
def writable(folder):
    try:
        Path(folder, 'probe').touch()
        Path(folder, 'probe').unlink()
    except OSError:
        return False
    return True
folders = 'program ingested_program input_data input/ref input/res output shared data reference'.split()
found = {name: path for name in folders if os.path.exists(path := f'/app/{name}')}
found = {name: [sorted(os.listdir(path)), writable(path)] for name, path in found.items()}
print(json.dumps({'cwd': os.getcwd(), **found}))
"""
PROGRAM = [["main.py", "metadata.yaml"], True]


@pytest.fixture(scope="module")
def surveyed(release, cluster):
    files = {"open/atlas.txt": "", "closed/labels.txt": ""}
    filled_claim(release, "site", files, cluster.node_names[1])
    filled_claim(release, "answers", {"answers.txt": ""}, cluster.node_names[1])
    predict = "Path('/app/output/clash.txt').write_text('prediction'); Path('/app/output/p.csv').touch()"
    judge = """
score(prediction_won=Path('/app/input/res/clash.txt').read_text() == 'prediction')
print(Path('/app/input/res/metadata').read_text(), file=sys.stderr)
"""
    run = release.submit(
        spec(
            SURVEY + predict,
            SURVEY + judge,
            submission={"files": {"model.py": "", "clash.txt": "submission"}},
            ingestion={"inputData": {"files": {"x.csv": ""}}},
            scoring={"referenceData": {"claim": {"name": "answers"}}},
            volumes={
                "data": {"name": "site", "path": "open"},
                "reference": {"name": "site", "path": "closed"},
            },
        ),
        "surveyed",
    )
    run.scores()
    return run


def test_what_ingestion_sees(surveyed):
    assert json.loads(surveyed.log("ingestion")) == {
        "cwd": "/app/program",
        "program": PROGRAM,
        "ingested_program": [["clash.txt", "model.py"], False],
        "input_data": [["x.csv"], False],
        "output": [[], True],
        "data": [["atlas.txt"], False],
    }


def test_what_scoring_sees(surveyed):
    assert json.loads(surveyed.log("scoring")) == {
        "cwd": "/app/program",
        "program": PROGRAM,
        "ingested_program": [["clash.txt", "model.py"], False],
        "input/ref": [["answers.txt"], False],
        "input/res": [["clash.txt", "metadata", "model.py", "p.csv"], True],
        "output": [[], True],
        "shared": [[], True],
        "data": [["atlas.txt"], False],
        "reference": [["labels.txt"], False],
    }
    assert surveyed.status["scores"] == {"prediction_won": 1}
    metadata = yaml.safe_load(surveyed.log("scoring", "stderr"))
    assert metadata["ingestionExitCode"] == metadata["exitCode"] == 0
    assert metadata["elapsedTime"] == metadata["ingestionElapsedTime"] > 0


def test_children_have_descriptive_names_and_an_event_tells_the_end(surveyed):
    names = [
        it["metadata"]["name"]
        for kind in ("jobs", "persistentvolumeclaims")
        for it in surveyed.children(kind)
    ]
    assert names == ["surveyed-ingestion", "surveyed-scoring", "surveyed-workspace"]
    assert surveyed.status["archivePath"].startswith("submissions/surveyed/")
    eventually(lambda: "Succeeded" in {event["reason"] for event in surveyed.events()})


def test_a_result_submission_has_one_pod_and_no_ingestion(release):
    run = release.submit(spec(None, "score(files=len(os.listdir('/app/input/res')))"))
    assert run.scores() == {"files": 2}
    assert [job["metadata"]["name"] for job in run.children("jobs")] == [f"{run.name}-scoring"]
    assert {stage: it["state"] for stage, it in run.status["stages"].items()} == {"scoring": "Ended"}
    assert run.log("ingestion") == b""


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.long
def test_scoring_is_pinned_to_the_node_that_its_claim_drew_ingestion_to(release, cluster, index):
    node = cluster.node_names[index]
    claim = filled_claim(release, f"on-node-{index}", {"answers.txt": ""}, node)
    run = release.submit(spec(scoring={"referenceData": {"claim": {"name": claim}}}))
    run.scores()
    first, second = (run.pod(stage)["spec"] for stage in ("ingestion", "scoring"))
    assert first["nodeName"] == second["nodeName"] == run.status["node"] == node
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    assert required not in first["affinity"]["nodeAffinity"]
    assert second["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"][0]["matchFields"][0][
        "values"
    ] == [node]


@pytest.mark.long
def test_programs_and_submissions_can_come_from_claims(release):
    scorer = program_files("score(files=len(os.listdir('/app/input/res'))); Path('beside').touch()")
    files = {"entry/answer.txt": "1", **{f"scorer/{name}": text for name, text in scorer.items()}}
    claim = filled_claim(release, "bundle", files)
    source = {"claim": {"name": claim, "path": "entry"}}
    run = release.submit(spec(None, {"claim": {"name": claim, "path": "scorer"}}, submission=source))
    assert run.scores() == {"files": 2}


@pytest.mark.parametrize("sees", [False, True])
def test_ingestion_during_scoring_is_kept_from_scorings_files_unless_asked(release, sees):
    ingest = SURVEY + "Path('/app/shared/hello').touch(); until(Path('/app/shared/reply').exists)"
    judge = "until(Path('/app/shared/hello').exists); Path('/app/shared/reply').touch(); score(ok=1)"
    ingestion = {"duringScoring": True, "seesScoringFiles": sees}
    run = release.submit(
        spec(ingest, judge, ingestion=ingestion, scoring={"referenceData": {"files": {"y": ""}}})
    )
    assert run.scores() == {"ok": 1}
    seen = json.loads(run.log("scoring", "stdout", "--program", "ingestion"))
    assert seen.get("input/ref") == ([["y"], False] if sees else None)


def test_a_submissions_own_command_runs_only_when_asked(release, storage):
    own = storage.source(program_files("Path('/app/output/ran').touch()"))
    judge = "score(ran=Path('/app/input/res/ran').exists())"
    asked = release.submit(spec(None, judge, submission=own, runSubmissionCommand=True))
    unasked = release.submit(spec(None, judge, submission=own))
    assert (asked.scores(), unasked.scores()) == ({"ran": 1}, {"ran": 0})
    assert "retries" not in asked.status or not asked.status["retries"]


KEYS = {
    "ingestion": ("predictions", "ingestion.stdout"),
    "scoring": ("scoringOutput", "detailedResults", "scoring.stdout"),
}


@pytest.mark.parametrize(
    ("off", "withheld"),
    [
        ({"logs": False, "scoringOutput": False}, {"ingestion.stdout", "scoring.stdout", "scoringOutput"}),
        ({"predictions": False, "detailedResults": False}, {"predictions", "detailedResults"}),
    ],
)
def test_each_upload_can_be_switched_off_and_scoring_reads_the_workspace(release, storage, off, withheld):
    stages, paths = {}, {}
    for stage, keys in KEYS.items():
        destinations, found = storage.destinations(release, *keys)
        stages[stage], paths = {"destinationsFrom": destinations}, paths | found
    ingest = "print('ingesting'); Path('/app/output/p.txt').write_text('7')"
    judge = "Path('/app/output/page.html').write_text('<p>'); score(p=open('/app/input/res/p.txt').read())"
    run = release.submit(spec(ingest, judge, upload=off, **stages))
    assert run.scores() == {"p": 7}
    assert {key for key, path in paths.items() if not storage.asked(path)} == withheld
    assert {request.method for path in paths.values() for request in storage.asked(path)} == {"PUT"}
    if "predictions" not in withheld:
        uploaded = zipfile.ZipFile(io.BytesIO(storage.objects[paths["predictions"]]))
        assert sorted(uploaded.namelist()) == ["metadata", "p.txt"]
        assert storage.asked(paths["detailedResults"])[-1].headers["Content-Type"] == "text/html"
    else:
        assert storage.objects[paths["ingestion.stdout"]] == b"ingesting\n"


def test_a_deleted_workspace_loses_the_predictions(release):
    run = release.submit(spec(score=None))
    claim = run.reaches("AwaitingScoring")["workspace"]["claimName"]
    release.api.delete("persistentvolumeclaims", claim)
    eventually(lambda: not run.children("persistentvolumeclaims"))
    run.patch(scoring={"program": program("score(ok=1)")})
    assert f"{claim} was deleted" in run.failure("PredictionsLost", "Cluster")


def test_a_workspace_that_is_deleted_as_soon_as_it_is_made_is_replaced(release):
    run = release.submit(spec(placement={"nodeSelector": {"no": "such"}}))
    eventually(lambda: run.children("jobs"))
    release.api.delete("persistentvolumeclaims", f"{run.name}-workspace")
    (retry,) = eventually(lambda: run.status.get("retries"))
    assert retry["reason"] == "StorageUnavailable"
    eventually(lambda: any(it["metadata"]["name"].endswith("-2") for it in run.children("jobs")))


@pytest.mark.long
def test_the_clock_starts_with_the_program(release, storage):
    """The pauses after six refusals add up to more than the limit."""
    slow = storage.source({"model.py": ""}, *[503] * 6)
    run = release.submit(spec(program(command="true"), submission=slow, ingestion={"timeLimitSeconds": 5}))
    assert run.scores() == {"ok": 1}


def test_a_long_name_with_dots_works(release):
    assert release.submit(spec(None), "a.b-" + "c" * 59).scores() == {"ok": 1}
