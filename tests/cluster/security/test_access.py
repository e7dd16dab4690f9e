"""Who may ask the services what, and what the audit log says of it."""

import re
import subprocess

import pytest
import requests

from codabench_operator.admin_api import access
from tests.support.people import Person
from tests.support.specs import spec
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def own(install_for_module):
    return install_for_module({"cache": {"enabled": False}})


@pytest.fixture(scope="module")
def run(own):
    run = own.submit(spec(None, "print('private'); score(ok=1)"))
    run.archived()
    return run


@pytest.fixture(scope="module")
def people(own):
    return {role: Person(own, role) for role in ("auditor", "viewer", "submitter", "host")}


def get(url, token=""):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, headers={"Authorization": f"Bearer {token}"}, timeout=60)


@pytest.fixture
def forward(own):
    processes = []

    def forward(component):
        command = [
            "kubectl",
            "-n",
            own.namespace,
            "port-forward",
            f"deployment/codabench-{component}",
            ":8090",
        ]
        processes.append(subprocess.Popen(command, env=own.environment(), stdout=subprocess.PIPE, text=True))
        return "http://" + re.search(r"127\.0\.0\.1:\d+", processes[-1].stdout.readline())[0]

    yield forward
    for process in processes:
        process.kill()
        process.communicate()


@pytest.mark.parametrize(("component", "path"), [("gateway", "/v1/names"), ("controller", "/v1/activity")])
def test_a_port_forward_answers_only_whoever_has_the_token(people, forward, component, path):
    url, viewer = forward(component) + path, people["viewer"]
    assert viewer.create(access.lease(f"for-{component}", viewer.name, access.Right.READ)) == ""
    assert get(url).status_code == 401
    assert get(url, f"for-{component}").status_code == 200


def test_a_lease_can_hold_neither_anothers_name_nor_a_right_that_its_maker_lacks(people):
    viewer = people["viewer"]
    assert "your own user name" in viewer.create(access.lease("a", people["host"].name, access.Right.READ))
    assert "submitter Role" in viewer.create(access.lease("b", viewer.name, access.Right.SUBMIT))


def test_each_role_gets_what_it_needs_and_the_audit_log_names_the_readers(people, run, tmp_path):
    auditor, viewer, submitter, host = people.values()
    assert auditor.data("usage", "--since", "1h")[0]["runs"] == 1
    assert auditor.data("audit", "--verify")["intact"]
    assert "forbidden" in auditor.refused("logs", run.name)
    assert "viewer Role" in auditor.create(access.lease("c", auditor.name, access.Right.READ))
    for person in (viewer, submitter):
        assert "host Role" in person.refused("backup", tmp_path / "backup.tar.gz")
    for _ in range(2):
        assert "private" in viewer.cli("logs", run.name)
    host.cli("backup", tmp_path / "backup.tar.gz")
    host.cli("pause", "--message", "New disks.")
    host.cli("resume")

    def actions():
        records = auditor.data("audit", "--since", "1h")["records"]
        return [(it["type"], it["by"]) for it in records if it["type"] != "sending"]

    eventually(lambda: ("resume", host.name) in actions())
    assert actions() == [
        ("reading", viewer.name),
        *((kind, host.name) for kind in ("backup", "pause", "resume")),
    ]
    (line,) = (line for line in auditor.cli("audit", "--since", "1h").splitlines() if run.name in line)
    assert f"read by {viewer.name}" in line


@pytest.mark.long
def test_access_ends_with_the_role_binding(own, forward):
    person, url = Person(own, "reviewer"), forward("gateway") + "/v1/names"
    lease = access.lease("of-a-leaver", person.name, access.Right.READ)
    assert person.create(lease) == ""
    assert get(url, "of-a-leaver").status_code == 200

    own.kubectl("delete", "rolebinding", "reviewer")

    eventually(lambda: get(url, "of-a-leaver").status_code == 401)
    assert "forbidden" in person.create(access.lease("another", person.name, access.Right.READ))
    name = lease["metadata"]["name"]
    eventually(lambda: name not in own.kubectl("get", "leases", "-o", "name"))
