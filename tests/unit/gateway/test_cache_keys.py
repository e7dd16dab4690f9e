"""Which URLs name the same cached dataset."""

import pytest
from yarl import URL

from codabench_operator.gateway.remote.cache_keys import content_key

WHOLE = {"ETag": '"v1"', "Content-Length": "9"}
NOW = "Tue, 01 Jan 2030 00:00:00 GMT"


def key(query="", headers=WHOLE, sha256=None):
    return content_key(URL(f"https://store.example/data.zip?{query}"), headers, sha256)


@pytest.mark.parametrize(
    "query",
    [
        "AWSAccessKeyId=a&Signature=b&Expires=1",
        "X-Amz-Algorithm=a&X-Amz-Credential=b&X-Amz-Date=c&X-Amz-Expires=1&X-Amz-Signature=d",
        "X-Goog-Credential=a&X-Goog-Signature=b",
        "se=a&sp=r&sv=b&sr=b&sig=c",
    ],
)
def test_a_signature_is_no_part_of_the_key_but_other_parameters_are(query):
    assert key(query) == key()
    assert key(f"{query}&versionId=2") != key()


def test_a_signing_name_counts_where_there_is_no_signature():
    assert key("se=1") != key("se=2")


def test_the_content_is_part_of_the_key():
    assert key(headers={"ETag": '"v1"', "Content-Length": "1", "Content-Range": "bytes 0-0/9"}) == key()
    assert key(headers={**WHOLE, "ETag": '"v2"'}) != key()
    assert key(sha256="a" * 64) != key()


@pytest.mark.parametrize("headers", [{}, {"ETag": 'W/"weak"'}, {"Date": NOW, "Last-Modified": NOW}])
def test_without_a_strong_validator_nothing_is_cached(headers):
    assert key(headers=headers) is None
