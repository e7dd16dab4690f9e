"""Every test here runs against a real cluster, with the product installed by Helm."""

from contextlib import ExitStack

import pytest

from devcluster import Cluster
from tests.support.release import ROOT, Release
from tests.support.storage import serve_storage


@pytest.fixture(scope="session")
def cluster():
    """Also applies the CRD, so that releases that are installed side by side do not race to own it."""
    cluster = Cluster().up()
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", str(ROOT / "manifests/crd.yaml"))
    cluster.kubectl("wait", "--for=condition=Established", "crd/submissions.codabench.org")
    return cluster


@pytest.fixture(scope="session")
def image(cluster):
    return cluster.build_operator()


def _installer(cluster, image):
    with ExitStack() as stack:

        def install(values=None, *, labels=None, before=lambda release: None):
            release = Release(cluster, values, labels=labels, image=image)
            stack.callback(release.remove)
            before(release)
            return release.install()

        yield install


@pytest.fixture
def install(cluster, image):
    """Installs a release that lasts for the test. `before` may put things in its namespace first."""
    yield from _installer(cluster, image)


@pytest.fixture(scope="module")
def install_for_module(cluster, image):
    yield from _installer(cluster, image)


@pytest.fixture(scope="session")
def release(cluster, image):
    """A release with the default values, shared by the tests that do not disturb it."""
    for install in _installer(cluster, image):
        yield install()


@pytest.fixture(scope="session")
def storage(cluster):
    with serve_storage(cluster) as storage:
        yield storage
