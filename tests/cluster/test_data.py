"""The `data` commands, and what runs see of a claim while they change it."""

import json
import subprocess

import pytest

from tests.support.specs import spec
from tests.unit.cli.samples import write

SUM = "score(total=sum(int(path.read_text()) for path in Path('/app/input/ref').glob('*.txt')))"


def on_reference(claim, code=SUM):
    return spec(None, code, scoring={"referenceData": {"claim": {"name": claim, "path": "labels"}}})


def data(release, *argv):
    return json.loads(release.cli("data", *argv, "-o", "json").stdout)


def test_only_delete_makes_a_claim_match_and_a_running_scorer_then_starts_again(release, tmp_path):
    write(tmp_path, {"1.txt": "1", "patient 2.txt": "2"})
    assert data(release, "put", tmp_path, "withdrawn/labels")["matches"]
    (tmp_path / "patient 2.txt").unlink()
    run = release.submit(
        on_reference("withdrawn", f"{SUM}\nif len(os.listdir('/app/input/ref')) > 1: forever()")
    )
    run.running("scoring")

    said = release.cli("data", "put", tmp_path, "withdrawn/labels").stdout.decode()
    assert "differs" in said
    assert "  patient 2.txt\n" in said
    assert "right SHA-256" not in said
    unasked = release.cli("data", "put", tmp_path, "withdrawn/labels", "--delete", check=False)
    assert unasked.returncode == 1
    assert b"add --yes" in unasked.stderr
    assert run.status["stages"]["scoring"]["attempt"] == 1
    assert data(release, "put", tmp_path, "withdrawn/labels", "--delete", "--yes")["deleted"] == [
        "patient 2.txt"
    ]

    assert (run.scores(), run.status.get("retries", [])) == ({"total": 1}, [])
    assert data(release, "ls", "withdrawn") == [{"path": "labels/1.txt", "bytes": 1}]
    assert data(release, "rm", "withdrawn/labels", "--yes")["deleted"] == ["labels/1.txt"]
    assert data(release, "ls", "withdrawn") == []


def test_a_run_waits_until_an_interrupted_copy_has_been_finished(release, tmp_path):
    write(tmp_path, {"1.txt": "1", "3.txt": "3"})
    data(release, "put", tmp_path, "interrupted/labels")
    write(tmp_path, {"1.txt": "10", "2.bin": "2", "3.txt": "30"})
    release.cli("data", "put", write(tmp_path.with_name("extra"), {"x": ""}), "interrupted/labels")
    command = ["kubectl", "codabench", "data", "put", tmp_path, "interrupted/labels", "--delete"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # While it asks, it has compared the files. One that then changes breaks the copy off in the middle.
    with subprocess.Popen([*command, "-n", release.namespace], env=release.environment(), **pipes) as put:
        while "labels/x" not in (line := put.stderr.readline()):
            assert line
        write(tmp_path, {"2.bin": "?"})
        assert "wait until the same command" in put.communicate("y\n")[1]

    run = release.submit(on_reference("interrupted"))
    assert "interrupted/labels" in run.waits("DataChanging")["message"]
    assert [it["unfinished"] for it in data(release, "ls") if it["claim"] == "interrupted"] == [
        ["interrupted/labels"]
    ]

    assert data(release, "put", tmp_path, "interrupted/labels")["sentBytes"] == 3
    assert run.scores() == {"total": 40}


@pytest.mark.long
def test_a_queues_claims_end_up_on_one_node_and_doctor_tries_each_dataset(install, cluster, tmp_path):
    write(tmp_path, {"case": "1"})
    first, second = ({"kubernetes.io/hostname": node} for node in cluster.node_names)
    datasets = {
        "split": {"input": {"name": "images"}, "reference": {"name": "labels", "path": "a"}},
        "typo": {"reference": {"name": "labels", "path": "b"}},
    }
    release = install({"datasets": datasets, "defaults": {"placement": {"nodeSelector": first}}})
    data(release, "put", tmp_path, "elsewhere")
    release.install({"defaults": {"placement": {"nodeSelector": second}}})
    data(release, "put", tmp_path, "images")
    release.install({"defaults": {"placement": None}})
    # The scheduler would now rather take the node that the other claim is not on.
    release.kubectl("annotate", "pvc", "images", "codabench.org/history-")
    data(release, "put", tmp_path, "labels/a")

    apart = {"input": {"name": "images"}, "reference": {"name": "elsewhere"}}
    done = release.install({"datasets": {"apart": apart}}).cli("doctor", "-o", "json", check=False)

    found = {it["check"]: it for it in json.loads(done.stdout)}
    assert f"on node {cluster.node_names[1]}" in found["dataset split"]["message"]
    assert "no folder 'b'" in found["dataset typo"]["message"]
    assert "no node can mount all the claims of dataset apart" in found["claims"]["message"]
