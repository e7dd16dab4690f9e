"""Helm's pre-delete hook.

It stops the programs while the gateway can still take their logs and their NetworkPolicies still exist. It
then removes the finalizers, which would block deleting the namespace once the controller is gone.
"""

import asyncio
import logging
import os
from contextlib import suppress

from codabench_operator.api import names
from codabench_operator.kube.client import DEPLOYMENTS, JOBS, PODS, SUBMISSIONS, Conflict, Kube, NotFound
from codabench_operator.service import process

log = logging.getLogger(__name__)

STOP_SECONDS = 30


async def _stop_services(kube: Kube) -> None:
    """Stops the controller and the bridge, which would put Jobs and finalizers back."""
    for name in os.environ["CODABENCH_SERVICES"].split():
        with suppress(NotFound):
            await kube.patch(DEPLOYMENTS, name, {"spec": {"replicas": 0}}, subresource="scale")
    await _wait_for_pods_to_end(kube, os.environ["CODABENCH_SERVICES_SELECTOR"])


async def _stop_programs(kube: Kube) -> None:
    for job in await kube.items(JOBS, labelSelector=names.SUBMISSION_LABEL):
        await kube.delete(JOBS, job["metadata"]["name"])
    await _wait_for_pods_to_end(kube, names.SUBMISSION_LABEL)


async def _wait_for_pods_to_end(kube: Kube, selector: str) -> None:
    for _ in range(STOP_SECONDS * 4):  # The wait is bounded, since a dead node's pods never disappear.
        if not await kube.items(PODS, labelSelector=selector):
            return
        await asyncio.sleep(0.25)


async def _remove_finalizers(kube: Kube) -> bool:
    """Removes the operator's finalizer from every Submission, and returns whether any had it."""
    found = False
    async for page in kube.pages(SUBMISSIONS):
        for metadata in (item["metadata"] for item in page["items"]):
            if names.FINALIZER in metadata.get("finalizers", ()):
                found = True
                rest = [it for it in metadata["finalizers"] if it != names.FINALIZER]
                patch = {"metadata": {"finalizers": rest, "resourceVersion": metadata["resourceVersion"]}}
                with suppress(Conflict, NotFound):
                    await kube.patch(SUBMISSIONS, metadata["name"], patch)
                    log.info("Released %s", metadata["name"])
    return found


async def _uninstall() -> None:
    kube = Kube.in_cluster(process.namespace())
    try:
        await _stop_services(kube)
        await _stop_programs(kube)
        with suppress(NotFound):  # The CRD may have been deleted already.
            while await _remove_finalizers(kube):
                pass
    finally:
        await kube.close()


def main() -> None:
    process.run(_uninstall)
