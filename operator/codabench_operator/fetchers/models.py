"""Downloads an entry's models into a cache from which they load by name. It runs in the operator's image."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

REFUSED, NO_ANSWER = 65, 75
HERE = Path(__file__).resolve().parent
PARALLEL_FILES = 4

# The library reads these as it is imported. Xet's own servers could not be reached through the gateway.
os.environ.update(HF_HUB_DISABLE_XET="1", HF_HUB_DISABLE_PROGRESS_BARS="1", HF_HUB_DISABLE_TELEMETRY="1")
os.environ.update(HF_HUB_ETAG_TIMEOUT="120", HF_HUB_DOWNLOAD_TIMEOUT="120")

from huggingface_hub import HfApi  # noqa: E402
from huggingface_hub.errors import HfHubHTTPError  # noqa: E402


def fetch(api: HfApi, cache: Path, name: str, revision: str, commit: str | None) -> str:
    """Returns the commit. The snapshot has plain files where a cache has links, which a zip would repeat."""
    info = api.model_info(name, revision=commit or revision)
    assert info.sha
    repository = cache / "--".join(["models", *name.split("/")])
    snapshot, files = repository / "snapshots" / info.sha, [it.rfilename for it in info.siblings or ()]
    print(f"Fetching {len(files)} files of {name}@{revision}, at the commit {info.sha}.")
    snapshot.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(PARALLEL_FILES) as pool:
        list(
            pool.map(
                lambda file: api.hf_hub_download(name, file, revision=info.sha, local_dir=snapshot), files
            )
        )
    shutil.rmtree(snapshot / ".cache", ignore_errors=True)
    # Code that names no revision gets the first one that the entry lists, unless it lists `main` too.
    for reference in ("main", revision):
        path = repository / "refs" / reference
        if reference == revision or not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(info.sha)
    return info.sha


def main(target: Path) -> int:
    request = json.loads((HERE / "request.json").read_text())
    api = HfApi(endpoint=os.environ.get("MODELS_URL"), token=False)
    pinned = iter(request["pins"])
    pins = []
    for line in request["lines"]:
        name, _, revision = line.partition("@")
        try:
            commit = fetch(api, target / "hub", name, revision, next(pinned, "").partition("@")[2] or None)
        except Exception as error:
            return explain(line, error)
        pins.append(f"{name}@{commit}\n")
    (HERE / "pins.txt").write_text("".join(pins))
    return 0


def explain(line: str, error: Exception) -> int:
    answer = next((it for it in (error, error.__cause__) if isinstance(it, HfHubHTTPError)), None)
    if answer and answer.response.status_code in (401, 403, 404):
        print(f"The hub has no model {line}, or does not let this site read it.", file=sys.stderr)
        return REFUSED
    # The error's text may hold a signed URL.
    why = f"HTTP {answer.response.status_code}" if answer else type(error).__name__
    print(f"The download of {line} failed ({why}).", file=sys.stderr)
    return NO_ANSWER


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
