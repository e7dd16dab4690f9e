"""Builders of what the controller observes, and a scene that takes one Submission through its decisions."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from codabench_operator.api.reports import GatewayStatus, Report, StageResult
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.controller.cluster_objects import Container, Job, Node, Pod, VolumeClaim, WarningEvent
from codabench_operator.controller.decide.dataset import possible_claims
from codabench_operator.controller.decide.decision import CreateError, Observed
from codabench_operator.controller.decide.phases import decide
from codabench_operator.controller.decide.placement import too_small_for_scoring
from codabench_operator.controller.specs.jobs import NodeHints, ReleaseConfig, stage_job
from codabench_operator.protocol import Stage
from tests.support.specs import spec

START = datetime(2030, 1, 1, tzinfo=UTC)
RUNNING, EXITED, CREATING = Container(START), Container(START, 0), Container(reason="ContainerCreating")
GPU = "nvidia.com/gpu"
UPLOADS = {"destinationsFrom": {"secretName": "urls"}}

# What a runner reports when all went well.
FINE = {"programs": {"ingestion": {"exitCode": 0}}}
SCORED = {"programs": {"scoring": {"exitCode": 0}}, "scores": {"accuracy": 0.5}}


def identity(name):
    return name, f"{name}-uid", "s", "uid", None


def node(name="node", *, ready=True, labels=None, allocatable=None, **node_spec):
    """A node with 4 CPUs and 16 GiB. One that is not ready has been so since `START`."""
    ready = {"type": "Ready", "status": "True" if ready else "Unknown", "lastTransitionTime": str(START)}
    room = {"cpu": "4", "memory": "16Gi", "ephemeral-storage": "100Gi", **(allocatable or {})}
    metadata = {"name": name, "uid": f"{name}-uid", "labels": labels or {}}
    status = {"conditions": [ready], "allocatable": room}
    return Node.of({"metadata": metadata, "spec": node_spec, "status": status})


def requiring(*terms):
    """A node affinity that requires one of these terms."""
    required = {"nodeSelectorTerms": list(terms)}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


class Scene:
    """A Submission named `s` on a cluster with one node. `site` has chart values, and the rest is the spec.

    The methods that return the scene change what the controller will see at the next `step`.
    """

    def __init__(self, site=None, **changes):
        metadata = {"name": "s", "namespace": "n", "uid": "uid", "creationTimestamp": START}
        self.submission = Submission.model_validate({"metadata": metadata, "spec": spec(**changes)})
        self.submission.status.gateway.room = "Reserved"
        self.seen = Observed(START, nodes={"node": node()}, has_turn=True, has_setup_turn=True)
        self.settings = Settings.model_validate(site or {})

    @property
    def status(self):
        return self.submission.status

    @property
    def stage(self):
        return next(filter(self.status.latest, reversed(Stage)), Stage.INGESTION)

    @property
    def deleted(self):
        """The names of the Jobs and claims that the last step deletes."""
        return sorted(child.name for child in self.decision.delete)

    @property
    def release(self):
        return ReleaseConfig(self.settings, "http://gateway:8080", "runs", "cache", "archive")

    def step(self, seconds=0):
        """Also checks that deciding again changes nothing."""
        self.seen.now += timedelta(seconds=seconds)
        self.decision = decide(self.submission, self.seen, self.settings)
        self.submission = self.decision.submission
        assert decide(self.submission, self.seen, self.settings).status == self.submission.status
        return self.submission.status

    def after(self, seconds=0):
        self.step(seconds)
        return self

    def run_out_the_clock(self):
        self.step()
        for _ in range(1000):
            if self.submission.status.phase.final:
                return self.submission.status
            assert self.decision.requeue_at, f"{self.submission.status.reason} has no deadline"
            self.step((self.decision.requeue_at - self.seen.now).total_seconds())
        raise AssertionError("It never ends")

    def sees(self, **facts):
        self.seen = replace(self.seen, **facts)
        return self

    def nodes(self, *nodes):
        return self.sees(nodes={it.name: it for it in nodes})

    def edit(self, **fields):
        """Changes the spec, as `kubectl patch` would."""
        self.submission = Submission.model_validate(
            self.submission.dump() | {"spec": self.submission.spec.dump() | fields}
        )
        return self

    def warned(self, about, message):
        """The object of that name gets a Warning Event now."""
        return self.sees(warnings={f"{about}-uid": WarningEvent(message, self.seen.now)})

    def from_queue(self):
        self.submission.metadata.labels["codabench.org/queue"] = "lab"
        self.submission.metadata.annotations["codabench.org/site"] = "codabench.test"
        return self

    def job(self, **fields):
        """Steps, and then makes the workspace claim and the Job of the current attempt."""
        status = self.step()
        claim, name = status.workspace.claim_name, status.stages[self.stage].job
        self.seen.claims.setdefault(claim, VolumeClaim(*identity(claim), bound=True))
        self.seen.jobs[name] = replace(Job(*identity(name), suspended=False, failed=False), **fields)
        return self

    def pod(self, runner=RUNNING, program=RUNNING, disruption="", **fields):
        """Does what `job` does, and gives the Job a pod on the node, in place of any that it had."""
        job = self.job().status.stages[self.stage].job
        pod = Pod(
            *identity(f"{job}-pod"),
            job=job,
            node="node",
            scheduled=self.seen.now,
            finished=False,
            unschedulable="",
            gated=False,
            disruption=disruption,
            containers={"runner": runner, **dict.fromkeys(self.submission.roles(self.stage), program)},
        )
        self.seen.pods = [*(it for it in self.seen.pods if it.job != job), replace(pod, **fields)]
        return self

    def pending_pod(self, unschedulable="", **fields):
        """The Job's pod has no node. `unschedulable` is the scheduler's message."""
        return self.pod(Container(), Container(), node=None, unschedulable=unschedulable, **fields)

    def claim(self, **fields):
        name = self.status.workspace.claim_name
        self.seen.claims[name] = replace(self.seen.claims[name], **fields)
        return self

    def report(self, result=None, **fields):
        """The gateway reports that the current attempt's programs were released, and perhaps its result."""
        attempt, now = self.status.stages[self.stage].attempt, self.seen.now
        defaults = {"pod_uid": "pod-uid", "start_time": now, "logs_saved": True}
        report = Report(attempt=attempt, **(defaults | fields))
        if result is not None:
            report.result, report.result_time = StageResult.model_validate(result), now
        self.status.gateway.reports[self.stage] = report
        return self

    def prepared(self):
        """The gateway reports that the sources are in place, and no program has been released."""
        return self.report(start_time=None, prepared_time=self.seen.now)

    def gateway(self, **fields):
        self.status.gateway = GatewayStatus.model_validate(self.status.gateway.dump() | fields)
        return self

    def ingested(self, result=FINE, program=EXITED):
        return self.pod(EXITED, program).report(result).after()

    def scored(self, result=SCORED, program=EXITED):
        return self.pod(EXITED, program).report(result).after()

    def built_job(self, warm_nodes=()):
        """The Job that the controller would create for the current attempt."""
        hints = NodeHints(warm_nodes, too_small_for_scoring(self.decision), possible_claims(self.decision))
        return stage_job(self.submission, self.stage, self.release, hints)


def at_stage(stage, site=None, **changes):
    """A scene in which the stage's first attempt has just begun."""
    scene = Scene(site, **changes)
    if stage == "scoring" and scene.after().stage == "ingestion":
        scene.ingested(FINE if scene.submission.roles(Stage.INGESTION) else {})
    assert scene.after().stage == stage
    return scene


def queued():
    return Scene().sees(has_turn=False)


def refused(status, message):
    """The API server has answered so to creating the first Job."""
    return Scene().sees(create_error=CreateError(status, message))


def over_quota():
    return refused(403, "exceeded quota: small")


def pod_spec(job):
    return job["spec"]["template"]["spec"]


def container(job, name):
    pod = pod_spec(job)
    return next(it for it in (*pod.get("initContainers", ()), *pod["containers"]) if it["name"] == name)
