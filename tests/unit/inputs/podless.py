"""Takes a Submission from its spec to its final status without a pod.

The plan, the mounts, the runner's attempt and the controller's decisions are the product's own. The gateway
is a stand-in, and so is each program: a `Script` says what it writes and how it ends.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from codabench_operator import protocol
from codabench_operator.api.reports import Report, StageResult
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.controller.cluster_objects import RUNNER, Container, Job, Node, Pod, VolumeClaim
from codabench_operator.controller.decide.decision import Observed
from codabench_operator.controller.decide.phases import decide
from codabench_operator.controller.specs.mounts import Layout
from codabench_operator.formats import last_words
from codabench_operator.formats.last_words import LastWords
from codabench_operator.gateway.http.plans import plan
from codabench_operator.protocol import APP_INPUT, APP_OUTPUT, Stage, attempt_folder
from codabench_operator.runner import attempt, sources
from codabench_operator.runner.program import Program
from codabench_operator.runner.task_attempt import TaskAttempt
from tests.support.outcomes import assert_failed, has_note
from tests.unit.formats.builders import listing, tree, zipped

START = datetime(2030, 1, 1, tzinfo=UTC)


@dataclass
class Script:
    """What a program does. `writes` go to /app/output, and one that `hangs` runs until its time limit."""

    writes: dict = field(default_factory=dict)
    exit_code: int = 0
    stderr: str = ""
    stdout: str = ""
    unstartable: bool = False
    hangs: bool = False


SCORES_OK = Script({"scores.json": '{"ok": 1}'})


class _ScriptedProgram:
    """Stands in for the runner's `Program`. It does all that it will do as soon as it is started."""

    started = exit_code = ended = None
    running = stopped = unstartable = out_of_memory = disk_full = False
    seconds, output_tail, last_words = 0, "", LastWords()
    tasks, _meter = 1, None
    summary, figures = Program.summary, Program.figures

    def __init__(self, plan, act):
        self.plan = plan
        self.role, self.time_limit, self._act = plan["role"], plan["time_limit"], act

    def ready(self, timeout):
        return True

    def start(self, command, logs, **options):
        script = self._act(self.role, command.words)
        self.started, self.unstartable = 1, script.unstartable
        self.last_words = last_words.read(script.stdout, script.stderr)
        self.output_tail = script.stderr
        if script.hangs:
            self.running, self.seconds = True, self.time_limit
        else:
            self.ended, self.seconds, self.exit_code = 2, 1, script.exit_code

    def stop(self):
        self.stopped, self.running = self.stopped or self.running, False


class _Gateway:
    """Wants every output, and keeps each version of the detailed results page."""

    host = "192.0.2.1"

    def __init__(self):
        self.pages = []

    def call(self, method, path, body=None):
        if method == "PUT" and path.startswith("outputs/detailedResults"):
            self.pages.append(body.read_bytes())
        return {"wanted": True, "taken": True}


def _identity(name):
    return name, f"{name}-uid", "run", "uid", None


class Podless:
    """Runs one Submission. `words` and `files` then hold, by role, what each program was started with."""

    def __init__(self, workspace, monkeypatch):
        self.gateway, self.words, self.files, self.status = _Gateway(), {}, {}, {}
        self._workspace, self._settings = workspace, Settings(policy={"network": {"mode": "Unrestricted"}})
        self._zips, self._scripts, self._mounts = {}, {}, {}
        self._submission = None
        node = Node(*_identity("node"), None, False, {}, [], {})
        self._seen = Observed(START, nodes={"node": node}, has_turn=True)
        monkeypatch.setattr(protocol, "WORKSPACE", str(workspace))
        monkeypatch.setattr(protocol, "STAGING", str(workspace / "staging"))
        monkeypatch.setattr(sources, "download", self._download)
        monkeypatch.setattr(attempt, "Program", lambda plan, *_, mirror: _ScriptedProgram(plan, self._act))

    def source(self, content):
        """A source that is downloaded: these bytes, or a zip of these files."""
        url = f"https://storage.test/{len(self._zips)}"
        self._zips[url] = content if isinstance(content, bytes) else zipped(content)
        return {"url": url}

    def run(self, spec, *, ingestion=None, scoring=SCORES_OK):
        metadata = {"name": "run", "namespace": "test", "uid": "uid", "creationTimestamp": START}
        self._submission = Submission.model_validate({"metadata": metadata, "spec": spec})
        self._scripts = {"ingestion": ingestion or Script(), "scoring": scoring}
        self._decide()
        for stage in Stage:
            status = self._submission.status
            if stage in status.stages and not status.phase.final:
                self._run_stage(stage)
                self._decide()
        self.status = self._submission.status.model_dump(mode="json", by_alias=True, exclude_none=True)
        return self

    def scores(self):
        assert self.status["phase"] == "Succeeded", self.status["message"]
        return self.status["scores"]

    def fails(self, reason, fault, *words, detail=()):
        return assert_failed(self.status, reason, fault, *words, detail=detail)

    def noted(self, words, detail=""):
        return has_note(self.status, words, detail)

    def _decide(self):
        self._submission = decide(self._submission, self._seen, self._settings).submission

    def _run_stage(self, stage):
        submission, current = self._submission, self._submission.status.stages[stage]
        self._make_folders(stage)
        self._attempt(stage)
        result = submission.status.result(stage)

        containers = dict.fromkeys([RUNNER, *submission.roles(stage)], Container(START, 0))
        for role, program in result.programs.items():
            containers[role] = Container(START, 137 if program.stopped else program.exit_code)
        claim = submission.status.workspace.claim_name
        self._seen.claims[claim] = VolumeClaim(*_identity(claim), True)
        self._seen.jobs[current.job] = Job(*_identity(current.job), False, False)
        self._seen.pods.append(
            Pod(*_identity(f"{stage}-pod"), current.job, "node", START, True, "", False, "", containers)
        )

    def _attempt(self, stage):
        submission, number = self._submission, self._submission.status.stages[stage].attempt
        orders = plan(submission, stage, self._settings)
        if stage is Stage.SCORING:
            orders["uploads"] = ["detailedResults"]
        folder = self._workspace / attempt_folder(stage, number)
        runner = TaskAttempt(
            self.gateway, orders, stage, number, folder, mailboxes=dict.fromkeys(submission.roles(stage))
        )
        runner.run()
        result = StageResult.model_validate(runner.result(logs_saved=True))
        submission.status.gateway.reports[stage] = Report(
            attempt=number, start_time=START, result_time=START, result=result, logs_saved=True
        )

    def _make_folders(self, stage):
        """Makes the workspace's folders, as the pod's hook would, and notes where each is mounted."""
        layout = Layout(self._submission, stage, self._settings, "cache")
        layout.runner()
        for role in self._submission.roles(stage):
            mounts = [mount for mount in layout.program(role) if mount["name"] == "workspace"]
            self._mounts[role] = {mount["mountPath"]: self._workspace / mount["subPath"] for mount in mounts}
            if inputs := self._mounts[role].get(APP_INPUT):
                self._mounts[role] |= {f"{APP_INPUT}/{name}": inputs / name for name in ("ref", "res")}
        for folder in map(Path, layout.folders):
            if folder.is_relative_to(self._workspace):
                folder.mkdir(parents=True, exist_ok=True)

    def _download(self, gateway, name, target, **options):
        target.write_bytes(self._zips[self._submission.all_sources()[name].url])

    def _act(self, role, words):
        script, mounts = self._scripts[role], self._mounts[role]
        self.words[role] = words
        self.files[role] = {path: listing(folder) for path, folder in mounts.items()}
        tree(mounts[APP_OUTPUT], script.writes)
        return script
