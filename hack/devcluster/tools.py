"""Pinned programs from conda-forge and Debian, installed a group at a time on first use."""

import platform
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from devcluster.system import ClusterError, home, locked, run, say

KUBERNETES_VERSION = "1.34.3"
# Debian's archive drops superseded revisions, so its packages are pinned by release.
DEBIAN_RELEASE = "bookworm"


@dataclass(frozen=True)
class Group:
    conda: tuple[str, ...]
    # Installing a Debian server package starts it on the host, so these are only unpacked.
    debian_servers: tuple[str, ...] = ()
    # These need their shared libraries and data files in place, so apt installs them.
    debian_utilities: tuple[str, ...] = ()


_CLIENTS = (f"kubernetes-client={KUBERNETES_VERSION}", "kubernetes-helm=4.2.0")

GROUPS = {
    "client": Group(_CLIENTS),
    "cluster": Group(
        conda=(
            *_CLIENTS,
            f"kubernetes-server={KUBERNETES_VERSION}",
            f"kubernetes-node={KUBERNETES_VERSION}",
            "runc=1.4.1",
            "coredns=1.8.4",
        ),
        debian_servers=("containerd", "docker-registry", "etcd-server"),
        debian_utilities=(
            "buildah",
            "catatonit",
            "conntrack",
            "containernetworking-plugins",
            "iproute2",
            "iptables",
            "mmdebstrap",
            "nftables",
            "openssl",
        ),
    ),
    "helm3": Group(("kubernetes-helm=3.15.1",)),
    "queue": Group(("rabbitmq-server=4.2.5", "minio-server=2025.01.20.14.49.07")),
    "monitoring": Group((), debian_servers=("prometheus",)),  # conda-forge's build lacks promtool
    "lint": Group(("actionlint=1.7.12", "shellcheck=0.11.0")),
}


def bin_dir(group: str) -> Path:
    """Where a group's programs are once it is installed."""
    return home() / "tools" / group / "bin"


def require(group: str) -> Path:
    """Install a group unless it is there at its pinned versions, and return its bin directory."""
    if group not in GROUPS:
        raise ClusterError(f"there is no tool group {group!r}; the groups are {', '.join(GROUPS)}")
    wanted, prefix = GROUPS[group], bin_dir(group).parent
    receipt = prefix / "installed"
    with locked(f"tools-{group}"):
        if wanted.debian_servers or wanted.debian_utilities:
            _check_debian(group)
            _install_utilities(wanted.debian_utilities)
        if not receipt.exists() or receipt.read_text() != repr(wanted):
            say(f"installing the {group} tools into {prefix}")
            _create_environment(prefix, wanted.conda)
            _unpack_servers(prefix, wanted.debian_servers)
            receipt.write_text(repr(wanted))
    return bin_dir(group)


def is_supported_debian() -> bool:
    try:
        return platform.freedesktop_os_release().get("VERSION_CODENAME") == DEBIAN_RELEASE
    except OSError:
        return False


def _check_debian(group: str) -> None:
    if not is_supported_debian():
        raise ClusterError(f"the {group} tools need Debian {DEBIAN_RELEASE}, which this host does not run")


def _create_environment(prefix: Path, packages: tuple[str, ...]) -> None:
    if not shutil.which("micromamba"):
        raise ClusterError(f"installing {', '.join(packages)} needs micromamba, which is not on PATH")
    shutil.rmtree(prefix, ignore_errors=True)
    channel = ("--override-channels", "--channel", "conda-forge")
    run("micromamba", "create", "--quiet", "--yes", "--prefix", prefix, *channel, *packages)


def _install_utilities(packages: tuple[str, ...]) -> None:
    listing = run("dpkg-query", "--show", "--showformat", "${Package} ${db:Status-Status}\n").splitlines()
    missing = [package for package in packages if f"{package} installed" not in listing]
    if missing:
        say(f"installing {', '.join(missing)} with apt")
        _apt("update")
        _apt("install", "--yes", "--no-install-recommends", *missing)


def _unpack_servers(prefix: Path, packages: tuple[str, ...]) -> None:
    if not packages:
        return
    _apt("update")
    with tempfile.TemporaryDirectory(dir=prefix) as name:
        scratch = Path(name)
        # apt's unprivileged download user cannot write to a private directory.
        _apt("download", "--option", "APT::Sandbox::User=root", *packages, cwd=scratch)
        for archive in scratch.glob("*.deb"):
            run("dpkg-deb", "--extract", archive, scratch / "tree")
        (prefix / "bin").mkdir(exist_ok=True)
        for program in (scratch / "tree/usr/bin").iterdir():
            program.replace(prefix / "bin" / program.name)


def _apt(*argv: str, cwd: Path | None = None) -> None:
    patience = ("--option", "DPkg::Lock::Timeout=300")
    run("apt-get", "-qq", *patience, *argv, env={"DEBIAN_FRONTEND": "noninteractive"}, cwd=cwd)
