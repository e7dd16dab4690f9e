"""What scorers leave in /app/output, as far as it needs a pod. The other cases are in `tests/unit/inputs`."""

import pytest

from tests.cluster.inputs.cases import submit_all
from tests.support.specs import spec
from tests.support.waiting import eventually

# The first and last pages fit a workspace of 10 MiB once, but not twice. The first is renamed into place, so
# that it is never sent half written.
REWRITES_PAGE = """
page, draft, padding = Path("/app/output/scores.html"), Path("/app/output/draft"), " " * (6 << 20)
page.write_text("")
draft.write_text("early" + padding)
draft.rename(page)
gate()
for number in range(99):
    page.write_text(f"version {number}")
page.write_text("version 99" + padding)
score(ok=1)
"""
UNUSABLE = r"Path('/app/output/scores.txt').write_text('private_a: nan\nprivate_b: 0,5')"


@pytest.fixture(scope="module")
def runs(release, storage):
    specs = {"page": spec(None, REWRITES_PAGE, workspaceSize="10Mi"), "unusable": spec(None, UNUSABLE)}
    return submit_all(release, storage, specs)


@pytest.fixture(scope="module")
def page(runs):
    """The Submission that rewrites its page, let go once the first version has been uploaded."""
    run = runs["page"]
    run.running("scoring")
    eventually(lambda: run.uploads("detailedResults") or run.status.get("completionTime"))
    assert run.uploads("detailedResults"), run.status["message"]
    run.unblock("scoring")
    return run


def test_a_file_with_no_usable_score_fails_and_says_why(runs):
    runs["unusable"].fails("InvalidScores", "Organizer", "NaN", "comma", detail=["private_a", "private_b"])


def test_the_runners_copy_of_a_page_does_not_count_towards_the_disk_allowance(page):
    assert page.scores() == {"ok": 1}


def test_the_page_is_live_and_its_last_version_stays(page):
    page.scores()
    first, *_, last = page.uploads("detailedResults")
    assert (first.rstrip(), last.rstrip()) == (b"early", b"version 99")
