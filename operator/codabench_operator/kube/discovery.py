"""Discovery of the gateway's address."""

import asyncio
import logging
import os

from codabench_operator.kube.client import SERVICES, ApiError, Kube

log = logging.getLogger(__name__)


async def gateway_address(kube: Kube) -> str:
    """Waits for the gateway's Service and returns its cluster IP, since an isolated pod has no DNS."""
    name = os.environ["CODABENCH_GATEWAY_SERVICE"]
    while True:
        try:
            if service := await kube.get(SERVICES, name):
                return str(service["spec"]["clusterIP"])
            log.warning("Waiting for the Service %s", name)
        except ApiError as error:
            log.warning("Waiting for the Service %s: %s", name, error)
        await asyncio.sleep(1)
