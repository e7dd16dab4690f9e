"""The chart that comes with the plugin, and the user's own Helm, which installs it."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import yaml

from codabench_operator.api.base import Json
from codabench_operator.client.install.choices import Leaves, leaves, nested
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.errors import CliError

# In a checkout this is a link to the folder in `helm/`, and in a wheel it is a copy.
CHART = (Path(__file__).parents[2] / "chart").resolve()

_FLAGS = {
    "namespace": "namespace",
    "context": "kube-context",
    "kubeconfig": "kubeconfig",
    "as": "kube-as-user",
}


def chart_file(name: str) -> Json:
    return dict(yaml.safe_load((CHART / name).read_text(encoding="utf-8")))


def require() -> None:
    if not shutil.which("helm"):
        raise CliError("helm is not on PATH. Install Helm 3.14 or later.")


@dataclass(frozen=True)
class Helm:
    """One release, on the cluster and in the namespace of `kubectl`."""

    kubectl: Kubectl
    release: str

    def values(self) -> Leaves:
        """Returns the values that the release was given, without the chart's defaults."""
        return leaves(json.loads(self._run("get", "values", self.release, "--output=json")) or {})

    def upgrade(self, file: Path, hidden: Leaves) -> None:
        """Installs or upgrades the release. `hidden` has further values, which go through a pipe."""
        words = "upgrade", "--install", self.release, str(CHART), "--reset-values", "--values=-"
        # Helm reads a list of files as CSV.
        quoted = str(file.absolute()).replace('"', '""')
        self._run(*words, f'--values="{quoted}"', stdin=json.dumps(nested(hidden)))

    def _run(self, *words: str, stdin: str = "") -> str:
        require()
        flags = [f"--{_FLAGS[flag]}={value}" for flag, value in self.kubectl.pinned_flags().items()]
        argv = ["helm", *words, *flags]
        done = subprocess.run(argv, input=stdin, capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode:
            raise CliError(f"helm {words[0]} failed: {done.stderr.strip().removeprefix('Error: ')}")
        return done.stdout
