"""Which container sees which folder at which path.

A mount is written as `VOLUME/FOLDER ro` or `rw`. The volume is a claim's name, or `memory:NAME`.
"""

import json

import pytest

from codabench_operator.controller.specs.jobs import saver_job
from tests.unit.controller.builders import Scene, at_stage, container, pod_spec
from tests.unit.tables import table

URL = {"url": "https://storage.test/a.zip"}
CLAIM = {"claim": {"name": "lab", "path": "folder"}}
SITE_VOLUMES = {"data": {"name": "site", "path": "public"}, "reference": {"name": "truth"}}

# All that each program sees by default. The layouts below add what differs.
INGESTION = {
    "/.codabench": "memory:control-ingestion ro",
    "/dev/shm": "memory:shm rw",
    "/app/program": "s-workspace/ingestion-1/ingestion-program rw",
    "/app/ingested_program": "s-workspace/ingestion-1/submission ro",
    "/app/input_data": "s-workspace/ingestion-1/input-data rw",
    "/app/output": "s-workspace/ingestion-1/output rw",
    "/app/data": "s-workspace/ingestion-1/data ro",
}
SCORING = {
    "/.codabench": "memory:control-scoring ro",
    "/dev/shm": "memory:shm-scoring rw",
    "/app/program": "s-workspace/scoring-1/scoring-program rw",
    "/app/ingested_program": "s-workspace/ingestion-1/submission ro",
    "/app/input": "s-workspace/scoring-1/input rw",
    "/app/data": "s-workspace/scoring-1/data ro",
    "/app/output": "s-workspace/scoring-1/output rw",
    "/app/shared": "s-workspace/scoring-1/shared rw",
}
SCORING_ALONE = SCORING | {"/app/ingested_program": "s-workspace/scoring-1/submission ro"}
RESULTS = "s-workspace/scoring-1/ingestion-output rw"
BESIDE_SCORER = INGESTION | {
    "/app/ingested_program": SCORING_ALONE["/app/ingested_program"],
    "/app/program": "s-workspace/scoring-1/ingestion-program rw",
    "/app/input_data": "s-workspace/scoring-1/input-data rw",
    "/app/output": RESULTS,
    "/app/input/res": RESULTS,
    "/app/data": SCORING["/app/data"],
    "/app/shared": "s-workspace/scoring-1/ingestion-shared rw",
}
SCORER_BESIDE_INGESTION = SCORING_ALONE | {"/app/input_data": BESIDE_SCORER["/app/input_data"]}

# Each layout has a stage, changes to the spec, and the mounts of every program in that stage's pod.
LAYOUTS = {
    "ingestion": ("ingestion", {}, {"ingestion": INGESTION}),
    "scoring": ("scoring", {}, {"scoring": SCORING}),
    "a submission of results runs no program": ("ingestion", {"ingest": None, "score": None}, {}),
    "scoring of a submission of results": ("scoring", {"ingest": None}, {"scoring": SCORING_ALONE}),
    "ingestion with the site's volumes": (
        "ingestion",
        {"volumes": SITE_VOLUMES},
        {"ingestion": INGESTION | {"/app/data": "site/public ro"}},
    ),
    "scoring with the site's volumes": (
        "scoring",
        {"volumes": SITE_VOLUMES},
        {"scoring": SCORING | {"/app/data": "site/public ro", "/app/reference": "truth ro"}},
    ),
    "the older worker lets ingestion change a copy of the submission": (
        "ingestion",
        {"dialect": "older", "ingestion": {"inputData": URL}},
        {
            "ingestion": INGESTION
            | {"/app/ingested_program": "s-workspace/ingestion-1/ingestion-submission rw"}
        },
    ),
    "but its scorer has the original": ("scoring", {"dialect": "older"}, {"scoring": SCORING}),
    "beside its scorer, ingestion has the results in place of the submission": (
        "scoring",
        {"dialect": "older", "ingestion": {"duringScoring": True, "inputData": URL}},
        {"ingestion": BESIDE_SCORER | {"/app/ingested_program": RESULTS}, "scoring": SCORER_BESIDE_INGESTION},
    ),
    "the newer worker's submission is read-only": (
        "ingestion",
        {"dialect": "newer", "ingestion": {"inputData": URL}},
        {"ingestion": INGESTION},
    ),
    "unless everything is to be writable": (
        "ingestion",
        {"dialect": "newer", "ingestion": {"inputData": URL}, "writableDatasets": "Always"},
        {
            "ingestion": INGESTION
            | {"/app/ingested_program": "s-workspace/ingestion-1/ingestion-submission rw"}
        },
    ),
    "neither worker has a folder for input data that the task lacks": (
        "ingestion",
        {"dialect": "newer"},
        {"ingestion": {path: mount for path, mount in INGESTION.items() if path != "/app/input_data"}},
    ),
    "a writable submission is copied for the scorer too": (
        "scoring",
        {"submission": URL | {"writable": True}},
        {"scoring": SCORING | {"/app/ingested_program": "s-workspace/scoring-1/scoring-submission rw"}},
    ),
    "duringScoring runs no program first": (
        "ingestion",
        {"ingestion": {"duringScoring": True}, "score": None},
        {},
    ),
    "duringScoring": (
        "scoring",
        {"ingestion": {"duringScoring": True}},
        {"ingestion": BESIDE_SCORER, "scoring": SCORER_BESIDE_INGESTION},
    ),
    "seesScoringFiles, which does not extend to the site's reference volume": (
        "scoring",
        {
            "ingestion": {"duringScoring": True, "seesScoringFiles": True},
            "volumes": {"reference": {"name": "truth"}},
        },
        {
            "ingestion": {path: mount for path, mount in BESIDE_SCORER.items() if path != "/app/input/res"}
            | {path: SCORING[path] for path in ("/app/input", "/app/output", "/app/shared", "/dev/shm")},
            "scoring": SCORER_BESIDE_INGESTION | {"/app/reference": "truth ro"},
        },
    ),
}

# Each kind of dataset has a source, the gateway's cache key, what the program sees, and what the runner sees
# besides the workspace. `{own}` is the dataset's folder in the workspace, and `{name}` the source's name.
DATASETS = {
    "inline files": ({"files": {"a": "b"}}, None, "{own} ro", {}),
    "a URL that is not cached": (URL, None, "{own} ro", {}),
    "a cached URL": (URL, "KEY", "cache/KEY/data ro", {"/cache/{name}": "cache/KEY rw"}),
    "a cached stored zip": (
        {"stored": {"sha256": "0" * 64}},
        "KEY",
        "cache/KEY/data ro",
        {"/cache/{name}": "cache/KEY rw"},
    ),
    "a writable URL": (URL | {"writable": True}, None, "{own} rw", {}),
    "a claim": (CLAIM, None, "lab/folder ro", {}),
    "the root of a claim": ({"claim": {"name": "lab"}}, None, "lab ro", {}),
    "a writable claim": (CLAIM | {"writable": True}, None, "{own} rw", {"/claims/{name}": "lab/folder ro"}),
}


def mounts(job, name):
    volumes = {volume["name"]: volume for volume in pod_spec(job)["volumes"]}
    found = {}
    for mount in container(job, name)["volumeMounts"]:
        volume = volumes[mount["name"]]
        if claim := volume.get("persistentVolumeClaim"):
            source = claim["claimName"]
        else:
            assert volume["emptyDir"] == {"medium": "Memory"}
            source = f"memory:{mount['name']}"
        folder = f"{source}/{mount.get('subPath', '')}".rstrip("/")
        assert mount["mountPath"] not in found, "The API server refuses a path that is mounted twice"
        found[mount["mountPath"]] = f"{folder} {'ro' if mount.get('readOnly') else 'rw'}"
    return found


def programs(job):
    names = [it["name"] for it in pod_spec(job)["containers"]]
    return {name: mounts(job, name) for name in names if name != "runner"}


def runners_sources(job):
    """The runner's mounts, without the workspace and the control folders that it always has."""
    found = mounts(job, "runner")
    assert found.pop("/workspace") == "s-workspace rw"
    for role in programs(job):
        assert found.pop(f"/control/{role}") == f"memory:control-{role} rw"
    return found


def with_dataset(stage, name, source, key, *, size=1, **changes):
    scene = at_stage(stage, **{stage: {name: source}}, **changes)
    datasets = {"datasets": {name: key}, "dataset_sizes": {name: size}} if key else {}
    return scene.report(start_time=None, **datasets).built_job()


@table(("stage", "changes", "expected"), LAYOUTS)
def test_each_program_sees_exactly_its_layout(stage, changes, expected):
    job = at_stage(stage, **changes).built_job()
    assert programs(job) == expected
    assert runners_sources(job) == {}


@table(("stage", "changes", "expected"), LAYOUTS)
def test_the_runner_makes_each_mounted_folder_before_the_kubelet_would_make_it_as_root(
    stage, changes, expected
):
    hook = container(at_stage(stage, **changes).built_job(), "runner")["lifecycle"]["postStart"]
    mounted = {mount.split()[0] for layout in expected.values() for mount in layout.values()}
    folders = {it.replace("s-workspace", "/workspace") for it in mounted if it.startswith("s-workspace")}
    assert folders | {f"/workspace/{stage}-1/output"} <= set(hook["exec"]["command"])


PLACES = {
    "inputData": ("ingestion", "inputData", INGESTION, "/app/input_data", "ingestion-1/input-data"),
    "referenceData": ("scoring", "referenceData", SCORING, "/app/input/ref", "scoring-1/input/ref"),
}


def layout_with(layout, path, folder, seen):
    """A writable /app/input/ref is no mount of its own, so that files can be moved and linked out of it."""
    if path == "/app/input/ref" and seen == "{own} rw":
        return layout
    return layout | {path: seen.format(own=f"s-workspace/{folder}")}


@table(("source", "key", "seen", "runner"), DATASETS)
@table(("stage", "name", "layout", "path", "folder"), PLACES)
def test_a_dataset_is_mounted_according_to_its_kind(
    stage, name, layout, path, folder, source, key, seen, runner
):
    job = with_dataset(stage, name, source, key)
    assert programs(job) == {stage: layout_with(layout, path, folder, seen)}
    assert runners_sources(job) == {where.format(name=name): what for where, what in runner.items()}


GIB, OLDER = 1 << 30, {"dialect": "older"}


@table(
    ("changes", "source", "key", "size", "seen"),
    {
        "a zip of 1 GiB": (OLDER, URL, "KEY", GIB, "{own} rw"),
        "a larger zip": (OLDER, URL, "KEY", GIB + 1, "cache/KEY/data ro"),
        "a larger zip that is not cached": (OLDER, URL, None, GIB + 1, "{own} rw"),
        "always": ({"writableDatasets": "Always", "submission": CLAIM}, URL, "KEY", 9 * GIB, "{own} rw"),
        "never": (OLDER | {"writableDatasets": "Never"}, URL, "KEY", 1, "cache/KEY/data ro"),
        "never, for the site": (
            OLDER | {"site": {"defaults": {"writableDatasets": "Never"}}},
            URL,
            "KEY",
            1,
            "cache/KEY/data ro",
        ),
        "a claim": (OLDER | {"writableDatasets": "Always"}, CLAIM, None, 1, "lab/folder ro"),
    },
)
@table(("stage", "name", "layout", "path", "folder"), PLACES)
def test_which_datasets_are_copied(stage, name, layout, path, folder, changes, source, key, size, seen):
    job = with_dataset(stage, name, source, key, size=size, **changes)
    assert mounts(job, stage).get(path) == layout_with(layout, path, folder, seen).get(path)


def test_a_later_change_of_the_sites_rule_does_not_reach_a_run_that_has_started():
    scene = at_stage("scoring", dialect="older", scoring={"referenceData": URL})
    scene.settings.defaults.writable_datasets = "Never"
    assert programs(scene.after().built_job()) == {"scoring": SCORING}


@table(("source", "key"), {kind: row[:2] for kind, row in DATASETS.items()})
def test_no_container_of_ingestions_pod_mounts_the_reference_data(source, key):
    scene = at_stage("ingestion", scoring={"referenceData": source}, volumes={"reference": {"name": "truth"}})
    job = scene.report(start_time=None, datasets={"referenceData": key} if key else {}).built_job()
    assert (programs(job), runners_sources(job)) == ({"ingestion": INGESTION}, {})


@table(("source", "key"), {kind: row[:2] for kind, row in DATASETS.items()})
def test_nor_does_ingestion_beside_the_scorer(source, key):
    scene = at_stage("scoring", ingestion={"duringScoring": True}, scoring={"referenceData": source})
    job = scene.report(start_time=None, datasets={"referenceData": key} if key else {}).built_job()
    assert mounts(job, "ingestion") == BESIDE_SCORER


@table(("stage", "layout"), {"ingestion": ("ingestion", INGESTION), "scoring": ("scoring", SCORING)})
def test_a_submission_on_a_claim_is_mounted_from_there(stage, layout):
    job = at_stage(stage, submission=CLAIM).built_job()
    assert programs(job) == {stage: layout | {"/app/ingested_program": "lab/folder ro"}}
    assert runners_sources(job) == {"/claims/submission": "lab/folder ro"}


@table(
    ("stage", "layout", "runner"),
    {
        "ingestion": ("ingestion", INGESTION, {"/claims/ingestionProgram": "lab/folder ro"}),
        "scoring": ("scoring", SCORING, {"/claims/scoringProgram": "scorers ro"}),
    },
)
def test_a_program_on_a_claim_is_copied_by_its_own_stages_runner(stage, layout, runner):
    job = at_stage(stage, ingest=CLAIM, score={"claim": {"name": "scorers"}}).built_job()
    assert (programs(job), runners_sources(job)) == ({stage: layout}, runner)


def test_a_submissions_own_command_sees_no_more_than_an_ingestion_program():
    scene = Scene(ingest=None, runSubmissionCommand=True, volumes=SITE_VOLUMES).ingested({"hasCommand": True})
    assert programs(scene.built_job()) == {
        "submission": {
            "/.codabench": "memory:control-submission ro",
            "/dev/shm": "memory:shm rw",
            "/app/program": "s-workspace-2/ingestion-1/submission-program rw",
            "/app/ingested_program": "s-workspace-2/ingestion-1/submission ro",
            "/app/input_data": "s-workspace-2/ingestion-1/input-data rw",
            "/app/output": "s-workspace-2/ingestion-1/output rw",
            "/app/data": "site/public ro",
        }
    }


@table(("stage", "layout"), {"ingestion": ("ingestion", INGESTION), "scoring": ("scoring", SCORING)})
def test_a_new_attempt_gets_clean_folders(stage, layout):
    scene = at_stage(stage).pod().after().sees(pods=[]).after()
    expected = {path: mount.replace(f"{stage}-1", f"{stage}-2") for path, mount in layout.items()}
    assert programs(scene.built_job()) == {stage: expected}


@pytest.mark.parametrize("stage", ["ingestion", "scoring"])
def test_both_pods_list_every_claim_once_and_only_the_workspace_is_writable(stage):
    labels = {"claim": {"name": "lab", "path": "labels"}}
    scene = at_stage(
        stage, ingestion={"inputData": CLAIM}, scoring={"referenceData": labels}, volumes=SITE_VOLUMES
    )
    claims = filter(None, (it.get("persistentVolumeClaim") for it in pod_spec(scene.built_job())["volumes"]))
    listed = sorted((claim["claimName"], claim["readOnly"]) for claim in claims)
    assert listed == [("lab", True), ("s-workspace", False), ("site", True), ("truth", True)]


@table(
    ("stage", "changes", "paths"),
    {
        "no claim": ("ingestion", {}, None),
        "a claim without a path": ("ingestion", {"volumes": {"data": {"name": "lab"}}}, []),
        "scoring's folder, early": (
            "ingestion",
            {"scoring": {"referenceData": CLAIM}},
            ["/claims/lab/folder"],
        ),
        "scoring's folder": ("scoring", {"scoring": {"referenceData": CLAIM}}, ["/claims/lab/folder"]),
        "ingestion's folder, not again": ("scoring", {"ingestion": {"inputData": CLAIM}}, None),
        "two folders of one claim": (
            "ingestion",
            {"submission": CLAIM, "volumes": {"data": {"name": "lab", "path": "other"}}},
            ["/claims/lab/folder", "/claims/lab/other"],
        ),
        "a path that the kubelet would expand": (
            "ingestion",
            {"volumes": {"data": {"name": "lab", "path": "$(A)"}}},
            ["/claims/lab/$$(A)"],
        ),
    },
)
def test_a_pod_has_an_init_container_only_for_the_sites_claims(stage, changes, paths):
    job = at_stage(stage, **changes).built_job()
    checks = [
        (json.loads(it["env"][-2]["value"]), mounts(job, it["name"]))
        for it in pod_spec(job)["initContainers"]
    ]
    assert checks == ([] if paths is None else [(paths, {"/claims/lab": "lab ro"} if paths else {})])


def test_the_saver_has_the_workspace_and_nothing_else():
    scene = at_stage("scoring", submission=CLAIM, volumes=SITE_VOLUMES)
    job = saver_job(scene.submission, scene.release)
    assert (programs(job), runners_sources(job), len(pod_spec(job)["volumes"])) == ({}, {}, 1)
