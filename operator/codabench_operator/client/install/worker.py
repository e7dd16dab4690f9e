"""The stock worker's settings, as chart values."""

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from codabench_operator.client.install.choices import Choices, Key, is_secret
from codabench_operator.errors import CliError

DATA_CLAIM = "worker-data"

# Each variable has the state in which it sets a value, that value's key, and the value.
_SWITCHES: dict[str, tuple[bool, Key, object]] = {
    "COMPETITION_CONTAINER_NETWORK_DISABLED": (True, ("policy", "network", "mode"), "None"),
    "COMPUTE_WORKER_DISABLE_LOG_UPLOAD": (True, ("policy", "upload", "logs"), False),
    "COMPUTE_WORKER_DISABLE_PREDICTION_UPLOAD": (True, ("policy", "upload", "predictions"), False),
    "HUMAN_IN_THE_LOOP": (True, ("policy", "requireApproval"), True),
    "CODALAB_IGNORE_CLEANUP_STEP": (True, ("cleanup", "enabled"), False),
    "COMPUTE_WORKER_NO_CLEANUP": (True, ("cleanup", "enabled"), False),
    "COMPETITION_ALLOW_IMAGE_PULL": (False, ("defaults", "imagePullPolicy"), "Never"),
}
_PROXIES: dict[str, Key] = {
    "HTTP_PROXY": ("proxy", "http"),
    "HTTPS_PROXY": ("proxy", "https"),
    "NO_PROXY": ("proxy", "noProxy"),
    # These come second, since the lower-case spelling wins.
    "http_proxy": ("proxy", "http"),
    "https_proxy": ("proxy", "https"),
    "no_proxy": ("proxy", "noProxy"),
    "COMPETITION_CONTAINER_HTTP_PROXY": ("runs", "proxy", "http"),
    "COMPETITION_CONTAINER_HTTPS_PROXY": ("runs", "proxy", "https"),
}
_NOT_NEEDED = {
    "CONTAINER_ENGINE_EXECUTABLE": "Kubernetes starts the containers",
    "CONTAINER_SOCKET": "Kubernetes starts the containers",
    "SERIALIZED": "the services always log JSON",
}
_LOG_LEVELS = {
    **dict.fromkeys(("trace", "debug"), "debug"),
    **dict.fromkeys(("info", "success"), "info"),
    **dict.fromkeys(("warn", "warning"), "warning"),
    **dict.fromkeys(("error", "critical"), "error"),
}
VARIABLES = (
    "BROKER_URL",
    "BROKER_USE_SSL",
    "GPU_DEVICE",
    "HOST_DIRECTORY",
    "LOG_LEVEL",
    "MAX_CACHE_DIR_SIZE_GB",
    "USE_GPU",
    "WORKER_BUNDLE_URL_REWRITE",
    *_SWITCHES,
    *_PROXIES,
    *_NOT_NEEDED,
)


@dataclass
class Worker(Choices):
    """What the worker's variables ask for. The values still hold any proxy's login."""

    gpu: str = ""  # This is the resource that programs use, if any.
    folders: list[Path] = field(default_factory=list)  # These folders of `HOST_DIRECTORY` have data.


def translate(variables: Mapping[str, str], queue: str) -> Worker:
    worker = Worker()
    given = {name: value for name, value in variables.items() if value}
    for name, (state, key, value) in _SWITCHES.items():
        if name in given and _is_on(given, name) is state:
            worker.add(key, value, f"From {name}.")
    for part in (_broker, _host_directory):
        part(worker, given, ("queues", queue))
    _gpu(worker, given)
    _proxies(worker, given)
    if level := given.get("LOG_LEVEL"):
        if level.lower() not in _LOG_LEVELS:
            raise CliError("LOG_LEVEL must be debug, info, warning or error")
        worker.add(("logLevel",), _LOG_LEVELS[level.lower()], "From LOG_LEVEL.")
    if size := given.get("MAX_CACHE_DIR_SIZE_GB"):
        if not re.fullmatch(r"[0-9]+(\.[0-9]*)?|\.[0-9]+", size):
            raise CliError("MAX_CACHE_DIR_SIZE_GB must be a number such as 10 or 0.5")
        worker.add(("cache", "size"), f"{size}G", "From MAX_CACHE_DIR_SIZE_GB.")

    for name in variables:
        if name in _NOT_NEEDED:
            worker.notes.append(f"{name} is not needed, since {_NOT_NEEDED[name]}.")
        elif name not in VARIABLES:
            similar = difflib.get_close_matches(name.upper(), VARIABLES, n=1, cutoff=0.85)
            question = f" Did you mean {similar[0]}?" if similar else ""
            worker.notes.append(f"{name} is not a known setting of the worker, and is left out.{question}")
    return worker


def checked_broker_url(url: str, source: str) -> str:
    """Returns the URL without the spaces around it, or raises an error that does not quote it."""
    url = url.strip()
    if re.search(r"<[^>]*>", url):
        raise CliError(
            f"{source} still has a <placeholder>. Copy the URL from the queue's page in Codabench."
        )
    try:
        parts = urlsplit(url)
        is_whole = parts.hostname and parts.port != 0 and "@" not in parts.path + parts.query + parts.fragment
    except ValueError:
        is_whole = False
    if not is_whole or parts.scheme not in ("pyamqp", "amqp", "amqps") or re.search(r"\s", url):
        raise CliError(
            f"{source} must look like pyamqp://USER:PASSWORD@HOST:PORT/VHOST. "
            "In a password, write # as %23, / as %2F, ? as %3F and a space as %20."
        )
    return url


def _is_on(given: Mapping[str, str], name: str) -> bool:
    """Refuses `no` and `off`, which turn a switch on in some versions of the worker and off in others."""
    text = given.get(name, "false").lower()
    if text not in ("true", "1", "yes", "on", "false", "0"):
        raise CliError(f"{name} must be True or False")
    return text not in ("false", "0")


def _broker(worker: Worker, given: Mapping[str, str], queue: Key) -> None:
    if tls := given.get("BROKER_USE_SSL"):
        worker.add((*queue, "brokerTls"), True, "From BROKER_USE_SSL. The certificate is verified.")
        if tls.lower() in ("false", "0", "no", "off"):
            worker.notes.append(
                f"BROKER_USE_SSL={tls} turns TLS on, as any value does for the stock worker. "
                "For a broker without TLS, remove that line."
            )
    if rule := given.get("WORKER_BUNDLE_URL_REWRITE"):
        if not (urls := re.fullmatch(r"(https?://[^\s|@]+)\s*\|\s*(https?://[^\s|@]+)", rule)):
            raise CliError("WORKER_BUNDLE_URL_REWRITE must look like http://OLD:PORT|http://NEW:PORT")
        for name, url in zip(("prefix", "replacement"), urls.groups(), strict=True):
            worker.add((*queue, "urlRewrite", name), url, "From WORKER_BUNDLE_URL_REWRITE.")


def _host_directory(worker: Worker, given: Mapping[str, str], queue: Key) -> None:
    if "HOST_DIRECTORY" not in given:
        return
    root = Path(os.path.expanduser(given["HOST_DIRECTORY"]))
    for volume in ("data", "reference"):
        if _may_have_files(root / volume):
            worker.folders.append(root / volume)
            reason = f"For HOST_DIRECTORY/{volume}, which programs see as /app/{volume}."
            worker.add((*queue, "volumes", volume, "name"), DATA_CLAIM, reason)
            worker.add((*queue, "volumes", volume, "path"), volume, "")


def _may_have_files(folder: Path) -> bool:
    try:
        return any(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return False
    except PermissionError:
        return True


def _gpu(worker: Worker, given: Mapping[str, str]) -> None:
    resource, _, device = given.get("GPU_DEVICE", "nvidia.com/gpu=all").partition("=")
    if not _is_on(given, "USE_GPU"):
        if "GPU_DEVICE" in given:
            worker.notes.append("GPU_DEVICE has no effect without USE_GPU=True.")
        return
    worker.gpu = resource if re.fullmatch(r"[-a-z0-9.]+/[-\w.]+", resource) else "nvidia.com/gpu"
    if device != "all":
        worker.notes.append(
            "GPU_DEVICE cannot pick a device, since Kubernetes gives a run any free GPU. "
            "To keep a GPU from runs, hide it from the device plugin."
        )


def _proxies(worker: Worker, given: Mapping[str, str]) -> None:
    for name, key in _PROXIES.items():
        if name not in given:
            continue
        if key[0] == "runs" and is_secret(key, given[name]):
            worker.notes.append(
                f"{name} is left out, since every participant's program could read its password. "
                "Give runs.proxy one that needs no login."
            )
            continue
        worker.add(key, given[name], f"From {name}.")
    if any(key[0] == "runs" for key in worker.values):
        worker.notes.append(
            "Programs reach only public addresses. If their proxy has a private one, "
            "list it in networkPolicy.extraEgress."
        )
