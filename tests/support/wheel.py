"""The plugin as a user gets it: built as a wheel, and installed away from the checkout."""

import site
import sys
import venv
import zipfile
from pathlib import Path

from devcluster.system import run
from tests.support.release import ROOT


def install_wheel(folder):
    """Builds the checkout's wheel, and returns the folder with the plugin's programs."""
    run(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}", cwd=ROOT)
    return install_built_wheel(folder)


def install_built_wheel(folder):
    (wheel,) = folder.glob("*.whl")
    assert not any(name.startswith(("operator/", "tests/")) for name in zipfile.ZipFile(wheel).namelist())

    # The dependencies are borrowed, without the `.pth` file that would lead back to the checkout.
    venv.create(home := folder / "venv", symlinks=True, with_pip=True)
    run(home / "bin/pip", "install", "--no-deps", "--no-index", "--no-compile", wheel)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    where = run(home / "bin/python", "-c", "import codabench_operator as c; print(c.__file__)", cwd=folder)
    assert Path(where.strip()).is_relative_to(home)
    return home / "bin"
