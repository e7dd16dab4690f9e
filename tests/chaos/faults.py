"""What goes wrong. Each fault mends itself before it returns."""

import time

from tests.support.codabench_api import Fault


class Faults:
    def __init__(self, lab, servers, entries, random):
        self.release, self.cluster, self.api = lab.release, servers.cluster, lab.release.api
        self.site, self.servers, self.entries, self.random = lab.site, servers, entries, random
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
