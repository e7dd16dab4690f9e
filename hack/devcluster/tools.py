"""Pinned programs from conda-forge and Debian, installed a group at a time on first use."""

import os
import platform
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from devcluster.system import ClusterError, home, locked, run, say

KUBERNETES_VERSION = "1.34.3"
# Debian's archive drops superseded revisions, so its packages are pinned only by release.
_DEBIAN_RELEASES = ("bookworm", "trixie")
# Newer releases of Debian and Ubuntu keep a part of these packages in a second one.
_SPLIT_PACKAGES = {"prometheus": "promtool"}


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
    # This is the oldest Kubernetes that the chart accepts.
    "oldest-api": Group(("kubernetes-server=1.30.3", "kubernetes-client=1.30.3", "etcd=3.4.16")),
    "queue": Group(("rabbitmq-server=4.2.5", "minio-server=2025.01.20.14.49.07")),
    "monitoring": Group((), debian_servers=("prometheus",)),  # conda-forge's build lacks promtool
    "browser": Group((), debian_utilities=("chromium",)),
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
    with locked(f"tools-{group}"):
        if needs := missing([group]):
            raise ClusterError(f"the {group} tools need {'; '.join(needs)}")
        _install_utilities(wanted.debian_utilities)
        if not _is_installed(group):
            say(f"installing the {group} tools into {prefix}")
            shutil.rmtree(prefix, ignore_errors=True)
            _create_environment(prefix, wanted.conda)
            _unpack_servers(prefix, wanted.debian_servers)
            prefix.mkdir(parents=True, exist_ok=True)
            _receipt(group).write_text(repr(wanted))
    return bin_dir(group)


def missing(groups: Iterable[str]) -> list[str]:
    """What this host lacks for installing these groups."""
    absent = {name: GROUPS[name] for name in groups if not _is_installed(name)}
    from_conda = ", ".join(name for name, group in absent.items() if group.conda)
    needs = []
    if from_conda and not shutil.which("micromamba"):
        needs.append(f"micromamba on PATH (for the tool groups {from_conda})")
    is_debian = _release() in _DEBIAN_RELEASES
    if "cluster" in absent and not is_debian:
        needs.append("Debian 12 or 13")
    elif "monitoring" in absent and not shutil.which("apt-get"):
        needs.append("apt, or else prometheus and promtool on PATH")
    if "browser" in absent and not (is_debian and os.geteuid() == 0):
        needs.append("chromium or google-chrome on PATH")
    return needs


def for_tests() -> list[str]:
    """The groups that the linters and the tests use, besides the cluster's own."""
    unused = {"cluster": True, "monitoring": host_has_prometheus(), "browser": _host_browser()}
    return [name for name in GROUPS if not unused.get(name)]


def browser() -> str:
    """Returns the path of the host's Chromium, which is installed with apt if there is none."""
    if not _host_browser():
        require("browser")
    return _host_browser() or "chromium"


def _host_browser() -> str | None:
    return shutil.which("chromium") or shutil.which("google-chrome")


def host_has_prometheus() -> bool:
    """The monitoring group needs apt, so the host's own programs serve wherever it has both."""
    return all(map(shutil.which, ("prometheus", "promtool")))


def _receipt(group: str) -> Path:
    return bin_dir(group).parent / "installed"


def _is_installed(group: str) -> bool:
    return _receipt(group).exists() and _receipt(group).read_text() == repr(GROUPS[group])


def _release() -> str | None:
    try:
        return platform.freedesktop_os_release().get("VERSION_CODENAME")
    except OSError:
        return None


def _create_environment(prefix: Path, packages: tuple[str, ...]) -> None:
    if packages:
        channel = ("--override-channels", "--channel", "conda-forge")
        run("micromamba", "create", "--quiet", "--yes", "--prefix", prefix, *channel, *packages)


def _install_utilities(packages: tuple[str, ...]) -> None:
    if not packages:
        return
    listing = run("dpkg-query", "--show", "--showformat", "${Package} ${db:Status-Status}\n").splitlines()
    if absent := [package for package in packages if f"{package} installed" not in listing]:
        say(f"installing {', '.join(absent)} with apt")
        _apt("update")
        _apt("install", "--yes", "--no-install-recommends", *absent)


def _unpack_servers(prefix: Path, packages: tuple[str, ...]) -> None:
    if not packages:
        return
    # Any user can download a package, but only root can refresh the lists.
    if os.geteuid() == 0:
        _apt("update")
    parts = [part for package, part in _SPLIT_PACKAGES.items() if package in packages]
    packages += tuple(part for part in parts if part in run("apt-cache", "pkgnames", part).split())
    (prefix / "bin").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=prefix) as name:
        scratch = Path(name)
        # apt's unprivileged download user cannot write to a private directory.
        _apt("download", "--option", "APT::Sandbox::User=root", *packages, cwd=scratch)
        for archive in scratch.glob("*.deb"):
            run("dpkg-deb", "--extract", archive, scratch / "tree")
        for program in (scratch / "tree/usr/bin").iterdir():
            program.replace(prefix / "bin" / program.name)


def _apt(*argv: str, cwd: Path | None = None) -> None:
    patience = ("--option", "DPkg::Lock::Timeout=300")
    run("apt-get", "-qq", *patience, *argv, env={"DEBIAN_FRONTEND": "noninteractive"}, cwd=cwd)
