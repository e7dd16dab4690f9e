"""Builds images with buildah, in storage of its own."""

import json
import os
import resource
import ssl
import tempfile
from pathlib import Path

from devcluster.system import Argument, home, locked, run, say

# This release of Debian has Python 3.11, whichever release the host runs.
_PYTHON_RELEASE = "bookworm"
_IMAGE_PATH = "/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
_IMAGE_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


def exists(name: str) -> bool:
    images = json.loads(_buildah("images", "--json")) or []
    return any(qualified(name) in (image["names"] or ()) for image in images)


def build(name: str, context: Path, arguments: dict[str, str]) -> None:
    """Build `context`, lending the host's certificate authorities to RUN steps as mounts."""
    options: list[Argument] = [f"--build-arg={key}={value}" for key, value in arguments.items()]
    # Debian 13's buildah otherwise raises these limits, which root in a sandbox often may not do.
    # Debian 12's first lowers its own limit on processes to pid_max, and cannot go back above that.
    ceiling = int(Path("/proc/sys/kernel/pid_max").read_text())
    for limit, number in (("nofile", resource.RLIMIT_NOFILE), ("nproc", resource.RLIMIT_NPROC)):
        hard = resource.getrlimit(number)[1]
        value = ceiling if hard == resource.RLIM_INFINITY else min(hard, ceiling)
        options.append(f"--ulimit={limit}={value}:{value}")
    system_bundle = ssl.get_default_verify_paths().cafile or _IMAGE_BUNDLE
    with tempfile.TemporaryDirectory() as name_of_scratch:
        scratch = Path(name_of_scratch)
        bundles = {system_bundle, os.environ.get("PIP_CERT") or system_bundle}
        (scratch / "bundle").write_bytes(b"\n".join(Path(bundle).read_bytes() for bundle in bundles))
        # pip ignores the system bundle unless told, and an ENV would stay in the image.
        (scratch / "pip.conf").write_text(f"[global]\ncert = {_IMAGE_BUNDLE}\n")
        for source, target in (("bundle", _IMAGE_BUNDLE), ("pip.conf", "/etc/pip.conf")):
            (scratch / source).chmod(0o644)
            options.append(f"--volume={scratch / source}:{target}:ro")
        _buildah(
            "build",
            "--layers",
            "--pull-never",
            "--isolation=chroot",
            *options,
            "--tag",
            qualified(name),
            context,
        )


def push(name: str, destination: str, network: Path, login: str = "") -> None:
    """Push to a plain-HTTP registry that listens in the network namespace `network`."""
    credentials = [f"--creds={login}"] if login else []
    source, target = qualified(name), f"docker://{destination}"
    _buildah("push", "--tls-verify=false", *credentials, source, target, network=network)


def make_python_stand_in(name: str) -> None:
    """Debian's Python, arranged to behave like the public python:3.11-slim."""
    say(f"building a stand-in for {name}, which takes a minute or so")
    with tempfile.TemporaryDirectory(dir=home()) as scratch:
        archive = Path(scratch, "root.tar")
        run(
            "unshare",
            "--mount",
            "mmdebstrap",
            "--variant=apt",
            "--include=python3,python3-pip,python3-venv,ca-certificates,netbase",
            "--dpkgopt=path-exclude=/usr/share/doc/*",
            "--dpkgopt=path-exclude=/usr/share/locale/*",
            "--dpkgopt=path-exclude=/usr/share/man/*",
            "--dpkgopt=force-unsafe-io",
            # The public image lets pip install outside a virtual environment.
            '--customize-hook=rm "$1"/usr/lib/python3.11/EXTERNALLY-MANAGED',
            '--customize-hook=ln -s /usr/bin/python3 "$1"/usr/local/bin/python',
            _PYTHON_RELEASE,
            archive,
        )
        _commit_files(name, archive, "--cmd=python3", "--env=LANG=C.UTF-8", f"--env=PATH={_IMAGE_PATH}")


def make_pause(name: str) -> None:
    """The process that holds a pod's namespaces open."""
    _commit_files(name, Path("/usr/bin/catatonit").resolve(), '--entrypoint=["/catatonit", "-P"]')


def qualified(name: str) -> str:
    """Spell out a short name the way buildah does in FROM, so that FROM finds the stand-in."""
    return name if "/" in name else f"docker.io/library/{name}"


def _commit_files(name: str, source: Path, *settings: str) -> None:
    container = _buildah("from", "scratch").strip()
    try:
        _buildah("add", container, source, "/")
        _buildah("config", *settings, container)
        _buildah("commit", container, qualified(name))
    finally:
        _buildah("rm", container)


def _buildah(*argv: Argument, network: Path | None = None) -> str:
    storage = home() / "buildah"
    where = (f"--root={storage / 'images'}", f"--runroot={storage / 'run'}", "--storage-driver=overlay")
    enter = ("nsenter", f"--net={network}") if network else ()
    # The private mount namespace keeps buildah's mounts off the host. Its mount counts are shared on disk
    # and would be wrong across two such namespaces, hence the lock.
    with locked("buildah"):
        settings = {"CONTAINERS_HELPER_BINARY_DIR": str(_helpers(storage / "helpers"))}
        return run(*enter, "unshare", "--mount", "buildah", *where, *argv, env=settings)


def _helpers(directory: Path) -> Path:
    """A directory with an empty netavark in it.

    Debian 13's buildah insists on finding that program, although a build in a chroot never runs it.
    Installing the real one would start services on the host.
    """
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "netavark").touch(mode=0o755)
    return directory
