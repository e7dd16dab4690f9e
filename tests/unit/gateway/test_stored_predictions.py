"""The route that makes a run's kept predictions a stored zip."""

import hashlib
import json
import os

import pytest

from codabench_operator.gateway.archive.files import run_folders
from codabench_operator.gateway.upkeep.removal import remove_run
from codabench_operator.gateway.upkeep.retention import prune

DATA = b"predictions" * 200_000
SHA256 = hashlib.sha256(DATA).hexdigest()
RUN = "submissions/run/20300101T000000Z-uid"


@pytest.fixture
async def archive(gateway):
    archive = gateway.context.archive
    (outputs := archive.root / RUN / "outputs").mkdir(parents=True)
    (outputs / "predictions.zip").write_bytes(DATA)
    (archive.root / RUN / "submission.json").write_text("{}")
    await archive.measure()
    return archive


async def store(gateway, run=RUN):
    return await gateway.as_user("POST", f"/v1/predictions/{run}")


async def test_the_copy_is_counted_once_and_outlives_its_run(gateway, archive):
    status, body = await store(gateway)
    assert (status, json.loads(body)) == (200, {"sha256": SHA256})
    for path in (archive.stored(SHA256), archive.root / RUN / "submission.json"):
        os.utime(path, (0, 0))
    assert await store(gateway) == (status, body)
    assert archive.output_bytes == 2 * len(DATA)

    remove_run(archive.root / RUN)
    await prune(gateway.context)
    assert (run_folders(archive.root), archive.stored(SHA256).read_bytes()) == ([], DATA)


async def test_the_copy_keeps_to_the_quota(gateway, archive):
    archive.output_quota = 2 * len(DATA) - 1
    status, body = await store(gateway)
    assert (status, b"archive.outputQuota" in body) == (507, True)
    assert (archive.stored(SHA256).exists(), archive.output_bytes) == (False, len(DATA))


@pytest.mark.parametrize("run", ["submissions/run/other", "submissions/run/..%2Frun%2F20300101T000000Z-uid"])
async def test_only_a_runs_own_folder_is_read(gateway, archive, run):
    assert (await store(gateway, run))[0] == 404
