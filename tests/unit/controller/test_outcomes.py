"""How the kubelet's facts and a runner's result become a reason and a fault."""

import pytest

from codabench_operator.controller.cluster_objects import Container
from tests.unit.controller.builders import EXITED, SCORED, START, Scene, at_stage, node
from tests.unit.tables import table

STAGES_AND_FAULTS = [("ingestion", "Participant"), ("scoring", "Organizer")]
NO_SCORES = {"reason": "InvalidScores", "message": "It left no scores."}


def exited(code, reason="Error"):
    return Container(START, code, reason)


def ran(role, code=0, **run):
    return {"programs": {role: {"exitCode": code, **run}}}


def ended(stage, program, result, **changes):
    """The status after the stage's program has ended so, and its runner has reported that result."""
    return at_stage(stage, **changes).pod(EXITED, program).report(result).step()


@pytest.mark.parametrize(
    ("stage", "reason", "fault"),
    [
        ("ingestion", "InvalidArchive", "Participant"),
        ("scoring", "InvalidArchive", "Organizer"),
        ("ingestion", "InvalidMetadata", "Organizer"),
        ("ingestion", "ProgramNotStarted", "Organizer"),
        ("ingestion", "DownloadFailed", "Cluster"),
        ("ingestion", "NetworkNotIsolated", "Cluster"),
        ("ingestion", "TimeLimitExceeded", "Participant"),
        ("ingestion", "DiskLimitExceeded", "Participant"),
        ("scoring", "InvalidScores", "Organizer"),
        ("scoring", "InternalError", None),
    ],
)
def test_a_runners_failure_stands_without_waiting_for_the_kubelet(stage, reason, fault):
    failure = {"reason": reason, "fault": fault, "message": "Ours.", "detail": "Theirs."}
    status = at_stage(stage).pod().report({"failure": failure}).step()
    assert (status.phase, status.reason, status.fault) == ("Failed", reason, fault or "Cluster")
    assert (status.public_message, status.message, status.retries) == ("Ours.", "Ours. Theirs.", [])


@table(
    ("kubelet", "shim", "words"),
    {
        "both say 1": (1, 1, "exited with code 1."),
        "the shim hides the error": (2, 0, "exited with code 2."),
        "the ENTRYPOINT swallows the error": (0, 3, "exited with code 3."),
        "they name different errors": (4, 5, "exited with code 4."),
        "a missing command": (127, 127, "not in the image python:3.11-slim"),
        "a segmentation fault": (139, 139, "SIGSEGV"),
        "an abort": (134, 134, "SIGABRT"),
        "a kill that was not for memory": (137, 137, "SIGKILL"),
    },
)
@pytest.mark.parametrize(
    ("stage", "reason"), [("ingestion", "IngestionFailed"), ("scoring", "ScoringFailed")]
)
def test_an_exit_with_an_error_is_named_and_explained(stage, reason, kubelet, shim, words):
    result = ran(stage, shim, lastWords="KeyError: patient 7")
    status = ended(stage, exited(kubelet), result, ingestion={"failOnError": True})
    assert (status.reason, status.fault) == (reason, None)
    assert words in status.public_message
    assert "patient 7" in status.message
    assert "patient 7" not in status.public_message


@pytest.mark.parametrize(("stage", "fault"), STAGES_AND_FAULTS)
@table(
    ("program", "run"),
    {
        "the kubelet saw it": (exited(137, "OOMKilled"), {"code": 137}),
        "the shim died with it": (exited(137, "OOMKilled"), {"code": None}),
        "only the runner saw it": (exited(1), {"code": 1, "outOfMemory": True}),
    },
)
def test_a_kill_for_memory_fails_the_run_and_names_the_limit(stage, fault, program, run):
    status = ended(stage, program, ran(stage, **run), **{stage: {"resources": {"limits": {"memory": "1Gi"}}}})
    assert status.reason == "OutOfMemory"
    assert status.fault == fault
    assert "1Gi" in status.message


def test_a_program_that_survives_a_kill_of_its_child_is_scored():
    status = ended("scoring", exited(0, "OOMKilled"), SCORED | ran("scoring", outOfMemory=True))
    assert status.phase == "Succeeded"
    assert "ran out of memory" in status.notes[0].message


@pytest.mark.parametrize(("stage", "fault"), STAGES_AND_FAULTS)
@table(
    "eviction",
    {
        "the pod's limit": "Pod ephemeral local storage usage exceeds the total limit of containers 20Gi.",
        "the container's limit": 'Container scoring exceeded its local ephemeral storage limit "20Gi".',
    },
)
def test_an_eviction_for_outgrowing_the_disk_allowance_is_not_tried_again(stage, fault, eviction):
    status = at_stage(stage).pod(disruption=f"Evicted: {eviction}").report().step()
    assert (status.reason, status.fault, status.retries) == ("DiskLimitExceeded", fault, [])
    assert "20 GiB" in status.message


def test_an_eviction_because_the_nodes_disk_is_full_is_tried_again():
    eviction = "Evicted: The node was low on resource: ephemeral-storage. Threshold quantity: 1Gi."
    status = Scene().pod(disruption=eviction).report().step()
    assert [retry.reason for retry in status.retries] == ["PodLost"]


@pytest.mark.parametrize(("stage", "fault"), STAGES_AND_FAULTS)
def test_the_controller_has_the_last_word_on_a_time_limit_which_counts_from_the_programs_start(stage, fault):
    scene = at_stage(stage, **{stage: {"timeLimitSeconds": 1000}}).pod().after(3000).report()
    assert scene.step(1000).reason == "Running"
    status = scene.step(300)
    assert status.reason == "TimeLimitExceeded"
    assert status.fault == fault
    assert "1000 s" in status.message


def test_silence_from_a_node_that_is_not_ready_is_not_held_against_the_program():
    scene = Scene({"timeouts": {"node": 5000}}).pod().report().nodes(node(ready=False))
    assert scene.step(4000).reason == "NodeNotReady"


def test_a_scorer_whose_scores_were_not_read_has_failed():
    status = ended("scoring", EXITED, ran("scoring"))
    assert (status.reason, status.fault, status.scores) == ("ScoringFailed", None, None)


def test_a_crashed_ingestion_is_a_note_if_scoring_succeeds():
    status = Scene().ingested(ran("ingestion", 1)).scored().status
    assert (status.phase, status.stages["ingestion"].exit_codes) == ("Succeeded", {"ingestion": 1})
    assert status.notes[0].message == "The ingestion program exited with code 1."


@table(
    ("result", "reason"),
    {
        "the scorer crashes": (ran("scoring", 1), "ScoringFailed"),
        "the scorer leaves no scores": (ran("scoring") | {"failure": NO_SCORES}, "InvalidScores"),
    },
)
@table(
    ("code", "hints", "fault"),
    {
        "after a clean ingestion": (0, [], None),
        "after a crashed ingestion": (1, [], None),
        "with a hint at the participant": (0, ["Participant"], "Participant"),
        "with hints at both": (0, ["Participant", "Organizer"], None),
        "with a hint at nobody": (0, [None], None),
    },
)
def test_a_scorers_failure_names_a_party_only_on_evidence(result, reason, code, hints, fault):
    ingestion = ran("ingestion", code) | {"hints": [{"message": "A hint.", "fault": it} for it in hints]}
    status = Scene().ingested(ingestion).scored(result).status
    assert (status.reason, status.fault) == ("IngestionFailed" if code else reason, fault)
    assert status.message.startswith("The ingestion program exited") is bool(code)
    assert status.message.count("A hint.") == len(hints)


def test_a_success_keeps_the_runners_notes_and_drops_its_hints():
    result = SCORED | {"notes": [{"message": "A note."}], "hints": [{"message": "A hint."}]}
    status = ended("scoring", EXITED, result)
    assert [note.message for note in status.notes] == ["A note."]
    assert "A hint." not in status.message


@table(
    ("run", "fail_on_error", "reason"),
    {
        "it ends well": ({"exitCode": 0}, True, "Succeeded"),
        "it is stopped once the scorer is done": ({"exitCode": 137, "stopped": True}, True, "Succeeded"),
        "it crashes": ({"exitCode": 1}, False, "Succeeded"),
        "it crashes under failOnError": ({"exitCode": 1}, True, "IngestionFailed"),
        "it runs out of memory": ({"exitCode": 137, "outOfMemory": True}, False, "OutOfMemory"),
    },
)
def test_ingestion_beside_the_scorer_is_judged_by_itself(run, fail_on_error, reason):
    result = SCORED | {"programs": {"ingestion": run, "scoring": {"exitCode": 0}}}
    status = ended("scoring", EXITED, result, ingestion={"duringScoring": True, "failOnError": fail_on_error})
    assert (status.reason, status.fault) == (reason, "Participant" if reason == "OutOfMemory" else None)
