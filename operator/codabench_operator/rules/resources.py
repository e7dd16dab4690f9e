"""The resource requests and limits of a program's container."""

import math
from decimal import Decimal

from codabench_operator.api.base import Json
from codabench_operator.api.spec import Resources
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.protocol import Role
from codabench_operator.quantities import amount

# Kubernetes lets only these have a request below their limit.
_OVERCOMMITTABLE = ("cpu", "memory", "ephemeral-storage")


def resources_of(submission: Submission, role: Role, settings: Settings) -> dict[str, Json]:
    """Merges the Submission's own resources over the chart's defaults, resource by resource.

    A limit alone drops the default request, so that Kubernetes reserves the whole limit. A request alone
    keeps the default limit, which is raised to the request if need be.
    """
    # A program writes outside the workspace to ephemeral storage. With no request, its limit is reserved.
    requests: Json = {"ephemeral-storage": "0"}
    limits: Json = {"ephemeral-storage": str(settings.disk_limit(submission))}
    own = submission.role_spec(role).resources or Resources()
    for layer in (_within_limits(settings.role_defaults(role).resources), own):
        for name in layer.limits or {}:
            requests.pop(name, None)
        for name, request in (layer.requests or {}).items():
            if name in limits and (name not in _OVERCOMMITTABLE or amount(request) > amount(limits[name])):
                limits[name] = request
        requests |= layer.requests or {}
        limits |= layer.limits or {}
    return {"requests": requests, "limits": limits}


def reserved(resources: dict[str, Json], name: str) -> Decimal:
    return amount((resources["limits"] | resources["requests"]).get(name, 0))


def cpu_limit(submission: Submission, role: Role, settings: Settings) -> float | None:
    limit = resources_of(submission, role, settings)["limits"].get("cpu")
    return float(amount(limit or 0)) or None


def thread_count(submission: Submission, role: Role, settings: Settings) -> int | None:
    """Returns the size for a program's thread pools, or None if it may use the whole node."""
    share = cpu_limit(submission, role, settings)
    if not share and not settings.exclusive(submission):
        share = float(reserved(resources_of(submission, role, settings), "cpu")) or 1
    return math.ceil(share) if share else None


def _within_limits(defaults: Resources) -> Resources:
    """Helm merges a site's limit with the chart's own request, which may be the larger of the two."""
    limits = defaults.limits or {}
    requests = {
        name: min(request, limits.get(name, request), key=amount)
        for name, request in (defaults.requests or {}).items()
    }
    return Resources.model_construct(requests=requests, limits=limits)
