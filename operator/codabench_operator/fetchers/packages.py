"""Installs an entry's requirements on top of the image's own packages. It runs on Python 3.7 and later.

pip works in a throwaway environment that sees the image's packages. So it installs only what the image lacks
or has in another version, and needs no right to change the image.
"""

from __future__ import annotations

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from collections import deque
from pathlib import Path

REFUSED, LACKS_TOOLS, NO_ANSWER = 65, 69, 75
HERE = Path(__file__).resolve().parent

_OUTAGE = re.compile(
    r"Could not fetch URL \S+: (?!40[34] )|Max retries exceeded|Read timed out|Connection broken|HTTP error 5"
)
_NOT_FOUND = re.compile(r"No matching distribution found for (\w[\w.-]*)")
_OPTION = re.compile(r"-[if]|--(?:(?:extra-)?index-url|find-links|trusted-host|no-index|(?:no|only)-binary)")
# On PYTHONPATH, the packages would hide the standard library, and their .pth files would not be read.
_SITECUSTOMIZE = """\
import importlib, os, site, sys

start = os.path.dirname(__file__)
packages = os.path.join(os.path.dirname(start), "site-packages")
sys.path[:] = [path for path in sys.path if path != start]
first = next((index for index, path in enumerate(sys.path) if path.endswith("-packages")), len(sys.path))
sys.path.insert(first, packages)
site.addsitedir(packages)

this = sys.modules.pop("sitecustomize")
try:
    importlib.import_module("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = this
"""


def make_environment(folder: Path) -> Path:
    """Returns the new environment's folder of packages."""
    import venv

    venv.create(str(folder), symlinks=True)
    packages = next(folder.glob("lib/*/site-packages"))
    of_image = [path for path in sys.path if path and Path(path) != HERE]
    (packages / "image.pth").write_text("\n".join(of_image))
    return packages


def pip_variables(python: Path) -> dict[str, str]:
    variables = dict(os.environ, PIP_DISABLE_PIP_VERSION_CHECK="1", PIP_NO_INPUT="1", PIP_NO_CACHE_DIR="1")
    # With this, bytecode is tied to its source's content and not to its date, which copying would change.
    variables["SOURCE_DATE_EPOCH"] = "1700000000"
    variables["PATH"] = f"{python.parent}:{os.environ.get('PATH', '')}"
    for name in ("PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT"):
        variables.pop(name, None)
    if "PACKAGES_URL" in variables:  # The site has an index, which replaces any that the image names.
        variables.update(PIP_INDEX_URL=variables["PACKAGES_URL"] + "/", PIP_CONFIG_FILE=os.devnull)
        variables.pop("PIP_EXTRA_INDEX_URL", None)
    return variables


def run(command: list[str], folder: Path, variables: dict[str, str]) -> tuple[int, str]:
    """Returns pip's exit code and the end of its errors, which it also passes on as they come."""
    last: deque[str] = deque(maxlen=20)
    with subprocess.Popen(command, cwd=folder, env=variables, stderr=subprocess.PIPE) as pip:
        assert pip.stderr
        for line in pip.stderr:
            sys.stderr.buffer.write(line)
            sys.stderr.flush()
            last.append(line.decode(errors="replace"))
    return pip.returncode, "".join(last)


def is_outage(errors: str, pip: list[str], variables: dict[str, str]) -> bool:
    """pip passes over an index that fails, and reports a missing package. It says more if asked again."""
    missing = _NOT_FOUND.search(errors)
    if missing:  # No package has this version, so only its page is fetched.
        lookup = [*pip, "download", "-vv", "--retries=0", f"{missing[1]}==0.0.0.0.1"]
        answer = subprocess.run(lookup, env=variables, capture_output=True, check=False)
        errors += answer.stdout.decode(errors="replace")
    return _OUTAGE.search(errors) is not None


def keep(environment: Path, packages: Path, target: Path) -> None:
    """Moves the packages and their commands to where ingestion will have them."""
    (packages / "image.pth").unlink()
    packages.rename(target / "site-packages")
    (target / "bin").mkdir()
    for command in (environment / "bin").iterdir():
        if command.is_file() and not command.is_symlink() and "activate" not in command.name.lower():
            content = command.read_bytes()
            if content.startswith(b"#!"):
                own_python = re.escape(os.fsencode(environment)) + rb"/bin/python[0-9.]*"
                command.write_bytes(re.sub(own_python, os.fsencode(sys.executable), content, count=1))
            command.rename(target / "bin" / command.name)
    for name in ("share", "etc"):  # A package may look for its data beside its folder.
        if (environment / name).is_dir():
            (environment / name).rename(target / name)
    shutil.rmtree(environment)
    (target / "start").mkdir()
    (target / "start" / "sitecustomize.py").write_text(_SITECUSTOMIZE)


def main(target: Path, submission: Path) -> int:
    if not all(map(importlib.util.find_spec, ("pip", "venv"))):
        return LACKS_TOOLS
    request = json.loads((HERE / "request.json").read_text(encoding="utf-8"))
    lines, options = request["lines"], ["--progress-bar=off"]
    if request["pins"]:
        lines = [line for line in lines if _OPTION.match(line)] + request["pins"]
        options.append("--no-deps")
    folder = submission if submission.is_dir() else HERE  # Paths in the file are relative to it.
    requirements = folder / "requirements.txt"
    if os.path.lexists(requirements):
        requirements.unlink()
    requirements.write_text("\n".join(["# coding: utf-8", *lines, ""]), encoding="utf-8")

    environment = target / "environment"
    packages = make_environment(environment)
    python = environment / "bin" / "python"
    pip, variables = [str(python), "-m", "pip"], pip_variables(python)
    code, errors = run([*pip, "install", *options, "--requirement=requirements.txt"], folder, variables)
    if code:
        return NO_ANSWER if is_outage(errors, pip, variables) else REFUSED
    pins = subprocess.check_output([*pip, "freeze", "--all", "--local"], env=variables)
    (HERE / "pins.txt").write_bytes(pins)
    keep(environment, packages, target)
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
