"""The runner's entry point. It runs one attempt or, with CODABENCH_SAVE, only saves leftover files."""

import os
import resource
import signal
import sys
import threading
import time
import traceback
import warnings
from contextlib import suppress
from pathlib import Path
from types import FrameType

from codabench_operator.protocol import CONTROL, RUNNER_LOG, WORKSPACE, Plan, Stage, attempt_folder
from codabench_operator.reasons import Failure, Fault, Problem, Reason
from codabench_operator.runner import program
from codabench_operator.runner.client import INTERNAL_ERROR, Gateway, Refused
from codabench_operator.runner.download import TransientFailure
from codabench_operator.runner.outputs import Outputs
from codabench_operator.runner.setup_attempt import SetupAttempt
from codabench_operator.runner.shipper import Shipper, sealed_attempt_folders
from codabench_operator.runner.task_attempt import TaskAttempt
from codabench_operator.safefs import trees

LENT_BYTES = 16 << 20  # The files that the hook lends a program are in memory, at the runner's expense.


class Terminated(BaseException):
    """Raised in the main thread when the pod receives SIGTERM."""


def main() -> None:
    os.umask(0)  # Programs may run as any user.
    signal.signal(signal.SIGTERM, _terminate)
    threading.excepthook = _report_thread_error
    warnings.simplefilter("ignore")  # The warnings of `zipfile` quote file names.
    env = os.environ
    limit_memory(int(env["CODABENCH_MEMORY_LIMIT"]))
    stage, number = Stage(env["CODABENCH_STAGE"]), int(env["CODABENCH_ATTEMPT"])
    gateway = Gateway.from_environment(stage)
    folder = Path(WORKSPACE, attempt_folder(stage, number))
    code = 1
    try:
        if "CODABENCH_SAVE" in env:
            plan: Plan = gateway.call("GET", "plan?saving=true")
            shipper = Shipper(gateway, sealed_attempt_folders(Path(WORKSPACE), stage))
            _save(gateway, shipper, Outputs(gateway, plan, folder, []))
        else:
            _await_hook(folder)
            _run(stage, gateway, number, folder)
        code = 0
    except Terminated:
        code = 128 + signal.SIGTERM
    except Exception as error:
        # A traceback can hold a file's name, and pod logs are shipped off-site, so none is printed.
        why = str(error) if isinstance(error, Refused) else _describe_error(error)
        print(f"The runner stopped. {why}", file=sys.stderr)
    finally:
        for control in Path(CONTROL).glob("*"):
            program.stop(control)
    os._exit(code)  # Unlike sys.exit, this does not wait for download threads.


def limit_memory(container_limit: int) -> None:
    """Makes an allocation raise MemoryError a little before the kernel would kill the container."""
    own = (container_limit - LENT_BYTES) * 9 // 10
    resource.setrlimit(resource.RLIMIT_DATA, (own, resource.RLIM_INFINITY))
    threading.stack_size(1 << 20)  # A thread's whole stack counts, which is 8 MiB by default.


def _terminate(number: int, frame: FrameType | None) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise Terminated


def _report_thread_error(crash: threading.ExceptHookArgs) -> None:
    """Prints a thread's exception without its traceback, which can hold a file's name."""
    why = _describe_error(crash.exc_value or Exception())
    print(f"A thread of the runner stopped. {why}", file=sys.stderr)


def _await_hook(folder: Path) -> None:
    """Waits for the postStart hook, prepare.sh, to make the pod's folders."""
    while not (folder / f"prepared-{os.environ['CODABENCH_POD_UID']}").exists():
        time.sleep(0.005)


def _run(stage: Stage, gateway: Gateway, number: int, folder: Path) -> None:
    """Runs and reports one attempt."""
    mailboxes = {control.name: program.open_mailbox(control) for control in Path(CONTROL).glob("*")}
    plan: Plan = gateway.call("GET", "plan")
    (folder / "logs").mkdir()  # The folder exists if another pod has already run this attempt.
    folders = sealed_attempt_folders(Path(WORKSPACE), stage)
    for earlier in folders:
        if earlier != folder and earlier.name.startswith(stage):
            _discard_all_but_logs(earlier)
    kind = SetupAttempt if stage is Stage.SETUP else TaskAttempt
    attempt = kind(gateway, plan, stage, number, folder, mailboxes=mailboxes)
    findings = attempt.findings
    shipper = Shipper(gateway, folders)
    shipper.on_logs_withheld = attempt.stop_mirroring
    shipper.start()
    try:
        attempt.run()
    except Terminated:
        _write_log(folder, [Problem("The pod was told to stop.")], plan)
        gateway.call("POST", "saved", {"logs": shipper.finish()})
        raise
    except Refused as refused:
        if refused.status != INTERNAL_ERROR:
            raise
        message = "The gateway kept meeting an error of its own, which its log describes."
        findings.failure = TransientFailure(Reason.INTERNAL_ERROR, message, fault=Fault.CLUSTER)
    except Exception as error:
        message = f"The runner met an error of its own. {_describe_error(error)}"
        findings.failure = TransientFailure(
            Reason.INTERNAL_ERROR, message, traceback.format_exc()[-900:], fault=Fault.CLUSTER
        )
    problems: list[Problem] = [*findings.all_notes]
    if findings.failure:
        problems.append(findings.failure)
    _write_log(folder, problems, plan)
    gateway.call("POST", "result", attempt.result(logs_saved=shipper.finish()))
    attempt.outputs.send_refused()
    if plan["holds_node"]:
        gateway.call("GET", "successor")
    if stage is Stage.SCORING and not (
        findings.has_command or isinstance(findings.failure, TransientFailure)
    ):
        _save(gateway, shipper, attempt.outputs)


def _save(gateway: Gateway, shipper: Shipper, outputs: Outputs) -> None:
    uploaded = [outputs.upload(name) for name in gateway.call("GET", "unsaved")]
    gateway.call("POST", "saved", {"logs": shipper.finish(), "outputs": all(uploaded)})


def _discard_all_but_logs(folder: Path) -> None:
    for path in folder.iterdir():
        if not path.is_dir():
            path.unlink()
        elif path.name != "logs":
            trees.clear(path)


def _write_log(folder: Path, problems: list[Problem], plan: Plan) -> None:
    for problem in problems:
        prefix = f"{problem.reason}: " if isinstance(problem, Failure) else "Note: "
        print(prefix + (str(problem) if plan["mirror_logs"] else problem.message), file=sys.stderr)
        # If the disk is full, the result already reports that.
        with suppress(OSError), (folder / "logs" / RUNNER_LOG).open("a", errors="replace") as log:
            log.write(f"{prefix}{problem}\n")


def _describe_error(error: BaseException) -> str:
    strerror = error.strerror if isinstance(error, OSError) else None
    return f"{type(error).__name__}: {strerror}." if strerror else f"{type(error).__name__}."
