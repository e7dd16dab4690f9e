"""What is saved, kept and deleted after the end. A workspace goes only once the archive has its logs."""

from dataclasses import replace

from codabench_operator.controller.cluster_objects import Container, Job
from codabench_operator.controller.decide.decision import CreateError
from tests.unit.controller.builders import EXITED, FINE, SCORED, START, Scene, identity, node
from tests.unit.tables import table

EVERYTHING = ["s-ingestion", "s-scoring", "s-workspace"]
WEEK = 7 * 24 * 3600


def finished(site=None, *, logs_saved=True, outputs="Saved", archived=True):
    """A scored Submission whose pods have ended. The controller has yet to see that."""
    scene = Scene(site).ingested().pod(EXITED, EXITED).report(SCORED, logs_saved=logs_saved)
    return scene.gateway(outputs=outputs, archived=archived)


def unsaved():
    return finished(logs_saved=False, archived=False)


def with_saver(runner):
    """The Job that saves has been made, and its runner is in that state."""
    scene = unsaved().after()
    scene.seen.jobs["s-save"] = Job(*identity("s-save"), suspended=False, failed=False)
    pod = replace(scene.seen.pods[0], name="s-save-pod", job="s-save", containers={"runner": runner})
    return scene.sees(pods=[*scene.seen.pods, pod])


@table(
    ("scene", "seconds", "state", "deleted"),
    {
        "before cleanup.afterSeconds": (finished, 119, "Saved", []),
        "at cleanup.afterSeconds": (finished, 120, "Deleted", EVERYTHING),
        "with no delay": (lambda: finished({"cleanup": {"afterSeconds": 0}}), 0, "Deleted", EVERYTHING),
        "with clean-up off": (lambda: finished({"cleanup": {"enabled": False}}), WEEK, "Saved", []),
        "before the archive has the status": (lambda: finished(archived=False), WEEK, "Saved", []),
        "while the logs are being saved": (lambda: finished(logs_saved=False), 200, "Saving", []),
        "cancelled, which does not wait": (
            lambda: Scene().pod(EXITED, EXITED).report().edit(cancelled=True).gateway(archived=True),
            0,
            "Deleted",
            ["s-ingestion", "s-workspace"],
        ),
    },
)
def test_jobs_workspace_and_tokens_are_deleted_once_all_is_saved_and_due(scene, seconds, state, deleted):
    scene = scene().after().after(seconds)
    assert (scene.status.workspace.state, scene.deleted) == (state, deleted)
    assert scene.decision.delete_tokens is bool(deleted)


@table(
    ("scene", "words"),
    {
        "a log is lacking": (unsaved, "logs"),
        "an output is lacking": (lambda: finished(outputs=None, archived=False), "outputs"),
    },
)
def test_what_the_archive_lacks_is_saved_by_a_job_unless_the_workspace_is_gone(scene, words):
    saving, lost = scene().after(), scene().after().sees(claims={}).after()
    assert (saving.status.workspace.state, saving.decision.create) == ("Saving", "saver")
    assert (lost.status.workspace.state, lost.decision.create) == ("Saved", None)
    assert f"{words} were lost" in lost.status.workspace.message


@table(
    ("scene", "words"),
    {
        "the outputs did not fit": (lambda: finished(outputs="InWorkspace"), "no room"),
        "the saver ended and logs are still lacking": (lambda: with_saver(EXITED), "no room"),
        "the saver crashed": (lambda: with_saver(Container(START, 1)), "could not save"),
        "the saver never starts": (lambda: with_saver(Container()).after(1200), "could not save"),
        "the saver is refused": (
            lambda: unsaved().after().sees(create_error=CreateError(403, "exceeded quota")),
            "exceeded quota",
        ),
    },
)
def test_a_workspace_that_cannot_be_saved_is_kept_and_says_why(scene, words):
    scene = scene()
    workspace = scene.step().workspace
    assert workspace.state == "Kept"
    assert words in workspace.message
    assert "s-workspace" not in scene.deleted + scene.gateway(archived=True).after(WEEK).deleted
    assert not scene.decision.expire


def test_a_workspace_on_a_node_that_stays_not_ready_is_kept():
    scene = unsaved().after().nodes(node(ready=False))
    workspace = scene.step(60).workspace
    assert workspace.state == "Kept"
    assert "not ready" in workspace.message
    assert scene.decision.create is None
    assert (scene.step(86_400).workspace, scene.decision.create) == (workspace, None)


def test_saving_is_tried_again_at_growing_intervals_until_it_works():
    scene, pauses = unsaved().after(), []
    for _ in range(4):
        scene.sees(create_error=CreateError(403, "exceeded quota")).after(1).sees(create_error=None).step()
        kept_at = scene.seen.now
        while scene.status.workspace.state == "Kept":
            scene.step((scene.decision.requeue_at - scene.seen.now).total_seconds())
        pauses.append(scene.seen.now - kept_at)
        assert scene.decision.create == "saver"
    assert pauses == sorted(set(pauses))
    scene.status.gateway.reports["scoring"].logs_saved = True
    assert scene.step().workspace.state == "Saved"


def test_no_saver_is_made_beside_a_runner_that_still_ships_its_logs():
    scene = Scene().ingested().pod(program=EXITED).report(SCORED, logs_saved=False).after().after(600)
    assert (scene.status.phase, scene.status.workspace.state) == ("Succeeded", "InUse")
    assert (scene.decision.create, scene.deleted) == (None, [])


@table(
    ("scene", "deleted"),
    {
        "it has finished, and stays for its pod's log": (lambda: Scene().ingested(), []),
        "it has finished, and a quota is full": (
            lambda: Scene().ingested().sees(quota_full=True),
            ["s-ingestion"],
        ),
        "only a webhook's container still runs": (
            lambda: Scene().pod(EXITED, EXITED, has_running_sidecar=True).report(FINE),
            ["s-ingestion"],
        ),
        "it holds up the deletion of its claim": (
            lambda: Scene(score=None).ingested().claim(deleted=START),
            ["s-ingestion"],
        ),
        "it is cancelled": (lambda: Scene().pod().report().edit(cancelled=True), ["s-ingestion"]),
        "it ran past its time limit": (lambda: Scene().pod().report().after(3600), ["s-ingestion"]),
        "it is being deleted already": (lambda: Scene().pod().job(deleted=START).edit(cancelled=True), []),
    },
)
def test_a_job_is_deleted_early_only_if_it_must_stop_or_is_in_the_way(scene, deleted):
    assert scene().after().deleted == deleted


def test_a_replaced_workspace_is_deleted_only_after_its_pod_has_stopped():
    scene = Scene().pod().report().after().nodes(node("spare"))
    assert scene.after().deleted == ["s-ingestion"]
    assert scene.sees(pods=[], jobs={}).after().deleted == ["s-workspace"]


@table(
    ("pod", "nodes", "seconds", "forced"),
    {
        "it runs": ({}, [node()], 50, False),
        "it has just been deleted": ({"deleted": START}, [node()], 5, False),
        "it will not go": ({"deleted": START}, [node()], 50, True),
        "it is deleted on a node that is not ready": ({"deleted": START}, [node(ready=False)], 0, True),
        "it is deleted on a node that is gone": ({"deleted": START}, [], 0, True),
        "its Job has left it behind": ({"job": ""}, [node()], 0, True),
    },
)
def test_a_pod_is_removed_by_force_only_if_nothing_else_will_remove_it(pod, nodes, seconds, forced):
    scene = Scene().pod(**pod).nodes(*nodes).after(seconds)
    assert scene.decision.force_delete == (scene.seen.pods if forced else [])


@table(
    ("cleanup", "unreported", "seconds", "expires"),
    {
        "just under a week": ({}, False, WEEK - 1, False),
        "a week": ({}, False, WEEK, True),
        "a shorter setting": ({"expireAfterSeconds": 600}, False, 600, True),
        "a setting of 0": ({"expireAfterSeconds": 0}, False, 52 * WEEK, False),
        "clean-up is off": ({"enabled": False}, False, 52 * WEEK, False),
        "Codabench has yet to be told": ({}, True, WEEK, False),
    },
)
def test_a_submission_expires(cleanup, unreported, seconds, expires):
    scene = finished({"cleanup": cleanup})
    if unreported:
        scene.submission.metadata.annotations["codabench.org/unreported"] = "true"
    assert scene.after().after(seconds).decision.expire is expires


@table(
    ("scene", "held"),
    {
        "it is queued": (lambda: Scene().sees(has_turn=False), False),
        "it has a workspace": (Scene, True),
        "it has ended": (lambda: finished(archived=False), True),
        "it is archived": (finished, False),
    },
)
def test_the_finalizer_is_held_while_there_may_be_logs_to_save(scene, held):
    assert scene().after().decision.finalizer is held


def test_a_failed_run_outlasts_its_expiry_until_its_held_logs_have_been_released():
    addressed = {"destinationsFrom": {"secretName": "urls"}}
    scene = Scene({"cleanup": {"expireAfterSeconds": 60}}, requireApproval=True, scoring=addressed).ingested()
    scene = scene.pod(EXITED, EXITED).report({"programs": {"scoring": {"exitCode": 1}}}, logs_saved=True)
    scene = scene.gateway(outputs="Saved", archived=True).after().after(3600).after(3600)
    assert (scene.submission.work_state, scene.decision.expire) == ("held", False)
    assert not scene.edit(approval="Approved").after().decision.expire
    assert scene.gateway(deliveries={"scoring": {"attempt": 1}}).after().decision.expire
