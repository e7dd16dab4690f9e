"""The releases that the checkout must stay compatible with. Each is a folder named after its commit.

The latest has samples of all its interfaces. An earlier one keeps only samples of what it stored.
"""

import json
import subprocess
from dataclasses import dataclass

import yaml

from devcluster import tools
from devcluster.system import run
from tests.support.release import ROOT, merged

FOLDER = ROOT / "tests/released"
DECISION = ("approval", "review")


@dataclass(frozen=True)
class Released:
    commit: str

    def __str__(self):
        return self.commit

    @property
    def folder(self):
        return FOLDER / self.commit

    def read(self, name):
        text = (self.folder / name).read_text()
        return json.loads(text) if name.endswith(".json") else yaml.safe_load(text)

    def tree(self, target):
        """Unpacks the commit from git history."""
        done = subprocess.run(["git", "archive", self.commit], cwd=ROOT, capture_output=True, check=False)
        assert done.returncode == 0, (
            f"The released commit {self} is not in this checkout's history. If the clone is shallow, run "
            f"`git fetch --unshallow`, or check out with `fetch-depth: 0`. {done.stderr.decode()}"
        )
        subprocess.run(["tar", "-x", "-C", target], input=done.stdout, check=True)
        return target


RELEASES = [Released(path.name) for path in sorted(FOLDER.glob("[0-9a-f]*")) if path.is_dir()]
(LATEST,) = (released for released in RELEASES if (released.folder / "chart").exists())


def samples(pattern):
    """Pairs of a release and the name of one of its files. The latest release must have such a file."""
    assert any(LATEST.folder.glob(pattern)), f"{LATEST.folder} has no {pattern}."
    return [
        (released, str(path.relative_to(released.folder)))
        for released in RELEASES
        for path in sorted(released.folder.glob(pattern))
    ]


def lost(old, new, path=""):
    """The paths of what `old` holds and `new` does not. `new` may have more keys and more items."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            each
            for key, value in old.items()
            for each in (lost(value, new[key], f"{path}.{key}") if key in new else [f"{path}.{key}"])
        ]
    if isinstance(old, list) and isinstance(new, list):
        # All items draw on one iterator, so they must come in their old order.
        rest = iter(new)
        for index, item in enumerate(old):
            if not any(not lost(item, other) for other in rest):
                place = f"{path}[{index}]"
                return (index < len(new) and lost(item, new[index], place)) or [place]
        return []
    return [] if old == new and isinstance(old, bool) == isinstance(new, bool) else [path]


def kept_part(submission):
    """A Submission without the bookkeeping of the API server and of the controller."""
    metadata = submission["metadata"]
    keys = ("name", "namespace", "uid", "creationTimestamp", "labels", "annotations")
    return {
        "metadata": {key: metadata[key] for key in keys if key in metadata},
        **{key: submission[key] for key in ("spec", "status") if key in submission},
    }


def store(release, spec, status):
    """Returns what the API server keeps. It takes an approval only once the status asks for one."""
    run = release.submit(merged(spec, dict.fromkeys(DECISION)))
    body, strict = {**run.get(), "status": status}, {"fieldValidation": "Strict"}
    release.api.call("PUT", "submissions", f"{run.name}/status", json=body, params=strict)
    run.patch(**{field: spec.get(field) for field in DECISION})
    return run.get()


def render(chart, values):
    """The objects that Helm makes of a chart and a values file."""
    text = run(tools.require("client") / "helm", "template", "codabench", chart, f"--values={values}")
    return [document for document in yaml.safe_load_all(text) if document]


def settings_text(objects):
    (text,) = (it["data"]["settings.json"] for it in objects if "settings.json" in it.get("data", ()))
    return text
