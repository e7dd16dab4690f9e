"""With the checkout's CRD, the API server takes what was written for each release, and what each stored."""

import json

import pytest
import yaml

from tests.support.release import Release
from tests.support.released import lost, samples, store
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def bare(cluster, image):
    """A namespace with nothing installed, so that no service runs or changes the samples."""
    release = Release(cluster, image=image)
    try:
        eventually(lambda: release.api.get("serviceaccounts", "default"))
        yield release
    finally:
        release.remove()


@pytest.mark.parametrize(("released", "name"), samples("manifests/*.yaml"), ids=str)
def test_a_manifest_is_accepted_whole(bare, released, name):
    path = released.folder / name
    answer = json.loads(bare.kubectl("apply", "--dry-run=server", "--validate=strict", "-o=json", "-f", path))
    for given, accepted in zip(
        yaml.safe_load_all(path.read_text()), answer.get("items", [answer]), strict=True
    ):
        if given["kind"] == "Submission":
            assert lost(given, accepted) == []


@pytest.mark.parametrize(("released", "name"), samples("manifests/*.patch"), ids=str)
def test_a_patch_is_accepted_whole(bare, released, name):
    patch = released.read(name)
    run = bare.submit(released.read(name.replace(".patch", ".yaml"))["spec"])
    assert lost(patch, bare.api.patch("submissions", run.name, patch)) == []


@pytest.mark.parametrize(("released", "name"), samples("submissions/*.yaml"), ids=str)
def test_a_submission_is_stored_with_no_field_pruned(bare, released, name):
    stored = released.read(name)
    kept = store(bare, stored["spec"], stored["status"])
    assert lost({key: stored[key] for key in ("apiVersion", "spec", "status")}, kept) == []
