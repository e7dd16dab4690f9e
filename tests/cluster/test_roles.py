"""Who can give people the chart's Roles."""

import pytest

from tests.support.waiting import eventually

ADMIN = "--as=admin@hospital.test"


@pytest.fixture(scope="module")
def as_admin(release):
    """Runs kubectl as someone who has only Kubernetes' own role `admin`, in the release's namespace."""
    release.kubectl("create", "rolebinding", "admin", "--clusterrole=admin", "--user=admin@hospital.test")

    def as_admin(*words):
        return release.run("kubectl", *words, "-n", release.namespace, ADMIN, check=False)

    eventually(lambda: as_admin("get", "submissions").returncode == 0)
    return as_admin


@pytest.mark.parametrize("role", ["auditor", "viewer", "reviewer", "submitter", "user", "host"])
def test_a_namespaces_admin_can_give_out_the_role(release, as_admin, role):
    binding = f"--role={release.name}-{role}", "--group=staff", "--dry-run=server"
    done = as_admin("create", "rolebinding", f"staff-{role}", *binding)
    assert done.returncode == 0, done.stderr.decode()


def test_a_namespaces_admin_has_no_right_in_another(release, as_admin):
    elsewhere = release.run("kubectl", "get", "submissions", "-n", "kube-public", ADMIN, check=False)
    assert b"forbidden" in elsewhere.stderr
