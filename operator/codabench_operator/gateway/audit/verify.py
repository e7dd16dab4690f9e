"""Checks that the audit log's chains are whole, and that the runs' receipts agree with them."""

import json
from collections import Counter
from pathlib import Path

from codabench_operator.api.audit import Head, Verification
from codabench_operator.api.base import Json
from codabench_operator.gateway.archive import read_removal
from codabench_operator.gateway.audit.chain import START, AuditLog, days, digest, lines
from codabench_operator.protocol import RECEIPT

MAX_PROBLEMS = 100
_NOT_IN_RECEIPTS = ("text", "scores")


def verify(audit: AuditLog, head: Head, noted_head: str = "") -> Verification:
    """Reads everything up to `head`, which is where the gateway knows its chain to end."""
    check = _Check(audit, head, noted_head)
    for chain in audit.chains():
        check.read_chain(chain)
    check.check_ends()
    check.check_receipts()
    problems = check.result.problems
    if len(problems) > MAX_PROBLEMS:
        problems[MAX_PROBLEMS:] = [f"There are {len(problems) - MAX_PROBLEMS} more."]
    return check.result


class _Check:
    """The state of one verification."""

    def __init__(self, audit: AuditLog, head: Head, noted_head: str) -> None:
        self.result = Verification(head=head)
        self._audit, self._noted_head = audit, noted_head
        self._has_noted_head = noted_head in ("", START.sha256)
        self._first: dict[str, int] = {}
        self._last: dict[str, Head] = {}
        self._pruned: Counter[str] = Counter()
        self._restored: dict[str, str] = {}
        self._sendings: Counter[str] = Counter()  # This is the sum of the fingerprints of each run's.

    def read_chain(self, chain: Path) -> None:
        name, last = chain.name, None
        for file in days(chain):
            for row, line in enumerate(lines(file), 1):
                if name == self._audit.chain and (last or START) == self.result.head:
                    return  # The rest was written after this check began.
                where, record = f"Line {row} of {file.relative_to(self._audit.root)}", _object(line)
                number = record.get("number")
                if not isinstance(number, int):
                    self.result.problems.append(f"{where} is not a record.")
                    continue
                if last and number != last.number + 1:
                    self.result.problems.append(
                        f"{where} is record {number}, but follows record {last.number}. "
                        "Records were removed or moved."
                    )
                elif last and record.get("previous") != last.sha256:
                    self.result.problems.append(f"{where} does not fit the line before it. One was edited.")
                self._last[name] = last = Head(number=number, sha256=digest(line))
                self._first.setdefault(name, number)
                self._has_noted_head |= self._noted_head in (last.sha256, record.get("previous"))
                try:
                    self._note(name, record)
                except (TypeError, KeyError, AttributeError):
                    self.result.problems.append(f"{where} is not a record.")

    def _note(self, chain: str, record: Json) -> None:
        self.result.records += 1
        self._pruned |= Counter(record.get("pruned", {}))
        self._restored |= record.get("heads", {})
        if sending := record.get("sending"):
            entry = {key: value for key, value in sending.items() if key not in _NOT_IN_RECEIPTS}
            self._sendings[record["run"]] += _fingerprint(entry | {"record": f"{chain}:{record['number']}"})

    def check_ends(self) -> None:
        problems = self.result.problems
        for chain, first in self._first.items():
            if first > self._pruned[chain] + 1:
                problems.append(f"The chain {chain} starts at record {first}. Earlier ones were removed.")
        if self._last.get(self._audit.chain, START) != self.result.head:
            problems.append(
                f"The log does not end with the gateway's last record, {self.result.head.number}. Its end "
                "was edited or removed, or the volume is full."
            )
        for chain, head in self._restored.items():
            has_expired = chain not in self._last and self._pruned[chain]
            if self._last.get(chain, START).sha256 != head and not has_expired:
                problems.append(f"The chain {chain} no longer ends as it did when it was restored.")
        if not self._has_noted_head:
            expired = " It may also be older than the receipts' retention." if self._pruned else ""
            problems.append(
                f"No record has the head {self._noted_head}. The log was rewritten or cut short, or that "
                f"head is from another site.{expired}"
            )

    def check_receipts(self) -> None:
        for folder in self._audit.root.glob("submissions/*/*"):
            run, total = str(folder.relative_to(self._audit.root)), 0
            for entry in map(_object, lines(folder / RECEIPT)):
                chain, _, number = str(entry.get("record", "")).partition(":")
                if not number.isdecimal():
                    self.result.unchained += 1
                elif self._is_in_scope(chain, int(number)):
                    total += _fingerprint(entry)
            if total != self._sendings[run] and not read_removal(folder).receipt:
                self.result.problems.append(f"The receipt of {run} differs from the audit log.")

    def _is_in_scope(self, chain: str, number: int) -> bool:
        is_new = chain == self._audit.chain and self.result.head.number < number <= self._audit.head.number
        has_expired = number <= self._pruned[chain] and number < self._first.get(chain, number + 1)
        return not (is_new or has_expired)


def _object(line: bytes) -> Json:
    try:
        found = json.loads(line)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}


def _fingerprint(entry: Json) -> int:
    return int(digest(json.dumps(entry, sort_keys=True).encode()), 16)
