"""Hostile sample submissions against the product. They aim only at the release and the tests' servers."""

import pytest

from tests.support.release import Release

PROXY = {"http": "http://proxy.test:3128", "https": "http://proxy.test:3129", "noProxy": ".internal.test"}


@pytest.fixture(scope="session")
def site(cluster, image):
    """Not confidential, with small limits and allow lists, on a network that enforces its policies."""
    values = {
        "allow": {
            "hosts": [cluster.host_address, "local*", "127.0.0.1"],
            "images": ["python:*"],
            "claims": ["mri-*", "codabench-*", "*-workspace"],
        },
        "runs": {"proxy": PROXY},
        "limits": {"logSize": "64Ki", "entries": 500},
        "cleanup": {"enabled": False},
        "logLevel": "debug",
    }
    release = Release(cluster, values, image=image)
    try:
        yield release.install()
    finally:
        release.remove()
