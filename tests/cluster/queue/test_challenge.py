"""Plays docs/run/challenge.md: its own commands and values, with Codabench's part in between."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from tests.support.codabench_lab import Lab, task
from tests.support.release import ROOT

PAGE = (ROOT / "docs/run/challenge.md").read_text()
SECTIONS = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])
BUNDLE = ROOT / "examples/challenge/bundle"
DEVELOPMENT, FINAL = 41, 42


def files(name):
    return {path.name: path.read_text() for path in (BUNDLE / name).iterdir() if path.is_file()}


def task_of(phase):
    folder = {DEVELOPMENT: "development", FINAL: "final"}[phase]
    return task(
        ingestion=files("ingestion"),
        input_data=files(f"{folder}/input"),
        scoring=files("scoring"),
        reference_data=files(f"{folder}/reference"),
    )


def model(threshold):
    return {"model.py": f"def has_fever(temperature):\n    return temperature >= {threshold}\n"}


class Reader:
    """A host who follows the page in a checkout of their own, with the namespace set in their kubeconfig."""

    def __init__(self, release, folder, broker_url):
        self._folder, self.unread = folder, list(SECTIONS)
        for name in ("examples/challenge", "helm"):
            shutil.copytree(ROOT / name, folder / name)
        config = yaml.safe_load(release.kubectl("config", "view", "--minify", "--flatten"))
        config["contexts"][0]["context"]["namespace"] = release.namespace
        (folder / "kubeconfig").write_text(json.dumps(config))
        self._env = release.environment() | {
            "KUBECONFIG": str(folder / "kubeconfig"),
            "BROKER_URL": broker_url,
        }

    def follows(self, title):
        """Returns what the section's commands print."""
        assert self.unread.pop(0) == title
        for text, name in re.findall(r"```yaml\n(# (\S+)\n.*?)```", SECTIONS[title], re.S):
            (self._folder / name).write_text(text)
        script = "".join(re.findall(r"```sh\n(.*?)```", SECTIONS[title], re.S))
        options = {"cwd": self._folder, "env": self._env, "stdin": subprocess.DEVNULL, "text": True}
        done = subprocess.run(["bash", "-ec", script], capture_output=True, check=False, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


def rows(text, *columns):
    """These columns of each line of the text that has a run's phase."""
    lines = [line.split() for line in text.splitlines() if "Succeeded" in line]
    return [tuple(line[column] for column in columns) for line in lines]


@pytest.fixture
def lab(servers, install):
    """A release that does not know of its queue yet."""
    with servers.site() as site:
        yield Lab(lambda _: install(), servers, site, {"clinic": {}})


def submit(lab, phase, participant, threshold):
    row = {"participant": participant, "phase": phase, "columns": ("accuracy", "cases")}
    return lab.submit(task_of(phase), model(threshold), queue="clinic", **row)


def scores(lab, entries):
    return [tuple(value for _, value in lab.reported(entry).scores) for entry in entries]


def test_a_challenge_from_its_data_to_its_final_ranking(lab, tmp_path):
    reader = Reader(lab.release, tmp_path, lab.queues["clinic"].url(lab.release.cluster.host_address))
    assert "final/labels/diagnoses.json" in reader.follows("Put the data in place")
    checks = reader.follows("Declare the datasets")
    assert re.findall(r"ok +dataset (\S+) on clinic", checks) == ["fever-dev", "fever-final"]
    reader.follows("Let each task name its dataset")
    assert rows(reader.follows("Try the bundle"), -2, -1) == [("0.80", "5"), ("0.90", "10")]

    entries = [submit(lab, DEVELOPMENT, *entry) for entry in ((7, 39), (8, 37.5), (7, 38))]
    assert scores(lab, entries) == [(0.6, 5), (1, 5), (0.8, 5)]
    assert entries[0].stored("prediction_ingestion_stdout") == b"Predicted 5 cases.\n"
    assert rows(reader.follows("The development phase"), -4, -3).count(("41", "fever-dev")) == 3

    for entry in entries:  # Codabench's URLs expire.
        lab.run(entry).archived()
        lab.release.kubectl("delete", "submission", name := lab.run(entry).name)
        lab.release.kubectl("delete", "secrets", f"--selector=codabench.org/submission={name}")
    old_and_new = rows(reader.follows("Correct a label"), 3, 4)
    assert sorted(old_and_new) == [("0.60", "0.80"), ("0.80", "1.00"), ("1.00", "0.80")]

    migrated, late = (
        [submit(lab, FINAL, 7, 38), submit(lab, FINAL, 8, 37.5)],
        submit(lab, DEVELOPMENT, 8, "?"),
    )
    for entry in migrated:
        lab.run(entry).reaches("AwaitingApproval")
    assert (lab.reported(late).status, lab.run(late).status["dataset"]["name"]) == ("Failed", "fever-dev")
    assert "participant 7, Codabench phase 42, dataset fever-final" in reader.follows("The final phase")
    assert scores(lab, migrated) == [(0.9, 10), (0.8, 10)]
    assert migrated[0].stored("prediction_ingestion_stdout") == b""

    ranking = rows(reader.follows("The final ranking"), 0, 1, -2, -1)
    assert ranking == rows(SECTIONS["The final ranking"], 0, 1, -2, -1)
    assert reader.unread == []
    listed = json.loads(lab.release.cli("list", "--queue=clinic", "--participant=8", "-o", "json").stdout)
    copies = [(it["dataset"], it.get("codabenchPhase")) for it in listed if "origin" in it]
    assert copies == [("fever-dev", "41"), ("fever-final", None)]
