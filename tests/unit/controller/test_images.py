"""When the competition's image is pulled, and what is recorded of it."""

from codabench_operator.controller.cluster_objects import Container
from tests.unit.controller.builders import START, Scene, at_stage, container
from tests.unit.tables import table

DIGEST = "sha256:" + "a" * 64
OLDER = {"dialect": "older"}


def policy(scene):
    return container(scene.built_job(), scene.stage)["imagePullPolicy"]


@table(
    ("stage", "changes", "expected"),
    {
        "a hand-written Submission": ("ingestion", {}, None),
        "a queue's": ("ingestion", OLDER, "Always"),
        "its scorer, which finds the image on the node": ("scoring", OLDER, "IfNotPresent"),
        "the scorer of a result submission": ("scoring", OLDER | {"ingest": None}, "Always"),
        "an image that is pinned": ("ingestion", OLDER | {"image": f"python@{DIGEST}"}, "IfNotPresent"),
        "the Submission's policy": ("ingestion", OLDER | {"imagePullPolicy": "Never"}, "Never"),
        "the site's": ("ingestion", OLDER | {"site": {"defaults": {"imagePullPolicy": "Never"}}}, "Never"),
    },
)
def test_the_pull_policy(stage, changes, expected):
    assert policy(at_stage(stage, **changes)) == expected


def test_a_failed_refresh_falls_back_on_the_nodes_copy_once():
    denied = Container(reason="ErrImagePull", message="pull access denied")
    scene = Scene(**OLDER).pod(program=denied).after().sees(pods=[]).after()
    assert (scene.status.stages["ingestion"].attempt, scene.status.retries) == (2, [])
    assert policy(scene) == "IfNotPresent"
    assert scene.pod(program=denied).run_out_the_clock().reason == "ImagePullFailed"


@table(
    ("image_id",),
    {
        "containerd": (f"docker.io/library/python@{DIGEST}",),
        "cri-dockerd": (f"docker-pullable://python@{DIGEST}",),
        "an image that was loaded by hand": (DIGEST,),
    },
)
def test_the_digest_is_recorded(image_id):
    runner = Container(START, image_id="operator@sha256:" + "b" * 64)
    status = Scene().pod(runner, Container(START, image_id=image_id)).step()
    assert status.stages["ingestion"].image_digest == DIGEST


def test_a_pod_gets_complete_names_while_the_allow_list_matches_the_given_one():
    site = {"allow": {"images": ["codalab/*"]}, "image": {"repository": "lab/operator", "tag": "1"}}
    job = at_stage("ingestion", site=site, image="codalab/codalab-legacy:py37").built_job()
    assert container(job, "ingestion")["image"] == "docker.io/codalab/codalab-legacy:py37"
    assert container(job, "runner")["image"] == "docker.io/lab/operator:1"
