"""A site without a cluster: the gateway's real archive on loopback, and runs that end as they are created."""

import asyncio
import json
import threading
import uuid
from contextlib import nullcontext

import pytest
from aiohttp import web
from typer.testing import CliRunner

from codabench_operator.api.base import now
from codabench_operator.api.submission import Submission
from codabench_operator.cli import options
from codabench_operator.cli.app import app
from codabench_operator.client.kubectl import SUBMISSIONS, Kubectl
from codabench_operator.gateway.http.admin_api import admin_app
from codabench_operator.protocol import RECORD
from tests.support.gateway import close_context, open_context
from tests.unit.gateway.conftest import Kube


class Site:
    """A stand-in for `Kubectl`. Each new run takes the next of `outcomes`: its scores, or None to fail."""

    hint = Kubectl().hint

    def __init__(self, context, url):
        self.context, self.archive, self._url = context, context.archive, url
        self.live, self.secrets, self.outcomes = {}, {}, []

    def cli(self, *argv):
        return CliRunner().invoke(app, list(map(str, argv)), catch_exceptions=False)

    def data(self, *argv):
        return json.loads(self.cli(*argv, "-o", "json").stdout)

    def user(self):
        return "host-1"

    def create(self, document, *_):
        if document.get("kind") == "Lease":
            return self.context.kube.leases.setdefault(document["metadata"]["name"], document)
        name, scores = document["metadata"]["name"], self.outcomes.pop(0)
        assert name not in self.live
        stage = {
            "attempt": 1,
            "state": "Ended",
            "job": "job",
            "createTime": now(),
            "imageDigest": "sha256:ab",
        }
        status = {"phase": "Failed", "reason": "TimeLimitExceeded", "message": "Too slow."}
        if scores:
            status = {
                "phase": "Succeeded",
                "scores": scores,
                "stages": {"ingestion": stage, "scoring": stage},
            }
            status["gateway"] = {"reports": {"ingestion": {"attempt": 1, "result": {}}}}
        if scores and len(scores) > 500:
            status |= {"scores": dict(list(scores.items())[:100]), "scoreCount": len(scores)}
        identity = {
            "namespace": "lab",
            "uid": str(uuid.uuid4()),
            "creationTimestamp": now(),
            "resourceVersion": "1",
        }
        run = self.live[name] = Submission.model_validate(
            document | {"metadata": document["metadata"] | identity, "status": status}
        )
        files = {RECORD: json.dumps(run.dump())}
        if scores and not run.spec.predictions:
            files["outputs/predictions.zip"] = f"the predictions of {name}"
        if run.status.scores_path:
            files[run.status.scores_path] = json.dumps(scores)
        for file, text in files.items():
            (path := self.archive.folder(run) / file).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.context.store.put(run.dump())
        return run.dump()

    def get(self, kind, name):
        if kind == "secret":
            return self.secrets.get(name)
        return self.live[name].dump() if name in self.live else None

    def items(self, kind, *options):
        return [run.dump() for run in self.live.values()]

    def run(self, *words):
        assert words == ("get", SUBMISSIONS, "--output=name")
        return "\n".join(self.live)

    def forward(self, component, port):
        return nullcontext(self._url)

    def namespace(self):
        return "lab"

    def context_name(self):
        return "production"

    whereabouts = Kubectl.whereabouts


@pytest.fixture
def site(tmp_path, monkeypatch):
    context, loop = open_context(tmp_path, kube=Kube()), asyncio.new_event_loop()
    runner = web.AppRunner(admin_app(context, "control"))
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    (thread := threading.Thread(target=loop.run_forever)).start()
    site = Site(context, f"http://127.0.0.1:{runner.addresses[0][1]}")
    monkeypatch.setattr(options, "Kubectl", lambda flags: site)
    yield site
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.run_until_complete(runner.cleanup())
    loop.close()
    close_context(context)
