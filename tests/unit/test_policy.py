"""The one function that decides what may leave."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.api.policy import (
    Network,
    NetworkMode,
    Output,
    Permission,
    Policy,
    Upload,
    permission,
    shortfall,
    strictest,
)
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings

flags = st.booleans()
policies = st.builds(
    Policy,
    confidential=flags,
    require_approval=flags,
    mirror_logs=flags,
    upload=st.builds(Upload, **dict.fromkeys(Upload.model_fields, flags)),
    network=st.builds(Network, mode=st.sampled_from(NetworkMode)),
)
STRICTNESS = [Permission.SEND, Permission.HOLD, Permission.WITHHOLD].index


def submission(own, **status):
    metadata = {"name": "run", "namespace": "lab", "uid": "1", "creationTimestamp": "2030-01-01T00:00:00Z"}
    spec = {**own.dump(), "image": "image"}
    return Submission.model_validate({"metadata": metadata, "spec": spec, "status": status})


# These have no private data, or do not take it out of the site.
NEVER_PRIVATE = (Output.STATUS, Output.OPEN_LOG, Output.ON_SITE_CALL)


def outputs(policy, answer, *, approved=False):
    return {it for it in Output if permission(it, strictest(policy), approved=approved) is answer}


def test_by_default_everything_may_leave():
    assert outputs(Policy(), Permission.SEND) == set(Output)


@given(policies)
def test_confidential_lets_only_status_and_scores_out_even_when_approved(other):
    policy = strictest(other, Policy(confidential=True))
    assert outputs(policy, Permission.SEND, approved=True) == {*NEVER_PRIVATE, Output.SCORES}
    assert policy.network.mode is NetworkMode.NONE


@given(policies, policies)
def test_a_submission_is_at_least_as_strict_as_the_site_and_as_itself(site, own):
    run, settings = submission(own), Settings(policy=site.dump())
    for ceiling in map(strictest, (site, own)):
        for output in Output:
            least = permission(output, ceiling, approved=False)
            assert STRICTNESS(run.permission(output, settings)) >= STRICTNESS(least)
    is_closed = strictest(site, own).network.mode is NetworkMode.NONE
    assert run.policy(settings).network.mode is (NetworkMode.NONE if is_closed else site.network.mode)


@pytest.mark.parametrize("owner", ["queues", "datasets"])
@pytest.mark.parametrize(
    ("site", "given", "expected"),
    [
        ("Unrestricted", None, "Unrestricted"),
        ("Unrestricted", "Internet", "Internet"),
        ("Unrestricted", "None", "None"),
        ("Internet", "Unrestricted", "Internet"),
    ],
)
def test_only_the_site_can_lift_the_limits_on_the_network(owner, site, given, expected):
    policy = {"confidential": False, "network": {"mode": given} if given else {}}
    settings = Settings(policy={"network": {"mode": site}}, **{owner: {"lab": {"policy": policy}}})
    assert settings.ceiling("lab", "lab").network.mode == expected


@given(policies, policies)
def test_a_shortfall_is_named_exactly_when_a_policy_is_looser(policy, required):
    policy = strictest(policy)
    assert bool(shortfall(policy, required)) == (strictest(policy, required) != policy)


@given(policies, policies)
def test_a_queues_policy_holds_as_it_is_now_for_its_own_submissions_only(own, queues):
    settings = Settings(queues={"lab": {"policy": queues.dump()}, "other": {}})
    run = submission(own)
    for label, expected in (
        ("lab", strictest(Policy(), own, queues)),
        ("other", strictest(Policy(), own)),
        ("gone", strictest(Policy(), own)),
    ):
        run.metadata.labels["codabench.org/queue"] = label
        assert run.policy(settings) == expected


def test_loosening_the_site_later_does_not_loosen_a_submission():
    run = submission(Policy(), policy=Policy(confidential=True).dump())
    assert run.permission(Output.LOG, Settings()) is Permission.WITHHOLD


def test_a_confidential_submission_is_never_cached():
    assert Settings().caches(submission(Policy()))
    assert not Settings().caches(submission(Policy(confidential=True)))


def test_approval_holds_all_but_the_status_and_nothing_is_copied_to_the_pod_log():
    policy = Policy(require_approval=True)
    assert outputs(policy, Permission.HOLD) == set(Output) - {*NEVER_PRIVATE, Output.POD_LOG}
    assert outputs(policy, Permission.SEND, approved=True) == set(Output) - {Output.POD_LOG}


@pytest.mark.parametrize(
    ("policy", "withheld"),
    [
        (
            Policy(upload=Upload(logs=False)),
            {Output.LOG, Output.LIVE_LOG, Output.MESSAGE_DETAIL, Output.POD_LOG},
        ),
        (Policy(upload=Upload(predictions=False)), {Output.PREDICTIONS}),
        (Policy(upload=Upload(detailed_results=False)), {Output.DETAILED_RESULTS}),
        (Policy(upload=Upload(scoring_output=False)), {Output.SCORING_OUTPUT}),
        (Policy(mirror_logs=False), {Output.POD_LOG}),
    ],
)
def test_each_switch_withholds_its_own_outputs(policy, withheld):
    assert outputs(policy, Permission.WITHHOLD, approved=True) == withheld


@pytest.mark.parametrize(
    ("rules", "leaving"),
    [
        ([{"keys": ["mean_*"]}], {"mean_dice": 0.8765, "mean_iou": 0.5}),
        ([{"keys": ["mean_*"], "decimals": 3}, {"keys": ["*dice"], "decimals": 1}], {"mean_dice": 0.9}),
        ([{"decimals": 0}], {"mean_dice": 1, "mean_iou": 0, "dice": 0}),
        ([{"keys": ["DICE"]}], {}),
    ],
)
def test_a_score_leaves_only_as_every_policy_allows(rules, leaving):
    policies = [Policy(scores=it) for it in rules]
    policy = strictest(*policies, Policy())
    assert policy.scores.applied_to({"mean_dice": 0.8765, "mean_iou": 0.5, "dice": 0.25}) == leaving
    assert strictest(policy, *policies) == policy
    assert [shortfall(policy, it) for it in policies] == [[]] * len(policies)
    assert "scores" in shortfall(strictest(Policy()), policies[0])[0]
