"""Posting of Kubernetes Events. Log collectors ship them off-site, so callers pass only public messages."""

import logging

from codabench_operator.api.base import Json, now
from codabench_operator.kube.client import EVENTS, ApiError, Kube

log = logging.getLogger(__name__)


async def post_event(
    kube: Kube, about: Json, reason: str, message: str, *, component: str, warning: bool = False
) -> None:
    """Posts an Event about the object reference `about`. A failure is only logged."""
    time = f"{now():%Y-%m-%dT%H:%M:%SZ}"
    event = {
        "metadata": {"generateName": f"{about['name']}."},
        "involvedObject": {**about, "namespace": kube.namespace},
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "message": message[:1000],
        "source": {"component": f"codabench-{component}"},
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    }
    try:
        await kube.create(EVENTS, event)
    except ApiError as error:
        log.warning("Could not post the Event %s: %s", reason, error)
