"""The console's pure parts, and the gateway's answers for it."""

import base64
import re
from datetime import timedelta
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.admin_api.history import Period, RunFilter, Search
from codabench_operator.client.queries import SiteClient
from codabench_operator.console import charts, log_window, results_page
from codabench_operator.reasons import Reason, Wait
from codabench_operator.views.advice import ADVICE
from tests.support.gateway import START, finished_run, write_run
from tests.support.hostile_page import PIXEL, hostile_page, hostile_svg
from tests.support.seeding import seeded

URL = "http://elsewhere.test"
PIECES = re.findall("<[^>]*>|[^<]+", hostile_page(URL))


def render(page, files=None):
    files = files or {}
    return results_page.render(page, list(files), lambda name, limit: files.get(name))


def tags(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_no_order_of_hostile_markup_keeps_an_address(page):
    for tag, attributes in tags(render(page))[3:]:  # The first three are the console's own.
        assert tag not in ("script", "link", "meta", "base", "form", "iframe", "object", "embed", "set")
        assert not any(URL[5:] in value for name, value in attributes.items() if name not in ("id", "style"))
        assert all(attributes.get(name, "#").startswith(("#", "data:image/")) for name in ("src", "href"))


@pytest.mark.parametrize(
    "address",
    ["plots/é 1.PNG", "./plots/%C3%A9%201.PNG?v=2", "/app/output/plots/é 1.PNG", "x/../plots/é 1.PNG"],
)
def test_an_image_beside_the_page_is_shown_in_its_place(address):
    page = render(f'<img src="{address}">', {"plots/é 1.PNG": PIXEL})
    assert [it["src"] for tag, it in tags(page) if tag == "img"] == [
        f"data:image/png;base64,{base64.b64encode(PIXEL).decode()}"
    ]


def test_an_svg_is_only_ever_an_image():
    (source,) = (
        it["src"] for tag, it in tags(render("", {"a.svg": hostile_svg(URL).encode()})) if tag == "img"
    )
    document = base64.b64decode(source.partition(",")[2]).decode()
    assert [tag for tag, _ in tags(document)] == ["svg", "image"]
    assert "damaged" in render("", {"a.svg": b"<svg"})


def test_a_repeated_image_cannot_fill_the_memory(monkeypatch):
    monkeypatch.setattr(results_page, "MAX_IMAGE_BYTES", 3 * len(PIXEL))
    assert render('<img src="a.png">' * 1000, {"a.png": PIXEL}).count("data:image") == 3


@seeded
@given(st.text("aé€😀\n"), st.integers(4, 9))
def test_windows_cut_no_character(text, size):
    data, offset, shown = text.encode(), 0, ""
    while offset < len(data):
        window = log_window.window(data[offset : offset + size], offset, is_last=False)
        offset, shown = window.end, shown + window.text
    assert shown == text


@seeded
@given(st.lists(st.text("aAb", max_size=4).map(str.encode)), st.text("aB", min_size=1, max_size=5))
def test_a_match_is_found_across_chunks(chunks, wanted):
    index = b"".join(chunks).lower().find(wanted.lower().encode())
    assert log_window.find(chunks, wanted.encode(), 100) == (None if index < 0 else 100 + index)


def test_every_reason_that_calls_for_it_has_advice():
    assert {*Reason, *Wait} - ADVICE.keys() == {Reason.SUCCEEDED, Reason.CANCELLED, Wait.RUNNING}


def test_a_trend_counts_outcomes_and_waits_by_the_hour(site):
    late = START + timedelta(hours=5, minutes=59)
    for name, status in {
        "good": {"startTime": late + timedelta(seconds=10)},
        "bad": {"phase": "Failed", "fault": "Cluster", "startTime": late + timedelta(seconds=50)},
        "plain": {"phase": "Failed", "startTime": None},
    }.items():
        write_run(site.archive.root, finished_run(name, late, status=status))
    write_run(site.archive.root, finished_run("next-day", START + timedelta(days=1)))

    trend = SiteClient(site).trend(Period(since=START, until=START + timedelta(days=1)))

    assert [bool(it.outcomes) for it in trend.buckets] == [hour == 5 for hour in range(24)]
    chart = charts.outcomes(trend)
    assert chart.scale == ("4", "2")
    assert [(it.series, it.top, it.height) for it in chart.columns[5].segments] == [
        ("Succeeded", 75, 25),
        ("Cluster", 50, 25),
        ("Undetermined", 25, 25),
    ]
    assert charts.waits(trend).columns[5].texts == {"Longest": "50.0s", "Mean": "30.0s"}
    assert SiteClient(site).search(Search(filter=RunFilter(name_part="ai"))).total == 1


@pytest.mark.parametrize("period", [{}, {"since": "0001-01-02T00:00Z"}, {"since": "9000-01-01T00:00Z"}])
def test_any_period_has_a_trend_of_few_intervals(site, period):
    trend = SiteClient(site).trend(Period(**period))
    assert len(trend.buckets) < 50
    assert charts.outcomes(trend) is None
    assert charts.waits(trend) is None
