"""How the plugin proves its user's name and rights to the services, since a port-forward carries neither.

The plugin makes up a token, and creates a Lease that is named after its digest. The chart's admission policy
refuses a Lease that names another user, or a right that its creator lacks. A service honours the token for a
short while, so the plugin keeps making new ones.
"""

import hashlib
from enum import StrEnum

from codabench_operator.api import names
from codabench_operator.api.base import Json

RIGHT_LABEL = f"{names.GROUP}/right"
VALID_SECONDS = 60
RENEW_SECONDS = 30


class Right(StrEnum):
    """What a token is good for. The admission policy says which Kubernetes right each one takes."""

    AUDIT = "audit"
    READ = "read"
    SUBMIT = "submit"
    HOST = "host"


_RIGHTS = {
    "/v1/audit/": Right.AUDIT,
    "/v1/usage": Right.AUDIT,
    "/v1/stored/": Right.SUBMIT,
    "/v1/predictions/": Right.SUBMIT,
    "/v1/backup": Right.HOST,
    "/v1/erasures": Right.HOST,
}


def right_for(path: str) -> Right:
    return next((right for prefix, right in _RIGHTS.items() if path.startswith(prefix)), Right.READ)


def lease_name(token: str) -> str:
    return f"codabench-access-{hashlib.sha256(token.encode(errors='replace')).hexdigest()}"


def lease(token: str, user: str, right: Right) -> Json:
    return {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": lease_name(token), "labels": {RIGHT_LABEL: right}},
        "spec": {"holderIdentity": user, "leaseDurationSeconds": VALID_SECONDS},
    }
