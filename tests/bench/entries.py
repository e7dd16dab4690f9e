"""What an entry's own packages, model and rehearsal add to a run, and what the gateway adds to a call.

Each time is from the queue's first message to the posted scores. A new participant has nothing in the cache.
The baseline of the packages is `pip install` of the same wheels from the same index, on the host.
"""

import itertools
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack

from tests.bench.instruments import row
from tests.support import suppliers
from tests.support.codabench import MODEL
from tests.support.codabench_lab import task
from tests.support.volumes import filled_claim

CALLS = 200
CALLER = f"""
import os, time, urllib.request
began = time.monotonic()
for _ in range({CALLS}):
    urllib.request.urlopen(os.environ["LLM_URL"] + "/echo").read()
print("SECONDS", time.monotonic() - began)
"""
VALUES = {
    "datasets": {
        "scans": {"input": {"name": "scans", "path": "in"}, "reference": {"name": "scans", "path": "out"}}
    }
}
TASK = task(
    input_data={"site-dataset.txt": "scans", "number": "21"}, reference_data={"site-dataset.txt": "scans"}
)


def entries(bench):
    cluster, packages = bench.cluster, bench.folder / "index"
    packages.mkdir()
    for wheel in suppliers.real_wheels().iterdir():
        (packages / wheel.name).symlink_to(wheel)
    with ExitStack() as stack:
        index = stack.enter_context(suppliers.serve_index(packages, login=None))
        hub, chat = stack.enter_context(suppliers.Hub()), stack.enter_context(suppliers.Chat())
        urls = []
        for server in (index, hub, chat):
            stack.enter_context(cluster.expose(server.port))
            urls.append(f"http://{cluster.host_address}:{server.port}")
        index.publish("tiny", "1")
        hub.publish(suppliers.REAL_MODEL, suppliers.real_model())
        lab = stack.enter_context(bench.lab(VALUES, queues=_queues(*urls)))
        filled_claim(lab.release, "scans", {"in/number": "21", "out/answer": "42"})
        keys = {"hub": suppliers.HUB_TOKEN, "chat": suppliers.SERVICE_KEY}
        lab.release.api.create("secrets", {"metadata": {"name": "keys"}, "stringData": keys})
        _measure(lab, bench.options.repeats // 3 or 1, _pip_seconds(index, bench.folder))


def _queues(index, hub, chat):
    def key(name):
        return {"secretKeyRef": {"name": "keys", "key": name}}

    setup = {"enabled": True, "index": {"url": f"{index}/simple"}, "hub": {"url": hub, "keyFrom": key("hub")}}
    service = {"url": f"{chat}/v1", "keyFrom": key("chat"), "onSite": True}
    queues = {
        "off": {},
        "setup": {"setup": setup, "services": {"llm": service}},
        "rehearsal": {"rehearsal": True},
    }
    return {name: {"datasets": ["scans"], **queue} for name, queue in queues.items()}


def _pip_seconds(index, folder):
    began = time.monotonic()
    options = ("--isolated", "--quiet", "--no-cache-dir", f"--index-url=http://127.0.0.1:{index.port}/simple")
    install = [sys.executable, "-m", "pip", "install", *options, f"--target={folder / 'installed'}"]
    subprocess.run([*install, *suppliers.REAL_PACKAGES], check=True, capture_output=True)
    return time.monotonic() - began


def _measure(lab, repeats, pip_seconds):
    participants = itertools.count(1)

    def timed(queue, files=None, participant=None):
        entry = lab.prepare(
            TASK, MODEL | (files or {}), queue=queue, participant=participant or next(participants)
        )
        began = time.monotonic()
        entry.send_prediction()
        while not entry.is_over:
            time.sleep(0.01)
        assert entry.row.scores, entry.row.details
        return time.monotonic() - began, entry

    def median(*arguments):
        return statistics.median(timed(*arguments)[0] for _ in range(repeats))

    large = {"requirements.txt": "\n".join(suppliers.REAL_PACKAGES), "models.txt": suppliers.REAL_MODEL}
    timed("setup", large, 1_000_000)
    plain = median("off")
    for title, seconds, baseline in (
        ("An entry with neither file", median("setup"), ""),
        ("A rehearsal", median("rehearsal"), ""),
        ("One small package", median("setup", {"requirements.txt": "tiny"}), ""),
        ("Four real packages and a 90 MB model", median("setup", large), f"; pip alone {pip_seconds:.1f} s"),
        ("The same again", median("setup", large, 1_000_000), ""),
    ):
        row(title, f"{seconds - plain:+.1f} s", f"a run without it {plain:.1f} s{baseline}")
    _, entry = timed("setup", {"model.py": CALLER + MODEL["model.py"]})
    seconds = float(lab.run(entry).log("ingestion").split()[1])
    row("A call to a service", f"{1000 * seconds / CALLS:.1f} ms", "")
