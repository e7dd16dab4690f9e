"""Making the requests that must hold the user's name, which can change whenever a login is renewed."""

from collections.abc import Callable
from typing import TypeVar

from codabench_operator.client.kubectl import Kubectl
from codabench_operator.errors import Forbidden

Result = TypeVar("Result")

KEEP_THE_NAME = (
    "Use a login that gives you the same name from one call to the next. "
    "With aws-iam-authenticator and a role, add --session-name."
)


def in_own_name(kubectl: Kubectl, request: Callable[[str], Result]) -> Result:
    """Calls `request` with the user's name. If that is refused and the name has changed, it tries again."""
    name = kubectl.user()
    for _ in range(2):
        try:
            return request(name)
        except Forbidden:
            refused, name = name, kubectl.user(fresh=True)
            if name == refused:
                raise
    raise Forbidden(f"your user name keeps changing, so nothing can be recorded under it. {KEEP_THE_NAME}")
