"""The builder of a new Submission's manifest."""

from codabench_operator.api import names
from codabench_operator.api.base import Json
from codabench_operator.api.spec import Spec


def manifest(name: str, spec: Spec, **metadata: dict[str, str] | list[str]) -> Json:
    """Builds a manifest without defaults or empty metadata, since people read and edit some of them."""
    return {
        "apiVersion": names.API_VERSION,
        "kind": names.KIND,
        "metadata": {"name": name, **{key: value for key, value in metadata.items() if value}},
        "spec": spec.model_dump(mode="json", by_alias=True, exclude_defaults=True),
    }
