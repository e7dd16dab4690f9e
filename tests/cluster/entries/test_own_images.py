"""Entries that bring their own image, from the registry that needs the site's login."""

import json
import secrets
import shutil

import pytest

from tests.cluster.entries.story import PRIVATE, assert_nothing_left, marked_task, model, open_log, reported
from tests.support.release import ROOT, Run
from tests.support.specs import IMAGE

STARTER = ROOT / "examples/starter"
# The ENTRYPOINT and the library would each leave a mark, and the link would put the image's shim in place.
HOSTILE = """
COPY entrypoint /
RUN echo /usr/lib/absent-library.so > /etc/ld.so.preload && mkdir -p /deep/er /shim \\
    && cp /entrypoint /shim/busybox && ln -s /shim /.codabench
VOLUME /shim
ENV VERSION={version}
ENTRYPOINT ["/entrypoint"]
"""
ENTRYPOINT = '#!/bin/sh\ncat /app/input_data/number\ntouch /tmp/mark\nexec "$@"\n'
LOOKS = """
    import urllib.request
    if not is_real:
        urllib.request.urlopen(os.environ["LLM_URL"] + "/wait/" + GATE)
    print(number)
    report(version=os.environ["VERSION"], mark=os.path.exists("/tmp/mark"))
"""
# It has no shell, no Python and no C library, and its user is not root.
BARE = "FROM {base} AS tools\nFROM scratch\nCOPY --from=tools /bin/busybox /opt/busybox\nUSER 1234\n"
COPIES = (
    """/opt/busybox awk '{ printf "%.0f", 2 * $1 > "/app/output/answer"; print "from " $1 }' $input/number"""
)


def publish(cluster, image, name=None):
    return cluster.publish_private(image, f"entries/{name or secrets.token_hex(6)}")


def naming(image, command=None):
    return {"metadata.yaml": json.dumps({"image": image} | ({"command": command} if command else {}))}


@pytest.fixture(scope="module")
def entries(cluster, image, lab):
    bare = publish(cluster, cluster.build_image("bare", BARE.format(base=":".join(image))))
    outside = cluster.publish_private(cluster.base_image)
    digest = lab.release.kubectl("get", "pods", "-o=jsonpath={.items[0].status.containerStatuses[0].imageID}")
    allowed = f"{cluster.private_registry}/entries"
    return {
        "bare": lab.submit(marked_task(ingestion=None), naming(bare, COPIES)),
        **{
            case: lab.submit(marked_task(), model(files=naming(name)), queue="direct")
            for case, name in {
                "no python": bare,
                "missing": f"{allowed}/absent:1",
                "outside": outside,
                "on the node": IMAGE,
                "by a digest on the node": f"{allowed}/absent@{digest.partition('@')[2]}",
                "by a path that leads up": f"{allowed}/../{outside.partition('/')[2]}",
            }.items()
        },
    }


def test_an_image_with_no_shell_no_python_and_another_user_runs_the_entrys_command(lab, entries):
    lab.scored(entry := entries["bare"])
    assert b"from 21" in entry.stored("prediction_ingestion_stdout")
    assert lab.run(entry).log("ingestion") == f"from {PRIVATE}\n".encode()
    assert lab.run(entry).status["stages"]["ingestion"]["programs"]["submission"]["cpuSeconds"] > 0
    assert_nothing_left(lab, entry)


@pytest.mark.parametrize(
    ("case", "reason", "words"),
    [
        ("no python", "ProgramNotStarted", "could not be started in the image"),
        ("missing", "ImagePullFailed", "Could not pull the submission's image"),
        ("outside", "NotAllowed", "is not one that this site allows"),
        ("on the node", "NotAllowed", "is not one that this site allows"),
        ("by a digest on the node", "ImagePullFailed", "not found"),
        ("by a path that leads up", "InvalidMetadata", "is not the name of an image"),
    ],
)
def test_an_image_that_cannot_be_used_is_the_participants_fault(lab, entries, case, reason, words):
    assert words in lab.reported(entries[case]).details
    lab.run(entries[case]).failure(reason, "Participant")


def test_nothing_of_the_image_runs_unasked_and_its_first_digest_holds(cluster, lab, supplies):
    name = secrets.token_hex(6)
    first, second = (
        cluster.build_image(
            "hostile", f"FROM {cluster.base_image}\n{HOSTILE.format(version=it)}", {"entrypoint": ENTRYPOINT}
        )
        for it in (1, 2)
    )
    entry = lab.submit(marked_task(), model(LOOKS, files=naming(publish(cluster, first, name)), GATE=name))
    run = lab.run(entry)
    digest = run.until(lambda status: "entryDigest" in status)["entryDigest"]["value"]
    assert [it["name"] for it in run.pod("rehearsal")["spec"]["initContainers"]] == ["check-paths"]
    publish(cluster, second, name)
    supplies.chat.gates[name].set()
    lab.scored(entry)
    lab.release.cli("rerun", run.name, "--name", "same-image")
    for log in (open_log(entry), run.log("ingestion"), Run(lab.release, "same-image").log("ingestion")):
        assert reported(log) == {"version": "1", "mark": False}
    stages = run.status["stages"]
    assert stages["ingestion"]["imageDigest"] == digest != stages["scoring"]["imageDigest"]
    assert stages["ingestion"]["programs"]["ingestion"]["cpuSeconds"] > 0
    assert_nothing_left(lab, entry)


def test_the_starters_solutions_run_through_submit(cluster, lab, tmp_path):
    bundle = shutil.copytree(STARTER, tmp_path / "starter")
    for part in ("input_data", "reference_data"):
        (bundle / part / "site-dataset.txt").write_text("deliveries")
    solution = bundle / "more-solutions/image"
    built = cluster.build_image(
        "deliveries",
        (solution / "Dockerfile").read_text(),
        {"deliveries.py": (solution / "deliveries.py").read_text()},
    )
    (solution / "metadata.yaml").write_text(f"image: {publish(cluster, built)}\n")
    done = lab.release.cli(
        "submit", bundle, bundle / "more-solutions/packages", solution, "--queue", "main", "-o", "json"
    )
    for result in json.loads(done.stdout):
        assert result["scores"]["worst_error"] == pytest.approx(0, abs=1e-6)
        assert "rehearsal" in Run(lab.release, result["name"]).status["stages"]
    assert len(json.loads(done.stdout)) == 2
