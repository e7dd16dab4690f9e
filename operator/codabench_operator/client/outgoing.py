"""Looking into the files that an approval would send: for hidden parts of pages, and for a text."""

import codecs
import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

from codabench_operator.admin_api.preview import Preview
from codabench_operator.api.policy import Output
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.protocol import OUTPUT_FILES
from codabench_operator.safefs.trees import is_page
from codabench_operator.views import page_text
from codabench_operator.views.page_text import MAX_PAGE, PageText

BLOCK = 1 << 18
CONTEXT = 60  # A match is shown with this many characters on each side.
MAX_MATCHES = 200
# Packed files begin like this, and a search cannot see into them.
_PACKED = (b"PK\x03\x04", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PAR1", b"%PDF")


class Match(NamedTuple):
    """The first place in a file that has the text. It has a `path` if the log viewer can show that file."""

    where: str
    excerpt: str
    path: str | None = None


@dataclass
class Found:
    """The matches of a search, and the files that it could not see into."""

    matches: list[Match]
    unsearched: list[str]


@dataclass(frozen=True)
class Outgoing:
    """The files of one run that its preview lists as leaving."""

    archive: ArchiveClient
    run: str
    preview: Preview

    def pages(self) -> dict[str, PageText]:
        """Returns each HTML page that would leave, by itself or inside the scorer's output."""
        found: dict[bytes, tuple[str, PageText]] = {}
        allowance = MAX_PAGE
        for name, size, blocks in self._page_files():
            if size > allowance:
                found[name.encode()] = name, PageText(hidden={"more than can be examined"})
            elif (data := b"".join(blocks)) not in found:
                allowance -= size
                found[data] = name, page_text.read(page_text.decode(data))
        return dict(found.values())

    def search(self, text: str) -> Found:
        """Ignores case, and also finds the text as JSON escapes it."""
        preview = self.preview
        spellings = (text, text.lower(), text.upper(), text.title())
        wanted = {text.lower(), *(json.dumps(spelling)[1:-1].lower() for spelling in spellings)}
        found = Found([], [])
        texts = {
            "scores": json.dumps(preview.scores),
            "status text": preview.status_text,
            "footer": preview.footer,
        }
        texts |= {f"{name}, as text": page.as_text() for name, page in self.pages().items()}
        for where, content in texts.items():
            if excerpt := _first_match([content], wanted):
                found.matches.append(Match(where, excerpt))
        for item in preview.leaves:
            if item.path.endswith(".zip"):
                self._search_zip(item.name, item.path, item.bytes, wanted, found)
            elif excerpt := _first_match(_decoded(self.archive.read(self.run, item.path)), wanted):
                found.matches.append(Match(item.name, excerpt, item.path))
        return found

    def _search_zip(self, name: str, path: str, size: int, wanted: set[str], found: Found) -> None:
        try:
            with ZipFile(self.archive.open(self.run, path, size)) as archive:
                for entry in archive.infolist():
                    where = f"{name}: {entry.filename}"
                    with archive.open(entry) as file:
                        if file.peek(8).startswith(_PACKED):  # type: ignore[attr-defined]
                            found.unsearched.append(where)
                        content = _decoded(iter(partial(file.read, BLOCK), b""))
                        excerpt = _first_match([entry.filename], wanted) or _first_match(content, wanted)
                    if excerpt:
                        found.matches.append(Match(where, excerpt))
                    if len(found.matches) >= MAX_MATCHES:
                        found.unsearched.append(f"the rest of {name}")
                        return
        except (BadZipFile, zlib.error):
            found.unsearched.append(name)

    def _page_files(self) -> Iterator[tuple[str, int, Iterable[bytes]]]:
        for item in self.preview.leaves:
            if item.output is Output.DETAILED_RESULTS:
                yield OUTPUT_FILES["detailedResults"], item.bytes, self.archive.read(self.run, item.path)
            if item.output is Output.SCORING_OUTPUT:
                with ZipFile(self.archive.open(self.run, item.path, item.bytes)) as archive:
                    for entry in archive.infolist():
                        if is_page(entry.filename) and entry.file_size:
                            yield (
                                f"{item.name}: {entry.filename}",
                                entry.file_size,
                                map(archive.read, [entry]),
                            )


def hidden_kinds(pages: dict[str, PageText]) -> str:
    """Returns a phrase such as `comments and scripts`, which is empty if the pages hide nothing."""
    return " and ".join(sorted({kind for page in pages.values() for kind in page.hidden}))


def _decoded(blocks: Iterable[bytes]) -> Iterator[str]:
    return codecs.iterdecode(blocks, "utf-8", "replace")


def _first_match(chunks: Iterable[str], wanted: set[str]) -> str:
    held = ""
    keep = max(map(len, wanted)) + CONTEXT
    for chunk in chunks:
        held = held[-keep:] + chunk
        lowered = held.lower()
        for text in wanted:
            if (index := lowered.find(text)) >= 0:
                return " ".join(held[max(index - CONTEXT, 0) : index + len(text) + CONTEXT].split())
    return ""
