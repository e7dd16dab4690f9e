"""Cluster access through the user's own kubectl, so that every kind of kubeconfig and login works."""

import json
import re
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any

from codabench_operator.api import names
from codabench_operator.errors import CliError, Forbidden, NotRunning

SUBMISSIONS = f"{names.PLURAL}.{names.GROUP}"


def selector(component: str) -> str:
    return f"app.kubernetes.io/name=codabench-operator,app.kubernetes.io/component={component}"


def is_ready(item: dict[str, Any]) -> bool:
    """Whether a pod or a node is Ready and is not being deleted."""
    conditions = item.get("status", {}).get("conditions", [])
    return not item["metadata"].get("deletionTimestamp") and any(
        condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions
    )


@dataclass(frozen=True)
class Kubectl:
    """A wrapper that runs kubectl with the user's global flags, such as the namespace and the context."""

    flags: dict[str, str] = field(default_factory=dict)

    def hint(self, *words: str) -> str:
        """A kubectl command for the user to paste, aimed at the same cluster and namespace."""
        return shlex.join(self._argv(words))

    def run(self, *words: str, document: object = None) -> str:
        given = None if document is None else json.dumps(document).encode()
        process = self._start(words, stdin=subprocess.PIPE if given else None, stderr=subprocess.PIPE)
        output, errors = process.communicate(given)
        if process.returncode:
            raise _failure(errors)
        return output.decode(errors="replace")

    def get(self, kind: str, name: str) -> dict[str, Any] | None:
        output = self.run("get", f"{kind}/{name}", "--ignore-not-found", "--output=json")
        return json.loads(output) if output.strip() else None

    def items(self, kind: str, *options: str) -> list[dict[str, Any]]:
        return list(json.loads(self.run("get", kind, *options, "--output=json"))["items"])

    def create(self, document: object, *options: str) -> dict[str, Any]:
        return dict(
            json.loads(self.run("create", "--filename=-", "--output=json", *options, document=document))
        )

    def patch(self, kind: str, name: str, change: object) -> dict[str, Any]:
        words = "patch", f"{kind}/{name}", "--type=merge", f"--patch={json.dumps(change)}", "--output=json"
        return dict(json.loads(self.run(*words)))

    def namespace(self) -> str:
        return (
            self.flags.get("namespace")
            or self.run("config", "view", "--minify", "--output=jsonpath={..namespace}").strip()
            or "default"
        )

    def user(self) -> str:
        """Returns the name by which the API server knows the user."""
        return str(json.loads(self.run("auth", "whoami", "--output=json"))["status"]["userInfo"]["username"])

    def allows(self, requests: list[dict[str, str]]) -> list[bool]:
        """Asks the API server whether the user may make each of these requests in the namespace."""
        kind = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview"}
        place = {"namespace": self.namespace()}
        reviews = [{**kind, "spec": {"resourceAttributes": request | place}} for request in requests]
        words = "create", "--filename=-", "--validate=false", "--output=jsonpath={.status.allowed} "
        answers = self.run(*words, document={"apiVersion": "v1", "kind": "List", "items": reviews})
        return [answer == "true" for answer in answers.split()]

    def release_object(self, kind: str, component: str) -> dict[str, Any]:
        """Returns the one object of this kind that the chart made for the component."""
        found = self.items(kind, f"--selector={selector(component)}")
        if len(found) != 1:
            raise CliError(
                f"namespace {self.namespace()} has {len(found) or 'no'} releases of codabench-operator with "
                f"a {component} object. Name the release's namespace with -n, or upgrade it."
            )
        return found[0]

    def pods(self, component: str) -> list[dict[str, Any]]:
        """Returns the pods of one of the services, of which there must be one."""
        if pods := self.items("pods", f"--selector={selector(component)}"):
            return pods
        if self.items("pods", "--selector=app.kubernetes.io/name=codabench-operator"):
            raise NotRunning(f"the {component} has no pod. See why: {self.hint('codabench', 'doctor')}")
        raise NotRunning(
            f"namespace {self.namespace()} has no {component} pod of codabench-operator. "
            "Name the release's namespace with -n."
        )

    def ready_pod(self, component: str) -> str:
        for pod in filter(is_ready, self.pods(component)):
            return str(pod["metadata"]["name"])
        raise NotRunning(f"the {component} is not ready. See why: {self.hint('codabench', 'doctor')}")

    @contextmanager
    def stream(self, *words: str) -> Iterator[Iterator[bytes]]:
        """Runs a command until the block ends, and yields its lines. The iterator raises if it fails."""
        with tempfile.TemporaryFile() as errors:
            process = self._start(words, stdin=None, stderr=errors)

            def lines() -> Iterator[bytes]:
                assert process.stdout
                with process.stdout:
                    yield from process.stdout
                if process.wait() and not errors.closed:
                    errors.seek(0)
                    raise _failure(errors.read())

            try:
                yield lines()
            finally:
                errors.close()
                process.kill()
                process.wait()

    @contextmanager
    def exec(self, pod: str, *command: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Yields the input and output of a command in a pod. An EOFError in the block becomes its error."""
        with tempfile.TemporaryFile() as errors:
            words = "exec", "--stdin", f"pod/{pod}", "--", *command
            process = self._start(words, stdin=subprocess.PIPE, stderr=errors)
            assert process.stdin
            assert process.stdout
            try:
                yield process.stdin, process.stdout
            except EOFError:
                process.wait()
                errors.seek(0)
                raise _failure(errors.read()) from None
            finally:
                process.kill()
                process.wait()

    @contextmanager
    def forward(self, component: str, port: int) -> Iterator[str]:
        """Port-forwards to the component's pod, and yields the loopback URL."""
        pod = self.ready_pod(component)
        with self.stream("port-forward", f"pod/{pod}", f":{port}", "--address=127.0.0.1") as lines:
            for line in lines:
                if address := re.search(rb"127\.0\.0\.1:\d+", line):
                    break
            else:
                raise CliError(f"kubectl port-forward to {pod} ended without opening a port")
            # kubectl prints a line per connection, and would stall on a full pipe.
            threading.Thread(target=_discard, args=(lines,), daemon=True).start()
            yield f"http://{address[0].decode()}"

    def _argv(self, words: tuple[str, ...]) -> list[str]:
        end = words.index("--") if "--" in words else len(words)
        flags = (f"--{flag}={value}" for flag, value in self.flags.items())
        return ["kubectl", *words[:end], *flags, *words[end:]]

    def _start(
        self, words: tuple[str, ...], *, stdin: int | None, stderr: int | IO[bytes]
    ) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(self._argv(words), stdin=stdin, stdout=subprocess.PIPE, stderr=stderr)
        except FileNotFoundError:
            raise CliError("kubectl is not on PATH. This plugin reaches the cluster through it.") from None


def _discard(lines: Iterator[bytes]) -> None:
    try:
        for _ in lines:
            pass
    except (CliError, ValueError):
        return  # The next request through the tunnel reports that it has closed.


def _failure(stderr: bytes) -> CliError:
    lines = stderr.decode(errors="replace").strip().splitlines()
    # client-go logs each of its own attempts before kubectl states the error.
    message = "\n".join(line for line in lines if not re.match(r"[EWI]\d{4} \d\d:", line))
    if lines and not message:
        message = lines[-1]
    if f'doesn\'t have a resource type "{names.PLURAL}"' in message or f'kind "{names.KIND}"' in message:
        return CliError("this cluster has no Submission CRD. Install the codabench-operator chart first.")
    if denial := re.search(r"ValidatingAdmissionPolicy .*? denied request: (.*)", message):
        return Forbidden(denial[1])
    kind = Forbidden if " is forbidden: User " in message else CliError
    return kind(message.removeprefix("error: ") or "kubectl failed without a message")
