"""The `data ls` and `data rm` commands."""

from codabench_operator.api.base import Json
from codabench_operator.api.sources import Claim
from codabench_operator.cli import terminal
from codabench_operator.cli.data import claims
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.cli.site.actions import release_settings
from codabench_operator.config.settings import Settings
from codabench_operator.reasons import size_text


def list_claims(kubectl: Kubectl, output: terminal.Format | None) -> None:
    settings = release_settings(kubectl, "")
    found = [
        _summary(it, settings) for it in kubectl.items("pvc") if not claims.is_the_operators(it, settings)
    ]
    if output:
        terminal.dump(found, output)
    elif not found:
        terminal.note(f"Namespace {kubectl.namespace()} has no claim with data. `data put` makes one.")
    else:
        rows = [
            [it["claim"], it["size"], ",".join(it["datasets"]), ",".join(it["unfinished"])] for it in found
        ]
        titles = ["CLAIM", "SIZE", "DATASETS", "UNFINISHED"]
        terminal.say(terminal.table([titles, *([cell or "-" for cell in row] for row in rows)]))


def _summary(claim: Json, settings: Settings) -> Json:
    name = claim["metadata"]["name"]
    return {
        "claim": name,
        "size": claim["spec"]["resources"]["requests"]["storage"],
        "datasets": _datasets_in(Claim(name=name), settings),
        "unfinished": [folder.text for folder in claims.history(claim).unfinished],
    }


def _datasets_in(folder: Claim, settings: Settings) -> list[str]:
    return [name for name, it in settings.datasets.items() if any(map(folder.overlaps, it.parts().values()))]


def list_files(kubectl: Kubectl, target: Claim, output: terminal.Format | None) -> None:
    settings = release_settings(kubectl, "")
    claim, sizes = claims.require(kubectl, settings, target.name), {}
    if claim["spec"].get("volumeName"):  # A pod would choose the node of a claim that has none yet.
        with claims.exchange(
            kubectl, settings, claim, {"path": target.path, "changes": False}, []
        ) as compared:
            sizes = compared.extra
    if target.path and not sizes:
        raise CliError(f"there is no {target.text}")
    if output:
        terminal.dump([{"path": path, "bytes": size} for path, size in sizes.items()], output)
    elif sizes:
        terminal.say(
            terminal.table([["SIZE", "PATH"], *([size_text(size), path] for path, size in sizes.items())])
        )
    files = sum(not path.endswith("/") for path in sizes)
    terminal.note(f"{target.text} has {files:,} files ({size_text(sum(sizes.values()))}).")
    if folder := claims.history(claim).unfinished_in(target):
        terminal.note(f"A change to {folder.text} is under way or was interrupted, so its runs wait.")


def remove(kubectl: Kubectl, target: Claim, *, yes: bool, output: terminal.Format | None) -> None:
    settings = release_settings(kubectl, "")
    claim = claims.require(kubectl, settings, target.name)
    with claims.exchange(kubectl, settings, claim, {"path": target.path, "changes": True}, []) as compared:
        paths = list(compared.extra)
        if not paths and not any(map(target.contains, claims.history(claim).unfinished)):
            raise CliError(f"there is nothing at {target.text}")
        if datasets := _datasets_in(target, settings):
            terminal.note(f"This changes the datasets: {', '.join(datasets)}.")
        if paths and not yes:
            claims.confirm_deletion(target.name, paths)
        claims.change(kubectl, target, compared, delete=True)
    if output:
        terminal.dump({"claim": target.name, "path": target.path, "deleted": paths}, output)
    else:
        size = size_text(sum(compared.extra.values()))
        terminal.say(f"Deleted {len(paths):,} from the claim {target.name} ({size}).")
