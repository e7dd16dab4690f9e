"""The nodes' cgroups.

In v1 they lie below the caller's own, so the caller's limits bind the cluster. In v2 they lie below the
root, because a cgroup that holds a process cannot pass controllers on to its children.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from devcluster.native import kernel
from devcluster.native.layout import state
from devcluster.system import ClusterError, home, run

ROOT = Path("/sys/fs/cgroup")
_UNIFIED = "unified"
_KUBELET_CONTROLLERS = ("cpu", "cpuset", "memory", "pids")


def are_usable() -> bool:
    if not _is_v2():
        return (ROOT / "memory").is_dir()
    # Only the true root lacks this file. A container's root holds processes, so it passes nothing on.
    is_true_root = not (ROOT / "cgroup.type").exists()
    return is_true_root and set(_KUBELET_CONTROLLERS) <= set(
        (ROOT / "cgroup.controllers").read_text().split()
    )


def record_parents() -> None:
    """Note the cluster's cgroup in each hierarchy, since `down` may be called from a different one."""
    leaf = f"codabench-dev-{hashlib.sha256(bytes(home())).hexdigest()[:8]}"
    parents = {_UNIFIED: str(ROOT / leaf)} if _is_v2() else {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, hierarchy, path = line.split(":", 2)
        own = _mount_point(hierarchy) / path.lstrip("/")
        if hierarchy and own.is_dir():
            parents[hierarchy] = str(own / leaf)
    state("cgroups.json").write_text(json.dumps(parents))


def enter(node: str) -> None:
    """Move this process into a node's cgroups, and mount those as if they were the roots."""
    parents = _parents()
    if _UNIFIED in parents:
        _enter_v2(parents[_UNIFIED], node)
    else:
        _enter_v1(parents, node)


def _enter_v2(parent: Path, node: str) -> None:
    controllers = " ".join(f"+{name}" for name in _KUBELET_CONTROLLERS)
    # The cgroup of a node that crashed still passes controllers on, so it would refuse this process.
    remove(node)
    (parent / node / "init").mkdir(parents=True)
    for group in (ROOT, parent):
        (group / "cgroup.subtree_control").write_text(controllers)
    (parent / node / "cgroup.procs").write_text("0")
    kernel.unshare_cgroup_namespace()
    run("umount", "--recursive", ROOT)
    run("mount", "--types=cgroup2", "cgroup2", ROOT)
    # The node's own processes step aside, so that its root can pass the controllers on to pods.
    (ROOT / "init/cgroup.procs").write_text("0")
    (ROOT / "cgroup.subtree_control").write_text(controllers)


def _enter_v1(parents: dict[str, Path], node: str) -> None:
    for hierarchy, parent in parents.items():
        for group in (parent, parent / node):
            group.mkdir(exist_ok=True)
            if "cpuset" in hierarchy.split(","):
                # A new cpuset has no processors or memory, and refuses processes until it does.
                for setting in ("cpuset.cpus", "cpuset.mems"):
                    (group / setting).write_text((group.parent / setting).read_text())
        (parent / node / "cgroup.procs").write_text("0")
    kernel.unshare_cgroup_namespace()
    run("umount", "--recursive", ROOT)
    run("mount", "--types=tmpfs", "cgroups", ROOT)
    for hierarchy in parents:
        target = _mount_point(hierarchy)
        target.mkdir()
        options = f"none,{hierarchy}" if hierarchy.startswith("name=") else hierarchy
        run("mount", "--types=cgroup", f"--options={options}", "cgroup", target)
        if "," in hierarchy:
            for controller in hierarchy.split(","):
                (ROOT / controller).symlink_to(target)


def thaw(node: str = "") -> None:
    """In v1 a frozen process cannot die, and runc freezes containers while it updates them."""
    if parent := _parents().get("freezer"):
        for directory, _, _ in os.walk(parent / node):
            with suppress(OSError):
                Path(directory, "freezer.state").write_text("THAWED")


def remove(node: str = "") -> bool:
    for parent in _parents().values():
        for directory, _, _ in os.walk(parent / node, topdown=False):
            try:
                os.rmdir(directory)
            except OSError as error:
                raise ClusterError(f"cannot remove {directory}: {error.strerror}") from error
    return True


def _is_v2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def _parents() -> dict[str, Path]:
    record = state("cgroups.json")
    paths = json.loads(record.read_text()) if record.exists() else {}
    return {hierarchy: Path(path) for hierarchy, path in paths.items()}


def _mount_point(hierarchy: str) -> Path:
    return ROOT / hierarchy.removeprefix("name=")
