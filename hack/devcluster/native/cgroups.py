"""The nodes' cgroups (v1). They lie below the caller's own, so the caller's limits bind the cluster."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from devcluster.native import kernel
from devcluster.native.layout import state
from devcluster.system import ClusterError, home, run

ROOT = Path("/sys/fs/cgroup")


def record_parents() -> None:
    """Note the cluster's cgroup in each hierarchy, since `down` may be called from a different one."""
    leaf = f"codabench-dev-{hashlib.sha256(bytes(home())).hexdigest()[:8]}"
    parents = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, hierarchy, path = line.split(":", 2)
        own = _mount_point(hierarchy) / path.lstrip("/")
        if hierarchy and own.is_dir():
            parents[hierarchy] = str(own / leaf)
    state("cgroups.json").write_text(json.dumps(parents))


def enter(node: str) -> None:
    """Move this process into a node's cgroups, and mount those as if they were the roots."""
    parents = _parents()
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
    """A frozen process cannot die, and runc freezes containers while it updates them."""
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


def _parents() -> dict[str, Path]:
    record = state("cgroups.json")
    paths = json.loads(record.read_text()) if record.exists() else {}
    return {hierarchy: Path(path) for hierarchy, path in paths.items()}


def _mount_point(hierarchy: str) -> Path:
    return ROOT / hierarchy.removeprefix("name=")
