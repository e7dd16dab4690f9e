"""Proxy variables and `Retry-After`."""

import os

import pytest
from yarl import URL

from codabench_operator.service.http import MAX_RETRY_AFTER, proxy_for, retry_after


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://storage.test/a?Signature=x", "https://proxy.test:3129"),
        ("http://storage.test/a", "http://proxy.test:3128"),
        ("http://10.1.2.3:9000/a", None),
        ("http://11.1.2.3:9000/a", "http://proxy.test:3128"),
        ("https://minio.lab.test/a", None),
    ],
)
def test_the_proxy_variables_mean_what_they_do_to_the_stock_worker(monkeypatch, url, expected):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("http_proxy", "http://proxy.test:3128")
    monkeypatch.setenv("https_proxy", "https://proxy.test:3129")
    monkeypatch.setenv("no_proxy", "10.0.0.0/8, .lab.test")
    assert proxy_for(URL(url)) == expected


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("120", 120),
        ("Wed, 21 Oct 2015 07:28:00 GMT", 0),
        ("Fri, 01 Jan 2100 00:00:00 GMT", MAX_RETRY_AFTER),
        ("9" * 30, MAX_RETRY_AFTER),
        ("soon", 0),
        ("-5", 0),
    ],
)
def test_retry_after(value, seconds):
    assert retry_after({"Retry-After": value}) == seconds
