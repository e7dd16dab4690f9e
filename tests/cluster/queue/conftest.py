"""A real broker and storage for the session. Each module starts its submissions together, to save time."""

from contextlib import contextmanager

import pytest

from tests.support.codabench_lab import Lab, serve_codabench
from tests.support.release import Release

UPLOADS_OFF = {"policy": {"upload": {"logs": False, "predictions": False}}}
UNREACHABLE_STORAGE = "http://storage.invalid:9000"


@pytest.fixture(scope="session")
def servers(cluster, tmp_path_factory):
    with serve_codabench(cluster, tmp_path_factory.mktemp("codabench")) as servers:
        yield servers


@pytest.fixture(scope="session")
def open_lab(cluster, image, servers):
    @contextmanager
    def opened(site, queues, **values):
        release = Release(cluster, image=image)
        try:
            yield Lab(release.install, servers, site, queues, **values)
        finally:
            release.remove()

    return opened


@pytest.fixture(scope="session")
def lab(servers, open_lab):
    """One release with a queue for each kind of setting."""
    with servers.site() as site:
        queues = {
            "main": {},
            "watchful": {"statusCheckSeconds": 2},
            "no-uploads": UPLOADS_OFF,
            "shared": UPLOADS_OFF,
            "reviewed": {"policy": {"requireApproval": True}},
            "hospital": {"policy": {"confidential": True}},
            "one-node": {
                "placement": {"nodeSelector": {"kubernetes.io/hostname": servers.cluster.node_names[0]}}
            },
            "no-node": {"placement": {"nodeSelector": {"no": "such"}}},
            "frugal": {**UPLOADS_OFF, "writableDatasets": "Never"},
            "tuned": {
                "urlRewrite": {"prefix": UNREACHABLE_STORAGE, "replacement": site.storage_origin},
                "ingestion": {"resources": {"limits": {"memory": "345Mi"}}},
                "volumes": {"data": {"name": "site-data"}},
            },
        }
        with open_lab(site, queues, timeouts={"download": 10}) as lab:
            yield lab
