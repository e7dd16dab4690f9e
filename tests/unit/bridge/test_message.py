import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.api.base import MAX_TIME_LIMIT
from codabench_operator.api.spec import Dialect
from codabench_operator.bridge import manifests
from codabench_operator.bridge.intake import celery_control
from codabench_operator.bridge.message import MAX_BYTES, InvalidMessage, parse
from codabench_operator.config.queues import Queue
from codabench_operator.protocol import Stage
from tests.support.seeding import seeded
from tests.unit.bridge.builders import HEADERS, SECRET, arguments, envelope, run, url


def test_older_prediction_message():
    parsed = run("ingestion_program", "input_data", "prediction_stdout", "prediction_ingestion_stderr")

    assert (parsed.dialect, parsed.stage, parsed.task_id) == (Dialect.OLDER, Stage.INGESTION, "task-1")
    assert (parsed.address.id, parsed.address.secret, parsed.participant) == (7, SECRET, 3)
    assert parsed.sources == {
        "submission": url("program_data"),
        "ingestionProgram": url("ingestion_program"),
        "inputData": url("input_data"),
    }
    assert parsed.destinations == {
        "predictions": url("prediction_result"),
        "submission.stdout": url("prediction_stdout"),
        "ingestion.stderr": url("prediction_ingestion_stderr"),
    }


def test_older_scoring_message_gives_two_keys_another_meaning():
    parsed = run("scoring_result", "detailed_results_url", is_scoring=True)

    assert parsed.sources == {"scoringProgram": url("program_data"), "predictions": url("prediction_result")}
    assert set(parsed.destinations) == {"scoringOutput", "detailedResults"}


def test_an_older_message_that_also_names_the_submission_is_still_older():
    parsed = run("submission_data", is_scoring=True)

    assert (parsed.dialect, parsed.sources["scoringProgram"]) == (Dialect.OLDER, url("program_data"))


def test_newer_scoring_message():
    parsed = run(
        "submission_data", "scoring_program_data", program_data=None, is_scoring=True, human_in_the_loop=True
    )

    assert parsed.dialect == Dialect.NEWER
    assert parsed.needs_review
    assert parsed.sources["submission"] == url("submission_data")
    assert parsed.sources["scoringProgram"] == url("scoring_program_data")


@pytest.mark.parametrize(
    "changes",
    [
        {"secret": SECRET},
        {"secret": SECRET.replace("-", "").upper()},
        {"id": "7"},
        {"execution_time_limit": 60.0},
        {"docker_image": " lab/image:1\n"},
        {"submissions_api_url": "https://codabench.test/api/"},
        {"input_data": None, "ingestion_only_during_scoring": None, "a_later_key": [1]},
    ],
)
def test_harmless_variations_read_the_same(changes):
    assert run(**changes) == run()


@pytest.mark.parametrize(("given_limit", "limit"), [(0, None), (None, None), (10**12, MAX_TIME_LIMIT)])
def test_time_limit_fits_the_spec(given_limit, limit):
    assert run(execution_time_limit=given_limit).time_limit == limit


@pytest.mark.parametrize(
    ("changes", "reason", "can_be_reported"),
    [
        ({"id": True}, "id is not", False),
        ({"secret": "nope"}, "secret is not", False),
        ({"submissions_api_url": "file:///etc"}, "submissions_api_url is not", False),
        ({"submissions_api_url": "http://[fe80::1]/api"}, "link-local", False),
        ({"docker_image": ""}, "docker_image", True),
        ({"docker_image": "two words"}, "docker_image", True),
        ({"program_data": None}, "program_data is missing", True),
        ({"input_data": "http://host:port/"}, "input_data is not", True),
        ({"input_data": "http://host/\r\nHeader: 1"}, "input_data is not", True),
        ({"is_scoring": "False"}, "is_scoring", True),
        ({"human_in_the_loop": "yes"}, "human_in_the_loop", True),
        ({"execution_time_limit": -1}, "execution_time_limit", True),
    ],
)
def test_bad_argument_is_named(changes, reason, can_be_reported):
    with pytest.raises(InvalidMessage, match=reason) as caught:
        run(**changes)
    assert (caught.value.address is not None) == can_be_reported


@pytest.mark.parametrize(
    "body",
    [b"", b"\xff\xfe\xfd", b"{}", b"[[], {}]", b"[" * 100_000, b"1" * 5000, b" " * (MAX_BYTES + 1)],
    ids=range(7),
)
def test_bad_envelope(body):
    with pytest.raises(InvalidMessage):
        parse(HEADERS, body)


def test_other_task():
    with pytest.raises(InvalidMessage, match="task"):
        parse({"task": "celery.ping"}, envelope(arguments()))


def test_repr_shows_no_credential():
    assert SECRET not in repr(run())
    assert "Signature" not in repr(run())


texts = st.text(st.characters(exclude_categories=()), max_size=20)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | texts | texts.map("http://{}".format)
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=4)
keys = st.sampled_from(
    [*arguments("input_data", "submission_data", "scoring_program_data"), "human_in_the_loop"]
)


@seeded
@given(st.dictionaries(keys, values, max_size=2))
def test_any_arguments_are_refused_or_make_a_submission_without_credentials(changes):
    try:
        parsed = run(**changes)
    except InvalidMessage as error:
        made = str(error)
    else:
        objects = manifests.submission(manifests.name_for("lab", parsed.address), "lab", Queue(), parsed)
        made = json.dumps(objects, ensure_ascii=False).encode().decode()
    assert SECRET not in made
    assert "Signature" not in made


@seeded
@given(st.integers(0, 400), st.integers(0, 8), st.binary(max_size=8))
def test_damaged_bytes_are_refused_or_read(start, length, damage):
    body = envelope(arguments())
    damaged = body[:start] + damage + body[start + length :]
    with suppress(InvalidMessage):
        assert parse(HEADERS, damaged).address.id >= 0
    assert celery_control.parse(damaged, "node") is None
