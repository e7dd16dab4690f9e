"""Checks that the audit log's chains are whole, and that all is as it was when a head was noted."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from codabench_operator.admin_api.audit import Head, Record, Trust, Verification
from codabench_operator.gateway.audit.chain import START, chains, days, digest, lines, parse

MAX_PROBLEMS = 100
CLOCK_STEP = timedelta(hours=1)  # A gateway's clock may be set back by this much between two records.


@dataclass
class _Chain:
    """What a verification has read of one chain."""

    name: str
    first: int = 0
    last: Head | None = None
    covered: int = 0  # A noted head vouches for the records up to this number.
    latest_time: datetime | None = None
    noted_time: datetime | None = None  # The head was noted at this time or later.
    earliest_uncovered: Record | None = None
    upkeep: list[Record] = field(default_factory=list)  # Prunings and restores count as upkeep.

    @property
    def covered_upkeep(self) -> list[Record]:
        return [record for record in self.upkeep if (record.number or 0) <= self.covered]

    def add(self, record: Record, head: Head) -> None:
        self.first, self.last = self.first or head.number, head
        time = record.time.astimezone()
        self.latest_time = max(time, self.latest_time or time)
        earliest = self.earliest_uncovered
        if record.pruned or record.heads:
            self.upkeep.append(record)
        elif record.is_listed and not (record.sending and record.imported):
            self.earliest_uncovered = earliest if earliest and earliest.time.astimezone() <= time else record

    def cover_all_so_far(self) -> None:
        self.covered = self.last.number if self.last else 0
        self.earliest_uncovered = None


def verify(root: Path, own_chain: str, head: Head, trust: Trust) -> Verification:
    """Reads everything up to `head`, which is where the gateway knows its own chain to end."""
    check = _Check(root, own_chain, head, trust)
    for folder in chains(root):
        check.read(folder)
    check.check_origins()
    check.check_ends()
    if trust.heads:
        check.check_noted_heads()
    problems = check.result.problems
    if len(problems) > MAX_PROBLEMS:
        problems[MAX_PROBLEMS:] = [f"There are {len(problems) - MAX_PROBLEMS} more."]
    return check.result


def _pruned(records: Iterable[Record]) -> Counter[str]:
    """Returns the number up to which these records declare each chain pruned."""
    found = Counter[str]()
    for record in records:
        found |= Counter(record.pruned or {})
    return found


class _Check:
    """The state of one verification."""

    def __init__(self, root: Path, own_chain: str, head: Head, trust: Trust) -> None:
        self.result = Verification(head=head)
        self._root, self._own, self._trust = root, own_chain, trust
        self._chains = {own_chain: _Chain(own_chain)}
        self._unseen_heads = set(trust.heads) - {START.sha256}
        self._report = self.result.problems.append

    def read(self, folder: Path) -> None:
        chain = self._chains.setdefault(folder.name, _Chain(folder.name))
        for file in days(folder):
            for row, line in enumerate(lines(file), 1):
                if chain.name == self._own and (chain.last or START) == self.result.head:
                    return  # The rest was written after this check began.
                self._read_line(chain, line, f"Line {row} of {file.relative_to(self._root)}")

    def _read_line(self, chain: _Chain, line: bytes, where: str) -> None:
        record, last = parse(line), chain.last
        if not record or not record.number or record.number < 0:
            return self._report(f"{where} is not a record.")
        if last and record.number != last.number + 1:
            self._report(
                f"{where} is record {record.number}, but follows record {last.number}. "
                "Records were removed or moved."
            )
        elif last and record.previous != last.sha256:
            self._report(f"{where} does not fit the line before it. One was edited.")
        head = Head(number=record.number, sha256=digest(line))
        chain.add(record, head)
        self.result.records += 1
        self.result.unchained += bool(record.imported)
        if head.sha256 in self._unseen_heads:
            self._unseen_heads.remove(head.sha256)
            chain.cover_all_so_far()
            chain.noted_time = chain.latest_time
        return None

    def check_origins(self) -> None:
        """Sets aside each chain that is neither the gateway's own nor named by a restore that leads to it."""
        known = {}
        waiting = [self._own]
        while waiting:
            if (name := waiting.pop()) not in known:
                known[name] = chain = self._chains.pop(name, _Chain(name))
                waiting += [restored for record in chain.upkeep for restored in record.heads or ()]
        for stray in self._chains.values():
            if stray.last:
                self._report(f"The chain {stray.name} is not the gateway's own, and no restore brought it.")
        self._chains = known

    def check_ends(self) -> None:
        upkeep = [record for chain in self._chains.values() for record in chain.upkeep]
        pruned = _pruned(upkeep)
        for name, chain in self._chains.items():
            if chain.first > pruned[name] + 1:
                self._report(f"The chain {name} starts at record {chain.first}. Earlier ones were removed.")
            elif gone := chain.first - 1 if chain.last else pruned[name]:
                self.result.pruned[name] = gone
        if (self._chains[self._own].last or START) != self.result.head:
            self._report(
                f"The log does not end with the gateway's last record, {self.result.head.number}. Its end "
                "was edited or removed."
            )
        for name, sha256 in (pair for record in upkeep for pair in (record.heads or {}).items()):
            last = self._chains[name].last
            if not (last.sha256 == sha256 if last else pruned[name]):
                self._report(f"The chain {name} no longer ends as it did when it was restored.")

    def check_noted_heads(self) -> None:
        for head in sorted(self._unseen_heads):
            expired = " It may also have been pruned." if self.result.pruned else ""
            self._report(
                f"No record has the head {head}. The log was rewritten or cut short, or that head is from "
                f"another site.{expired}"
            )
        covered = self._covered_chains()
        pruned_before = _pruned(record for chain in covered.values() for record in chain.covered_upkeep)
        for name, gone in self.result.pruned.items():
            if name in covered and gone > pruned_before[name] and not self._trust.allow_pruned:
                self._report(
                    f"Records {pruned_before[name] + 1} to {gone} of the chain {name} were pruned after the "
                    "head was noted. If archive.receiptRetentionDays explains that, add --allow-pruned."
                )
        if noted := max(filter(None, (chain.noted_time for chain in covered.values())), default=None):
            self._check_backdating(noted)

    def _covered_chains(self) -> dict[str, _Chain]:
        """Returns the chains that have a noted head, and those that were restored before one."""
        covered = {name: chain for name, chain in self._chains.items() if chain.covered}
        waiting = list(covered.values())
        restored = set[str]()
        while waiting:
            names = {name for record in waiting.pop().covered_upkeep for name in record.heads or ()}
            for name in names - restored:
                covered[name] = self._chains[name]
                covered[name].cover_all_so_far()
                waiting.append(covered[name])
            restored |= names
        return covered

    def _check_backdating(self, noted: datetime) -> None:
        for name, chain in self._chains.items():
            record, slack = chain.earliest_uncovered, CLOCK_STEP if chain.covered else timedelta()
            if record and record.time.astimezone() < noted - slack:
                self._report(
                    f"Record {record.number} of the chain {name} is dated before the head, which does not "
                    "cover it. If a restore joined two sites' logs, give a --head of each."
                )
