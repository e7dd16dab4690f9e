"""A rough model of the scheduler, which tells whether waiting or retrying on another node can succeed."""

import json
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal

from codabench_operator.api import names
from codabench_operator.api.affinity import matches_term
from codabench_operator.api.base import Json
from codabench_operator.api.spec import Placement, Toleration
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.controller.cluster_objects import Node, Pod
from codabench_operator.controller.decide.crowding import needs_own_node
from codabench_operator.controller.decide.decision import Decision
from codabench_operator.controller.specs.affinity import REQUIRED, affinity_of
from codabench_operator.protocol import CLOSED_STAGES, Stage
from codabench_operator.rules.resources import reserved, resources_of


def demands(submission: Submission, stage: Stage, settings: Settings) -> str:
    """Returns a key made of all that decides whether the stage's pod can start, to compare runs by."""
    labels = submission.metadata.labels
    return json.dumps(
        [
            [resources_of(submission, role, settings) for role in submission.roles(stage)],
            [submission.image(role) for role in submission.roles(stage)],
            settings.placement(submission).dump(),
            settings.priority_class_name(submission),
            sorted(claim.name for claim in settings.claims(submission).values()),
            {key: value for key, value in labels.items() if key.startswith("kueue.x-k8s.io/")},
            submission.status.node,
            needs_own_node(submission, stage, settings),
        ],
        sort_keys=True,
    )


def nodes_for(
    submission: Submission, stage: Stage, settings: Settings, nodes: Iterable[Node]
) -> frozenset[str]:
    """Returns the names of the nodes on which the stage's pod could run if they were idle."""
    if submission.status.node:
        return frozenset([submission.status.node])
    needs, placement = _needs(submission, stage, settings), settings.placement(submission)
    # Managed clusters tolerate a taint that is named after a resource, for a pod that asks for it.
    added = [Toleration(key=name, operator="Exists") for name in needs]
    placement.tolerations = [*(placement.tolerations or ()), *added]
    return frozenset(node.name for node in nodes if _admits(node, placement) and _covers(node, needs))


def other_node_fits(decision: Decision) -> bool:
    """Whether another node could run both stages, if their pods are admitted as the last one was."""
    inherited = decision.status.placement
    nodes = _candidates(decision, {}, inherited.tolerations if inherited else [])
    others = [node for node in nodes if node.name != decision.status.node]
    return any(all(_has_room(decision, stage, node) for stage in CLOSED_STAGES) for node in others)


def too_small_for_scoring(decision: Decision) -> set[str]:
    """Returns the hostnames of the nodes that only ingestion fits on, provided that another fits both."""
    if decision.status.node or not decision.submission.spec.scoring:
        return set()
    nodes = [node for node in _candidates(decision, {}, []) if _has_room(decision, Stage.INGESTION, node)]
    small = [node for node in nodes if not _has_room(decision, Stage.SCORING, node)]
    if len(small) == len(nodes):
        return set()
    return {node.labels[names.HOSTNAME_LABEL] for node in small if names.HOSTNAME_LABEL in node.labels}


def has_new_taint(decision: Decision, node: Node) -> bool:
    """Whether the run's node has a taint that its first pod did not tolerate, which acts as a cordon does.

    The taints that Kubernetes sets for a node's conditions do not count, since it also takes them away.
    """
    if not decision.status.placement:
        return False
    tolerations = _tolerations(decision.status.placement.tolerations)
    lasting = [taint for taint in node.taints if not taint["key"].startswith("node.kubernetes.io/")]
    return not _tolerates(tolerations, lasting)


def fits_when_idle(decision: Decision, stage: Stage, pod: Pod) -> bool:
    nodes = _candidates(decision, pod.node_selector, pod.tolerations)
    return any(_has_room(decision, stage, it) for it in nodes if decision.status.node in (None, it.name))


def fits_beside_ingestion(decision: Decision, node: Node) -> bool:
    """Whether scoring's pod fits on the node together with ingestion's, and would hold no device idle."""
    ingestion, scoring = (+_needs(decision.submission, stage, decision.settings) for stage in CLOSED_STAGES)
    has_device = any("/" in name for name in scoring)
    is_open = not (node.cordoned or node.is_being_removed or has_new_taint(decision, node))
    return is_open and not has_device and _covers(node, scoring + ingestion)


def _candidates(decision: Decision, node_selector: dict[str, str], tolerations: list[Json]) -> list[Node]:
    """Returns the usable nodes that meet the Submission's own constraints, with these added to them."""
    placement = decision.settings.placement(decision.submission)
    placement.node_selector = (placement.node_selector or {}) | node_selector
    placement.tolerations = [*(placement.tolerations or ()), *_tolerations(tolerations)]
    return [node for node in decision.seen.nodes.values() if _admits(node, placement)]


def _tolerations(of_pod: list[Json]) -> list[Toleration]:
    # The cluster has validated them, and may know of operators that the model lacks.
    return [Toleration.model_construct(**it) for it in of_pod]


def _tolerates(tolerations: list[Toleration], taints: list[Json]) -> bool:
    blocking = [taint for taint in taints if taint["effect"] != "PreferNoSchedule"]
    return all(any(it.tolerates(taint) for it in tolerations) for taint in blocking)


def _has_room(decision: Decision, stage: Stage, node: Node) -> bool:
    return _covers(node, _needs(decision.submission, stage, decision.settings))


def _covers(node: Node, needs: Counter[str]) -> bool:
    return all(node.allocatable.get(name, Decimal(0)) * 1000 >= need for name, need in needs.items())


def _needs(submission: Submission, stage: Stage, settings: Settings) -> Counter[str]:
    """Returns what the stage's programs reserve, in thousandths."""
    needs: Counter[str] = Counter()
    for role in submission.roles(stage):
        resources = resources_of(submission, role, settings)
        for name in resources["limits"] | resources["requests"]:
            needs[name] += int(reserved(resources, name) * 1000)
    return needs


def _admits(node: Node, placement: Placement) -> bool:
    terms = affinity_of(placement).get("nodeAffinity", {}).get(REQUIRED, {}).get("nodeSelectorTerms")
    return (
        not (node.not_ready_since or node.cordoned or node.is_being_removed)
        and (placement.node_selector or {}).items() <= node.labels.items()
        and (not terms or any(matches_term(term, node.name, node.labels) for term in terms))
        and _tolerates(placement.tolerations or [], node.taints)
    )
