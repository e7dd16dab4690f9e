"""Cluster access through the user's own kubectl, so that every kind of kubeconfig and login works."""

import json
import re
import shlex
import subprocess
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

from codabench_operator.api import names
from codabench_operator.client.kubectl_process import running
from codabench_operator.errors import CliError, NotRunning

SUBMISSIONS = f"{names.PLURAL}.{names.GROUP}"

# A user's kuberc can change any default. These are the ones that would change what a call does or prints.
_DEFAULTS = {
    "get": ("--output=", "--show-labels=false", "--all-namespaces=false"),
    "delete": ("--interactive=false", "--cascade=background", "--dry-run=none"),
    "exec": ("--tty=false",),
    **dict.fromkeys(("create", "apply", "patch", "annotate"), ("--dry-run=none",)),
}


def selector(component: str) -> str:
    return f"app.kubernetes.io/name=codabench-operator,app.kubernetes.io/component={component}"


def is_ready(item: dict[str, Any]) -> bool:
    """Whether a pod or a node is Ready and is not being deleted."""
    conditions = item.get("status", {}).get("conditions", [])
    return not item["metadata"].get("deletionTimestamp") and any(
        condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions
    )


class _Context(NamedTuple):
    """The entry of the kubeconfig that a command began with."""

    name: str
    namespace: str
    has_login_program: bool


@dataclass
class Kubectl:
    """A wrapper that runs kubectl with the user's global flags. Threads may share it.

    It stays in the context and the namespace that were current when it was made.
    """

    flags: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._context: Future[_Context] = ThreadPoolExecutor(1).submit(self._read_context)
        self._first_call, self._logged_in = threading.Lock(), threading.Event()
        self._user, self._asking_for_user = "", threading.Lock()

    def hint(self, *words: str) -> str:
        """A kubectl command for the user to paste, with the flags that they gave."""
        return shlex.join(_argv(words, self.flags))

    def pinned_flags(self) -> dict[str, str]:
        """Returns the user's flags, with the context and the namespace spelled out."""
        with suppress(CliError):  # Inside a pod, kubectl needs no kubeconfig.
            context = self._context.result()
            return {"context": context.name, "namespace": context.namespace} | self.flags
        return self.flags

    def run(self, *words: str, document: object = None) -> str:
        if self._first_call.acquire(blocking=False):
            # A call that starts while the context is being read finds the same one, so it need not wait.
            try:
                return _output(words, self.pinned_flags() if self._context.done() else self.flags, document)
            finally:
                self._logged_in.set()
        if not self._context.exception() and self._context.result().has_login_program:
            self._logged_in.wait()  # Otherwise each of the first calls would ask the user to log in.
        return _output(words, self.pinned_flags(), document)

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
        return self.flags.get("namespace") or self._context.result().namespace

    def context_name(self) -> str:
        """Returns the name of the kubeconfig's context, which is empty if there is none."""
        return self.pinned_flags().get("context", "")

    def whereabouts(self) -> str:
        """Returns a phrase such as `namespace codabench of context production`."""
        context = self.context_name()
        return f"namespace {self.namespace()}" + (f" of context {context}" if context else "")

    def user(self, *, fresh: bool = False) -> str:
        """Returns the name by which the API server knew the user when it was last asked."""
        with self._asking_for_user:
            if fresh or not self._user:
                answer = json.loads(self.run("auth", "whoami", "--output=json"))
                self._user = answer["status"]["userInfo"]["username"]
            return self._user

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
                f"{self.whereabouts()} has {len(found) or 'no'} releases of codabench-operator with "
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
            f"{self.whereabouts()} has no {component} pod of codabench-operator. "
            "Name the release's namespace with -n."
        )

    def ready_pod(self, component: str) -> str:
        for pod in filter(is_ready, self.pods(component)):
            return str(pod["metadata"]["name"])
        raise NotRunning(f"the {component} is not ready. See why: {self.hint('codabench', 'doctor')}")

    @contextmanager
    def stream(self, *words: str) -> Iterator[Iterator[bytes]]:
        """Runs a command until the block ends, and yields its lines. The iterator raises if it fails."""
        with running(_command(words, self.pinned_flags())) as process:

            def lines() -> Iterator[bytes]:
                with process.stdout:
                    yield from process.stdout
                process.check()

            yield lines()

    @contextmanager
    def exec(self, pod: str, *command: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Yields the input and output of a command in a pod. An EOFError in the block becomes its error."""
        words = "exec", "--stdin", f"pod/{pod}", "--", *command
        with running(_command(words, self.pinned_flags()), stdin=subprocess.PIPE) as process:
            assert process.popen.stdin
            try:
                yield process.popen.stdin, process.stdout
            except EOFError:
                raise process.failure() from None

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

    def _read_context(self) -> _Context:
        config = json.loads(_output(("config", "view", "--minify", "--output=json"), self.flags))
        (entry,) = config["contexts"]
        has_login_program = any("exec" in it["user"] for it in config.get("users") or ())
        return _Context(entry["name"], entry["context"].get("namespace") or "default", has_login_program)


def _argv(words: Sequence[str], flags: dict[str, str]) -> list[str]:
    end = words.index("--") if "--" in words else len(words)
    return ["kubectl", *words[:end], *(f"--{flag}={value}" for flag, value in flags.items()), *words[end:]]


def _command(words: Sequence[str], flags: dict[str, str]) -> list[str]:
    """The defaults come first, so that a caller's own options replace them."""
    return _argv([words[0], *_DEFAULTS.get(words[0], ()), *words[1:]], flags)


def _output(words: Sequence[str], flags: dict[str, str], document: object = None) -> str:
    content = b"" if document is None else json.dumps(document).encode()
    with running(_command(words, flags), document=content) as process, process.stdout:
        output = process.stdout.read()
        process.check()
    return output.decode(errors="replace")


def _discard(lines: Iterator[bytes]) -> None:
    try:
        for _ in lines:
            pass
    except (CliError, ValueError):
        return  # The next request through the tunnel reports that it has closed.
