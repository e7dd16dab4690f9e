"""The two-step upload of a file: the runner announces it, and sends it only if the gateway wants it."""

from pathlib import Path

from codabench_operator.runner.client import Gateway, Refused
from codabench_operator.runner.download import digest


def offer(gateway: Gateway, route: str, path: Path, *, live: bool = False) -> bool:
    """Returns False if the gateway refuses the file. A `live` file may still be rewritten."""
    target = f"{route}?size={path.stat().st_size}&sha256={digest(path, 'sha256')}"
    if live:
        target += "&live=true"
    try:
        if gateway.call("POST", target)["wanted"]:
            gateway.call("PUT", target, path)
    except Refused:
        return False
    return True
