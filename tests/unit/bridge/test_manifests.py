import re

import pytest

from codabench_operator.api.submission import Submission
from codabench_operator.bridge import manifests
from codabench_operator.bridge.message import Address
from codabench_operator.config.queues import Queue, UrlRewrite
from tests.unit.bridge.builders import SECRET, body, run, url


def test_same_id_on_another_site_gets_another_name():
    here, there = Address("https://a.test/api", 7, SECRET), Address("https://b.test/api", 7, SECRET[::-1])

    assert manifests.name_for("lab", here).startswith("lab-7-")
    assert manifests.name_for("lab", here) != manifests.name_for("lab", there)


@pytest.mark.parametrize("queue", ["x" * 80, "GPU_queue.1", "-"])
def test_name_is_always_valid(queue):
    name = manifests.successor(manifests.name_for(queue, Address("https://a.test", 10**18 - 1, SECRET)))
    assert re.fullmatch(r"[a-z0-9][-a-z0-9]{0,61}[a-z0-9]", name)


def test_only_the_older_dialect_runs_a_submissions_own_command():
    assert body(run())["spec"]["runSubmissionCommand"]
    assert "runSubmissionCommand" not in body(run("submission_data", program_data=None))["spec"]


def test_message_can_tighten_the_queues_policy_but_not_loosen_it():
    strict = Queue.model_validate({"policy": {"requireApproval": True, "upload": {"logs": False}}})
    spec = body(run(human_in_the_loop=False, upload={"logs": True}), strict)["spec"]

    assert spec["requireApproval"]
    assert not spec["upload"]["logs"]
    assert body(run(human_in_the_loop=True))["spec"]["requireApproval"]


def test_queue_settings_reach_the_spec():
    gpu, claim = {"limits": {"nvidia.com/gpu": 1}}, {"data": {"name": "scans"}}
    queue = Queue.model_validate(
        {"ingestion": {"resources": gpu, "seesScoringFiles": True}, "volumes": claim}
    )
    spec = body(run(), queue)["spec"]

    assert (spec["ingestion"]["resources"], spec["volumes"]) == (gpu, claim)
    assert "seesScoringFiles" not in spec["ingestion"], "the API refuses it without duringScoring"


def test_ingestion_during_scoring_gets_its_sources_from_the_second_message():
    first = body(run("input_data", ingestion_only_during_scoring=True))
    second = run("input_data", "ingestion_program", ingestion_only_during_scoring=True, is_scoring=True)
    patch = manifests.scoring_patch(Submission.model_validate(first), Queue(), second)["spec"]

    assert "inputData" not in first["spec"]["ingestion"]
    assert set(patch["ingestion"]) == {"program", "inputData"}
    assert "predictions" not in patch


def test_scoring_message_alone_brings_predictions():
    spec = body(run(is_scoring=True))["spec"]

    assert spec["predictions"]["urlFrom"]["secretKeyRef"]["key"] == "source.predictions"
    assert "submission" not in spec


def test_rewrite_replaces_only_a_leading_prefix():
    rule = UrlRewrite(prefix="http://storage.test", replacement="https://inside:9000")
    urls = manifests.urls(run(input_data=f"http://other.test/?from={url('x')}"), Queue(url_rewrite=rule))

    assert urls["predictions"] == "https://inside:9000/private/prediction_result?Signature=signed"
    assert urls["source.inputData"] == f"http://other.test/?from={url('x')}"
