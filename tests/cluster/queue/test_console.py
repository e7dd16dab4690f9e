"""The console in a real Chromium, served by an installed wheel under each of the narrow Roles."""

import csv
import re
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect

from tests.support.browser import Listener, chromium
from tests.support.codabench import PREDICT, SCORE, program, unzipped
from tests.support.codabench_lab import task
from tests.support.hostile_page import PIXEL, hostile_page, hostile_svg
from tests.support.people import Person
from tests.support.specs import spec
from tests.support.waiting import eventually
from tests.support.wheel import install_wheel

QUEUES = {"hospital": {"policy": {"requireApproval": True, "upload": {"predictions": False}}}}
LISTENER = Listener()
MARKUP = f"<img src={LISTENER.url}>"
HOSTILE_FILES = {
    "detailed_results.html": hostile_page(LISTENER.url).encode(),
    "plots/a b.png": PIXEL,
    "drawing.svg": hostile_svg(LISTENER.url).encode(),
    "<img src=x onerror=alert(1)>.png": PIXEL,
    "scores.json": f'{{"accuracy": 1, "{MARKUP}": 7}}'.encode(),
}
HOSTILE_SCORER = f"""
    from pathlib import Path
    print({MARKUP!r} + "\\x1b[2J\\u202e")
    Path("/app/output/plots").mkdir()
    for name, content in {HOSTILE_FILES!r}.items():
        Path("/app/output", name).write_bytes(content)
"""
LONG_LOG = """
    print("the first line", flush=True)
    gate()
    print("\\n".join(f"line {number:07} " + "é" * 25 for number in range(1_048_000)))
    print("the last line")
"""


@pytest.fixture(scope="module")
def lab(servers, open_lab):
    with servers.site() as site, open_lab(site, QUEUES) as lab:
        yield lab


@pytest.fixture(scope="module")
def entries(lab):
    """Three results that await a review, oldest first. The first one's scorer is hostile."""
    found = []
    for participant, scorer in enumerate((HOSTILE_SCORER, SCORE, SCORE), 1):
        of = task(ingestion=program(PREDICT), scoring=program(scorer))
        found.append(entry := lab.submit(of, queue="hospital", participant=participant))
        lab.run(entry).until(lambda status: status.get("node"))
    for entry in found:
        lab.run(entry).reaches("AwaitingApproval")
    return found


@pytest.fixture(scope="module")
def link(lab, tmp_path_factory):
    """Returns the link of a console that runs under a Role."""
    folder = tmp_path_factory.mktemp("wheel")
    plugin = install_wheel(folder)
    (browser := folder / "browser").write_text(f'#!/bin/sh\necho "$1" >> {folder}/opened\n')
    browser.chmod(0o755)
    (opened := folder / "opened").touch()
    with ExitStack() as stack:

        @cache
        def start(role):
            process = Person(lab.release, role).start("ui", plugin=plugin, BROWSER=str(browser))
            stack.enter_context(process)
            stack.callback(process.terminate)
            printed = process.stdout.readline().strip()
            assert printed, process.stderr.read()
            eventually(lambda: printed in opened.read_text())
            return printed

        yield start


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(120_000)
        context.on("weberror", lambda error: errors.append(error.error))
        yield context.new_page()
    assert errors == []
    assert not LISTENER.has_heard()


def click(page, name, role="link"):
    page.get_by_role(role, name=name, exact=True).first.click()


def ask(page, action, message):
    page.locator("summary", has_text=action).click()
    page.locator(".ask[open]").get_by_label("Message").fill(message)
    click(page, action, "button")


def downloaded(page, name):
    with page.expect_download() as download:
        click(page, name)
    return Path(download.value.path()).read_bytes()


def test_the_console_answers_only_its_own_link(link):
    (session := requests.Session()).trust_env = False
    own = link("viewer")
    origin = own.rsplit("/", 2)[0]
    assert session.get(own).status_code == 200
    refused = [
        session.get(f"{origin}/"),
        session.get(f"{origin}/static/live.js"),
        session.get(f"{own[:-2]}/"),
        session.get(own, headers={"Host": "rebound.test"}),
        session.get(own, headers={"Sec-Fetch-Site": "same-site"}),
        session.post(f"{own}resume", {"queue": ""}, headers={"Origin": LISTENER.url}),
        session.post(f"{own}resume", {"queue": ""}, headers={"Origin": "null"}),
    ]
    assert [(it.status_code, it.headers["Content-Type"][:10]) for it in refused] == [(403, "text/plain")] * 7
    beyond_the_role = session.post(f"{own}pause", {"queue": ""})
    assert beyond_the_role.status_code == 403
    assert "Your Role" in beyond_the_role.text


def test_the_hostile_page_is_heard_outside_the_console(browser, tmp_path):
    listener = Listener()
    (file := tmp_path / "page.html").write_text(hostile_page(listener.url))
    with browser.new_context() as context:
        context.new_page().goto(file.as_uri(), wait_until="commit")
        assert eventually(listener.has_heard)


def test_what_a_program_wrote_stays_text_and_reaches_no_address(lab, entries, link, page):
    page.goto(f"{link('viewer')}reviews")
    click(page, lab.run(entries[0]).name)
    expect(page.locator("#leaves")).to_contain_text(MARKUP)
    expect(page.locator(".log")).to_contain_text(MARKUP + r"\x1b[2J\u202e")
    expect(page.get_by_text("but not decide")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)

    review, results = page.url, page.frame_locator("iframe")
    (alone := page.context.new_page()).goto(page.locator("iframe").evaluate("it => it.src"))
    for shown in (results, alone):
        expect(shown.get_by_role("heading", name="Dice by organ")).to_have_css("color", "rgb(1, 2, 3)")
        for name, width in {"beside": 1, "drawn": 40, "inline": 40}.items():
            expect(shown.get_by_alt_text(name)).to_have_js_property("naturalWidth", width)
        expect(shown.locator("figcaption")).to_have_text(["<img src=x onerror=alert(1)>.png"])
    for target in alone.get_by_text("a link").all():
        target.click(button="middle", force=True)
        target.click(force=True)
    # This is "Open image in new tab", where an SVG is a document of its own.
    alone.goto(alone.get_by_alt_text("drawn").get_attribute("src"))
    alone.mouse.click(10, 10)
    assert (page.url, len(page.context.pages)) == (review, 2)

    click(page, "Contents of outputs/scoring-output.zip")
    expect(page.get_by_role("cell", name="<img src=x onerror=alert(1)>.png")).to_be_visible()
    click(page, lab.run(entries[0]).name)
    expect(page.locator("#scores")).to_contain_text(MARKUP)
    expect(results.get_by_role("heading", name="Dice by organ")).to_be_visible()


def test_a_reviewer_works_through_the_inbox_by_keyboard(lab, entries, link, page):
    page.goto(link("reviewer"))
    expect(page.locator("summary", has_text="Pause")).to_have_count(0)
    page.get_by_role("link", name="Reviews 3").click()
    click(page, "Start with the oldest")
    first, second, third = (lab.run(entry) for entry in entries)

    def at(run):
        expect(page.locator("h1")).to_have_text(f"Review {run.name}")
        page.wait_for_load_state()

    at(first)
    expect(page.locator("#leaves")).to_contain_text("scoring.stdout")
    expect(page.locator("#stays")).to_contain_text("predictions")
    assert unzipped(downloaded(page, "Download outputs/predictions.zip"))["answer"] == b"42"
    page.keyboard.press("Escape")
    page.keyboard.type("a b\n")  # This was meant for the comment, and must decide nothing.
    page.keyboard.press("j")
    at(second)
    page.keyboard.type("cA patient is named.")
    page.keyboard.press("Escape")
    page.keyboard.type("r\n")
    at(third)
    expect(page.get_by_role("status")).to_have_text(f"{second.name} was rejected.")
    page.keyboard.type("a\n")
    at(first)
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("No review is due")).to_be_visible()

    assert [lab.reported(entry).status for entry in entries] == ["Finished", "Failed", "Finished"]
    review = {"reviewer": "reviewer@hospital.test", "comment": "A patient is named."}
    assert second.get()["spec"]["review"] == review


def test_a_host_follows_a_run_from_the_pause_to_its_cancellation(lab, link, page):
    page.goto(link("host"))
    expect(page.locator("#queues")).to_contain_text("Connected")
    ask(page, "Pause the site", "New disks.")
    expect(page.locator("#notices")).to_contain_text("New disks.")
    run = lab.release.submit(spec(LONG_LOG, "forever()"))
    expect(page.locator("#waiting")).to_contain_text(re.compile(f"{run.name}.*Paused.*No. 1", re.S))
    click(page, "Resume the site", "button")
    page.locator("#running").get_by_role("link", name=run.name).click()

    log = page.locator(".log")
    expect(log).to_have_text("the first line")
    run.unblock("ingestion")
    expect(log).to_contain_text("the last line")
    expect(page.locator(".position")).to_contain_text("of 67,072,029")
    assert len(log.text_content()) < 500_000
    page.get_by_label("Text to find").fill("LINE 0654321")
    click(page, "Find", "button")
    expect(log.locator("mark")).to_have_text("line 0654321")
    click(page, "Start", "button")
    expect(log).to_contain_text("the first line")
    expect(page.locator("#timeline")).to_contain_text("Ingestion: running")

    ask(page, "Cancel the run", "It prints too much.")
    expect(page.locator("#reason")).to_contain_text("Stopped by: host@hospital.test")
    expect(page.locator("summary", has_text="Cancel")).to_have_count(0)


def test_runs_are_filtered_and_sorted_through_the_address(lab, link, page):
    scorers = {"sort-low": "score(dice=0.1)", "sort-high": "score(dice=0.9)", "sort-none": "exit(3)"}
    runs = [lab.release.submit(spec(None, code), name) for name, code in scorers.items()]
    for run in runs:
        run.archived()
    lab.release.kubectl("delete", "submission", "sort-low")
    page.goto(f"{link('viewer')}runs")
    page.get_by_label("Name contains").fill("sort-")
    click(page, "Apply", "button")
    names = page.locator("#runs .name")
    click(page, "dice")
    expect(names).to_have_text(["sort-high", "sort-low", "sort-none"])
    click(page, re.compile("^dice"))
    expect(names).to_have_text(["sort-low", "sort-high", "sort-none"])
    assert page.url.endswith("runs?name=sort-&sort=dice&order=asc")

    click(page, "sort-low")
    expect(page.locator("#scores")).to_contain_text("0.1")
    expect(page.locator("#facts")).to_contain_text("the archive's copy")
    expect(page.locator("#receipt")).to_contain_text("Withheld")
    page.goto(f"{link('viewer')}runs?phase=Failed&name=sort")
    click(page, "sort-none")
    expect(page.locator("#reason")).to_contain_text(re.compile("ScoringFailed.*fault.*What to do", re.S))
    page.goto(f"{link('viewer')}runs?since=yesterday")
    expect(page.get_by_role("alert")).to_contain_text("'yesterday' is not an age")


def test_audit_and_usage_answer_for_a_period(lab, link, page):
    entry = lab.submit(task(), queue="hospital", participant=9)
    lab.run(entry).reaches("AwaitingApproval")
    lab.run(entry).patch(approval="Approved")
    lab.scored(entry)
    page.goto(link("viewer"))
    expect(page.locator("#outcomes .legend")).to_contain_text("Succeeded")
    click(page, "Audit")
    expect(page.locator("#totals")).to_contain_text("hospital")
    rows = csv.DictReader(downloaded(page, "Download CSV").decode().splitlines())
    scores = [it for it in rows if (it["RUN"], it["KIND"]) == (lab.run(entry).name, "scores")]
    assert [(it["CONTENT"], it["BY"]) for it in scores] == [("accuracy=1.0", "approved by (unnamed)")]
    head = page.locator("#head").text_content()
    click(page, "Verify the log")
    page.get_by_label("A head").fill(head)
    click(page, "Verify against it", "button")
    expect(page.locator("main")).to_contain_text("include the head that you gave")

    click(page, "Usage")
    page.get_by_label("Rows").select_option("participant")
    click(page, "Apply", "button")
    expect(page.get_by_role("row", name="hospital 9 1 1 0 0 0")).to_be_visible()
    assert b"hospital,9,1,1,0,0,0," in downloaded(page, "Download CSV")
    click(page, "Report to print")
    expect(page.get_by_role("table", name="Records")).to_contain_text("accuracy=1.0")
    page.emulate_media(media="print")
    expect(page.get_by_role("navigation")).to_be_hidden()


def test_pages_recover_when_the_gateway_comes_back(lab, link, page):
    page.goto(link("viewer"))
    lab.release.scale("gateway", 0)
    expect(page.locator("#connection")).to_contain_text("out of date")
    (late := page.context.new_page()).goto(f"{link('viewer')}usage")
    expect(late.locator("h1")).to_have_text("The site is not answering")

    lab.release.scale("gateway", 1)

    expect(page.locator("#connection")).to_be_hidden()
    expect(late.locator("h1")).to_have_text("Usage")
