"""The two-step upload of a file: the runner announces it, and sends it only if the gateway wants it."""

from pathlib import Path

from codabench_operator.runner.client import Gateway, Refused
from codabench_operator.runner.download import digest


def offer(gateway: Gateway, route: str, path: Path, *, live: bool = False) -> bool:
    """Returns False if the gateway refuses the file. A `live` file is offered only once."""
    target = f"{route}?size={path.stat().st_size}&sha256={digest(path, 'sha256')}"
    if live:
        target += "&live=true"
    try:
        # After a failed upload the gateway wants the bytes again, to keep them and try later.
        while gateway.call("POST", target)["wanted"]:
            if gateway.call("PUT", target, path)["taken"] or live:
                break
    except Refused:
        return False
    return True
