"""The setup, the rehearsal and an entry's own image, as the controller decides on them and builds them."""

import pytest

from codabench_operator.controller.cluster_objects import Container
from codabench_operator.protocol import Stage
from tests.unit.controller.builders import EXITED, GPU, START, Scene, container, pod_spec

ONE, TWO = (f"sha256:{digit * 64}" for digit in "12")
FOLDERS = {"input": {"name": "scans", "path": "in"}, "reference": {"name": "scans", "path": "out"}}
SITE = {"datasets": {"scans": FOLDERS}, "defaults": {"volumes": {"data": {"name": "atlas"}}}}
ASKS = {
    "dataset": "scans",
    "setup": {"enabled": True},
    "rehearsal": {},
    "participantImages": ["registry.test/*"],
    "ingestion": {"inputData": {"files": {"sample": "1"}}, "resources": {"limits": {GPU: 1}}},
}
FETCHED = {"sha256": "a" * 64, "pins": ["numpy==2"]}
SET_UP = {"programs": {"packages": {"exitCode": 0}}, "fetched": {"packages": FETCHED}}
PACKAGES = {"requests": {"packages": ["numpy"]}, "cached": {}}
REUSED = PACKAGES | {"cached": {"packages": FETCHED | {"imageDigest": ONE}}}
OWN_IMAGE = {"image": "registry.test/team:1", "cached": {}}


def asking(entry, site=None, **changes):
    return Scene(SITE | (site or {}), **ASKS | changes).gateway(entry=entry).after()


def claims(scene):
    volumes = pod_spec(scene.built_job())["volumes"]
    return sorted(it["persistentVolumeClaim"]["claimName"] for it in volumes if "persistentVolumeClaim" in it)


def network(scene):
    return scene.built_job()["metadata"]["labels"]["codabench.org/network"]


def in_image(name):
    return Container(START, image_id=name)


def test_no_pod_starts_until_the_entry_is_read_and_no_other_run_is_fetching_the_same():
    assert (asking(None).status.reason, asking(None).status.stages) == ("Preparing", {})
    waiting = asking(PACKAGES | {"cached": None})
    assert (waiting.status.reason, waiting.status.stages, waiting.decision.wants_turn) == (
        "SettingUp",
        {},
        None,
    )


def test_each_open_stage_has_no_claim_and_leaves_its_workspace_and_node_behind():
    scene = asking(PACKAGES)
    assert (scene.stage, claims(scene), network(scene)) == ("setup", ["s-workspace"], "Internet")
    assert GPU not in container(scene.built_job(), "packages")["resources"]["limits"]
    assert [it["key"] for it in pod_spec(scene.built_job())["tolerations"]] == [GPU]

    scene.ingested(SET_UP)
    assert (scene.stage, claims(scene), network(scene)) == ("rehearsal", ["s-workspace-2"], "None")
    assert (scene.status.node, scene.deleted) == (None, ["s-setup", "s-workspace"])
    assert container(scene.built_job(), "ingestion")["resources"]["limits"][GPU] == 1

    scene.ingested()
    assert (scene.stage, claims(scene)) == ("ingestion", ["atlas", "s-workspace-3", "scans"])
    assert scene.ingested().scored().status.phase == "Succeeded"
    assert scene.submission.pins.packages == ["numpy==2"]


def test_a_lost_node_does_not_repeat_the_open_stages():
    scene = asking(PACKAGES).ingested(SET_UP).ingested().pod().report().after().nodes().sees(pods=[]).after()
    assert {stage: it.attempt for stage, it in scene.status.stages.items()} == {
        "setup": 1,
        "rehearsal": 1,
        "ingestion": 2,
    }


@pytest.mark.parametrize(
    "changes",
    [
        {"dataset": None},
        {"ingestion": {"inputData": {"claim": FOLDERS["input"]}}},
        {
            "ingestion": {
                "inputData": {"url": "https://a.test"},
                "program": {"files": None, "claim": {"name": "a"}},
            }
        },
        {"ingestion": {"inputData": {"url": "https://a.test"}, "duringScoring": True}},
    ],
)
def test_there_is_no_rehearsal_on_what_may_be_private(changes):
    assert Stage.REHEARSAL not in asking({"cached": {}}, **changes).status.stages


def test_input_data_that_is_no_placeholder_is_never_rehearsed_on():
    scene = Scene(SITE, **ASKS).gateway(entry={"cached": {}}, placeholders={"inputData": {}}).after()
    assert (scene.stage, "no rehearsal" in scene.status.notes[0].message) == ("ingestion", True)


def test_a_crash_in_the_rehearsal_fails_the_run_with_nothing_to_review():
    scene = asking({"cached": {}}, requireApproval=True)
    status = scene.ingested({"programs": {"ingestion": {"exitCode": 1}}}, Container(START, 1)).status
    assert (status.reason, list(status.stages), scene.submission.has_held_files) == (
        "RehearsalFailed",
        ["rehearsal"],
        False,
    )


def test_a_rehearsal_never_has_longer_than_ingestion():
    def limit(**changes):
        scene = asking({"cached": {}}, **changes)
        return scene.settings.time_limit(scene.submission, Stage.REHEARSAL, "ingestion")

    assert [limit(), limit(rehearsal={"timeLimitSeconds": 9}), limit(ingestion={"timeLimitSeconds": 5})] == [
        300,
        9,
        5,
    ]


def test_the_sites_index_closes_the_setups_network_and_a_closed_site_needs_one():
    closed = {"policy": {"confidential": True}}
    assert asking(PACKAGES, closed).status.reason == "NotAllowed"
    assert (
        network(asking(PACKAGES, closed | {"defaults": {"setup": {"index": {"url": "https://a.test"}}}}))
        == "None"
    )


def test_packages_that_were_installed_in_another_image_are_installed_again():
    assert asking(REUSED).pod(program=in_image(f"image@{ONE}")).after().stage == "rehearsal"
    scene = asking(REUSED).pod(program=in_image(f"image@{TWO}")).after()
    scene.sees(pods=[]).after()
    assert (scene.stage, scene.status.retries) == ("setup", [])


def test_what_the_archive_has_lost_is_fetched_again():
    lost = {"reason": "DownloadFailed", "message": "Lost.", "missingSource": "packages"}
    scene = asking(PACKAGES).ingested(SET_UP).ingested({"failure": lost})
    assert (scene.stage, scene.status.stages[Stage.SETUP].attempt) == ("setup", 2)
    assert scene.ingested(SET_UP).stage == "rehearsal"


def test_an_own_image_is_always_pulled_and_starts_only_after_the_network_check():
    scene = asking(OWN_IMAGE, {"defaults": {"imagePullPolicy": "Never"}}, entrypoint=["python"])
    job = scene.built_job()
    program = container(job, "ingestion")
    assert (program["image"], program["imagePullPolicy"], "args" in program) == (
        OWN_IMAGE["image"],
        "Always",
        False,
    )
    assert container(job, "check-paths")

    scene.ingested(program=Container(START, 0, image_id=f"registry.test/team@{ONE}"))
    later = container(scene.built_job(), "ingestion")
    assert later["image"] == f"registry.test/team:1@{ONE}"
    assert len({program["command"][0], later["command"][0], "/.codabench/busybox"}) == 3
    assert container(scene.ingested().built_job(), "scoring")["image"].endswith("python:3.11-slim")


def test_a_digest_that_the_node_knows_from_another_name_is_given_up_if_the_registry_lacks_it():
    scene = asking(OWN_IMAGE).ingested(program=Container(START, 0, image_id=f"other.test/same@{ONE}"))
    scene.pod(program=Container(reason="ErrImagePull", message="not found")).after().sees(pods=[]).after()
    assert (container(scene.built_job(), "ingestion")["image"], scene.status.retries) == (
        OWN_IMAGE["image"],
        [],
    )


def test_a_submissions_own_patterns_do_not_get_round_the_sites_list():
    assert asking(OWN_IMAGE, {"allow": {"images": ["python:*"]}}).status.reason == "NotAllowed"


def test_variables_are_layered_and_cannot_take_the_nodes_gpus():
    def named(**values):
        return [{"name": name, "value": value} for name, value in values.items()]

    defaults = {"defaults": {"ingestion": {"env": named(A="site", B="site")}}}
    own = {"inputData": {"files": {"a": ""}}, "env": named(B="$(A)", C="spec", NVIDIA_VISIBLE_DEVICES="all")}
    scene = asking({"cached": {}}, defaults, ingestion=own, rehearsal={"env": named(C="rehearsal")})

    def values():
        found = {it["name"]: it["value"] for it in container(scene.built_job(), "ingestion")["env"]}
        return [found[name] for name in ("A", "B", "C", "NVIDIA_VISIBLE_DEVICES")]

    assert values() == ["site", "$$(A)", "rehearsal", "void"]
    scene.ingested(program=EXITED)
    assert values() == ["site", "$$(A)", "spec", "void"]
