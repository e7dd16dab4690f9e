"""Users who have one of the chart's Roles, and no other right."""

import json
import os
import subprocess


class Person:
    def __init__(self, release, role):
        self.release, self.name = release, f"{role}@hospital.test"
        self._flags = "-n", release.namespace, f"--as={self.name}"
        release.kubectl("create", "rolebinding", role, f"--role={release.name}-{role}", f"--user={self.name}")

    def cli(self, *argv):
        return self.release.run("kubectl", "codabench", *argv, *self._flags).stdout.decode()

    def data(self, *argv):
        return json.loads(self.cli(*argv, "-o", "json"))

    def refused(self, *argv):
        """The error of a command of the plugin, which must fail."""
        error = self._error("codabench", *argv)
        assert error
        return error

    def start(self, *argv, plugin=None, **variables):
        """`plugin` is a folder with another installation of the plugin."""
        command, pipe = ["kubectl", "codabench", *map(str, argv), *self._flags], subprocess.PIPE
        env = self.release.environment() | variables
        env["PATH"] = f"{plugin}{os.pathsep}{env['PATH']}" if plugin else env["PATH"]
        return subprocess.Popen(command, env=env, stdout=pipe, stderr=pipe, text=True)

    def create(self, manifest):
        """Returns the error, which is empty if there is none. So does `patch`."""
        return self._error("create", "-f", "-", stdin=json.dumps(manifest).encode())

    def patch(self, name, change, kind="submission"):
        return self._error("patch", kind, name, "--type=merge", "-p", json.dumps(change))

    def _error(self, *argv, stdin=b""):
        done = self.release.run("kubectl", *argv, *self._flags, stdin=stdin, check=False)
        return done.stderr.decode() if done.returncode else ""
