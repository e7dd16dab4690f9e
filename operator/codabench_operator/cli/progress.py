"""A progress bar for uploads and downloads, drawn only if stderr is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from codabench_operator.views import escapes


@contextmanager
def bar(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number of bytes done."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.DownloadColumn(binary_units=True),
        bars.TransferSpeedColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task(escapes.one_line(label)[-24:], total=total)
        yield lambda done: display.update(task, completed=done)
