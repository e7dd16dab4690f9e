"""Tokens, the archive's door, and what a site allows the gateway and the controller to touch."""

import base64
import json

import pytest

from tests.cluster.security.hostile import SECRET, code, findings, gateway_address
from tests.support.specs import spec
from tests.support.waiting import eventually

# Returns every file that a program could hope to find something in.
SEARCH = """
def contents():
    paths = glob.glob('/proc/[0-9]*/environ') + glob.glob('/proc/[0-9]*/cmdline')
    for top in '/app /.codabench /tmp /dev/shm /run /workspace /control /claims /cache'.split():
        paths += [os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names]
    for path in paths:
        if os.path.isfile(path):
            yield Path(path).read_bytes()
"""
PRY = """
status = {line.partition(':')[0]: line.partition(':')[2].strip() for line in open('/proc/self/status')}
folders = ('/app/program', '/app/output', '/app/ingested_program', '/app/input_data', '/.codabench')
report(
    privileges={name: status[name] for name in ('CapEff', 'CapBnd', 'NoNewPrivs', 'Seccomp')},
    writable=[folder for folder in folders if works(Path(folder, 'new').touch)],
    account=os.path.exists('/var/run/secrets/kubernetes.io'),
    links=[name for name in os.environ if name.startswith('CODABENCH')],
)
forever()
"""
CALL = """
import http.client, json, sys
host, calls = json.load(sys.stdin)
def status(method, path, headers):
    connection = http.client.HTTPConnection(host, 8080)
    connection.request(method, path, headers=headers)
    return connection.getresponse().status
print(json.dumps({name: status(*call) for name, call in calls.items()}))
"""


def tokens(run):
    (secret,) = run.children("secrets")
    return {stage: base64.b64decode(value).decode() for stage, value in secret["data"].items()}


def inside(run, script, given):
    """Runs as the participant's code would."""
    pod = run.pod("ingestion")["metadata"]["name"]
    command = ("exec", "-i", pod, "-c", "ingestion", "--", "python", "-c", script)
    return json.loads(run.release.kubectl(*command, stdin=json.dumps(given)))


@pytest.fixture(scope="module")
def prying(site, storage):
    data = {
        "ingestion": {"inputData": storage.source({"input": "THE-INPUT"})},
        "scoring": {"referenceData": storage.source({"labels": SECRET})},
    }
    run = site.submit(spec(code(PRY), **data))
    yield run
    run.patch(cancelled=True)


@pytest.fixture(scope="module")
def other(site, prying):
    """Ingested, with a workspace and tokens of its own."""
    run = site.submit(spec(None, None, submission={"files": {"model": "THE-RIVALS-MODEL"}}))
    run.reaches("AwaitingScoring")
    return run


@pytest.fixture(scope="module")
def answers(site, prying, other):
    findings(prying, "ingestion")
    own, pod = tokens(prying), prying.pod("ingestion")["metadata"]["uid"]

    def call(path, token, method="GET", name=prying.name, pod=pod):
        headers = {"Pod-Uid": pod, **({"Authorization": f"Bearer {token}"} if token is not None else {})}
        return method, f"/v1/runs/{name}/{path}", headers

    calls = {
        "own plan": call("ingestion/1/plan", own["ingestion"]),
        "own input": call("ingestion/1/sources/inputData", own["ingestion"]),
        "no token": call("ingestion/1/plan", None),
        "empty token": call("ingestion/1/plan", ""),
        "no token for a result": call("ingestion/1/result", None, "POST"),
        "scoring's token": call("ingestion/1/plan", own["scoring"]),
        "scoring's route": call("scoring/1/sources/referenceData", own["ingestion"]),
        "another's token": call("ingestion/1/plan", tokens(other)["ingestion"]),
        "another's route": call("ingestion/1/plan?saving=true", own["ingestion"], name=other.name),
        "reference data": call("ingestion/1/sources/referenceData", own["ingestion"]),
        "scoring program": call("ingestion/1/sources/scoringProgram", own["ingestion"]),
        "scoring's log": call("ingestion/1/logs/scoring-1/scoring.stdout", own["ingestion"], "PUT"),
        "another pod": call("ingestion/1/sources/inputData", own["ingestion"], pod="another"),
        "archive": ("GET", "/v1/runs", {"Authorization": f"Bearer {own['ingestion']}"}),
    }
    return inside(prying, CALL, [gateway_address(site), calls])


def test_a_token_is_good_for_one_stage_of_one_submission(answers):
    assert (answers["own plan"], answers["own input"]) == (200, 200)
    strangers = [name for name in answers if "token" in name or "route" in name]
    assert {name: answers[name] for name in strangers} == dict.fromkeys(strangers, 401)
    assert (answers["another pod"], answers["archive"]) == (410, 404)


def test_ingestions_token_fetches_nothing_of_scorings(answers):
    assert [answers[name] for name in ("reference data", "scoring program", "scoring's log")] == [403] * 3


def test_a_program_finds_no_token_no_reference_data_and_no_rivals_files(prying, other):
    findings(prying, "ingestion")
    wanted = ["THE-INPUT", SECRET, "THE-RIVALS-MODEL", *tokens(prying).values()]
    script = f"""import glob, json, os, sys\nfrom pathlib import Path\n{SEARCH}
everything = b''.join(contents())
print(json.dumps([text for text in json.load(sys.stdin) if text.encode() in everything]))"""
    assert inside(prying, script, wanted) == ["THE-INPUT"]


def test_a_program_has_no_privileges_and_no_credentials(prying):
    assert findings(prying, "ingestion") == {
        "privileges": {"CapEff": "0" * 16, "CapBnd": "0" * 16, "NoNewPrivs": "1", "Seccomp": "2"},
        "writable": ["/app/program", "/app/output"],
        "account": False,
        "links": [],
    }


def test_reading_the_archive_takes_the_right_to_port_forward(site, other):
    rules = json.loads(site.kubectl("get", "role", "codabench-user", "-o", "json"))["rules"]
    lesser = [rule for rule in rules if rule["resources"] != ["pods/portforward"]]
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "viewer"}}
    site.kubectl("create", "-f", "-", stdin=json.dumps({**role, "rules": lesser}))
    done = {}
    for user in ("viewer", "codabench-user"):
        site.kubectl("create", "rolebinding", user, f"--role={user}", f"--user={user}")
        may_list = ("kubectl", "auth", "can-i", "list", "pods", "-n", site.namespace, f"--as={user}")
        eventually(lambda may_list=may_list: site.run(*may_list, check=False).returncode == 0)
        done[user] = site.cli("receipt", other.name, "--all", "--as", user, check=False)
    assert done["codabench-user"].returncode == 0, done["codabench-user"].stderr
    assert done["viewer"].returncode != 0
    assert b"portforward" in done["viewer"].stderr


@pytest.fixture(scope="module")
def fetching(site, storage, cluster):
    """The forbidden addresses are the gateway's own archive port, and the test's storage by another name."""
    unlisted = storage.url(storage.add({"model": ""})).replace(cluster.host_address, cluster.public_address)
    sources = {
        "loopback": {"url": "http://127.0.0.1:8090/v1/runs"},
        "name of loopback": {"url": "http://localhost:8090/v1/runs"},
        "redirect to loopback": storage.source(None, "http://127.0.0.1:8090/v1/runs"),
        "redirect to unlisted": storage.source(None, unlisted),
        "unlisted": {"url": unlisted},
    }
    return {name: site.submit(spec(None, submission=source)) for name, source in sources.items()}


@pytest.mark.parametrize("name", ["loopback", "name of loopback", "redirect to loopback"])
def test_the_gateway_never_fetches_from_itself_even_if_the_host_is_listed(fetching, name):
    assert "loopback or link-local" in fetching[name].failure("NotAllowed", "Organizer")


@pytest.mark.parametrize("name", ["unlisted", "redirect to unlisted"])
def test_a_host_that_is_not_listed_is_not_asked(fetching, name, storage):
    assert "allow.hosts" in fetching[name].failure("NotAllowed", "Organizer")
    path = fetching["unlisted"].get()["spec"]["submission"]["url"].rpartition("/")[2]
    assert storage.asked(f"/{path}") == []


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"image": "registry.test/stranger:1"}, "allow.images"),
        ({"ingestion": {"inputData": {"claim": {"name": "payroll"}}}}, "allow.claims"),
        ({"volumes": {"reference": {"name": "payroll"}}}, "allow.claims"),
        ({"submission": {"claim": {"name": "codabench-archive"}}}, "operator's own"),
        ({"volumes": {"data": {"name": "codabench-cache"}}}, "operator's own"),
    ],
)
def test_images_and_claims_must_be_listed_and_not_the_operators(site, changes, words):
    run = site.submit(spec(**changes))
    assert words in run.failure("NotAllowed", "Organizer")
    assert run.children("jobs") == []


def test_another_submissions_workspace_cannot_be_attached(site, other):
    claim = {"claim": {"name": other.status["workspace"]["claimName"]}}
    assert "operator's own" in site.submit(spec(submission=claim)).failure("NotAllowed", "Organizer")
