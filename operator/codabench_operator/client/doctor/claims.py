"""The `doctor` checks of the claims that hold the site's data."""

from collections.abc import Iterator, Mapping, Sequence

from codabench_operator.api.affinity import matches_term
from codabench_operator.api.base import Json
from codabench_operator.client.doctor.findings import Finding, fail, ok, warn
from codabench_operator.config.queues import Queue
from codabench_operator.config.settings import Settings


def groups(settings: Settings) -> dict[str, set[str]]:
    """Returns the sets of claims that one pod must be able to mount together, by whose they are."""
    found = {"the defaults": settings.queue_claims(Queue())}
    for name, dataset in settings.datasets.items():
        found[f"dataset {name}"] = {folder.name for folder in dataset.parts().values()}
    return found | {f"queue {name}": settings.queue_claims(queue) for name, queue in settings.queues.items()}


def configured(settings: Settings) -> list[str]:
    return sorted(set().union(*groups(settings).values()))


def apart(
    settings: Settings, volumes: Mapping[str, Json], nodes: Sequence[Json]
) -> Iterator[tuple[set[str], Finding]]:
    """Yields each set of claims that no node can mount together. `volumes` has the bound claims' volumes."""
    reach = {name: _nodes_of(volume, nodes) for name, volume in volumes.items()}
    reported: list[set[str]] = []
    for owner, claims in groups(settings).items():
        # A volume that no present node can reach may be waiting for an autoscaler.
        placed = {name: reach[name] for name in sorted(claims) if reach.get(name)}
        if placed and not set.intersection(*placed.values()) and claims not in reported:
            reported.append(claims)
            where = ", and ".join(
                f"{name} is on {' or '.join(sorted(it)[:3])}" for name, it in placed.items()
            )
            fix = (
                "Put the data on one claim. Or keep one of these, delete the others, and `data put` them "
                "again, which places them beside it."
            )
            yield claims, fail("claims", f"no node can mount all the claims of {owner}: {where}", fix)


def _nodes_of(volume: Json, nodes: Sequence[Json]) -> set[str]:
    terms = volume["spec"].get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms")
    return {
        node["metadata"]["name"]
        for node in nodes
        if not terms
        or any(
            matches_term(term, node["metadata"]["name"], node["metadata"].get("labels", {})) for term in terms
        )
    }


def access_modes(name: str, claim: Json | None, volume: Json | None, node_count: int) -> Finding:
    """Checks that several runs can mount one of the site's claims at once."""
    check = f"claim {name}"
    if claim is None:
        fix = "Create it with `data put`, or correct its name in the chart's values."
        return fail(check, "does not exist", fix)
    modes = claim["spec"]["accessModes"]
    fix = "Put the data on a claim that is ReadOnlyMany or ReadWriteMany"
    if modes == ["ReadWriteOncePod"]:
        return warn(check, "is ReadWriteOncePod, so only one run can use it at a time", f"{fix}.")
    if modes == ["ReadWriteOnce"] and node_count > 1 and volume and _moves_between_nodes(volume):
        message = "is ReadWriteOnce, so a run on a second node waits until the first node has released it"
        return warn(check, message, f"{fix}, or select one node under placement.")
    return ok(check, " and ".join(modes))


def _moves_between_nodes(volume: Json) -> bool:
    spec = volume["spec"]
    terms = spec.get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", [])
    keys = [it["key"] for term in terms for it in term.get("matchExpressions", [])]
    is_local = any(key.endswith(("hostname", "node", "nodename")) for key in keys)
    return not (is_local or spec.keys() & {"hostPath", "nfs"})
