"""The names of images. The expected results are those of Docker's `ParseNormalizedNamed`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.api.image_names import ImageName, complete_image_name, parse_image_name
from tests.support.chart import pods
from tests.support.seeding import seeded

DIGEST = "sha256:" + "a" * 64
COMPLETED = {
    "python": "docker.io/library/python",
    "python:3.11-slim": "docker.io/library/python:3.11-slim",
    "codalab/codalab-legacy:py37": "docker.io/codalab/codalab-legacy:py37",
    f"python:3@{DIGEST}": f"docker.io/library/python:3@{DIGEST}",
    "a/b/c__d--e": "docker.io/a/b/c__d--e",
    "docker.io/python": "docker.io/library/python",
    "index.docker.io/python": "docker.io/library/python",
    "index.docker.io/a/b": "docker.io/a/b",
    "registry.test:5000": "docker.io/library/registry.test:5000",
    "localhost": "docker.io/library/localhost",
    "localhost/a": "localhost/a",
    "registry:5000/a:V1": "registry:5000/a:V1",
    "registry.test/a": "registry.test/a",
    "dockerxio:1/a": "dockerxio:1/a",
    "[fc00::1]:5000/a": "[fc00::1]:5000/a",
    "Registry/a": "Registry/a",
}
NOT_NAMES = [
    *("", "Python", "a/B", "a:", "a:-1", "a//b", "/a", "a/", "-a", "a___b", "a b", "a\n", "a:é", "a:b:c"),
    *("https://registry.test/a", "-registry.test/a", "registry.test:port/a", "a@sha256:abc"),
    *("a:" + "t" * 129, "registry.test/" + "a" * 256, DIGEST, "a" * 64),
]
PIECES = ["a", "B", "0", ".", "-", "_", ":", "/", "@", "localhost", "docker.io", "index.", DIGEST]


@pytest.mark.parametrize(("given_name", "complete"), COMPLETED.items())
def test_a_name_is_completed(given_name, complete):
    assert str(parse_image_name(given_name)) == complete


def test_the_chart_completes_names_in_the_same_way():
    found = pods(
        {"prePull": {"images": list(COMPLETED)}, "image": {"repository": "lab/operator", "tag": "1"}}
    )
    (puller,) = (pod["spec"] for component, pod in found.items() if component.startswith("prepull"))
    assert [it["image"] for it in puller["containers"]] == list(COMPLETED.values())
    own = [puller["initContainers"], found["gateway"]["spec"]["containers"]]
    assert [containers[0]["image"] for containers in own] == ["docker.io/lab/operator:1"] * 2


@pytest.mark.parametrize("text", NOT_NAMES)
def test_other_text_is_no_name_and_is_left_alone(text):
    assert parse_image_name(text) is None
    assert complete_image_name(text) == text


def test_the_parts_of_a_name():
    assert parse_image_name(f"r.test:1/a/b:2@{DIGEST}") == ImageName("r.test:1", "a/b", "2", DIGEST)


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_a_completed_name_means_the_same_and_is_complete(text):
    complete = complete_image_name(text)
    assert parse_image_name(complete) == parse_image_name(text)
    assert complete_image_name(complete) == complete
    assert complete.endswith(text.rpartition("/")[2])
