"""Scarce things for runs to compete for."""

from contextlib import contextmanager

from tests.support.waiting import eventually


@contextmanager
def quota(release, hard):
    release.api.create("resourcequotas", {"metadata": {"name": "limit"}, "spec": {"hard": hard}})
    try:
        eventually(lambda: release.api.get("resourcequotas", "limit")["status"].get("used"))
        yield
    finally:
        release.api.delete("resourcequotas", "limit")


@contextmanager
def one_device(release, node):
    """Gives the node one unit of a resource, and yields the resource's name."""
    name = f"{release.namespace}.example/device"

    def offer(count):
        status = {"capacity": {name: count}, "allocatable": {name: count}}
        release.api.patch("nodes", f"{node}/status", {"status": status})

    offer("1")
    try:
        yield name
    finally:
        offer(None)


@contextmanager
def priority_class(release, value):
    release.kubectl("create", "priorityclass", release.namespace, f"--value={value}")
    try:
        yield release.namespace
    finally:
        release.kubectl("delete", "priorityclass", release.namespace)
