"""What a release has stored opens, whole, in every later one, as an archive and as a backup."""

import io
import json
import shutil
import tarfile
from pathlib import Path

import pytest

from codabench_operator.admin_api.audit import Scope, Sending, Trust
from codabench_operator.admin_api.history import UsageQuery
from codabench_operator.config.sections import ArchiveSettings
from codabench_operator.gateway.archive.files import read_submission, run_folders
from codabench_operator.gateway.archive.volume import Archive
from codabench_operator.gateway.audit import rows
from codabench_operator.gateway.audit.verify import verify
from codabench_operator.gateway.index import run_queries
from codabench_operator.gateway.upkeep import backup
from codabench_operator.gateway.upkeep.migration import migrate_archive
from codabench_operator.gateway.upkeep.restore import restore
from tests.support.gateway import START, close_context, open_context
from tests.support.released import LATEST

WITHOUT_A_CHAIN = Path(__file__).parent / "format-1"


def holds(read, stored):
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


@pytest.fixture(params=["without a chain", "with a chain"])
def sample(request, tmp_path):
    """An archive of format 1, and the heads that were noted of it."""
    folder = tmp_path / "sample"
    if request.param == "without a chain":
        return shutil.copytree(WITHOUT_A_CHAIN, folder), []
    with tarfile.open(LATEST.folder / "site/backup.tar.gz") as tar:
        tar.extractall(folder, filter="data")
    return folder, [LATEST.read("site/backup.json")["head"]["sha256"]]


async def upgraded(stored, site):
    shutil.copytree(stored, site / "archive")
    for own in stored.glob("audit/*"):
        (site / "archive/audit/CURRENT").write_text(own.name)
    context = open_context(site)
    await migrate_archive(context.archive, context.journal)
    return context


async def restored(stored, site):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as tar:
        for path in sorted(filter(Path.is_file, stored.rglob("*"))):
            tar.add(path, path.relative_to(stored))
    context = open_context(site)
    for _ in range(2):
        await restore(context, io.BytesIO(content.getvalue()), backup.Site(), "host-1")
    return context


@pytest.mark.parametrize("way", [upgraded, restored])
async def test_an_archive_of_format_1_opens_whole(sample, way, tmp_path):
    (stored, heads), sendings = sample, 0
    context = await way(stored, tmp_path / "site")
    root, journal = context.archive.root, context.journal

    for folder in run_folders(stored):
        run = str(folder.relative_to(stored))
        record = json.loads((folder / "submission.json").read_text())
        assert holds(read_submission(folder).dump(), record)
        assert holds(read_submission(root / run).spec.dump(), record["spec"])
        for file in folder.glob("*/*"):
            assert (root / run / file.relative_to(folder)).read_bytes() == file.read_bytes()
        receipt = folder / "receipt.jsonl"
        lines = receipt.read_text().splitlines() if receipt.exists() else []
        expected = [Sending.model_validate_json(line).entry().model_dump_json() for line in lines]
        assert sorted(entry.model_dump_json() for entry in await journal.entries(run)) == sorted(expected)
        sendings += len(lines)

    assert sum(total.count for total in await journal.ask(rows.totals, Scope())) == sendings > 0
    found = verify(root, journal.chain.name, journal.chain.head, Trust(heads=heads))
    assert found.problems == []
    assert found.unchained == (0 if heads else sendings)
    usage = await context.index.ask(run_queries.usage, UsageQuery())
    assert sum(it.runs for it in usage) == len(run_folders(stored))
    assert (root / "FORMAT").read_text() == "2\n"
    assert not list(root.rglob("receipt.jsonl"))
    close_context(context)


async def test_a_migration_takes_in_what_was_under_way_and_can_be_repeated(tmp_path):
    stored = shutil.copytree(WITHOUT_A_CHAIN, tmp_path / "sample")
    (folder,) = run_folders(stored)
    under_way = Sending(output="log", outcome="Failed", time=START)
    (folder / ".sending-a-b").write_text(under_way.model_dump_json(by_alias=True))
    context = await upgraded(stored, tmp_path / "site")
    head = context.journal.chain.head
    close_context(context)

    shutil.copytree(stored, tmp_path / "site/archive", dirs_exist_ok=True)
    context = open_context(tmp_path / "site")
    await migrate_archive(context.archive, context.journal)

    assert context.journal.chain.head == head
    assert under_way.entry() in await context.journal.entries(str(folder.relative_to(stored)))
    close_context(context)


def test_a_later_format_is_refused_untouched(tmp_path):
    (tmp_path / "FORMAT").write_text("99\n")
    with pytest.raises(SystemExit, match="format '99'"):
        Archive(tmp_path, ArchiveSettings())
    assert [path.name for path in tmp_path.iterdir()] == ["FORMAT"]
