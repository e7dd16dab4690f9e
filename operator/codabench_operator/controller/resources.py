"""A program's requests and limits."""

from codabench_operator.api.base import Json
from codabench_operator.api.settings import Settings
from codabench_operator.api.spec import Resources
from codabench_operator.api.submission import Submission
from codabench_operator.protocol import Role


def resources_of(submission: Submission, role: Role, settings: Settings) -> dict[str, Json]:
    """Defaults apply resource by resource, so that a default request never exceeds a given limit."""
    merged: dict[str, Json] = {
        # For what it writes outside the workspace. Without a request, the limit would be reserved.
        "requests": {"ephemeral-storage": "0"},
        "limits": {"ephemeral-storage": str(settings.disk_limit(submission))},
    }
    for layer in (
        settings.role_defaults(role).resources,
        submission.role_spec(role).resources or Resources(),
    ):
        given = {"requests": layer.requests or {}, "limits": layer.limits or {}}
        named = given["requests"].keys() | given["limits"].keys()
        merged = {
            kind: {name: value for name, value in merged[kind].items() if name not in named} | given[kind]
            for kind in merged
        }
    return merged
