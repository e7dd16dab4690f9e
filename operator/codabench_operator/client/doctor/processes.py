"""The `doctor` check that programs are measured, and that none can flood its node with processes."""

from codabench_operator.api.submission import Submission
from codabench_operator.client.doctor import facts
from codabench_operator.client.doctor.findings import Finding, fail, ok, skip, warn
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.config.settings import Settings
from codabench_operator.errors import CliError
from codabench_operator.trial import has_scored

_UNMEASURED = "the runtime shows no cgroup, so programs get no cpuSeconds or peakMemoryBytes"


def judge(kubectl: Kubectl, settings: Settings, trial: Submission) -> Finding:
    status = trial.status
    if not has_scored(status):
        return skip("processes", "needs a trial run that works")
    if all(use.cpu_seconds is not None for use in status.program_use.values()):
        return ok("processes", f"programs are measured, and stopped above {settings.limits.processes:,}")
    try:
        config = facts.kubelet_config(kubectl, str(status.node))
    except CliError as error:
        message = f"{_UNMEASURED}, and the kubelet's own limit on processes cannot be read: {error}"
        return fail("processes", message, "Run doctor as a user who may get nodes/proxy.")
    if (limit := config.get("podPidsLimit", -1)) > 0:
        message = f"{_UNMEASURED}. The kubelet limits each pod to {limit:,} processes"
        return warn("processes", message, "If scorers rank by these figures, use another runtime.")
    message = f"{_UNMEASURED}, and nothing on {status.node} stops one that floods it with processes"
    return fail("processes", message, "Set the kubelet's podPidsLimit, for example to 10000.")
