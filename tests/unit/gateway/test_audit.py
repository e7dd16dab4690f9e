"""Which changes to the audit log its verification finds, with and without a noted head."""

import random
import shutil
from datetime import timedelta

import pytest

from codabench_operator.admin_api.audit import Record, Sending, Trust
from codabench_operator.api.base import now
from codabench_operator.gateway.audit import chain
from codabench_operator.gateway.audit.verify import verify
from codabench_operator.gateway.upkeep import retention
from tests.support.gateway import START, finished_run

RUN = finished_run("one")


def sending(time=START):
    return Record.of_sending(RUN, Sending(output="log", outcome="Sent", host="store", time=time), time)


def checked(context, *heads, **trust):
    own = context.journal.chain
    return verify(context.archive.root, own.name, own.head, Trust(heads=heads, **trust))


def problems(context, *heads, **trust):
    return " ".join(checked(context, *heads, **trust).problems)


def rewrite(file, change):
    lines = file.read_text().splitlines(keepends=True)
    change(lines)
    file.write_text("".join(lines))


@pytest.fixture
async def context(start):
    context = start()
    await context.journal.append(*(sending() for _ in range(5)))
    return context


def the_file(context):
    (file,) = context.archive.root.glob("audit/*/*.jsonl")
    return file


TAMPERING = {
    "an edit": (lambda lines: lines.__setitem__(2, lines[2].replace("store", "other")), "Line 4 of"),
    "a removal": (lambda lines: lines.pop(2), "record 4, but follows record 2"),
    "a removal of the first": (lambda lines: lines.pop(0), "starts at record 2"),
    "a swap": (lambda lines: lines.insert(1, lines.pop(3)), "removed or moved"),
    "a line of nonsense": (lambda lines: lines.insert(1, "[]\n"), "is not a record"),
}


@pytest.mark.parametrize("case", TAMPERING)
async def test_careless_tampering_is_found_without_a_head(start, context, case):
    change, words = TAMPERING[case]
    assert problems(context) == ""
    rewrite(the_file(context), change)
    assert words in problems(start())


async def test_after_a_restart_only_a_noted_head_shows_that_the_end_was_cut_off(start, context):
    head = context.journal.chain.head.sha256
    rewrite(the_file(context), lambda lines: lines.pop())
    assert "does not end with the gateway's last record" in problems(context)
    context = start()
    assert problems(context) == ""
    assert "No record has the head" in problems(context, head)


async def test_a_line_that_a_power_failure_cut_short_leaves_the_log_intact(start, context):
    rewrite(the_file(context), lambda lines: lines.append('{"number":6,"prev'))
    context = start()
    await context.journal.append(sending())
    assert problems(context) == ""
    assert context.journal.chain.head.number == 6


class Forger:
    """Has the archive's volume to itself, and leaves every chain that it touches valid."""

    def __init__(self, root, generator):
        self.folder, self.generator = root / "audit", generator
        self.own = (self.folder / "CURRENT").read_text().strip()

    def read(self, name):
        return [chain.parse(line) for file in chain.days(self.folder / name) for line in chain.lines(file)]

    def write(self, name, records, number=1, previous=chain.START.sha256):
        """Returns the new head."""
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir()
        with (self.folder / name / "2020-01-01.jsonl").open("wb") as file:
            for record in records:
                record.number, record.previous = number, previous
                file.write(line := record.model_dump_json(by_alias=True, exclude_none=True).encode() + b"\n")
                number, previous = number + 1, chain.digest(line)
        return previous

    def append(self, record):
        records = self.read(self.own)
        self.write(self.own, [*records, record], records[0].number, records[0].previous)

    def victim(self, covered):
        """Returns a chain, its records, and the place of one that the head covers."""
        name = self.generator.choice(sorted(covered))
        return name, self.read(name), self.generator.randrange(covered[name])

    def mend_restore(self, name, head):
        records = self.read(self.own)
        for record in records:
            if name in (record.heads or ()):
                record.heads[name] = head
        self.write(self.own, records)

    def edit(self, covered):
        name, records, place = self.victim(covered)
        records[place].comment = "edited"
        self.mend_restore(name, self.write(name, records))

    def remove(self, covered):
        name, records, place = self.victim(covered)
        del records[place]
        self.mend_restore(name, self.write(name, records))

    def insert(self, covered):
        name, records, place = self.victim(covered)
        records.insert(place, sending())
        self.mend_restore(name, self.write(name, records))

    def prune(self, covered):
        name, _, place = self.victim(covered)
        self.append(
            Record(type="pruning", time=self.generator.choice([START, now()]), pruned={name: place + 1})
        )
        if kept := self.read(name)[place + 1 :]:
            self.write(name, kept, kept[0].number, kept[0].previous)
        else:
            shutil.rmtree(self.folder / name)

    def backdate(self, _covered):
        self.append(Record(type="review", time=START, run=RUN.archive_path, approval="Approved"))

    def invent_a_chain(self, _covered):
        self.write("invented", [sending()])

    def invent_a_restore(self, _covered):
        self.append(
            Record(type="restore", time=now(), heads={"invented": self.write("invented", [sending()])})
        )

    def invent_a_lost_volume(self, _covered):
        head = chain.digest(chain.last_line(chain.days(self.folder / self.own)))
        self.write("invented", [sending(), Record(type="restore", time=now(), heads={self.own: head})])
        (self.folder / "CURRENT").write_text("invented")

    def leave_alone(self, _covered):
        self.append(sending(now()))


FORGERIES = [
    Forger.edit,
    Forger.remove,
    Forger.insert,
    Forger.prune,
    Forger.backdate,
    Forger.invent_a_chain,
    Forger.invent_a_restore,
    Forger.invent_a_lost_volume,
]


@pytest.mark.parametrize("forgery", [*FORGERIES, Forger.leave_alone], ids=lambda it: it.__name__)
async def test_no_forgery_up_to_a_noted_head_passes(start, tmp_path, forgery):
    for seed in range(15):
        generator = random.Random(seed)
        context = start(folder=tmp_path / str(seed))
        journal, forger = context.journal, Forger(context.archive.root, generator)
        history, covered = [sending(now()) for _ in range(generator.randint(1, 6))], {}
        if generator.random() < 0.5:
            covered["restored"] = generator.randint(1, 4)
            head = forger.write("restored", [sending() for _ in range(covered["restored"])])
            restore = Record(type="restore", time=now(), heads={"restored": head})
            history.insert(generator.randint(0, len(history)), restore)
        await journal.append(*history)
        noted, covered[forger.own] = journal.chain.head.sha256, len(history)
        await journal.append(*(sending(now()) for _ in range(generator.randint(0, 3))))
        assert problems(context, noted) == ""

        forgery(forger, covered)

        found = problems(start(folder=tmp_path / str(seed)), noted)
        assert bool(found) is (forgery in FORGERIES), f"seed {seed}: {found}"
        assert "does not fit the line before it" not in found


async def prune_later(start, monkeypatch, days, **retentions):
    later = now() + timedelta(days=days)
    for module in (chain, retention):
        monkeypatch.setattr(module, "now", lambda: later)
    await retention.prune(context := start({"archive": retentions}))
    return context


async def test_the_audit_log_expires_only_by_its_own_setting(start, context, monkeypatch):
    context = await prune_later(start, monkeypatch, 10, retentionDays=5)
    assert checked(context).records == 5


async def test_a_pruning_is_shown_and_needs_the_callers_leave_only_if_it_followed_the_head(
    start, context, monkeypatch
):
    context = await prune_later(start, monkeypatch, 4, receiptRetentionDays=5)
    await context.journal.append(sending(now() + timedelta(days=4)))
    before = context.journal.chain.head.sha256

    context = await prune_later(start, monkeypatch, 7, receiptRetentionDays=5)

    assert checked(context).pruned == {context.journal.chain.name: 5}
    assert problems(context) == ""
    assert problems(context, context.journal.chain.head.sha256) == ""
    assert "Records 1 to 5" in problems(context, before)
    assert problems(context, before, allow_pruned=True) == ""

    context = await prune_later(start, monkeypatch, 30, receiptRetentionDays=5)
    assert problems(context) == ""
    assert "No record has the head" in problems(context, before, allow_pruned=True)
