"""Uploading the zips that new Submissions name."""

from collections.abc import Iterable

from codabench_operator.admin_api.history import Space
from codabench_operator.bundle.zips import Zip
from codabench_operator.cli import progress, terminal
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.errors import CliError
from codabench_operator.reasons import size_text
from codabench_operator.views import escapes


def upload(archive: ArchiveClient, zips: Iterable[Zip]) -> None:
    """Uploads each zip that the gateway lacks, once."""
    distinct = {each.sha256: each for each in zips}.values()
    sizes = {each: each.path.stat().st_size for each in distinct if not archive.has_stored(each.sha256)}
    _check_room(archive.space(), sum(sizes.values()))
    for each, size in sizes.items():
        with progress.bar(each.label, size) as advance:
            archive.store(each.sha256, each.path, advance)
        terminal.note(f"Uploaded {escapes.one_line(each.label)} ({size_text(size)})")


def _check_room(space: Space, needed: int) -> None:
    room = max(0, min(space.free, space.output_quota - space.output_bytes))
    if needed > room:
        raise CliError(
            f"the upload takes {size_text(needed)}, and the archive has room for {size_text(room)}. "
            "Raise archive.outputQuota and archive.size, or attach large data as a claim."
        )
