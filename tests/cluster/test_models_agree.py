"""Whatever the API server accepts, the models read, and the controller can decide on.

Every field of the CRD gets odd values, drawn with a fixed seed, in dry runs against the real API server.
"""

import random
from contextlib import suppress
from datetime import UTC, datetime

import pytest
import yaml

from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.controller.decide.decision import Observed
from codabench_operator.controller.decide.phases import decide
from codabench_operator.controller.specs import jobs
from tests.support.api import Refused
from tests.support.release import ROOT, Release
from tests.support.specs import spec

SCHEMA = yaml.safe_load((ROOT / "manifests/crd.yaml").read_text())["spec"]["versions"][0]["schema"]
SPACES = "\u00a0\u202f\u2003\u3000\u2028\u0085\v\x1c"
CHARACTERS = SPACES + "\0\n\t \ufeff\u200b\u0663\u212a\U0001f600\ud800/$"
WORDS = ("a", "https://host/a", "0" * 64, "1Gi", "2030-01-01T00:00:00Z")
NUMBERS = (0, 1, -1, 1.0, 0.5, 1e3, 2**31, 2**63 - 1, 2**64, 1e300)
OTHERS = (None, "", True, [], {}, [None], {"a": None})
DRAWS = 2


@pytest.fixture(scope="module")
def namespace(cluster, image):
    release = Release(cluster, image=image)
    yield release
    release.remove()


def plain(node):
    """The simplest value that a schema takes."""
    if "enum" in node:
        return node["enum"][-1]
    if "properties" in node:
        required = node.get("required", ["files"] if "urlFrom" in node["properties"] else [])
        return {name: plain(node["properties"][name]) for name in required}
    if node.get("format") == "date-time":
        return WORDS[4]
    if node.get("type") == "string":
        pattern = node.get("pattern", "")
        return WORDS[1] if "http" in pattern else WORDS[2] if "{64}" in pattern else WORDS[0]
    return {"object": {}, "array": [], "boolean": False}.get(node.get("type"), 1)


def odd_values(node, dice):
    usual = plain(node)
    # The API server takes any list for a field that has a format. A Submission with one is set aside.
    yield dice.choice([other for other in OTHERS if not ("format" in node and isinstance(other, list))])
    if "x-kubernetes-int-or-string" in node:
        yield from ("1e99", "0.", "1Gi\n", "\u0663", *dice.sample(NUMBERS, DRAWS))
    elif node.get("type") in ("integer", "number"):
        yield from dice.sample(NUMBERS, DRAWS)
    elif node.get("format") == "date-time":
        yield dice.choice(
            ("2030-01-01t00:00:00z", "2030-01-01T00:00:00.123456789123+23:59", "9999-12-31T23:59:59Z")
        )
    elif isinstance(usual, str):
        # A pattern is where two regular expression engines can disagree, so each one meets every space.
        is_loose = "[^" in node.get("pattern", "") or "\\S" in node.get("pattern", "")
        for character in CHARACTERS if is_loose else dice.sample(CHARACTERS, DRAWS):
            place = dice.choice((0, len(usual) - 1, len(usual), len(usual)))
            yield usual[:place] + character + usual[place:]
        if "maxLength" in node and node["maxLength"] < 5000:
            yield usual + "\U0001f600" * (node["maxLength"] - len(usual))


def variants(node, dice):
    """Values for the schema that are odd in one place."""
    yield from odd_values(node, dice)
    for name, child in node.get("properties", {}).items():
        others = {} if "urlFrom" in node["properties"] and name not in ("sha256", "writable") else plain(node)
        yield from ({**others, name: value} for value in variants(child, dice))
    if isinstance(child := node.get("additionalProperties"), dict):
        yield {dice.choice(CHARACTERS): plain(child)}
        yield from ({"scoring": value} for value in variants(child, dice))
    if "items" in node:
        yield from ([value] for value in variants(node["items"], dice))


def accepted(attempts):
    """The objects that the API server would store. It must both accept and refuse a fair share."""
    stored = []
    for attempt in attempts:
        with suppress(Refused):
            stored.append(attempt())
    assert len(attempts) / 5 < len(stored) < len(attempts)
    return stored


def test_every_spec_that_is_accepted_is_read_and_decided_on(namespace):
    def create(changes):
        body = {"apiVersion": "codabench.org/v1alpha1", "kind": "Submission", "metadata": {"name": "odd"}}
        body["spec"] = spec() | changes
        return lambda: namespace.api.call("POST", "submissions", json=body, params={"dryRun": "All"})

    node = SCHEMA["openAPIV3Schema"]["properties"]["spec"]
    changes = [each for each in variants(node, random.Random(1)) if isinstance(each, dict)]
    release = jobs.ReleaseConfig(Settings(), "gateway", "account", "cache", "archive")
    for body in accepted([create(each) for each in changes]):
        submission = Submission.model_validate(body)
        assert Submission.model_validate(submission.dump()) == submission, (
            "the archive's record must open too"
        )
        decision = decide(submission, Observed(datetime.now(UTC), has_turn=True), release.settings)
        assert decision.status.reason
        if decision.create:
            assert jobs.stage_job(decision.submission, decision.create, release, ["warm"])


def test_every_status_that_is_accepted_is_read(namespace):
    run = namespace.submit(spec())

    def patch(status):
        options = {"headers": {"Content-Type": "application/merge-patch+json"}, "params": {"dryRun": "All"}}
        path = f"{run.name}/status"
        return lambda: namespace.api.call("PATCH", "submissions", path, json={"status": status}, **options)

    node = SCHEMA["openAPIV3Schema"]["properties"]["status"]
    for body in accepted([patch(each) for each in variants(node, random.Random(1))]):
        assert Submission.model_validate(body).name == run.name
