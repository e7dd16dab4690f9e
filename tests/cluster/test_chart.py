"""Installing, upgrading and removing."""

import json
import shutil

import pytest
import yaml

from devcluster import tools
from tests.support.release import CHART, ROOT, Release, Run
from tests.support.specs import IMAGE, spec
from tests.support.volumes import filled_claim
from tests.support.waiting import eventually

CRD = "crd/submissions.codabench.org"


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("policy.confidental=true", "confidental"),
        ("policy.network.mode=Open", "mode"),
        ("workspace.size=plenty", "size"),
        ("queues.Lab_1.brokerUrl=x", "Lab_1"),
        ("queues.lab.brokerTls=true", "exactly one of brokerUrl"),
    ],
)
def test_a_wrong_value_fails_the_install(release, setting, words):
    done = release.helm("template", CHART, f"--set={setting}", check=False)
    assert done.returncode
    assert words in done.stderr.decode()


@pytest.mark.parametrize(
    ("account", "verb", "resource", "allowed"),
    [
        ("controller", "create", "jobs", True),
        ("controller", "get", "secrets", False),
        ("controller", "create", "pods", False),
        ("gateway", "create", "jobs", False),
        ("gateway", "list", "secrets", False),
        ("gateway", "patch", "submissions", False),
        ("run", "get", "pods", False),
    ],
)
def test_each_account_has_only_its_own_rights(release, account, verb, resource, allowed):
    user = f"--as=system:serviceaccount:{release.namespace}:codabench-{account}"
    answer = release.run(
        "kubectl", "auth", "can-i", verb, resource, "-n", release.namespace, user, check=False
    )
    assert answer.stdout.strip() == (b"yes" if allowed else b"no")


@pytest.mark.long
def test_helm_3_from_a_private_registry_with_the_sites_own_settings(cluster, image, release):
    """Beside another release, whose Submissions it must leave alone."""
    repository, _, tag = cluster.publish_private(":".join(image)).rpartition(":")
    node = cluster.node_names[1]
    values = {
        "imagePullSecrets": [{"name": "login"}],
        "extraLabels": {"team": "imaging"},
        "runs": {"labels": {"cost-centre": "42"}, "annotations": {"note": "a b"}},
        "archive": {"existingClaim": "our-archive"},
        "defaults": {
            "imagePullPolicy": "Always",
            "placement": {"nodeSelector": {"kubernetes.io/hostname": node}},
            "scoring": {"resources": {"limits": {"memory": "300Mi"}}},
            "volumes": {"data": {"name": "our-data"}},
        },
    }
    own = Release(cluster, values, image=(repository, tag))
    try:
        login = (f"--docker-username={cluster.private_user}", f"--docker-password={cluster.private_password}")
        own.kubectl(
            "create",
            "secret",
            "docker-registry",
            "login",
            f"--docker-server={cluster.private_registry}",
            *login,
        )
        filled_claim(own, "our-archive", {})
        filled_claim(own, "our-data", {"atlas": "5"}, node)
        helm = tools.require("helm3") / "helm"
        own.install(program=helm)
        judge = "score(atlas=Path('/app/data/atlas').read_text())"
        run = own.submit(spec(None, judge, image=cluster.publish_private(IMAGE)), "same-name")
        neighbour = release.submit(spec(None), "same-name")
        assert (run.scores(), neighbour.scores()) == ({"atlas": 5}, {"ok": 1})

        pod = run.pod("scoring")
        assert (pod["metadata"]["labels"]["cost-centre"], pod["metadata"]["annotations"]["note"]) == (
            "42",
            "a b",
        )
        scorer = pod["spec"]["containers"][1]
        assert (scorer["imagePullPolicy"], scorer["resources"]["limits"]["memory"]) == ("Always", "300Mi")
        assert own.pod("gateway")["metadata"]["labels"]["team"] == "imaging"
        own.helm("test", own.name, program=helm)
    finally:
        own.remove()


@pytest.mark.long
def test_uninstalling_stops_programs_keeps_logs_and_blocks_nothing(install):
    release = install()
    run = release.submit(spec("print('so far'); forever()"))
    run.running("ingestion")
    eventually(lambda: "so far" in run.pod_log("ingestion"))
    release.helm("uninstall", release.name, "--wait")
    assert not run.children("pods")
    assert not run.get()["metadata"].get("finalizers")

    release.install()
    run.running("ingestion", attempt=2)
    assert run.log("ingestion", "stdout", "--attempt", "1") == b"so far\n"
    release.helm("uninstall", release.name)
    release.api.delete("namespaces", release.namespace)
    eventually(lambda: not release.api.get("namespaces", release.namespace))


@pytest.mark.long
def test_the_manifests_install_without_helm(cluster, image):
    own = Release(cluster, image=image)
    try:
        version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
        text = (ROOT / "manifests/install.yaml").read_text()
        documents = [it for it in yaml.safe_load_all(text) if it and it["kind"] != "Namespace"]
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": documents})
        for old, new in {
            '"namespace": "codabench"': f'"namespace": "{own.namespace}"',
            '"value": "codabench"': f'"value": "{own.namespace}"',
            "codabench.codabench": f"codabench.{own.namespace}",
            f'"codabench-operator:{version}"': f'"{":".join(image)}"',
            r"\"repository\": \"codabench-operator\"": rf"\"repository\": \"{image[0]}\"",
            rf"\"tag\": \"{version}\"": rf"\"tag\": \"{image[1]}\"",
        }.items():
            assert old in text
            text = text.replace(old, new)
        own.kubectl("apply", "-f-", stdin=text)
        own.kubectl("apply", "-f", ROOT / "manifests/examples/hello.yaml")
        assert Run(own, "hello").scores() == {"accuracy": 0.75}
    finally:
        own.remove()


@pytest.mark.disruptive
def test_the_chart_installs_upgrades_and_keeps_the_crd(cluster, install, tmp_path):
    for line in cluster.kubectl("get", "submissions", "-A", "--no-headers").splitlines():
        namespace, name = line.split()[:2]
        cluster.kubectl(
            "patch",
            "submission",
            name,
            "-n",
            namespace,
            "--type=merge",
            '-p={"metadata":{"finalizers":null}}',
        )
    cluster.kubectl("delete", CRD)
    release = install({"cache": {"enabled": False}})
    older = shutil.copytree(CHART, tmp_path / "older")
    (older / "files/crd.yaml").write_text((CHART / "files/crd.yaml").read_text().replace("Scores", "Marks"))
    release.helm("upgrade", release.name, older, "--reuse-values")
    assert "Scores" not in cluster.kubectl("get", CRD, "-o=json")
    release.install()
    assert "Scores" in cluster.kubectl("get", CRD, "-o=json")

    run = release.submit(spec(None))
    run.scores()
    release.helm("uninstall", release.name)
    assert run.status["scores"] == {"ok": 1}
