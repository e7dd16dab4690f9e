"""The order in which the reconciler reads, writes and acts. The cluster tests show what its calls do."""

import copy

import pytest

from codabench_operator.api import names
from codabench_operator.config.settings import Settings
from codabench_operator.controller.reconciler import Reconciler
from codabench_operator.controller.specs.jobs import ReleaseConfig
from codabench_operator.kube.client import SUBMISSIONS, ApiError, Conflict
from tests.support.release import merged
from tests.support.specs import spec


class Recorder:
    """Keeps objects by kind and name, and lists the writes. `refusals` has the errors of some writes."""

    def __init__(self):
        self.objects, self.writes, self.refusals = {}, [], {}

    async def get(self, resource, name):
        return copy.deepcopy(self.objects.get((resource.plural, name)))

    async def pages(self, resource, **_):
        items = [it for (kind, _), it in self.objects.items() if kind == resource.plural]
        yield {"metadata": {"resourceVersion": str(len(self.writes) + 1)}, "items": copy.deepcopy(items)}

    async def create(self, resource, body):
        return self._write(
            f"create {resource.plural}", resource, merged(body, {"metadata": {"uid": "child"}})
        )

    async def patch(self, resource, name, patch, subresource=""):
        body = merged(self.objects[resource.plural, name], patch)
        return self._write(f"patch {subresource or 'metadata'}", resource, body)

    async def delete(self, resource, name, **_):
        self.writes.append(f"delete {resource.plural}")
        self.objects.pop((resource.plural, name), None)

    def _write(self, call, resource, body):
        if call in self.refusals:
            raise self.refusals[call]
        self.writes.append(call)
        body["metadata"]["resourceVersion"] = str(len(self.writes) + 1)
        self.objects[resource.plural, body["metadata"]["name"]] = body
        return copy.deepcopy(body)


class Controller:
    def __init__(self, **values):
        self.kube = Recorder()
        release = ReleaseConfig(Settings.model_validate(values), "10.0.0.1", "runs", "cache", "archive")
        self.reconciler = Reconciler(self.kube, release)
        self.reconciler.turns.queue.open()

    def add(self, name, **changes):
        metadata = {"name": name, "namespace": "n", "uid": f"{name}-uid", "resourceVersion": "1"}
        body = {
            "metadata": metadata | {"creationTimestamp": "2030-01-01T00:00:00Z"},
            "spec": spec(**changes),
            "status": {"gateway": {"room": "Reserved"}},
        }
        self.kube.objects[SUBMISSIONS.plural, name] = body
        self.reconciler.store.put(copy.deepcopy(body))

    async def reconcile(self, name):
        await self.reconciler._reconcile(name)
        return self.reconciler.store.get(name).status


@pytest.fixture
def controller():
    controller = Controller(limits={"maxRunning": 1})
    controller.add("a")
    return controller


async def test_the_finalizer_and_the_status_are_written_before_anything_is_created(controller):
    await controller.reconcile("a")
    assert controller.kube.writes == [
        "patch metadata",
        "patch status",
        "create persistentvolumeclaims",
        "create secrets",
        "create jobs",
    ]
    assert controller.reconciler.store.get("a").metadata.finalizers == [names.FINALIZER]


async def test_nothing_is_created_for_a_submission_that_has_changed_meanwhile(controller):
    controller.kube.refusals["patch status"] = Conflict(409, "It has changed.")
    await controller.reconcile("a")
    assert controller.kube.writes == ["patch metadata"]


async def test_a_second_pass_creates_nothing_twice(controller):
    await controller.reconcile("a")
    await controller.reconcile("a")
    assert controller.kube.writes.count("create jobs") == 1


async def test_a_refused_job_shows_in_the_status_and_is_tried_again(controller):
    controller.kube.refusals["create jobs"] = ApiError(403, "exceeded quota: small")
    await controller.reconcile("a")
    assert (await controller.reconcile("a")).reason == "QuotaExceeded"

    controller.kube.refusals.clear()
    await controller.reconcile("a")
    assert "create jobs" in controller.kube.writes


async def test_a_claim_that_only_the_cache_lacks_is_not_taken_for_deleted(controller):
    await controller.reconcile("a")
    claim = controller.kube.objects["persistentvolumeclaims", "a-workspace"]
    controller.reconciler.cluster.claims.by_name.clear()
    controller.reconciler.cluster.claims._by_submission.clear()
    claim["metadata"]["resourceVersion"] = "99"

    assert (await controller.reconcile("a")).retries == []

    del controller.kube.objects["persistentvolumeclaims", "a-workspace"]
    controller.reconciler.cluster.claims.apply(
        "DELETED", merged(claim, {"metadata": {"resourceVersion": "100"}})
    )
    assert [it.reason for it in (await controller.reconcile("a")).retries] == ["StorageUnavailable"]


async def test_a_turn_passes_on_when_its_submission_is_deleted(controller):
    controller.add("b")
    await controller.reconcile("a")
    assert (await controller.reconcile("b")).reason == "Queued"

    controller.reconciler.store.apply("DELETED", controller.kube.objects.pop((SUBMISSIONS.plural, "a")))
    await controller.reconciler._reconcile("a")

    assert (await controller.reconcile("b")).reason == "Starting"
