"""Models of a pod's affinity, which let the API server refuse a misspelt key or a wrong shape."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from codabench_operator.api.base import Json, Model


class Requirement(Model):
    """A requirement compares one label or field with a list of values."""

    key: str
    operator: str
    values: list[str] | None = None


class NodeSelectorTerm(Model):
    """A term selects the nodes that meet all of its requirements."""

    match_expressions: list[Requirement] | None = None
    match_fields: list[Requirement] | None = None


class NodeSelector(Model):
    """A node selector selects the nodes that match any of its terms."""

    node_selector_terms: list[NodeSelectorTerm]


class PreferredSchedulingTerm(Model):
    """A preferred term adds its weight to the nodes that match it."""

    weight: int
    preference: NodeSelectorTerm


class NodeAffinity(Model):
    """Node affinity requires or prefers nodes by their labels and fields."""

    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: list[PreferredSchedulingTerm] | None = None


class LabelSelector(Model):
    """A label selector selects the objects that meet all of its requirements."""

    match_labels: dict[str, str] | None = None
    match_expressions: list[Requirement] | None = None


class PodAffinityTerm(Model):
    """A term selects the pods to run near to, or away from."""

    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: list[str] | None = None
    namespace_selector: LabelSelector | None = None
    match_label_keys: list[str] | None = None
    mismatch_label_keys: list[str] | None = None


class WeightedPodAffinityTerm(Model):
    """A weighted term is a preference for running near to, or away from, other pods."""

    weight: int
    pod_affinity_term: PodAffinityTerm


class PodAffinity(Model):
    """Pod affinity places a pod near other pods, and anti-affinity places it away from them."""

    required_during_scheduling_ignored_during_execution: list[PodAffinityTerm] | None = None
    preferred_during_scheduling_ignored_during_execution: list[WeightedPodAffinityTerm] | None = None


class Affinity(Model):
    """A pod's scheduling constraints, as in the Kubernetes core API."""

    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


def _as_stored(value: Any) -> Any:
    return value


# The schema is that of `Affinity`, but the value stays a dictionary. A Submission may have been stored under
# a CRD that took any object here, and it must still open.
AffinityJson = Annotated[Json, BeforeValidator(_as_stored, json_schema_input_type=Affinity)]


def matches_term(term: Json, name: str, labels: dict[str, str]) -> bool:
    """Whether an object with this name and these labels meets the expressions of a selector's term."""
    values = {**labels, "metadata.name": name}
    for requirement in (*term.get("matchExpressions", ()), *term.get("matchFields", ())):
        value = values.get(requirement["key"])
        wanted = requirement.get("values", ())
        outcomes = {"In": value in wanted, "NotIn": value not in wanted, "DoesNotExist": value is None}
        if not outcomes.get(requirement["operator"], value is not None):
            return False
    return True
