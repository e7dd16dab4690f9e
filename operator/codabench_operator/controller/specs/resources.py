"""The resource requests and limits of a program's container."""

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
    for layer in (settings.role_defaults(role).resources, own):
        for name in layer.limits or {}:
            requests.pop(name, None)
        for name, request in (layer.requests or {}).items():
            if name in limits and (name not in _OVERCOMMITTABLE or amount(request) > amount(limits[name])):
                limits[name] = request
        requests |= layer.requests or {}
        limits |= layer.limits or {}
    return {"requests": requests, "limits": limits}
