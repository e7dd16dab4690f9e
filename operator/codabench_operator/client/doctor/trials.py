"""The trial runs of `doctor`: with the site's settings, with no network, and of each queue and dataset."""

import hashlib
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from codabench_operator.api.manifest import manifest
from codabench_operator.api.policy import NetworkMode
from codabench_operator.api.sources import Source, Stored
from codabench_operator.api.spec import Spec
from codabench_operator.api.submission import Submission
from codabench_operator.bundle import naming
from codabench_operator.client import runs
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.client.doctor import processes
from codabench_operator.client.doctor.findings import Finding, fail, ok, skip, warn
from codabench_operator.client.doctor.gpus import gpus_of
from codabench_operator.client.kubectl import SUBMISSIONS, Kubectl, selector
from codabench_operator.client.watch import Watch, is_idle
from codabench_operator.config.settings import Settings
from codabench_operator.errors import CliError
from codabench_operator.protocol import Role
from codabench_operator.reasons import NOT_ISOLATED, Reason, Wait
from codabench_operator.trial import (
    INGESTION_GPU,
    LOOKUP,
    QUESTION,
    READ,
    SCORING_GPU,
    awaits_isolation,
    has_scored,
    trial_spec,
)
from codabench_operator.views import run_facts

_ENFORCE = "Use a network plugin that enforces NetworkPolicy, such as Calico or Cilium."
_OR_ACCEPT = (
    "If no data is private and programs may reach your network, set policy.network.mode: Unrestricted."
)
FIXES: dict[str, str] = {
    Reason.IMAGE_PULL_FAILED: "Let every node pull the image, with imagePullSecrets if it is private.",
    Reason.NOT_ALLOWED: "Leave out --image, or give one that allow.images lists and that has a shell.",
    Reason.PROGRAM_NOT_STARTED: "Run doctor with an --image that has env and sh.",
    Reason.NETWORK_NOT_ISOLATED: _ENFORCE,
    Reason.UNSCHEDULABLE: "Make defaults.placement and the resources, or the queue's, fit some node.",
    Reason.QUOTA_EXCEEDED: "Raise the namespace's ResourceQuota, or lower the resources under defaults.",
    Reason.ADMISSION_REFUSED: (
        "On OpenShift, set assignedUids. Under Pod Security restricted, set runs.restricted. "
        "Otherwise exempt run pods from the policy that is named."
    ),
    Reason.STORAGE_UNAVAILABLE: (
        "Set workspace.storageClassName to a class whose provisioner runs, and check any claim that is named."
    ),
    Wait.DATA_CHANGING: "Let `data put` finish, or repeat it if it was interrupted.",
    Reason.INVALID_SPEC: "Correct the chart value that is named, such as a claim's path.",
}


def run(
    kubectl: Kubectl,
    settings: Settings,
    image: str,
    timeout: float,
    *,
    with_gpus: bool,
    unusable: list[set[str]],
) -> Iterator[Finding]:
    """Runs the trials side by side. Without `with_gpus`, queues that ask for a GPU get none."""
    specs = {
        # This goes first, since where NetworkPolicy is not enforced, the others never give up their turn.
        "isolated": trial_spec(image, settings, mode=NetworkMode.NONE),
        "trial": trial_spec(image, settings, input_data=_stored_dataset(kubectl)),
    }
    for name, queue in settings.queues.items():
        resources = queue.ingestion.resources, queue.scoring.resources
        if not with_gpus and any(map(gpus_of, resources)):
            yield skip(f"trial {name}", "needs the GPUs")
            continue
        if any(resources) or queue.placement or settings.queue_volumes(queue).folders():
            specs[f"trial {name}"] = trial_spec(image, settings, queue=queue)
        for dataset in queue.datasets:
            specs[f"dataset {dataset} on {name}"] = trial_spec(image, settings, queue=queue, dataset=dataset)
    for dataset in settings.datasets.keys() - {spec.dataset for spec in specs.values()}:
        specs[f"dataset {dataset}"] = trial_spec(image, settings, dataset=dataset)
    for check, spec in list(specs.items()):
        folders = settings.datasets[spec.dataset].parts().values() if spec.dataset else ()
        if broken := [group for group in unusable if group <= {folder.name for folder in folders}]:
            del specs[check]
            yield skip(check, f"needs {' and '.join(sorted(broken[0]))}")
    ended = _run_all(kubectl, specs, timeout)
    plain, isolated = ended.pop("trial"), ended.pop("isolated")
    yield judge_trial(kubectl, settings, plain)
    yield judge_lookup(plain)
    yield judge_cache(plain)
    yield processes.judge(kubectl, settings, plain)
    yield judge_isolation(kubectl, settings, isolated, plain)
    for check, trial in ended.items():
        yield judge_trial(kubectl, settings, trial, check)


def _stored_dataset(kubectl: Kubectl) -> Source | None:
    """Uploads the trial's dataset, since only a zip goes through the node's cache."""
    with tempfile.TemporaryDirectory() as folder, ArchiveClient(kubectl) as archive:
        path = Path(folder, "dataset.zip")
        with zipfile.ZipFile(path, "w") as file:
            for name, text in QUESTION.items():
                file.writestr(name, text)  # The entry is dated now, so the cache has to be written.
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        try:
            archive.store(sha256, path, lambda _: None)
        except CliError:
            return None  # The check of the archive has said why.
    return Source(stored=Stored(sha256=sha256))


def _run_all(kubectl: Kubectl, specs: dict[str, Spec], timeout: float) -> dict[str, Submission]:
    chosen = naming.free_names("doctor", runs.live_names(kubectl), naming.endings(list(specs)))
    with ExitStack() as cleanup:
        created = []
        for name, spec in zip(chosen, specs.values(), strict=True):
            created.append(Submission.model_validate(kubectl.create(manifest(name, spec))))
            cleanup.callback(_delete, kubectl, name)
        with Watch(kubectl, created) as watch:
            watch.until(_has_shown_enough, timeout)
            return dict(zip(specs, watch.latest.values(), strict=True))


def _has_shown_enough(trial: Submission) -> bool:
    return is_idle(trial) or awaits_isolation(trial.status) or trial.status.reason == Wait.DATA_CHANGING


def judge_trial(kubectl: Kubectl, settings: Settings, trial: Submission, check: str = "trial run") -> Finding:
    status = trial.status
    if has_scored(status):
        for part, folder in status.dataset.parts().items() if status.dataset else ():
            if not (status.scores or {}).get(READ[part]):
                message = f"programs find no file that they can read in {folder.text}"
                fix = "Fill the folder with `data put`, or let every user read its files."
                return fail(check, message, fix)
        if role := _role_without_its_gpu(settings, trial):
            return warn(
                check,
                f"scored on node {status.node}, but {role} asked for a GPU and was given no device",
                "If NVIDIA's runtime is not the default, as on k3s, set runs.runtimeClassName: nvidia.",
            )
        return ok(check, f"ingested and scored on node {status.node}")
    if status.reason in (Wait.QUEUED, Wait.NODES_BUSY, Wait.SUSPENDED, Wait.VOLUME_IN_USE):
        return warn(check, f"did not start in time. {status.message}", "Allow a longer --timeout.")
    message = f"{run_facts.state(status)}. {status.message or ''}".strip()
    if not _has_shown_enough(trial):
        message = f"did not end in time: {message}"
        fix = "Allow a longer --timeout if the cluster is busy."
        if not status.reason:
            logs = kubectl.hint("logs", f"--selector={selector('controller')}")
            fix = f"Nothing took it up. Read the controller's log: {logs}"
    else:
        fix = f"Read its logs: {kubectl.hint('codabench', 'logs', trial.name)}"
    if status.reason == Reason.NOT_ALLOWED and "allow.images" not in message:
        return fail(check, message, "Change the chart's values as the message says.")
    return fail(check, message, FIXES.get(status.reason or "", fix))


def _role_without_its_gpu(settings: Settings, trial: Submission) -> Role | None:
    keys: dict[Role, str] = {"ingestion": INGESTION_GPU, "scoring": SCORING_GPU}
    for role, key in keys.items():
        asked = gpus_of(settings.role_defaults(role).resources) | gpus_of(trial.role_spec(role).resources)
        if any(name.startswith("nvidia.com/") for name in asked) and not (trial.status.scores or {}).get(key):
            return role
    return None


def judge_lookup(trial: Submission) -> Finding:
    status = trial.status
    if not has_scored(status):
        return skip("dns", "needs a trial run that works")
    if status.policy and status.policy.network.mode is NetworkMode.NONE:
        return skip("dns", "the network is closed")
    if (status.scores or {}).get(LOOKUP):
        return ok("dns", "programs can look up names")
    return fail(
        "dns",
        "no name server answers a program, so pip and downloads would fail",
        "Add the name server to networkPolicy.dns. For a cache on the node, that is an ipBlock with the "
        "address of the Service kube-dns.",
    )


def judge_cache(trial: Submission) -> Finding:
    status = trial.status
    if status.cache_bypassed:
        return warn(
            "cache",
            f"cannot be used on node {status.node}, so every run downloads its datasets again",
            "Free the node's disk, make cache.hostPath writable for pods, or turn cache.enabled off.",
        )
    if not has_scored(status):
        return skip("cache", "needs a trial run that works")
    if any(report.datasets for report in status.gateway.reports.values()):
        return ok("cache", f"served a dataset on node {status.node}")
    return skip("cache", "is not used with these settings")


def judge_isolation(kubectl: Kubectl, settings: Settings, isolated: Submission, plain: Submission) -> Finding:
    if has_scored(isolated.status) and awaits_isolation(plain.status):
        return fail(
            "network",
            "programs in the Internet mode could reach the cluster's own addresses, so their runs wait",
            "Add the ranges of pods and Services to networkPolicy.extraBlockedCidrs, or narrow extraEgress.",
        )
    if has_scored(isolated.status):
        return ok("network", "NetworkPolicy is enforced")
    if not awaits_isolation(isolated.status):
        if not has_scored(plain.status):
            return skip("network", "needs a trial run that works")
        return judge_trial(kubectl, settings, isolated, "network")
    if NOT_ISOLATED not in (message := isolated.status.message or NOT_ISOLATED):
        fix = "Narrow that NetworkPolicy, or give the release a namespace of its own."
        return fail("network", message, fix)
    policies = [settings.ceiling(""), *map(settings.ceiling, settings.queues)]
    policies += [settings.ceiling("", dataset) for dataset in settings.datasets]
    modes = {policy.network.mode for policy in policies}
    if NetworkMode.NONE in modes:
        message = "NetworkPolicy is not enforced, so every run without a network will fail"
        return fail("network", message, _ENFORCE)
    if NetworkMode.INTERNET in modes:
        return fail("network", "NetworkPolicy is not enforced, so runs wait", f"{_ENFORCE} {_OR_ACCEPT}")
    message = "NetworkPolicy is not enforced, and the site lets programs reach its network"
    return warn("network", message, _ENFORCE)


def _delete(kubectl: Kubectl, name: str) -> None:
    with suppress(CliError):
        kubectl.run("delete", f"{SUBMISSIONS}/{name}", "--wait=false")
