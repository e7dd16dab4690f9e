"""The plugin as a process, where it needs no cluster."""

import json
import os
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from codabench_operator.cli import completion
from devcluster import tools
from tests.support.wheel import install_wheel
from tests.unit.cli import samples

ROOT = Path(__file__).resolve().parents[3]
PLUGIN = Path(sysconfig.get_path("scripts")) / "kubectl-codabench"


def run(*argv, path="", **options):
    return subprocess.run(argv, env={**os.environ, "PATH": path}, capture_output=True, text=True, **options)


def test_help_loads_nothing_heavy():
    script = "import sys; from codabench_operator.cli.main import app; app(['-h'], standalone_mode=False)"
    loaded = set(run(sys.executable, "-c", f"{script}; print(*sys.modules)").stdout.split())
    assert {"typer", "doctor"} <= loaded
    assert loaded.isdisjoint({"pydantic", "requests", "rich", "yaml", "kubernetes", "aiohttp"})


@pytest.mark.parametrize(
    ("argv", "code", "words"),
    [
        (["logs", "a"], 1, "error: kubectl is not on PATH"),
        (["logs", "pod/a"], 2, "not the name of a Submission"),
        (["logs", "a", "--stream", "both"], 2, "stdout"),
        (["list", "-l", "a!=b"], 2, "KEY=VALUE"),
        (["rerun", "a", "--name", "Upper"], 2, "lower-case"),
        (["submit", "missing.zip", "."], 2, "missing.zip"),
        (["submit", __file__, "."], 1, "not a zip file"),
        (["submit", ".", ".", "--dataset", "key"], 2, "is not KEY=PATH"),
        (["submit", ".", ".", "--dataset", "key=absent"], 2, "does not exist"),
        (["submit", ".", ".", "--memory", "lots"], 2, "--memory"),
        (["submit", ".", ".", "--dry-run", "-o", "csv"], 2, "json or yaml"),
        (["rescore", "."], 2, "either names or --selector"),
        (["rescore", ".", "a", "-l", "team=a"], 2, "either names or --selector"),
        (["rescore", ".", "a", "b", "--run", "0123"], 2, "exactly one name"),
        (["cancel"], 2, "either names or filters"),
        (["approve", "a", "--queue", "lab"], 2, "either names or filters"),
        (["cancel", "--queue", "lab", "--participant", ""], 2, "nor an id"),
        (["reject", "a", "--comment", "x" * 1001], 2, "limit is 1,000"),
        (["list", "--since", "01/02/2030"], 2, "2030-01-31"),
        (["usage", "--since", "1d", "--until", "2d"], 2, "later than the period"),
        (["block", "--queue", "lab", "--participant", "alice"], 2, "not a name"),
        (["erase", "--participant", "7"], 2, "both --participant and --queue"),
        (["install"], 1, "helm is not on PATH"),
        (["install", "--image", "a b"], 2, "codabench-operator:TAG"),
        (["install", "--broker-url", "broker.test"], 1, "--broker-url must look like"),
        (["install", "--env-file", os.devnull], 1, "has no BROKER_URL"),
        (["audit"], 2, "give a period"),
        (["audit", "--verify", "--head", "abc"], 2, "64 digits"),
        (["data", "put", ".", "scans/../x", "-n", "lab"], 2, "do not use .."),
    ],
)
def test_mistakes_get_a_message_and_an_exit_code(argv, code, words):
    result = run(PLUGIN, *argv)
    assert (result.returncode, result.stdout) == (code, "")
    assert words in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("argv", [["--kubeconfig=absent", "list"], ["list", "--kubeconfig", "absent"]])
def test_kubectls_flags_go_on_either_side_of_the_command(argv):
    result = run(PLUGIN, *argv, path=str(tools.require("client")))
    assert (result.returncode, result.stderr) == (1, "error: stat absent: no such file or directory\n")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["re"], ["rescore", "receipt", "reject", "rerun", "resume", "restore", ":4"]),
        (["data", ""], ["put", "ls", "rm", ":4"]),
        (["data", "put", "--acc"], ["--access-mode", ":4"]),
        (["-n", "logs", "l"], ["list", "logs", ":4"]),
        (["logs", "--st"], ["--stage", "--stream", ":4"]),
        (["logs", "-f", "a", "--stage", ""], ["setup", "rehearsal", "ingestion", "scoring", ":4"]),
        (["list", "--output=j"], ["json", ":4"]),
        (["logs", "a", ""], [":4"]),
        (["submit", "--phase", "1", "bundle.zip", ""], [":0"]),
        (["submit", "bundle.zip", "first.zip", ""], [":0"]),
        (["check", "--dialect", ""], ["older", "newer", ":4"]),
    ],
)
def test_completion(words, expected):
    assert [line.partition("\t")[0] for line in completion.answer(words)] == expected


def test_the_wheel_works_outside_the_checkout(tmp_path):
    client = tools.require("client")
    options = {"path": f"{install_wheel(tmp_path)}{os.pathsep}{client}", "cwd": tmp_path}
    inputs = samples.bundle(tmp_path), samples.doubler(tmp_path)
    result = run(client / "kubectl", "codabench", "submit", *inputs, "--dry-run", "-o", "json", **options)
    assert [item["kind"] for item in json.loads(result.stdout)["items"]] == ["Submission", "Submission"]
    assert run(client / "kubectl", "__complete", "codabench", "doc", **options).stdout.startswith("doctor\t")


def test_a_plain_install_on_python_3_15_leaves_out_the_package_that_has_no_wheel_for_it():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

    def installed(requirements, version):
        parsed = map(Requirement, requirements)
        return {it.name for it in parsed if not it.marker or it.marker.evaluate({"python_version": version})}

    assert installed(project["dependencies"], "3.14") - installed(project["dependencies"], "3.15") == {
        "inflate64"
    }
    assert "inflate64" in installed(project["optional-dependencies"]["services"], "3.15")
