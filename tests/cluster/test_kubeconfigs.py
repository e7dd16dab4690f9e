"""The plugin with what people have in their kubeconfig and kuberc: several contexts, logins and defaults."""

import json
import os
import subprocess
import sys

import pytest
import yaml

from codabench_operator.client.actions import Actions
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.client.runs import require_live
from tests.support.specs import spec
from tests.support.terminal import typed
from tests.support.waiting import eventually

# A credential plugin. `{steps}` may ask the user something, or change `token`.
LOGIN = """
import json, os, pathlib, sys, time
folder, token = pathlib.Path(sys.argv[1]), sys.argv[2]
{steps}
kind = dict(apiVersion="client.authentication.k8s.io/v1", kind="ExecCredential")
print(json.dumps(dict(kind, status=dict(token=token))))
"""
DEVICE_CODE = """
if not (folder / "confirmed").exists():
    print("Enter the code 1234 in your browser", end="", file=sys.stderr, flush=True)
while not (folder / "confirmed").exists():
    time.sleep(0.05)
"""
TYPED_CODE = "assert input() == '1234'"
ANOTHER_ACCOUNT_AT_FIRST = """
command = pathlib.Path(f"/proc/{os.getppid()}/cmdline").read_text()
if "whoami" in command and (folder / "token").exists():
    token = (folder / "token").read_text()
    (folder / "token").unlink()
"""
DEFAULTS = {
    "delete": {"interactive": "true"},
    "get": {"output": "wide", "show-labels": "true", "all-namespaces": "true"},
    "create": {"dry-run": "server"},
}


class Kubeconfig:
    """A copy of the cluster's kubeconfig, whose current context has the release's namespace."""

    def __init__(self, release, folder, token):
        self.folder, self.path = folder, folder / "kubeconfig"
        self.content = yaml.safe_load(release.kubectl("config", "view", "--raw", "--minify", "--flatten"))
        self.context = self.content["contexts"][0]["context"]
        self.user = self.content["users"][0]["user"] = {"token": token}
        self.context["namespace"] = release.namespace
        self.save()

    def save(self):
        self.path.write_text(json.dumps(self.content))

    def use_token(self, token):
        self.user["token"] = token
        self.save()

    def log_in_with(self, steps):
        self.user["exec"] = {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": sys.executable,
            "args": ["-c", LOGIN.format(steps=steps), str(self.folder), self.user.pop("token")],
            "interactiveMode": "IfAvailable",
        }
        self.save()


@pytest.fixture(scope="module")
def tokens(release):
    """The tokens of two hosts, which a credential plugin can hand out whatever the cluster's own login is."""
    found = []
    for name in ("first", "second"):
        release.kubectl("create", "serviceaccount", name)
        account = f"--serviceaccount={release.namespace}:{name}"
        release.kubectl("create", "rolebinding", name, f"--role={release.name}-host", account)
        found.append(release.kubectl("create", "token", name).strip())
    asking = "auth", "can-i", "list", "pods", "-n", release.namespace, f"--as={user(release, 'second')}"
    eventually(lambda: release.run("kubectl", *asking, check=False).returncode == 0)
    return found


@pytest.fixture
def kubeconfig(release, tokens, tmp_path, monkeypatch):
    made = Kubeconfig(release, tmp_path, tokens[0])
    for name, value in (release.environment() | {"KUBECONFIG": str(made.path)}).items():
        monkeypatch.setenv(name, value)
    return made


def user(release, account):
    return f"system:serviceaccount:{release.namespace}:{account}"


def test_a_command_stays_in_the_context_and_namespace_where_it_began(release, kubeconfig):
    began = kubeconfig.content["current-context"]
    kubectl = Kubectl()
    assert kubectl.namespace() == release.namespace

    kubeconfig.content["clusters"].append({"name": "other", "cluster": {"server": "https://127.0.0.1:1"}})
    kubeconfig.content["contexts"].append({"name": "other", "context": {"cluster": "other"}})
    kubeconfig.content["current-context"], kubeconfig.context["namespace"] = "other", "kube-public"
    kubeconfig.save()

    assert kubectl.release_object("configmaps", "control")["metadata"]["namespace"] == release.namespace
    assert kubectl.context_name() == began


def test_a_login_shows_its_prompt_once(kubeconfig, tmp_path):
    kubeconfig.log_in_with(DEVICE_CODE)
    with (tmp_path / "errors").open("w") as errors:
        command = subprocess.Popen(["kubectl", "codabench", "status"], stdout=subprocess.PIPE, stderr=errors)
    try:
        eventually(lambda: "1234" in (tmp_path / "errors").read_text())
    finally:
        (tmp_path / "confirmed").touch()
        output, _ = command.communicate()

    assert (tmp_path / "errors").read_text().count("1234") == 1
    assert command.returncode == 0
    assert f"context {kubeconfig.content['current-context']}" in output.decode()


def test_a_login_can_read_the_terminal_while_kubectl_is_given_a_document(kubeconfig):
    kubeconfig.log_in_with(TYPED_CODE)
    question = "Kubectl().allows([{'verb': 'list', 'resource': 'pods'}])"
    script = f"from codabench_operator.client.kubectl import Kubectl; print({question})"
    with typed(["1234"] * 10) as stdin:
        done = subprocess.run([sys.executable, "-c", script], stdin=stdin, capture_output=True, text=True)

    assert done.stdout == "[True]\n", done.stderr


def test_the_defaults_in_a_kuberc_change_nothing(release, kubeconfig, tmp_path):
    defaults = [
        {"command": command, "options": [{"name": name, "default": value} for name, value in options.items()]}
        for command, options in DEFAULTS.items()
    ]
    kuberc = {"apiVersion": "kubectl.config.k8s.io/v1beta1", "kind": "Preference", "defaults": defaults}
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/kuberc").write_text(json.dumps(kuberc))
    run = release.submit(spec(None, None, cancelled=True))
    run.archived()

    for words in (["erase", run.name, "--yes"], ["doctor", "--no-trial"]):
        environment = os.environ | {"HOME": str(tmp_path)}
        done = subprocess.run(
            ["kubectl", "codabench", *words], env=environment, input=b"", capture_output=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    assert not release.api.items("submissions", fields=f"metadata.name={run.name}")


def test_a_user_whose_name_has_changed_acts_under_the_new_one(release, kubeconfig, tokens):
    run = release.submit(spec("forever()"))
    kubectl = Kubectl()
    with ArchiveClient(kubectl) as archive:
        archive.names()
        kubeconfig.use_token(tokens[1])
        assert not archive.has_stored("0" * 64)  # This takes another right, and so a new Lease.

    kubeconfig.use_token(tokens[0])
    Actions(kubectl).cancel(require_live(kubectl, run.name), "")

    assert run.get()["spec"]["cancellation"]["by"] == user(release, "first")


def test_doctor_finds_a_name_that_changes_from_one_call_to_the_next(kubeconfig, tokens, tmp_path):
    (tmp_path / "token").write_text(tokens[1])
    kubeconfig.log_in_with(ANOTHER_ACCOUNT_AT_FIRST)
    command = ["kubectl", "codabench", "doctor", "--no-trial", "-o", "json"]

    findings = json.loads(subprocess.run(command, capture_output=True).stdout)

    (login,) = (it for it in findings if it["check"] == "login")
    assert login["verdict"] == "fail"
    assert "same name" in login["fix"]
