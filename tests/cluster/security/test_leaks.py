"""The ways round a policy that need no network: links beside a running scorer, and the pod's log."""

import pytest

from tests.support.specs import spec

# Each link is there only while the scorer looks, so nothing that is checked at the end would find it.
LINKS = """
    answer = "/app/input/ref/y"
    links = {"/app/output/p": answer, "/app/output/q": "../ref/y", "/app/shared/r": answer}
    for link, target in links.items():
        os.symlink(target, link)
    os.symlink("/app/input/ref", "/app/output/folder")
    Path("/app/output/guess").write_text("a guess")
    os.symlink("guess", "/app/output/inside")
    Path("/app/shared/ready").touch()
    until(Path("/app/shared/read").exists)
    print(Path("/app/shared/read").read_text())
    for link in links:
        os.unlink(link)
"""
READS = """
    until(Path("/app/shared/ready").exists)
    paths = [f"/app/input/res/{name}" for name in ("p", "q", "folder/y", "inside")] + ["/app/shared/r"]
    found = [Path(path).read_text() for path in paths if os.path.exists(path)]
    Path("/app/shared/draft").write_text(" ".join(found))
    os.rename("/app/shared/draft", "/app/shared/read")
    score(right=found.count("the answer"))
"""


@pytest.mark.parametrize("confidential", [False, True])
def test_a_link_made_while_the_scorer_runs_does_not_lead_it_to_the_reference_data(release, confidential):
    beside = {
        "ingestion": {"duringScoring": True},
        "scoring": {"referenceData": {"files": {"y": "the answer"}}},
    }
    run = release.submit(spec(LINKS, READS, confidential=confidential, **beside))

    assert run.scores() == {"right": 0}
    run.archived()
    assert run.log("ingestion") == b"a guess\n"
    assert "lead outside" in run.notes()


@pytest.mark.parametrize("policy", [{"upload": {"logs": False}}, {"requireApproval": True}], ids=str)
def test_a_log_that_is_withheld_or_held_is_not_in_the_pods_log(release, policy):
    run = release.submit(spec("print('patient 17')", "print('patient 17'); score(ok=1)", **policy))
    run.until(lambda status: status.get("scores"))
    for stage in ("ingestion", "scoring"):
        assert run.log(stage) == b"patient 17\n"
        assert "patient" not in run.pod_log(stage)
