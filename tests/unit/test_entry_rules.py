"""What an entry may ask for, and whose request is whose."""

import pytest

from codabench_operator.formats.entry_files import from_inline
from codabench_operator.reasons import Failure
from codabench_operator.rules import env
from codabench_operator.rules.entry import examine
from codabench_operator.rules.participant_images import is_allowed
from tests.unit.controller.builders import Scene
from tests.unit.tables import table

DIGEST = "sha256:" + "a" * 64
ASKS = {"setup": {"enabled": True}, "participantImages": ["registry.test/entries/*"]}


@pytest.mark.parametrize(
    ("pattern", "image", "allowed"),
    [
        ("registry.test/entries/*", "registry.test/entries/team/model:1", True),
        ("registry.test/entries/*", f"registry.test/entries/a@{DIGEST}", True),
        ("registry.test/entries/*", "registry.test/entries-private/a", False),
        ("registry.test/entries/*", "registry.test/entries/../scorer", False),
        ("registry.test/entries/*", "registry.test.other.test/entries/a", False),
        ("*.example.org/*", "eu.example.org/a", True),
        ("*.example.org/*", "private.test/x.example.org/a", False),
        ("team/*", "team/model", True),
        ("team/*", "private.test/team/model", False),
        ("python", "python:3.11", True),
        ("registry.test/a:v*", "registry.test/a:v2", True),
        ("registry.test/a:v*", "registry.test/a", False),
        ("registry.test/a:v*", f"registry.test/a:v2@{DIGEST}", False),
        ("registry.test/*@sha256:*", "registry.test/a:1", False),
        ("*", "any.test/a", True),
        ("*", DIGEST, False),
        ("*", "a" * 64, False),
    ],
)
def test_a_pattern_covers_only_what_it_says(pattern, image, allowed):
    assert is_allowed(image, [pattern]) is allowed


def examined(files, rules=None, participant="7", **changes):
    scene = Scene({"defaults": {"setup": rules or {}}}, **ASKS | changes)
    if participant:
        scene.submission.metadata.labels["codabench.org/participant"] = participant
    return examine(from_inline(files), scene.submission, scene.settings)


LISTED = {"allowedPackages": ["scikit-*", "NumPy"], "allowedModels": ["lab/*"]}


def test_listed_names_pass_in_any_spelling():
    entry = examined({"requirements.txt": "Scikit_Learn>=1\nnumpy", "models.txt": "lab/a@v1"}, LISTED)
    assert entry.requests == {"packages": ["Scikit_Learn>=1", "numpy"], "models": ["lab/a@v1"]}
    assert not entry.files_sha256


@table(
    ("files", "reason", "words"),
    {
        "another package": ({"requirements.txt": "numpy\ntorch"}, "NotAllowed", "Line 2"),
        "a file with a listed name": ({"requirements.txt": "scikit-x.tar.gz"}, "NotAllowed", "scikit-*"),
        "a URL with a listed name": (
            {"requirements.txt": "numpy @ https://x.test/a"},
            "NotAllowed",
            "Line 1",
        ),
        "a further list": ({"requirements.txt": "-r more.txt"}, "NotAllowed", "Line 1"),
        "another model": ({"models.txt": "other/a"}, "NotAllowed", "lab/*"),
        "a long list": ({"models.txt": "#" * 300_000}, "SetupFailed", "256 KiB"),
        "rich text": ({"requirements.txt.rtf": "{\\rtf1 numpy}"}, "SetupFailed", "rich text"),
        "no space": ({"metadata.yaml": "image:registry.test/entries/a"}, "InvalidMetadata", "line 1"),
        "another key": ({"metadata.yaml": "docker_image: a"}, "InvalidMetadata", "'image: "),
        "an address": ({"metadata.yaml": "image: https://registry.test/a"}, "InvalidMetadata", "https://"),
    },
)
def test_what_is_refused_is_explained_to_the_participant(files, reason, words):
    with pytest.raises(Failure) as refusal:
        examined(files, LISTED)
    assert (refusal.value.reason, refusal.value.fault) == (reason, "Participant")
    assert words in refusal.value.message


def test_each_part_is_off_until_it_is_asked_for():
    files = {"requirements.txt": "\0", "metadata.yaml": "image: [", "models.txt": "?"}
    entry = examined(files, setup=None, participantImages=None)
    assert (entry.image, entry.requests) == (None, {})


def test_results_that_nothing_runs_need_no_setup():
    assert examined({"requirements.txt": "numpy"}, ingest=None).requests == {}


def test_an_own_image_needs_a_command_only_where_the_task_has_no_program():
    files = {"metadata.yaml": "image: registry.test/entries/a", "requirements.txt": "a", "models.txt": "b"}
    entry = examined(files)
    assert (entry.image, entry.runs_command, list(entry.requests)) == (
        "registry.test/entries/a",
        False,
        ["models"],
    )
    with pytest.raises(Failure, match="but no command"):
        examined(files, ingest=None)
    assert examined({"metadata.yaml": files["metadata.yaml"] + "\ncommand: x"}, ingest=None).runs_command


def test_only_the_same_participants_same_request_shares_a_key():
    def key(requirements="numpy", code="", **changes):
        return examined({"requirements.txt": requirements, "code.py": code}, **changes).keys["packages"]

    assert key() == key("numpy  # needed\r\n", code="changed")
    others = [
        key(participant="8"),
        key("numpy==2"),
        key(image="other"),
        key(pinned={"packages": ["numpy==1"]}),
        key(rules={"index": {"url": "https://index.test"}}),
        key(setup={"enabled": True, "env": [{"name": "CFLAGS", "value": "-O0"}]}),
        key("."),
        key(".", code="changed"),
    ]
    assert len({key(), *others}) == len(others) + 1


@pytest.mark.parametrize(
    ("secret", "listed", "words"),
    [
        ("judge", [], None),
        ("judge", ["j*"], None),
        ("judge", ["other"], "allow.secrets"),
        *((it, ["*"], "operator's own") for it in ("codabench-install", "proxy", "registry", "s-tokens-1")),
    ],
)
def test_which_secrets_a_submission_may_give_its_scorer(secret, listed, words):
    site = {"proxy": {"secretName": "proxy"}, "imagePullSecrets": [{"name": "registry"}]}
    variable = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": secret, "key": "key"}}}
    scene = Scene(site | {"allow": {"secrets": listed}}, scoring={"env": [variable]})
    refusal = env.violation(scene.submission, scene.settings)
    assert words in refusal if words else refusal is None
