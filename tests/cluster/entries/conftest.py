"""One release whose queues let entries bring packages, models and images to a confidential dataset."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.cluster.entries.story import ANSWER, PRIVATE, SCORER_KEY
from tests.support import suppliers
from tests.support.codabench_lab import Lab, serve_codabench
from tests.support.registry import registry_login
from tests.support.release import Release
from tests.support.volumes import filled_claim

FILES = {
    "scans/in/number": PRIVATE,
    "scans/out/answer": ANSWER,
    "shared/atlas": PRIVATE,
    "deliveries/in/train.json": json.dumps({"distances": [1, 2, 3], "minutes": [2, 4, 6]}),
    "deliveries/in/test.json": json.dumps({"distances": [10]}),
    "deliveries/out/minutes.json": "[20]",
}


def key(name):
    return {"secretKeyRef": {"name": "keys", "key": name}}


@pytest.fixture(scope="session")
def supplies(cluster, tmp_path_factory):
    packages = tmp_path_factory.mktemp("index")
    for wheel in suppliers.real_wheels().iterdir():
        (packages / wheel.name).symlink_to(wheel)
    with ExitStack() as stack:
        found = SimpleNamespace(
            index=stack.enter_context(suppliers.serve_index(packages)),
            public_index=stack.enter_context(suppliers.serve_index(packages, login=None)),
            hub=stack.enter_context(suppliers.Hub()),
            chat=stack.enter_context(suppliers.Chat()),
        )
        for server in vars(found).values():
            stack.enter_context(cluster.expose(server.port))
        yield found


def queues(cluster, supplies):
    def url(server, path=""):
        return f"http://{cluster.host_address}:{server.port}{path}"

    chat = {"url": url(supplies.chat, "/v1"), "keyFrom": key("chat"), "onSite": True}
    setup = {
        "enabled": True,
        "index": {"url": url(supplies.index, "/simple"), "keyFrom": key("index")},
        "hub": {"url": url(supplies.hub), "keyFrom": key("hub")},
    }
    common = {
        "datasets": ["scans", "deliveries"],
        "keep": ["submission"],
        "participantImages": [f"{cluster.private_registry}/entries/*"],
        "volumes": {"data": {"name": "site", "path": "shared"}},
        "policy": {"confidential": True},
    }
    public_index = f"http://{cluster.public_address}:{supplies.public_index.port}/simple"
    pip = {"PIP_INDEX_URL": public_index, "PIP_TRUSTED_HOST": cluster.public_address}
    setup["env"] = [{"name": "PIP_TIMEOUT", "value": "600"}]  # One test holds the index's answer back.
    return {
        "main": common
        | {
            "setup": setup,
            "rehearsal": True,
            "services": {
                "llm": chat | {"stages": ["rehearsal", "ingestion"]},
                "judge": chat | {"stages": ["scoring"]},
            },
            "ingestion": {"env": [{"name": "MODE", "value": "$(HOME) $x"}]},
            "scoring": {"env": [{"name": "SCORER_KEY", "valueFrom": key("scorer")}]},
        },
        "direct": common
        | {
            "setup": setup | {"maxSize": "1Mi"},
            "services": {"llm": chat | {"maxRequests": 8}, "outside": chat | {"onSite": False}},
        },
        "single": common | {"setup": setup, "maxRunning": 1, "services": {"llm": chat}},
        "public": common
        | {"setup": {"enabled": True, "env": [{"name": k, "value": v} for k, v in pip.items()]}},
    }


@pytest.fixture(scope="session")
def lab(cluster, image, supplies, tmp_path_factory):
    datasets = {
        name: {
            part: {"name": "site", "path": f"{name}/{to}"}
            for part, to in (("input", "in"), ("reference", "out"))
        }
        for name in ("scans", "deliveries")
    }
    keys = {
        "index": suppliers.INDEX_LOGIN,
        "hub": suppliers.HUB_TOKEN,
        "chat": suppliers.SERVICE_KEY + "\n",
        "scorer": SCORER_KEY,
    }
    with ExitStack() as stack:
        servers = stack.enter_context(serve_codabench(cluster, tmp_path_factory.mktemp("codabench")))
        site = stack.enter_context(servers.site())
        release = Release(cluster, image=image)
        stack.callback(release.remove)
        release.api.create("secrets", {"metadata": {"name": "keys"}, "stringData": keys})
        filled_claim(release, "site", FILES)
        yield Lab(
            release.install,
            servers,
            site,
            queues(cluster, supplies),
            datasets=datasets,
            imagePullSecrets=[{"name": registry_login(release)}],
            limits={"retries": 1},
        )
