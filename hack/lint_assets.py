"""Lints what is not Python: the chart, the workflows and the shell scripts."""

import subprocess
import sys
from pathlib import Path

from devcluster import tools

ROOT = Path(__file__).resolve().parent.parent


def main() -> None:
    linters = tools.require("lint")
    commands: list[list[str | Path]] = [
        [tools.require("client") / "helm", "lint", "--strict", "--quiet", "helm/codabench-operator"],
        [linters / "actionlint", f"-shellcheck={linters / 'shellcheck'}", *ROOT.glob(".github/workflows/*")],
        [linters / "shellcheck", ".ci/run", "hack/bootstrap"],
        [linters / "shellcheck", "--shell=busybox", *ROOT.glob("operator/codabench_operator/runner/*.sh")],
    ]
    codes = [subprocess.run(command, cwd=ROOT, check=False).returncode for command in commands]
    sys.exit(any(codes))


if __name__ == "__main__":
    main()
