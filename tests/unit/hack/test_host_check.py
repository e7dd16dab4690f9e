"""What a host is told that it lacks. Scripts on an otherwise empty PATH stand in for its programs."""

import os
import platform

import pytest

from devcluster import Cluster, ClusterError, tools
from devcluster.native import cgroups

KIND = "kind v0.27.0 go1.23.6 linux/amd64"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts programs on the PATH, each of which prints the given text."""
    monkeypatch.setenv("CODABENCH_DEV_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(*names, prints=""):
        for name in names:
            (tmp_path / name).write_text(f"#!/bin/sh\necho '{prints}'\n")
            (tmp_path / name).chmod(0o755)

    return install


def lacks(*tool_groups):
    try:
        Cluster().check_host(tool_groups)
    except ClusterError as error:
        return str(error).split("\n  - ")[1:]
    return []


def test_the_demo_on_kind_needs_only_the_hosts_own_tools(install):
    install("docker")
    assert lacks() == ["kind 0.27 or later on PATH", "kubectl on PATH", "helm on PATH"]
    install("kind", "kubectl", "helm", prints=KIND)
    assert lacks() == []
    assert Cluster().env()["PATH"] == os.environ["PATH"]


@pytest.mark.parametrize(
    ("version", "suffices"),
    [
        ("kind v0.9.0 go1.15.2 linux/amd64", False),
        ("kind v0.26.0 go1.23.4 linux/amd64", False),
        ("kind v0.33.0-alpha.12+fed26882 go1.26.0 darwin/arm64", True),
        ("kind v1.0.0 go1.27.0 linux/amd64", True),
        ("something else", False),
    ],
)
def test_kind_must_be_recent(install, version, suffices):
    install("docker", "kind", "kubectl", "helm", prints=version)
    assert lacks() == ([] if suffices else ["kind 0.27 or later on PATH"])


def test_all_that_the_tests_lack_is_listed_at_once(install, monkeypatch):
    install("docker", "kind", "kubectl", prints=KIND)
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: {"VERSION_CODENAME": "noble"})
    needs = [need.split()[0] for need in lacks(*tools.for_tests())]
    assert needs == ["helm", "micromamba", "apt,", "chromium"]


@pytest.mark.parametrize(
    ("programs", "suffice"),
    [(["apt-get"], True), (["prometheus", "promtool"], True), (["prometheus"], False)],
)
def test_prometheus_comes_from_apt_or_from_the_host(install, programs, suffice):
    install("micromamba", "google-chrome", *programs)
    assert (tools.missing(tools.for_tests()) == []) == suffice


@pytest.mark.parametrize(
    ("release", "needs"), [("bookworm", []), ("trixie", []), ("noble", ["Debian 12 or 13"])]
)
def test_the_native_clusters_tools_need_debian(install, monkeypatch, release, needs):
    install("micromamba", "apt-get")
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: {"VERSION_CODENAME": release})
    assert tools.missing(["cluster"]) == needs


def test_an_installed_group_needs_nothing_more(install, tmp_path):
    (tmp_path / "micromamba").write_text('#!/bin/sh\n/bin/mkdir -p "$5"\n')
    (tmp_path / "micromamba").chmod(0o755)
    programs = tools.require("lint")
    (tmp_path / "micromamba").unlink()
    assert tools.require("lint") == programs
    with pytest.raises(ClusterError, match="micromamba"):
        tools.require("queue")


@pytest.mark.parametrize(
    ("files", "usable"),
    [
        ({"memory/tasks": ""}, True),
        ({"cgroup.controllers": "cpuset cpu io memory pids"}, True),
        ({"cgroup.controllers": "cpu pids"}, False),
        ({"cgroup.controllers": "cpuset cpu io memory pids", "cgroup.type": "domain"}, False),
        ({}, False),
    ],
    ids=["v1", "v2", "v2 without memory", "v2 in a container", "none"],
)
def test_which_cgroups_serve_the_native_cluster(tmp_path, monkeypatch, files, usable):
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cgroups.are_usable() == usable
