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
    for stray in ("a b\n", "shows patient data\n", "ar\n"):  # These were meant for the comment.
        page.keyboard.type(stray)
        expect(page.locator("#prompt")).to_contain_text("is ignored")
        page.keyboard.press("Escape")
    page.get_by_role("button", name="Approve").focus()
    for key in ("a", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#prompt")).to_contain_text("Press Enter to reject")
    page.keyboard.press("Escape")
    page.locator("iframe").click()
    expect(page.locator("iframe")).not_to_be_focused()
    page.keyboard.press("j")
    at(second)
    page.keyboard.type("cA patient is named.")
    page.keyboard.press("Escape")
    page.keyboard.press("k")
    at(first)
    page.keyboard.press("j")
    at(second)
    page.keyboard.type("r\n")
    at(third)
    expect(page.locator(".notice.good")).to_have_text(f"{second.name} was rejected.")
    page.keyboard.type("a\n")
    at(first)
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("No review is due")).to_be_visible()

    assert [lab.reported(entry).status for entry in entries] == ["Finished", "Failed", "Finished"]
    review = {"reviewer": "reviewer@hospital.test", "comment": "A patient is named."}
    assert second.get()["spec"]["review"] == review
    assert first.get()["spec"]["review"]["withhold"] == ["detailedResults"]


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
    expect(log.locator("mark")).to_contain_text("bytes are skipped here")
    expect(page.locator(".position")).to_contain_text("of 67,072,029")
    assert len(log.text_content()) < 500_000
    page.get_by_label("Text to find in the logs").fill("LINE 0654321")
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
    expect(page.locator("#reason")).to_contain_text(
        re.compile("ScoringFailed.*undetermined.*What to do", re.S)
    )
    page.goto(f"{link('viewer')}runs?since=lately")
    expect(page.get_by_role("alert")).to_contain_text("'lately' is not an age")
    expect(page.get_by_label("Since")).to_have_value("lately")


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
    page.get_by_label("A head").fill(f"Head: {head} (record 1)")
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


def test_a_reviewer_finds_a_name_that_the_picture_hides_and_learns_of_anothers_verdict(lab, link, page):
    content = (
        "<meta charset=iso-8859-1><body style='background: rgb(0, 0, 0); color: #fff'><p>Größe</p>"
        "<math><mi>dice</mi></math><script>plot(['J\\u00f6rg'])</script>"
    ).encode("latin-1")
    scorer = program(SCORE, f"open('/app/output/detailed_results.html', 'wb').write({content!r})")
    run = lab.run(lab.submit(task(scoring=scorer), queue="hospital"))
    run.reaches("AwaitingApproval")
    page.goto(f"{link('reviewer')}reviews")
    click(page, run.name)
    picture = page.frame_locator("iframe")
    expect(picture.locator("body")).to_have_css("background-color", "rgb(0, 0, 0)")
    expect(picture.locator("body")).to_contain_text("Größedice")
    expect(page.locator("#undrawn")).to_contain_text("Jörg")
    expect(page.get_by_role("checkbox", name="detailedResults")).not_to_be_checked()
    expect(page.get_by_role("checkbox", name="scoring.stdout")).to_be_checked()
    page.get_by_role("checkbox", name="scoring.stdout").press("Enter")
    expect(page.locator("#prompt")).to_be_hidden()
    page.get_by_label("Text to find in all").fill("JÖRG")
    click(page, "Search", "button")
    expect(page.locator("#matches")).to_contain_text("scoringOutput: detailed_results.html")

    (blind := page.context.new_page()).route("**/state", lambda route: route.abort())
    blind.goto(page.url)
    blind.get_by_label("Comment").fill("Mine.")
    run.patch(approval="Rejected")

    expect(page.locator("#closed")).to_contain_text("was already rejected")
    expect(page.get_by_role("button", name="Approve")).to_be_disabled()
    blind.get_by_role("button", name="Reject").click()
    expect(blind.locator("#prompt")).to_contain_text(re.compile("not recorded.*already rejected"))
    expect(blind.get_by_label("Comment")).to_have_value("Mine.")


def test_the_viewer_stays_on_the_output_and_then_opens_on_the_crash(lab, link, page):
    ingest = """
        import sys
        print("working", flush=True)
        print("a warning", file=sys.stderr, flush=True)
        gate()
        raise KeyError("the cause")
    """
    run = lab.release.submit(spec(ingest, "print('a needle'); exit('nothing to score')"))
    run.running("ingestion")
    page.goto(f"{link('viewer')}runs?name={run.name}")
    click(page, run.name)
    expect(page.get_by_label("File", exact=False).first).to_contain_text("ingestion.stderr")
    expect(page.locator(".log")).to_have_text("working")
    run.unblock("ingestion")
    run.archived()
    page.reload()
    expect(page.locator(".log")).to_contain_text("KeyError: 'the cause'")
    page.get_by_label("Text to find in the logs").fill("NEEDLE")
    click(page, "Find", "button")
    expect(page.locator(".log mark")).to_have_text("needle")
    page.goto(page.url)
    expect(page.locator(".log mark")).to_have_text("needle")
    assert "scoring.stdout" in page.url


def test_every_count_of_running_runs_is_the_same(lab, link, page):
    cpus = {"resources": {"requests": {"cpu": "64"}}}
    runs = [lab.release.submit(it) for it in (spec("", None), spec(ingestion=cpus), spec("forever()"))]
    runs[0].reaches("AwaitingScoring")
    runs[1].until(lambda status: status.get("stages", {}).get("ingestion", {}).get("blocked"))
    runs[2].running("ingestion")
    page.goto(link("viewer"))
    expect(page.locator("#tiles b").first).to_have_text("1")
    expect(page.locator("#running .name")).to_have_text([runs[2].name])
    expect(page.get_by_role("row", name="No queue").locator(".number")).to_have_text(
        ["2", re.compile(r"\d"), "1", "0"]
    )
    assert b"1 running" in lab.release.cli("status").stdout
    lab.release.cli("cancel", *(run.name for run in runs))


def test_a_report_claims_no_time_that_has_yet_to_come(link, page):
    page.goto(f"{link('viewer')}report?since=2020-01&until=2999-01")
    expect(page.locator(".heading").first).not_to_contain_text("2999")
    expect(page.locator(".heading").first).to_contain_text("Made by viewer@hospital.test at")
    page.goto(f"{link('viewer')}audit?since=2999-01")
    expect(page.locator("#ignored")).to_contain_text("in the future")


def test_a_pause_shows_while_the_controller_is_down(lab, link, page):
    lab.release.scale("controller", 0)
    try:
        page.goto(link("host"))
        page.locator("summary", has_text="Pause the site").click()
        page.keyboard.press("Escape")
        expect(page.locator(".ask[open]")).to_have_count(0)
        ask(page, "Pause the site", "No controller.")
        expect(page.locator("#notices")).to_contain_text(
            re.compile("No controller.*controller has no pod", re.S)
        )
        expect(page.locator("#queues")).to_contain_text(re.compile("hospital.*Paused.*unknown", re.S))
    finally:
        lab.release.scale("controller", 1)
        lab.release.cli("resume")


def test_pages_recover_when_the_gateway_comes_back(lab, link, page):
    lab.release.cli("pause")
    run = lab.release.submit(spec())
    page.goto(link("viewer"))
    expect(page.locator("#waiting")).to_contain_text(run.name)
    lab.release.scale("gateway", 0)
    lab.release.kubectl("delete", "submission", run.name)
    lab.release.cli("resume")
    expect(page.locator("#connection")).to_contain_text("out of date")
    (late := page.context.new_page()).goto(f"{link('viewer')}usage")
    expect(late.locator("h1")).to_have_text("The site is not answering")

    lab.release.scale("gateway", 1)

    expect(page.locator("#connection")).to_be_hidden()
    expect(late.locator("h1")).to_have_text("Usage")
    expect(page.locator("#waiting")).to_contain_text("Nothing is waiting")
