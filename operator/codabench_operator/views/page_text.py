"""Everything that a scorer's HTML page holds, including what a picture of it does not show."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from html.parser import HTMLParser
from typing import NamedTuple

from bs4.dammit import UnicodeDammit

MAX_PAGE = 32 << 20
LONG_PART = 100_000

# The console draws nothing of what these elements hold.
_UNDRAWN = ("script", "template", "noscript", "iframe", "object", "textarea", "select", "desc", "dialog")
# These attributes shape the picture. Any other holds text or data of its own.
_SHAPING = """
    id class style lang dir width height align valign border cellpadding cellspacing colspan rowspan span
    scope bgcolor text color face size start open min max viewBox preserveAspectRatio x y x1 y1 x2 y2 cx cy r
    rx ry dx dy d points transform opacity fill fill-opacity fill-rule stroke stroke-width stroke-opacity
    stroke-dasharray stroke-linecap stroke-linejoin clip-path mask marker-start marker-mid marker-end offset
    stop-color stop-opacity font-family font-size font-weight text-anchor dominant-baseline gradientUnits
    patternUnits markerWidth markerHeight refX refY orient display mathvariant
"""
SHAPING = frozenset(_SHAPING.split())
_IGNORED = {name.lower() for name in SHAPING} | {"charset", "xmlns", "xmlns:xlink", "version", "type", "rel"}
_HIDING_ATTRIBUTE = re.compile(r"on\w+|data-.*|title|hidden|value|srcdoc")
_HIDING_STYLE = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*(hidden|collapse)|color\s*:\s*transparent|overflow\s*:\s*hidden"
    r"|(opacity|font-size)\s*:\s*0(?![.\d]*[1-9])|(left|top|text-indent)\s*:\s*-\d{3}|(?<![-\w])content\s*:",
    re.I,
)


class Part(NamedTuple):
    """A piece of a page that is not drawn, such as a `script` or a `comment`."""

    kind: str
    text: str


@dataclass
class PageText:
    """The text of a page's elements, and its other parts. `hidden` names what a reader would miss."""

    text: list[str] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    hidden: set[str] = field(default_factory=set)
    attributes: dict[str, dict[str, str]] = field(default_factory=dict)  # of `html` and `body`

    def as_text(self) -> str:
        parts = [f"--- {part.kind} ---\n{part.text}" for part in self.parts]
        return "\n".join(["--- the text of its elements, drawn or not ---", *self.text, *parts, ""])


def decode(page: bytes) -> str:
    return UnicodeDammit(page, is_html=True).unicode_markup or ""


@lru_cache(maxsize=2)  # A review and each of its searches read the same page, which can take seconds.
def read(markup: str) -> PageText:
    """The shorter parts come first, since a long one is usually a library and not the data."""
    reader = _Reader()
    # A browser takes `<![` to begin a comment, whereas Python's parser can raise an error for it.
    reader.feed(markup.replace("<![", "<!-["))
    reader.close()
    reader.page.parts = sorted(dict.fromkeys(reader.page.parts), key=lambda part: len(part.text) > LONG_PART)
    return reader.page


class _Reader(HTMLParser):
    """Fills a `PageText`."""

    def __init__(self) -> None:
        super().__init__()
        self.page = PageText()
        self._open: list[str] = []  # Only the elements that decide what becomes of their text are kept here.

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in attrs}
        if tag in ("html", "body"):
            self.page.attributes[tag] = {name: values[name] for name in values.keys() & SHAPING}
        if tag in (*_UNDRAWN, "style", "title", "svg"):
            self._open.append(tag)
        if tag in ("script", "iframe", "object", "embed"):
            self.page.hidden.add("scripts" if tag == "script" else "frames")
        has_hiding_style = "style" in values and _HIDING_STYLE.search(values["style"])
        if has_hiding_style or (tag == "details" and "open" not in values):
            self.page.hidden.add("hidden elements")
        for name, value in values.items():
            if _HIDING_ATTRIBUTE.fullmatch(name):
                self.page.hidden.add("hidden elements" if name == "hidden" else "data in attributes")
            if name not in _IGNORED and not value.startswith("data:image/"):
                self._add(f"{name} of <{tag}>", value)

    def handle_endtag(self, tag: str) -> None:
        if tag in self._open:
            del self._open[self._open.index(tag) :]

    def handle_data(self, data: str) -> None:
        inside = next((tag for tag in self._open if tag != "svg"), None)
        if not data.strip():
            return
        if inside is None:
            self.page.text.append(data.strip())
        elif inside == "style":
            if _HIDING_STYLE.search(data):
                self.page.hidden.add("hidden elements")
                self._add("style", data)
        else:
            self._add(inside, _unescaped(data) if inside == "script" else data)
            is_page_title = inside == "title" and "svg" not in self._open
            if inside != "script" and not is_page_title:
                self.page.hidden.add("hidden elements")

    def handle_comment(self, data: str) -> None:
        if data.strip():
            self.page.hidden.add("comments")
            self._add("comment", data)

    def _add(self, kind: str, text: str) -> None:
        if text.strip():
            self.page.parts.append(Part(kind, " ".join(text.split())))


def _unescaped(script: str) -> str:
    """Spells out escapes such as `\\u00fc`, so that a name in a script's data can be read and found."""

    def character(match: re.Match[str]) -> str:
        with suppress(UnicodeError):
            return str(json.loads(f'"{match[0]}"').encode().decode())
        return match[0]

    return re.sub(r"(\\u[0-9a-fA-F]{4})+", character, script)
