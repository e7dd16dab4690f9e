"""What a storage's refusal means, and when its URLs expire."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from codabench_operator.gateway.remote.transfer_errors import of_reply
from codabench_operator.gateway.remote.url_expiry import expiry
from tests.support.seeding import seeded

PLAIN = URL("https://storage.test/SECRET")
EXPIRED = URL("https://storage.test/a?AWSAccessKeyId=k&Signature=SECRET&Expires=1000000000")
VALID = URL("https://storage.test/a?AWSAccessKeyId=k&Signature=SECRET&Expires=9000000000")


@pytest.mark.parametrize(
    ("url", "status", "code", "transient", "ending"),
    [
        (PLAIN, 400, "RequestTimeout", True, "400 (RequestTimeout)."),
        (PLAIN, 409, "OperationAborted", True, "(OperationAborted)."),
        (PLAIN, 503, "SlowDown", True, "(SlowDown)."),
        (PLAIN, 507, "XMinioStorageFull", True, "(XMinioStorageFull)."),
        (PLAIN, 501, "NotImplemented", False, "(NotImplemented)."),
        (
            PLAIN,
            400,
            "EntityTooLarge",
            False,
            "at most 5 GB in one upload, and a signed URL allows only one.",
        ),
        (PLAIN, 413, "", False, "at most 5 GB in one upload, and a signed URL allows only one."),
        (PLAIN, 403, "SignatureDoesNotMatch", False, "(SignatureDoesNotMatch)."),
        (PLAIN, 403, "", False, "The URL may have expired."),
        (EXPIRED, 403, "AccessDenied", False, "The URL expired at 2001-09-09 01:46 UTC."),
        (VALID, 403, "AccessDenied", False, "(AccessDenied)."),
    ],
)
def test_an_error_is_judged_by_its_code(url, status, code, transient, ending):
    body = f"<?xml version='1.0'?><Error><Code>{code}</Code><Resource>SECRET</Resource></Error>"
    error = of_reply(url, status, body.encode(), 0)
    assert error.transient is transient
    assert str(error).endswith(ending)
    assert "SECRET" not in str(error)


@pytest.mark.parametrize(
    "query",
    [
        "AWSAccessKeyId=k&Signature=s&Expires=1893888000",
        "GoogleAccessId=k&Expires=1893888000&Signature=s",
        "X-Amz-Date=20300101T000000Z&X-Amz-Expires=432000&X-Amz-Signature=s",
        "X-Goog-Date=20300101T000000Z&X-Goog-Expires=432000&X-Goog-Signature=s",
        "se=2030-01-06T00%3A00%3A00Z&sp=w&sv=2018-03-28&sig=s",
    ],
)
def test_each_kind_of_signature_says_when_it_expires(query):
    assert expiry(URL(f"https://storage.test/a?{query}", encoded=True)) == datetime(2030, 1, 6, tzinfo=UTC)


@seeded
@given(
    st.dictionaries(
        st.sampled_from(["Signature", "Expires", "sig", "se", "X-Amz-Date", "X-Amz-Expires"]),
        st.text() | st.integers().map(str) | st.datetimes().map(datetime.isoformat),
    )
)
def test_any_query_gives_a_time_or_none(query):
    found = expiry(PLAIN.with_query(query))
    assert found is None or found.tzinfo is UTC


@pytest.mark.parametrize(
    ("body", "missing"), [(b"<Code>NoSuchKey</Code>", True), (b"default backend - 404", False)]
)
def test_only_the_storages_own_answer_shows_that_a_file_is_gone(body, missing):
    assert of_reply(PLAIN, 404, body, 0).missing is missing
