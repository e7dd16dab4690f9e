"""Writes every file that is derived from the source. With `--check`, only says which are out of date."""

import sys
from collections.abc import Iterator
from pathlib import Path

from generators import chart, commands, crd, metrics, reasons, reference

ROOT = Path(__file__).resolve().parent.parent
CHART = "helm/codabench-operator"


def files() -> Iterator[tuple[str, str]]:
    """In order: the last one is rendered from those before it."""
    yield "manifests/crd.yaml", crd.document()
    yield f"{CHART}/files/crd.yaml", crd.document()
    yield f"{CHART}/values.yaml", chart.values()
    yield f"{CHART}/values.schema.json", chart.schema()
    yield "docs/reference/api.md", reference.api()
    yield "docs/reference/values.md", reference.values()
    yield "docs/reference/cli.md", commands.reference()
    yield "docs/reference/reasons.md", reasons.reference()
    yield "docs/reference/metrics.md", metrics.reference()
    yield "manifests/install.yaml", chart.rendered(ROOT / CHART)


def main() -> None:
    stale = []
    for name, text in files():
        path = ROOT / name
        if not path.exists() or path.read_text() != text:
            stale.append(name)
            if "--check" not in sys.argv:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
    if stale and "--check" in sys.argv:
        sys.exit(f"Out of date, run `make generate`: {', '.join(stale)}")


if __name__ == "__main__":
    main()
