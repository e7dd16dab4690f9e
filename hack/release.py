"""Builds a release: the image, the chart that names it, and the wheel that holds that chart."""

import argparse
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

from devcluster import Cluster, ClusterError, images
from devcluster.system import run

ROOT = Path(__file__).resolve().parent.parent
CHART = "helm/codabench-operator"
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def push_image(repository: str) -> None:
    platforms = "--platform=linux/amd64,linux/arm64"
    run("docker", "buildx", "build", platforms, "--push", f"--tag={repository}:{VERSION}", ROOT)


def build_local_image() -> str:
    """Returns the repository. Its name follows the code, since a node keeps what it has under a tag."""
    name = f"release-{images.content_tag(images.operator_context(ROOT))}"
    return Cluster().build_operator(name, VERSION)[0]


def package(repository: str, folder: Path) -> None:
    """Writes the chart and the wheel from a copy of the checkout, in which the chart names the image."""
    with tempfile.TemporaryDirectory() as name:
        tree = Path(name)
        for part in ("operator", "helm"):
            shutil.copytree(ROOT / part, tree / part, symlinks=True)
        for part in ("pyproject.toml", "README.md", ".gitignore"):
            shutil.copy(ROOT / part, tree)
        values = tree / CHART / "values.yaml"
        before, after = values.read_text().split("\n  repository: codabench-operator\n")
        values.write_text(f"{before}\n  repository: {repository}\n{after}")
        run("helm", "package", tree / CHART, f"--destination={folder}")
        run(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}", cwd=tree)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the chart and the wheel are written")
    parser.add_argument(
        "--push",
        metavar="REGISTRY/PATH",
        help="push the image and the chart there; without it, the image is built for the local cluster",
    )
    options = parser.parse_args()
    folder = options.folder.resolve()
    if options.push:
        push_image(repository := f"{options.push}/codabench-operator")
        package(repository, folder)
        run("helm", "push", folder / f"codabench-operator-{VERSION}.tgz", f"oci://{options.push}/charts")
    else:
        package(build_local_image(), folder)


if __name__ == "__main__":
    try:
        main()
    except ClusterError as error:
        sys.exit(f"release: {error}")
