"""The dataset cache on each node."""

import random

import pytest

from tests.support.specs import spec, zip_bytes
from tests.support.volumes import mounted
from tests.support.waiting import eventually

READS = "Path('/app/output/v').write_text(Path('/app/input_data/version').read_text())"
REPORTS = "score(version=Path('/app/input/res/v').read_text())"
SIZE = 400_000


def dataset(version):
    return zip_bytes({"version": str(version), "bulk": random.Random(version).randbytes(SIZE)})


@pytest.fixture(scope="module")
def own(install_for_module):
    return install_for_module({"cache": {"size": int(2.5 * SIZE)}})


@pytest.fixture
def submit(own, cluster):
    def submit(url, code=READS, node=cluster.node_names[0], score=REPORTS, **source):
        placement = {"nodeSelector": {"kubernetes.io/hostname": node}} if node else {}
        ingestion = {"inputData": {"url": url, **source}}
        return own.submit(spec(code, score, ingestion=ingestion, placement=placement))

    return submit


def downloads(storage, path):
    return sum(request.sent > 1 for request in storage.asked(path))


def test_first_uses_download_once_and_a_new_signature_is_a_hit_that_still_needs_access(own, storage, submit):
    path = storage.add(dataset(1))
    runs = [submit(storage.url(f"{path}?X-Amz-Signature={n}&X-Amz-Date={n}")) for n in range(2)]
    assert [run.scores() for run in runs] == [{"version": 1}] * 2

    tries_to_write = (
        READS + "\ntry: open('/app/input_data/version', 'w')\nexcept OSError as error: print(error)"
    )
    warm = submit(storage.url(f"{path}?X-Amz-Signature=new"), tries_to_write, node=None)
    assert warm.scores() == {"version": 1}
    assert warm.status["node"] == runs[0].status["node"]
    assert b"Read-only" in warm.log("ingestion")
    assert downloads(storage, path) == 1
    assert own.metrics("gateway")['codabench_cache_lookups_total{result="hit"}'] == 2
    containers = warm.pod("ingestion")["spec"]["containers"]
    assert all(it["subPath"] for box in containers for it in box["volumeMounts"] if it["name"] == "cache")

    storage.fail(path, 403, 403)
    assert "403" in submit(storage.url(path)).failure("DownloadFailed", "Cluster")


@pytest.mark.long
def test_changed_content_and_a_meaningful_parameter_are_misses_and_writable_is_private(storage, submit):
    path = storage.add(dataset(2))
    assert submit(storage.url(path)).scores() == {"version": 2}
    storage.objects[path] = dataset(3)
    spoils = "Path('/app/input_data/version').write_text('9');" + READS
    runs = (
        submit(storage.url(path)),
        submit(storage.url(f"{path}?versionId=1")),
        submit(storage.url(path), spoils, writable=True),
    )
    assert [run.scores()["version"] for run in runs] == [3, 3, 9]
    assert downloads(storage, path) == 4


@pytest.mark.long
def test_a_half_filled_entry_is_never_served(storage, submit):
    path = storage.add(dataset(4), None, "stall")  # the first request only asks for the key
    interrupted = submit(storage.url(path))
    eventually(lambda: downloads(storage, path))
    interrupted.api.delete("pods", interrupted.pod("ingestion")["metadata"]["name"], grace=0)
    whole = f"assert os.path.getsize('/app/input_data/bulk') == {SIZE};" + READS
    assert submit(storage.url(path), whole).scores() == interrupted.scores() == {"version": 4}


@pytest.mark.long
def test_the_least_recently_used_entry_that_no_pod_uses_is_evicted(own, cluster, storage, submit):
    node = cluster.node_names[1]
    in_use, idle, newest = (storage.add(dataset(version)) for version in (5, 6, 7))
    holder = submit(storage.url(in_use), "gate();" + READS, node)
    holder.running("ingestion")
    keys = {}
    for path in (idle, newest):
        status = submit(storage.url(path), node=node, score=None).reaches("AwaitingScoring")
        keys[path] = status["gateway"]["reports"]["ingestion"]["datasets"]["inputData"]
    evictor = next(pod for pod in own.pods("evictor") if pod["spec"]["nodeName"] == node)["metadata"]["name"]
    assert eventually(lambda: own.kubectl("logs", evictor)).split() == ["Evicted", keys[idle]]
    holder.unblock("ingestion")
    assert holder.scores() == {"version": 5}
    assert submit(storage.url(idle), node=node).scores() == {"version": 6}
    assert downloads(storage, idle) == 2


def test_a_run_goes_on_without_a_cache_that_cannot_be_written(own, cluster, storage, submit):
    node = cluster.node_names[0]
    with mounted(cluster, node, f"/var/lib/codabench-operator/{own.namespace}", "ro"):
        run = submit(storage.url(storage.add(dataset(8))))
        assert run.scores() == {"version": 8}
    assert run.status["cacheBypassed"]
    assert run.status.get("retries") is None


def test_a_run_leaves_a_disk_that_is_short_of_space_alone(own, cluster, storage, submit):
    node, folder = cluster.node_names[0], f"/var/lib/codabench-operator/{own.namespace}"
    with mounted(cluster, node, folder, f"size={int(1.5 * SIZE)}"):
        run = submit(storage.url(storage.add(dataset(9))), score=None)
        assert run.reaches("AwaitingScoring")["cacheBypassed"]
        assert cluster.node_run(node, ["find", folder, "-type", "f", "-size", "+0"]) == ""
