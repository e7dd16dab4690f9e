"""Small Submissions to start from."""

import io
import textwrap
import zipfile

from tests.support.release import merged

IMAGE = "python:3.11-slim"

_PRELUDE = """\
import json, os, sys, threading
from pathlib import Path
def score(**scores):
    Path('/app/output/scores.json').write_text(json.dumps(scores))
def until(condition):
    while not condition():
        threading.Event().wait(0.05)
def gate():
    until(Path('/dev/shm/open').exists)
def forever():
    threading.Event().wait()
"""


def program_files(code="", command="python main.py"):
    """Python with `score(**scores)`, `until(condition)`, `forever()`, and `gate()` for `Run.unblock`."""
    return {"metadata.yaml": f"command: {command}\n", "main.py": _PRELUDE + textwrap.dedent(code)}


def program(code="", command="python main.py"):
    return {"files": program_files(code, command)}


def time_limit(seconds):
    """A stage with this limit. Its real share of CPU keeps a busy machine from earning it a second try."""
    return {"timeLimitSeconds": seconds, "resources": {"requests": {"cpu": "200m"}}}


def spec(ingest="", score="score(ok=1)", **changes):
    """`ingest=None` makes a result submission, `score=None` leaves scoring for later."""
    base = {"image": IMAGE, "submission": {"files": {"model.py": "ANSWER = 42\n"}}}
    for stage, code in (("ingestion", ingest), ("scoring", score)):
        if code is not None:
            base[stage] = {"program": program(code) if isinstance(code, str) else code}
    if "submission" in changes:
        del base["submission"]
    return merged(base, changes)


def zip_bytes(files, compression=zipfile.ZIP_DEFLATED):
    """Keys are names, or `ZipInfo`s."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def link(name):
    info = zipfile.ZipInfo(name)
    info.create_system, info.external_attr = 3, 0o120777 << 16
    return info
