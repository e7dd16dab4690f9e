"""The outcome of an attempt, derived from the runner's result and the kubelet's container statuses."""

import re
import signal
from dataclasses import dataclass, field
from datetime import timedelta

from codabench_operator.api.policy import NetworkMode
from codabench_operator.api.reports import Cause, Hint, ProgramRun, ProgramUse, Remark, StageResult
from codabench_operator.controller.cluster_objects import RUNNER, Container, Pod
from codabench_operator.controller.decide import crowding
from codabench_operator.controller.decide.decision import Decision
from codabench_operator.controller.specs.mounts import folders_to_check
from codabench_operator.protocol import (
    CLOSED_STAGES,
    FIRST_MISSING_PATH,
    NOT_ISOLATED_CODE,
    TITLES,
    Role,
    Stage,
    blame,
)
from codabench_operator.quantities import amount
from codabench_operator.reasons import NOT_ISOLATED, Fault, Reason, quoted, size_text
from codabench_operator.rules.resources import resources_of

# The runner enforces time limits, and these grace periods are a backstop. They are long because the kubelet
# can report late. The second is longer than it takes to notice a dead node.
GRACE_AFTER_RESULT = 20
GRACE_WITHOUT_RESULT = 120

_NOT_FOUND = 127
_KILLED = 128 + signal.SIGKILL
_CRASH_SIGNALS = (signal.SIGILL, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGKILL, signal.SIGSEGV)
_DISK_EVICTION = re.compile("ephemeral (local )?storage (usage exceeds|limit)|Usage of EmptyDir", re.I)
# Python, pip, curl, wget, git, R and model hub clients end with such words when they have no network.
_NO_NETWORK = re.compile(
    r"name resolution|resolve host|name or service|gaierror|unreachable|URLError|max retries|connect"
    r"|matching distribution|download|offline|\bpip3?\b|https?://",
    re.I,
)
_CRASH_REASONS = {Stage.SETUP: Reason.SETUP_FAILED, Stage.REHEARSAL: Reason.REHEARSAL_FAILED}
_PROGRAM_FAILURES = (
    Reason.REHEARSAL_FAILED,
    Reason.INGESTION_FAILED,
    Reason.SCORING_FAILED,
    Reason.INVALID_SCORES,
    Reason.TIME_LIMIT_EXCEEDED,
)


@dataclass
class AttemptResult:
    """The outcome of an attempt that has ended. It succeeded if `failure` is None."""

    failure: Cause | None = None
    exit_codes: dict[str, int] = field(default_factory=dict)
    notes: list[Remark] = field(default_factory=list)
    use: dict[str, ProgramUse] = field(default_factory=dict)


def evaluate(decision: Decision, stage: Stage, pod: Pod | None) -> AttemptResult | None:
    """Returns the outcome of the stage's current attempt, or None if the attempt has not ended."""
    result = decision.status.result(stage)
    if pod and (failure := _preflight_failure(decision, stage, pod)):
        return AttemptResult(failure)
    found = None
    if result and _is_complete(result, pod):
        found = _from_runner_result(decision, stage, result, pod)
        disrupted = pod and (pod.deleted or pod.disruption)
        failed = found.failure or any(found.exit_codes.values())
        if not (disrupted and failed):
            return found
    # A program that fails while its pod is evicted or deleted is not blamed for the failure.
    cause = _interruption(decision, stage, pod, reported=result is not None)
    cause = cause or _time_limit_exceeded(decision, stage, pod)
    return AttemptResult(cause) if cause else found


def _is_complete(result: StageResult, pod: Pod | None) -> bool:
    """Whether the kubelet has nothing more to add to the runner's result."""
    if not result.programs or (pod and pod.programs_exited):
        return True
    # Only the kubelet knows what ended a container whose shim did not report an exit.
    unexplained = [role for role, run in result.programs.items() if run.exit_code is None and not run.stopped]
    return bool(result.failure) and (not pod or all(pod.container(role).ended for role in unexplained))


def _preflight_failure(decision: Decision, stage: Stage, pod: Pod) -> Cause | None:
    if not pod.preflight_code:
        return None
    if pod.preflight_code == NOT_ISOLATED_CODE:
        return Cause(reason=Reason.NETWORK_NOT_ISOLATED, message=NOT_ISOLATED, fault=Fault.CLUSTER)
    folders = folders_to_check(decision.submission, stage, decision.settings)
    for code, (name, claim) in enumerate(folders.items(), FIRST_MISSING_PATH):
        if code == pod.preflight_code:
            message = (
                f"The claim {claim.name} has no folder {quoted(claim.path)}, which is the path of {name}."
            )
            return Cause(reason=Reason.INVALID_SPEC, message=message, fault=Fault.ORGANIZER)
    return None


def _interruption(decision: Decision, stage: Stage, pod: Pod | None, *, reported: bool) -> Cause | None:
    current = decision.status.stages[stage]
    job = decision.seen.jobs.get(current.job)
    runner = pod.container(RUNNER) if pod else None
    roles = decision.submission.roles(stage)
    if pod and roles and _DISK_EVICTION.search(pod.disruption):
        return _disk_eviction(decision, roles[0], pod)
    if pod and (cause := crowding.memory_eviction(decision, stage, pod)):
        return cause
    had_pod = current.schedule_time or (job and job.failed)
    if (current.job_uid or pod) and (not job or job.uid != current.job_uid or job.deleted):
        what = f"The Job {current.job} was deleted."
    elif pod and pod.disruption:
        what = f"The pod {pod.name} was taken away ({pod.disruption})."
    elif (pod and pod.deleted) or (not pod and had_pod):
        what = f"The pod of the Job {current.job} was deleted."
    elif runner and runner.reason == "OOMKilled" and not reported and not current.start_time:
        # Only unpacking takes much memory before the programs start, and it would take as much again.
        has_submission = "submission" in decision.submission.sources(stage)
        message = (
            f"A zip file of the {stage} stage needs more memory to unpack than is allowed. "
            "Zip fewer files, with the standard Deflate method."
        )
        decision.needs_live_read = True
        fault = Fault.PARTICIPANT if has_submission else Fault.ORGANIZER
        return Cause(reason=Reason.INVALID_ARCHIVE, message=message, fault=fault)
    elif pod and roles and current.start_time and not reported and _sandbox_ran_out_of_memory(decision, pod):
        decision.needs_live_read = True
        return _out_of_memory(decision, roles[0], pod)
    elif pod and runner and (runner.ended or pod.finished) and not reported:
        how = " ".join(filter(None, [runner.reason, runner.message]))
        what = (
            f"The runner in the pod {pod.name} ended without a result (exit code {runner.exit_code}: {how})."
        )
    else:
        return None
    decision.needs_live_read = True
    return Cause(reason=Reason.POD_LOST, message=what, fault=Fault.CLUSTER, transient=True)


def _sandbox_ran_out_of_memory(decision: Decision, pod: Pod) -> bool:
    """The kernel sees a gVisor pod as one process, so it kills the runner along with the programs."""
    killed = any(container.reason == "OOMKilled" for container in pod.containers.values())
    return decision.settings.runs.in_sandbox and killed and pod.container(RUNNER).ended


def _disk_eviction(decision: Decision, role: Role, pod: Pod) -> Cause:
    wanted = resources_of(decision.submission, role, decision.settings)["limits"]["ephemeral-storage"]
    given = pod.limits.get(role, {}).get("ephemeral-storage") or wanted
    size = size_text(int(amount(given)))
    fault = blame(role)
    message = f"{TITLES[role]} outgrew the disk allowance of {size}, outside its output folder."
    if amount(given) < amount(wanted):  # GKE Autopilot lowers a limit to its request.
        message += (
            f" The cluster lowered it from {size_text(int(amount(wanted)))}: request ephemeral-storage."
        )
        fault = Fault.CLUSTER
    return Cause(reason=Reason.DISK_LIMIT_EXCEEDED, message=message, fault=fault)


def _out_of_memory(decision: Decision, role: Role, pod: Pod | None) -> Cause:
    wanted = resources_of(decision.submission, role, decision.settings)["limits"].get("memory")
    limit = pod.limits.get(role, {}).get("memory", wanted) if pod else wanted
    exceeded = f"its memory limit of {limit}" if limit else "the node's memory"
    message = f"{TITLES[role]} ran out of memory: it needed more than {exceeded}."
    fault = blame(role)
    if wanted and limit and amount(limit) < amount(wanted):
        message += f" The cluster lowered it from {wanted}: request as much memory as the limit."
        fault = Fault.CLUSTER
    return Cause(reason=Reason.OUT_OF_MEMORY, message=message, fault=fault)


def _time_limit_exceeded(decision: Decision, stage: Stage, pod: Pod | None) -> Cause | None:
    report = decision.status.report(stage)
    node = decision.seen.nodes.get(decision.status.node or "")
    if not (pod and report and report.start_time and node) or node.not_ready_since:
        return None
    for role in decision.submission.roles(stage):
        limit = decision.settings.time_limit(decision.submission, stage, role)
        due = report.start_time + timedelta(seconds=limit)
        since, grace = due, GRACE_WITHOUT_RESULT
        if report.result_time:
            since, grace = max(due, report.result_time), GRACE_AFTER_RESULT
        if not pod.container(role).ended and decision.elapsed_or_requeue(since, grace):
            decision.needs_live_read = True
            message = f"{TITLES[role]} ran past its time limit of {limit} s."
            return Cause(reason=Reason.TIME_LIMIT_EXCEEDED, message=message, fault=blame(role))
    return None


def _from_runner_result(
    decision: Decision, stage: Stage, result: StageResult, pod: Pod | None
) -> AttemptResult:
    submission, found = decision.submission, AttemptResult(result.failure)
    for role in submission.roles(stage):
        run = result.programs.get(role)
        container = pod.container(role) if pod else None
        if run:
            found.use[role] = _use(decision, stage, run, container)
        if not run or run.stopped:
            continue
        # The shim's exit code can reveal a failure that an ENTRYPOINT swallowed, but cannot hide one.
        code = (container.exit_code if container else None) or run.exit_code
        if code is not None:
            found.exit_codes[role] = code
        # On cgroup v2 the kernel kills the shim along with the program, and runtimes often miss the reason.
        shim_killed = run.exit_code is None and code == _KILLED
        if run.out_of_memory or shim_killed or (container and container.reason == "OOMKilled"):
            # A program that outlives a killed worker may have predicted less than it would have alone.
            if run.node_out_of_memory and (code != 0 or not decision.status.stages[stage].exclusive):
                found.failure = crowding.node_out_of_memory(decision, stage, role)
                return found
            if code != 0:
                found.failure = _out_of_memory(decision, role, pod)
                return found
            message = f"{TITLES[role]} succeeded, but one of its processes ran out of memory and was killed."
            found.notes.append(Remark(message=message))
        if code and not result.failure:
            exited = _describe_exit(decision, role, code, run)
            if role == "scoring" or stage.is_open or submission.ingestion.fail_on_error:
                reason = Reason.SCORING_FAILED if role == "scoring" else Reason.INGESTION_FAILED
                found.failure = Cause(reason=_CRASH_REASONS.get(stage, reason), **dict(exited))
            else:
                found.notes.append(exited)
    if stage is Stage.SCORING and not (found.failure or result.has_command) and result.scores is None:
        message = "The scoring program's container ended before its scores were read."
        found.failure = Cause(reason=Reason.SCORING_FAILED, message=message)
    is_late = found.failure and found.failure.reason == Reason.TIME_LIMIT_EXCEEDED
    if is_late and (starvation := crowding.starvation(decision, stage)):
        found.failure = starvation
    elif found.failure and found.failure.reason in _PROGRAM_FAILURES:
        found.failure = _with_likely_causes(decision, stage, found.failure, found.exit_codes)
    return found


def _use(decision: Decision, stage: Stage, run: ProgramRun, container: Container | None) -> ProgramUse:
    """A runner that could not watch the container has only the shim's word, so the kubelet's counts."""
    seconds, report = run.seconds, decision.status.report(stage)
    if run.cpu_seconds is None and container and container.finished and report and report.start_time:
        seconds = max(seconds, round((container.finished - report.start_time).total_seconds(), 3))
    return ProgramUse(seconds=seconds, cpu_seconds=run.cpu_seconds, peak_memory_bytes=run.peak_memory_bytes)


def _describe_exit(decision: Decision, role: Role, code: int, run: ProgramRun) -> Remark:
    meaning = ""
    if code == _NOT_FOUND:
        meaning = (
            f", which usually means that a command is not in the image {decision.submission.image(role)}"
        )
    elif code - 128 in _CRASH_SIGNALS:
        meaning = f", which usually means that it was ended by {signal.Signals(code - 128).name}"
    return Remark(message=f"{TITLES[role]} exited with code {code}{meaning}.", detail=run.last_words)


def _with_likely_causes(decision: Decision, stage: Stage, cause: Cause, exit_codes: dict[str, int]) -> Cause:
    """Returns the cause with any earlier crash put before it, and other likely causes after it."""
    status = decision.status
    parts = list[Remark]([cause])
    reason, fault = cause.reason, cause.fault
    results = [result for result in map(status.result, [stage] if stage.is_open else CLOSED_STAGES) if result]
    codes = status.exit_codes | exit_codes
    for role in ("ingestion", "submission"):
        run = next((result.programs[role] for result in results if role in result.programs), None)
        if stage is Stage.SCORING and run and codes.get(role):
            crash = _describe_exit(decision, role, codes[role], run)
            if not cause.message.startswith(crash.message):
                parts.insert(0, crash)
            reason, fault = Reason.INGESTION_FAILED, None  # The first cause names the failure.
        elif stage is Stage.SCORING and run and run.stopped and "scoring" not in codes:
            parts.append(Remark(message="The two programs ran side by side, and neither had ended."))
    hints = [hint for result in results for hint in result.hints]
    # What explains ingestion's crash follows it directly, and comes before the scorer's failure.
    ingestion = status.result(Stage.INGESTION)
    first = ingestion.hints if ingestion and parts[0] is not cause else []
    parts = [parts[0], *first, *parts[1:], *hints[len(first) :]]
    if reason != Reason.TIME_LIMIT_EXCEEDED:
        fault = next((hint.fault for hint in hints if hint.decisive), fault or _suspect(hints))
    is_closed = status.policy is not None and status.policy.network.mode is NetworkMode.NONE
    isolated = is_closed and stage is not Stage.SETUP
    if isolated and any(_NO_NETWORK.search(part.detail) for part in parts):
        message = "The network is closed here, so programs cannot download packages or models."
        if (setup := decision.submission.spec.setup) and setup.enabled:
            message += " A submission gets those that it lists in requirements.txt and models.txt."
        parts.append(Remark(message=message))
    message = " ".join(part.message for part in parts if part.message)
    detail = " ".join(part.detail for part in parts if part.detail)
    return Cause(reason=reason, message=message, detail=detail, fault=fault)


def _suspect(hints: list[Hint]) -> Fault | None:
    """Returns the party whose files are visibly amiss, such as an empty dataset, if there is just one."""
    suspects = {hint.fault for hint in hints if hint.fault}
    return suspects.pop() if len(suspects) == 1 else None
