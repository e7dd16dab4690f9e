"""Cases that need a release of their own: one whose NetworkPolicy is enforced, with a small log limit."""

import re

import pytest

from tests.cluster.inputs.cases import submit_all
from tests.support.specs import program, program_files, spec, zip_bytes

WHEEL = "tiny-1.0-py3-none-any.whl"
WHEEL_FILES = {
    "tiny.py": "VALUE = 5\n",
    "tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
    "tiny-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "tiny-1.0.dist-info/RECORD": "",
}
PIP = "pip install --disable-pip-version-check --index-url http://packages.test/simple"
NOISY = r"""
out = sys.stdout.buffer
out.write(b"first\n")
for _ in range(200):
    out.write(b"x" * (1 << 20))
out.write(b"last")
sys.stderr.buffer.write(b"10%\r50%\r\x1b[2K\xff\xfe\0 done")
"""


@pytest.fixture(scope="module")
def runs(cluster, install_for_module, storage):
    release = install_for_module({"limits": {"logSize": "1Mi"}})
    installs = program_files(
        "import tiny; score(value=tiny.VALUE)", f"sh -c '{PIP} {WHEEL} && python main.py'"
    )
    model = storage.url(storage.add(b"6")).replace(cluster.host_address, cluster.public_address)
    downloads = f"from urllib.request import urlopen; score(value=int(urlopen({model!r}).read()))"
    closed = {"mode": "None"}
    specs = {
        "wheel": spec(None, storage.source(installs | {WHEEL: zip_bytes(WHEEL_FILES)}), network=closed),
        "closed": spec(None, program(command=f"{PIP} private-package"), network=closed),
        "noisy": spec(None, NOISY + downloads),
    }
    return submit_all(release, storage, specs)


def test_a_local_wheel_installs_without_a_network(runs):
    assert runs["wheel"].scores() == {"value": 5}


def test_a_program_downloads_over_an_allowed_network(runs):
    assert runs["noisy"].scores() == {"value": 6}


def test_a_closed_network_is_named_and_not_retried(runs):
    runs["closed"].fails("ScoringFailed", None, "The network is closed", detail=["private-package"])
    assert b"Retrying" not in runs["closed"].uploaded("scoring.stderr")


def test_a_long_log_keeps_its_start_and_end(runs):
    assert runs["noisy"].scores() == {"value": 6}
    log = runs["noisy"].uploaded("scoring.stdout")
    start, cut, end = re.split(
        rb"\n\[\.\.\. this log was too long: (\d+) bytes were cut here \.\.\.\]\n", log
    )
    assert (start.rstrip(b"x"), end.lstrip(b"x")) == (b"first\n", b"last")
    assert len(start) + len(end) <= 1 << 20
    assert len(start) + int(cut) + len(end) == (200 << 20) + 10


def test_any_bytes_are_kept_in_their_own_stream(runs):
    own_words = runs["noisy"].uploaded("scoring.stderr").partition(b"\n----- From codabench-operator")[0]
    assert own_words == b"10%\r50%\r\x1b[2K\xff\xfe\0 done"
