"""Runs that share a node, and runs that need one to themselves."""

import json

import pytest

from tests.support.specs import spec

ON_ONE_CORE = "os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})\n"
HOG = f"{ON_ONE_CORE}while not Path('/dev/shm/open').exists(): sum(range(100_000))"
SPINS_AT_FIRST = f"{ON_ONE_CORE}while '-ingestion-2-' not in os.uname().nodename: pass"


@pytest.fixture(scope="module")
def site(install_for_module, cluster):
    one_node = {"nodeSelector": {"kubernetes.io/hostname": cluster.node_names[0]}}
    return install_for_module({"defaults": {"placement": one_node}})


def reserving(cpu, **more):
    return {"resources": {"requests": {"cpu": cpu}}, **more}


def test_an_exclusive_run_gets_its_node_for_both_stages_and_nobody_starves(site):
    earlier = site.submit(spec("gate()"))
    earlier.running("ingestion")
    alone = site.submit(spec("gate()", "gate(); score(ok=1)", exclusive=True))
    alone.waits("NodesBusy")
    later = site.submit(spec())
    assert "a node to themselves" in later.waits("Queued")["message"]

    earlier.unblock("ingestion")
    alone.running("ingestion")
    later.waits("NodesBusy")
    next_alone = site.submit(spec(exclusive=True))
    next_alone.waits("Queued")
    alone.unblock("ingestion")
    alone.running("scoring")

    assert "nodeName" not in later.pod("ingestion")["spec"]
    alone.unblock("scoring")
    assert [run.scores() for run in (earlier, alone, later, next_alone)] == [{"ok": 1}] * 4
    timeline = json.loads(site.cli("describe", later.name, "-o", "json").stdout)["timeline"]
    assert {"waiting for a turn", "waiting for room on a node"} <= {step["step"] for step in timeline}


def test_a_program_that_a_neighbour_held_back_is_tried_again_with_room(site):
    hog = site.submit(spec(HOG, ingestion=reserving("400m")))
    hog.running("ingestion")
    victim = site.submit(spec(SPINS_AT_FIRST, ingestion=reserving("100m", timeLimitSeconds=8)))

    (retry,) = victim.waits("NodesBusy")["retries"]
    hog.unblock("ingestion")

    assert retry["reason"] == "TimeLimitExceeded"
    assert "wait for a CPU" in retry["message"]
    assert victim.scores() == hog.scores() == {"ok": 1}
    assert victim.status["stages"]["ingestion"]["exclusive"]


def test_a_program_that_is_too_slow_with_the_node_to_itself_is_at_fault(site):
    run = site.submit(spec("while True: pass", ingestion={"timeLimitSeconds": 3}, exclusive=True))
    run.failure("TimeLimitExceeded", "Participant")
    assert not run.status.get("retries")
