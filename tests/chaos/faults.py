"""What goes wrong. Each fault undoes itself before it returns."""

import json
import tempfile
import time

from tests.support.codabench_api import Fault
from tests.support.specs import IMAGE, spec
from tests.support.volumes import lose_archive, on_volume
from tests.support.waiting import eventually


def delete_as_host(lab, entries, due):
    for entry, kind in entries.items():
        if kind == "deleted by the host" and not entry.is_over and due(entry.row):
            eventually(lambda entry=entry: lab.names(entry) or entry.is_over)
            for name in lab.names(entry):
                lab.release.api.delete("submissions", name)


class Faults:
    def __init__(self, lab, servers, entries, random, silent):
        self.release, self.cluster, self.api = lab.release, servers.cluster, lab.release.api
        self.site, self.servers, self.entries, self.random = lab.site, servers, entries, random
        self.lab, self.silent = lab, silent
        self.heads, self.wrong = [], []  # These are for the final judgement.
        self.open_when_archive_was_lost = set()
        self.spare_node = self.cluster.node_names[1]

    def all(self):
        return [getattr(self, name) for name in sorted(vars(Faults)) if name[0] != "_" and name != "all"]

    def _some(self, kind, labels="codabench.org/stage", fields=""):
        found = self.api.items(kind, labels, fields)
        return [it["metadata"]["name"] for it in self.random.sample(found, min(len(found), 2))]

    def _open_rows(self):
        return [entry.row for entry in self.entries if not entry.is_over]

    def kill_controller(self):
        self.release.kill("controller")

    def kill_gateway(self):
        self.release.kill("gateway")

    def kill_bridge(self):
        self.release.kill("bridge")

    def second_controller(self):
        self.release.scale("controller", 2)
        time.sleep(5)
        self.release.scale("controller", 1)

    def helm_upgrade(self):
        self.release.install({"timeouts": {"approval": self.random.randrange(1000, 9000)}})

    def restart_broker(self):
        self.servers.broker.restart()

    def restart_api_server(self):
        self.cluster.restart_api_server()
        self.api.session.close()

    def evict_pods(self):
        for name in self._some("pods", fields="status.phase=Running"):
            body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
            self.api.session.post(self.api.url("pods", f"{name}/eviction"), json=body)

    def delete_jobs(self):
        for name in self._some("jobs"):
            self.api.delete("jobs", name)

    def delete_workspaces(self):
        for name in self._some("persistentvolumeclaims", "codabench.org/submission"):
            self.api.delete("persistentvolumeclaims", name)

    def exhaust_quota(self):
        self.api.create(
            "resourcequotas", {"metadata": {"name": "none"}, "spec": {"hard": {"count/jobs.batch": 0}}}
        )
        time.sleep(5)
        self.api.delete("resourcequotas", "none")

    def drain_node(self):
        self.release.kubectl("cordon", self.spare_node)
        for pod in self.api.items("pods", "codabench.org/stage", f"spec.nodeName={self.spare_node}"):
            self.api.delete("pods", pod["metadata"]["name"])
        time.sleep(5)
        self.release.kubectl("uncordon", self.spare_node)

    def lose_node(self):
        self.cluster.kill_node(self.spare_node)
        time.sleep(self.random.choice((3, 35)))  # too short to be noticed, or long enough
        self.cluster.start_node(self.spare_node)

    def codabench_down(self):
        rows = self._open_rows()
        for down in (True, False):
            for row in rows:
                row.down = down
            time.sleep(8 * down)

    def codabench_loses_requests(self):
        for row in self._open_rows():
            kind = self.random.choice(("Running", "Scoring", "Finished", "scores", "check"))
            fault = self.random.choice((Fault.ERROR, Fault.LOST_REQUEST, Fault.LOST_REPLY))
            row.faults.setdefault(kind, []).append(fault)

    def storage_misbehaves(self):
        self.site.front.faults += self.random.choices(("error", "reset", "truncate"), k=12)

    def codabench_throttles(self):
        for row in self._open_rows()[:2]:
            row.faults.setdefault(self.random.choice(("check", "Finished", "scores")), []).append(
                Fault.THROTTLED
            )

    def odd_objects(self):
        """They meet a restart, since a service reads every object as it starts."""
        runs = [self.release.submit(spec(image=f"{IMAGE}\u2003x")) for _ in range(2)]
        status = {"startTime": "0000-01-01T00:00:00Z"}
        self.api.patch("submissions", f"{runs[0].name}/status", {"status": status})
        self.release.kill(self.random.choice(("controller", "gateway")))
        self.release.wait_until_ready()
        for run in runs:
            self.api.delete("submissions", run.name)

    def another_server_stalls(self):
        """Each of these fails at once, and then uploads its message to a server that never answers."""
        destinations, paths = self.silent.destinations(self.release, "ingestion.stderr")
        self.silent.fail(paths["ingestion.stderr"], *["silence"] * 10_000)
        stalled = spec(image=f"{IMAGE}\u2003x", ingestion={"destinationsFrom": destinations})
        for _ in range(40):
            self.release.submit(stalled)

    def archive_takes_no_writes(self):
        on_volume(self.release, "codabench-archive", "chmod", "-R", "a-w")
        time.sleep(8)
        on_volume(self.release, "codabench-archive", "chmod", "-R", "a+w")

    def rotate_broker_secret(self):
        url = self.lab.queues["private"].url(self.cluster.host_address)
        for password_suffix, seconds in (("wrong", 8), ("", 0)):
            self.api.patch(
                "secrets", "brokers", {"stringData": {"url": url.replace("@", f"{password_suffix}@")}}
            )
            time.sleep(seconds)

    def delete_while_the_bridge_is_down(self):
        self.release.scale("bridge", 0)
        delete_as_host(self.lab, self.entries, lambda row: row.status != "Submitted")
        self.release.scale("bridge", 1)

    def second_gateway(self):
        """The first one then ends, so the second has to take over."""
        first = self.release.pod("gateway")["metadata"]["name"]
        self.api.patch("deployments", "codabench-gateway", {"spec": {"replicas": 2}})
        time.sleep(10)
        self.api.delete("pods", first)
        self.release.scale("gateway", 1)

    def storage_is_slow(self):
        self.site.front.delay = 15
        time.sleep(30)
        self.site.front.delay = 0

    def storage_is_down_for_minutes(self):
        self.site.front.is_down = True
        time.sleep(130)
        self.site.front.is_down = False

    def lose_archive_and_restore(self):
        self.release.wait_until_ready()
        self.open_when_archive_was_lost |= {entry for entry in self.entries if not entry.is_over}
        finished = [it for it in self.entries if it.row.scores and it not in self.open_when_archive_was_lost]
        with tempfile.TemporaryDirectory() as folder:
            backup = json.loads(self.release.cli("backup", f"{folder}/site.tar.gz", "-o", "json").stdout)
            lose_archive(self.release)
            self.release.cli("restore", f"{folder}/site.tar.gz")
        self.heads.append(backup["head"]["sha256"])
        for entry in finished[-3:]:
            for name in self.lab.names(entry):
                if b"scoring" not in self.release.cli("logs", name, check=False).stdout:
                    self.wrong.append(f"not restored: {name}")

    def erase_in_mid_upload(self):
        destinations, paths = self.silent.destinations(self.release, "predictions")
        throttle = self.silent.throttle(paths["predictions"], 100_000)
        ingest = "Path('/app/output/p').write_bytes(os.urandom(60 << 20))"
        run = self.release.submit(spec(ingest, ingestion={"destinationsFrom": destinations}))
        eventually(lambda: throttle.received, self.release.describe)
        self.release.cli("erase", run.name, "--yes")
        throttle.bytes_per_second = 1 << 30
        eventually(lambda: throttle.ended)
        if throttle.received > 30 << 20:
            self.wrong.append(f"sent after its erasure: {run.name}")
