"""Which nodes the controller expects the scheduler to accept."""

from codabench_operator.controller.decide.placement import demands, fits_when_idle, other_node_fits
from codabench_operator.protocol import Stage
from tests.unit.controller.builders import GPU, Scene, at_stage, node, requiring
from tests.unit.tables import table

TAINT = {"key": "gpu", "value": "a100", "effect": "NoSchedule"}
WANTS_GPU = {"resources": {"limits": {GPU: 1}}}


def fits(candidate, stage=Stage.INGESTION, site=None, **changes):
    scene = Scene(site, **changes).nodes(candidate).pending_pod().after()
    return fits_when_idle(scene.decision, stage, scene.seen.pods[0])


def term(*requirements):
    keys = ("key", "operator", "values")
    return {"matchExpressions": [dict(zip(keys, it, strict=False)) for it in requirements]}


@table(
    ("resources", "expected"),
    {
        "the defaults": ({}, True),
        "all of its CPUs": ({"requests": {"cpu": "4000m"}}, True),
        "a little more": ({"requests": {"cpu": "4001m"}}, False),
        "a limit alone, which is reserved": ({"limits": {"memory": "17Gi"}}, False),
        "a large limit with a small request": (
            {"requests": {"memory": "1Gi"}, "limits": {"memory": "1Ti"}},
            True,
        ),
        "a GPU that it lacks": ({"limits": {GPU: 1}}, False),
    },
)
def test_a_node_must_have_room_for_the_requests(resources, expected):
    assert fits(node(), ingestion={"resources": resources}) is expected


@table(("together", "expected"), {"one after the other": (False, True), "side by side": (True, False)})
def test_programs_that_share_a_pod_need_the_sum_of_their_requests(together, expected):
    three = {"resources": {"requests": {"cpu": 3}}}
    ingestion = three | {"duringScoring": together}
    assert fits(node(), Stage.SCORING, ingestion=ingestion, scoring=three) is expected


@table(
    ("placement", "expected"),
    {
        "a selector that matches": ({"nodeSelector": {"zone": "a"}}, True),
        "a selector that half matches": ({"nodeSelector": {"zone": "a", "disk": "ssd"}}, False),
        "In": ({"affinity": requiring(term(("zone", "In", ["a", "b"])))}, True),
        "In other values": ({"affinity": requiring(term(("zone", "In", ["b"])))}, False),
        "NotIn": ({"affinity": requiring(term(("zone", "NotIn", ["a"])))}, False),
        "NotIn without the label": ({"affinity": requiring(term(("disk", "NotIn", ["hdd"])))}, True),
        "Exists": ({"affinity": requiring(term(("zone", "Exists")))}, True),
        "Exists without the label": ({"affinity": requiring(term(("disk", "Exists")))}, False),
        "DoesNotExist": ({"affinity": requiring(term(("zone", "DoesNotExist")))}, False),
        "any term will do": (
            {"affinity": requiring(term(("disk", "Exists")), term(("zone", "Exists")))},
            True,
        ),
        "a term must hold whole": (
            {"affinity": requiring(term(("zone", "Exists"), ("disk", "Exists")))},
            False,
        ),
        "another node's name": (
            {
                "affinity": requiring(
                    {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b"]}]}
                )
            },
            False,
        ),
    },
)
def test_a_nodes_labels_must_match(placement, expected):
    assert fits(node(labels={"zone": "a"}), placement=placement) is expected


@table(
    ("effect", "tolerations", "expected"),
    {
        "NoSchedule": ("NoSchedule", [], False),
        "NoExecute": ("NoExecute", [], False),
        "PreferNoSchedule": ("PreferNoSchedule", [], True),
        "the same value": ("NoSchedule", [{"key": "gpu", "value": "a100"}], True),
        "another value": ("NoSchedule", [{"key": "gpu", "value": "t4"}], False),
        "any value": ("NoSchedule", [{"key": "gpu", "operator": "Exists"}], True),
        "another key": ("NoSchedule", [{"key": "spot", "operator": "Exists"}], False),
        "any key": ("NoSchedule", [{"operator": "Exists"}], True),
        "another effect": ("NoExecute", [TAINT], False),
    },
)
def test_a_nodes_taints_must_be_tolerated(effect, tolerations, expected):
    assert fits(node(taints=[TAINT | {"effect": effect}]), placement={"tolerations": tolerations}) is expected


@table(
    ("other", "expected"),
    {
        "it fits both stages": (node("other", allocatable={GPU: "1"}), True),
        "it fits only ingestion": (node("other"), False),
        "it is cordoned": (node("other", allocatable={GPU: "1"}, unschedulable=True), False),
        "it is not ready": (node("other", allocatable={GPU: "1"}, ready=False), False),
        "it is the same node": (node(allocatable={GPU: "1"}), False),
    },
)
def test_starting_again_takes_another_node_that_fits_both_stages(other, expected):
    scene = at_stage("scoring", scoring=WANTS_GPU).nodes(node(), other)
    assert other_node_fits(scene.after().decision) is expected


def test_scoring_can_wait_only_for_the_node_that_has_the_workspace():
    scene = at_stage("scoring", scoring=WANTS_GPU).nodes(node(), node("other", allocatable={GPU: "1"}))
    assert not fits_when_idle(scene.pending_pod().after().decision, Stage.SCORING, scene.seen.pods[-1])


@table(
    ("changes", "alike"),
    {
        "other files": ({"submission": {"files": {"a": "b"}}}, True),
        "another time limit": ({"ingestion": {"timeLimitSeconds": 5}}, True),
        "a GPU": ({"ingestion": WANTS_GPU}, False),
        "another image": ({"image": "other"}, False),
        "a node selector": ({"placement": {"nodeSelector": {"zone": "a"}}}, False),
        "a priority": ({"priorityClassName": "high"}, False),
        "a claim": ({"volumes": {"data": {"name": "site"}}}, False),
    },
)
def test_runs_are_blocked_alike_unless_they_ask_the_cluster_for_something_else(changes, alike):
    plain, other = (
        demands(it.submission, Stage.INGESTION, it.settings) for it in (Scene(), Scene(**changes))
    )
    assert (plain == other) is alike
