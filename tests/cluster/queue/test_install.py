"""A host moves from the stock worker's `.env` to scores, with the wheel of a release that is built here."""

import re
import subprocess
import sys
from importlib.metadata import version

import pytest
import yaml

from tests.support.codabench import MODEL, SCORE, program
from tests.support.codabench_lab import task
from tests.support.release import ROOT, Release, merged
from tests.support.waiting import eventually
from tests.support.wheel import install_built_wheel

PROXY = "http://user:proxy-password@127.0.0.1:1"  # Only `https` would use it, which nothing here speaks.
ENV = """\
# The worker's own file
BROKER_URL="{url}"
HOST_DIRECTORY={folder}
CONTAINER_ENGINE_EXECUTABLE=docker
#USE_GPU=True
export COMPUTE_WORKER_DISABLE_LOG_UPLOAD=True  # ours
https_proxy={proxy}
"""


@pytest.fixture
def release(cluster, image):
    """Only its namespace exists yet."""
    release = Release(cluster, image=image)
    yield release
    release.remove()


def test_a_workers_file_and_data_lead_to_scores(release, servers, tmp_path):
    release.run(sys.executable, ROOT / "hack/release.py", dist := tmp_path / "dist")
    (chart,) = dist.glob("*.tgz")
    environment = release.environment()
    environment["PATH"] = f"{install_built_wheel(dist)}:{environment['PATH']}"
    queue = servers.broker.new_queue()
    passwords = re.compile(f"{servers.broker.password}|proxy-password")

    def shell(command, code=0):
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
        done = subprocess.run(command, shell=True, check=False, **options)
        assert done.returncode == code, done.stdout + done.stderr
        assert not passwords.search(done.stdout + done.stderr)
        return done.stdout

    (tmp_path / "the worker/data").mkdir(parents=True)
    (tmp_path / "the worker/data/marker").write_text("here")
    url = queue.url(release.cluster.host_address)
    env = ENV.format(url=url, folder=tmp_path / "the worker", proxy=PROXY)
    (tmp_path / ".env").write_text(env, encoding="utf-8-sig", newline="\r\n")
    install = f"kubectl codabench install --env-file .env -n {release.namespace}"
    file = tmp_path / f"{release.namespace}-values.yaml"

    proposed = yaml.safe_load(shell(f"{install} --dry-run"))
    assert proposed["defaults"]["ingestion"]["resources"]["requests"].keys() == {"cpu", "memory"}
    assert (file.exists(), release.api.items("secrets"), release.api.items("deployments")) == (False, [], [])

    # These small requests stand, so that other tests' runs still fit on the nodes.
    file.write_text(yaml.safe_dump(merged(release.values, {"image": None})))
    with servers.site() as site:
        scorer = program("assert open('/app/data/marker').read() == 'here'", SCORE)
        entry = site.prepare(queue, task(scoring=scorer), MODEL)
        entry.send_prediction()
        told = shell(install, code=1)
        assert re.search(r"ok +queue main +connected", told)
        assert release.api.items("submissions") == []

        shell(re.search(r"kubectl codabench data put .*", told)[0])
        release.helm(
            "upgrade", release.name, chart, f"--values={file}", "--set=limits.maxRunningPerParticipant=2"
        )
        file.write_text(re.sub(r"maxRunning: \d+", "maxRunning: 3  # Ours.", file.read_text()))
        told = shell(install)
        assert "NetworkPolicy is enforced" in told
        assert "The queue main is served." in told
        eventually(lambda: entry.row.scores or entry.row.status == "Failed", release.describe)
        assert (entry.row.status, entry.row.scores) == ("Finished", [("accuracy", 1)]), entry.row.details

    given = release.helm("get", "values", release.name).stdout.decode()
    values = yaml.safe_load(file.read_text())
    assert values == yaml.safe_load(given.partition("\n")[2])
    assert values["limits"] == {"maxRunning": 3, "maxRunningPerParticipant": 2}
    assert values["policy"] == {"upload": {"logs": False}}
    assert "/release-" in values["image"]["repository"]
    assert "# Ours." in file.read_text()
    assert not passwords.search(
        file.read_text() + release.kubectl("get", "deployments,configmaps", "-o", "yaml")
    )
    gateway = release.pod("gateway")
    assert re.search(
        rf"/release-.*:{version('codabench-operator')}$", gateway["spec"]["containers"][0]["image"]
    )
    assert (
        release.kubectl("exec", gateway["metadata"]["name"], "--", "printenv", "https_proxy").strip() == PROXY
    )
