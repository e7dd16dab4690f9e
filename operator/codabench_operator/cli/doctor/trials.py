"""The trial runs of `doctor`: one with the site's settings, and one that must have no network."""

from contextlib import ExitStack, suppress

from codabench_operator.api.manifest import manifest
from codabench_operator.api.policy import NetworkMode, strictest
from codabench_operator.api.settings import Settings
from codabench_operator.api.submission import Submission
from codabench_operator.api.trial import SCORES, trial_spec
from codabench_operator.cli import creation, follow, runs
from codabench_operator.cli.doctor.findings import Finding, fail, ok, skip, warn
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.kubectl import SUBMISSIONS, Kubectl, selector
from codabench_operator.cli.watch import Watch
from codabench_operator.reasons import Reason

_ENFORCE = "Use a network plugin that enforces NetworkPolicy, such as Calico or Cilium."
FIXES: dict[str, str] = {
    Reason.IMAGE_PULL_FAILED: "Let every node pull the image, with imagePullSecrets if it is private.",
    Reason.NOT_ALLOWED: "Run doctor with an --image that allow.images lists and that has a shell.",
    Reason.PROGRAM_NOT_STARTED: "Run doctor with an --image that has env and sh.",
    Reason.NETWORK_NOT_ISOLATED: _ENFORCE,
    Reason.UNSCHEDULABLE: "Make defaults.placement and the resources under defaults fit at least one node.",
    Reason.QUOTA_EXCEEDED: "Raise the namespace's ResourceQuota, or lower the resources under defaults.",
    Reason.ADMISSION_REFUSED: (
        "Under Pod Security restricted, set runs.restricted. "
        "Otherwise exempt run pods from the policy that is named."
    ),
    Reason.STORAGE_UNAVAILABLE: (
        "Set workspace.storageClassName to a class whose provisioner runs. "
        "Where host paths are forbidden, turn cache.enabled off."
    ),
}


def run(kubectl: Kubectl, settings: Settings, image: str, timeout: float) -> list[Finding]:
    chosen = creation.free_names("doctor", creation.live_names(kubectl), ("-trial", "-isolated"))
    with ExitStack() as cleanup:
        created = []
        for name, mode in zip(chosen, (NetworkMode.INTERNET, NetworkMode.NONE), strict=True):
            created.append(
                Submission.model_validate(kubectl.create(manifest(name, trial_spec(image, settings, mode))))
            )
            cleanup.callback(_delete, kubectl, name)
        with Watch(kubectl, created) as watch:
            watch.until(follow.is_idle, timeout)
            plain, isolated = watch.latest.values()
    return [judge_trial(kubectl, plain), judge_isolation(kubectl, settings, isolated, plain)]


def judge_trial(kubectl: Kubectl, trial: Submission, check: str = "trial run") -> Finding:
    status = trial.status
    if trial.status.scores == SCORES:
        return ok(check, f"ingested and scored on node {status.node}")
    message = f"{runs.state(status)}. {status.message or ''}".strip()
    if not follow.is_idle(trial):
        message = f"did not end in time: {message}"
        fix = "Allow a longer --timeout if the cluster is busy."
        if not status.reason:
            logs = kubectl.hint("logs", f"--selector={selector('controller')}")
            fix = f"Nothing took it up. Read the controller's log: {logs}"
    else:
        fix = f"Read its logs: {kubectl.hint('codabench', 'logs', trial.name)}"
    return fail(check, message, FIXES.get(status.reason or "", fix))


def judge_isolation(kubectl: Kubectl, settings: Settings, isolated: Submission, plain: Submission) -> Finding:
    if isolated.status.scores == SCORES:
        return ok("network", "NetworkPolicy is enforced")
    if isolated.status.reason != Reason.NETWORK_NOT_ISOLATED:
        if plain.status.scores != SCORES:
            return skip("network", "needs a trial run that works")
        return judge_trial(kubectl, isolated, "network")
    policy = strictest(settings.policy, *(queue.policy for queue in settings.queues.values()))
    if policy.network.mode is NetworkMode.NONE:
        return fail(
            "network", "NetworkPolicy is not enforced, so every run without a network will fail", _ENFORCE
        )
    return warn(
        "network",
        "NetworkPolicy is not enforced, so programs can reach the cluster and its network",
        _ENFORCE,
    )


def _delete(kubectl: Kubectl, name: str) -> None:
    with suppress(CliError):
        kubectl.run("delete", f"{SUBMISSIONS}/{name}", "--wait=false")
