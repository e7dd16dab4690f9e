"""Makes a scorer's HTML page safe to look at: it can run nothing, and reach no address.

A sandbox and a Content-Security-Policy stop scripts, forms and loads. They do not stop a link that is opened
in a new tab, or the connections that a browser opens in advance, so the markup loses every address too.
Images become part of the page, which then needs no request at all.
"""

import base64
import html
import io
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import unquote, unquote_to_bytes
from xml.etree import ElementTree

import nh3

from codabench_operator.views import page_text

POLICY = (
    "sandbox; default-src 'none'; img-src data:; font-src data:; style-src 'unsafe-inline'; "
    "form-action 'none'; base-uri 'none'; frame-ancestors 'self'"
)
MAX_IMAGE_BYTES = 64 << 20  # A page's images share the allowance, and count once for each use.
MAX_GALLERY = 100

SVG = "image/svg+xml"
IMAGE_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".bmp": "image/bmp",
    ".svg": SVG,
}

_MORE_TAGS = """
    style section main font big tfoot label meter progress svg g defs symbol use image path rect circle
    ellipse line polyline polygon text tspan clipPath mask marker pattern linearGradient radialGradient stop
    math mi mn mo ms mtext mrow mfrac msqrt mroot msub msup msubsup munder mover munderover mtable mtr mtd
    mstyle mspace mpadded mfenced menclose semantics
"""
_ADDRESSES = {"img": {"src"}, "image": {"href"}, "use": {"href"}, "a": {"href"}}
_START = (
    '<meta charset="utf-8"><title>Detailed results</title>'
    "<style>:where(html){background:#fff;color:#111;font-family:system-ui,sans-serif}"
    ":where(img){max-width:100%}</style>"
)

ReadFile = Callable[[str, int], bytes | None]


class _Images:
    """Turns the images that a page names into data URLs, until their allowance is used up."""

    def __init__(self, read: ReadFile) -> None:
        self.shown: set[str] = set()
        self._read, self._left = read, MAX_IMAGE_BYTES

    def of_address(self, address: str) -> str | None:
        if inline := re.fullmatch(r"data:([^;,]*)([^,]*),(.*)", address.strip(), re.I | re.S):
            data = unquote_to_bytes(inline[3])
            with suppress(ValueError):
                is_base64 = inline[2].lower().endswith("base64")
                return self._embed(inline[1].lower(), base64.b64decode(data + b"==") if is_base64 else data)
            return None
        name = unquote(re.split("[?#]", address.strip())[0])
        return self.of_file(posixpath.normpath(name.removeprefix("/app/output/")))

    def of_file(self, name: str) -> str | None:
        kind = IMAGE_TYPES.get(PurePosixPath(name).suffix.lower())
        if not kind or not (data := self._read(name, self._left)):
            return None
        self.shown.add(name)
        return self._embed(kind, data)

    def _embed(self, kind: str, data: bytes) -> str | None:
        self._left -= len(data)
        if self._left < 0:
            return None
        if kind != SVG:  # A browser tells the raster formats apart by their content.
            return _data_url(kind if kind in IMAGE_TYPES.values() else "image/png", data)
        try:
            return _data_url(SVG, _framed(data))
        except (ElementTree.ParseError, LookupError, ValueError):
            return None


def render(page: str, file_names: list[str], read: ReadFile) -> str:
    """Returns the page, followed by the images beside it that it does not show itself.

    `read(name, limit)` returns one of `file_names`, or None if it is missing or larger than `limit`.
    """
    images = _Images(read)

    def filter_attribute(tag: str, attribute: str, value: str) -> str | None:
        if attribute not in ("src", "href"):
            return value
        if tag in ("a", "use"):
            return value if value.startswith("#") else None
        return images.of_address(value)

    body = nh3.clean(
        page,
        tags=nh3.ALLOWED_TAGS | set(_MORE_TAGS.split()),
        clean_content_tags={"script", "title", "iframe", "metadata"},
        attributes={"*": {*page_text.SHAPING, "title", "alt", "value"}, **_ADDRESSES},
        attribute_filter=filter_attribute,
        url_schemes={"data"},
        link_rel=None,
    )
    others = [name for name in image_names(file_names) if name not in images.shown]
    figures = [_figure(name, images.of_file(name)) for name in others[:MAX_GALLERY]]
    if len(others) > MAX_GALLERY:
        figures.append(f"<p>The scorer's output has {len(others) - MAX_GALLERY:,} more images.</p>")
    gallery = f"<hr><h2>Images in the scorer's output</h2>{''.join(figures)}" if figures else ""
    # Cleaning drops these two tags, whose colours may be what makes the text visible.
    outer = page_text.read("".join(re.findall(r"<(?:html|body)\s[^<>]*>", page, re.I)[:2])).attributes
    root, start = (_tag(name, outer.get(name, {})) for name in ("html", "body"))
    return f"<!doctype html>{root}{_START}{start}{body}{gallery}"


def _tag(name: str, attributes: dict[str, str]) -> str:
    pairs = "".join(f' {key}="{html.escape(value)}"' for key, value in sorted(attributes.items()))
    return f"<{name}{pairs}>"


def image_names(file_names: list[str]) -> list[str]:
    return sorted(name for name in file_names if PurePosixPath(name).suffix.lower() in IMAGE_TYPES)


def _figure(name: str, url: str | None) -> str:
    image = f'<img alt="" src="{url}">' if url else "<p>This image is damaged, or too large to show.</p>"
    return f"<figure>{image}<figcaption>{html.escape(name)}</figcaption></figure>"


def _data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _framed(svg: bytes) -> bytes:
    """Wraps an SVG in one of ours. In a tab of its own it would be a document, with scripts and links."""
    _, root = next(ElementTree.iterparse(io.BytesIO(svg), ["start"]))
    size = {name: root.attrib[name] for name in ("width", "height") if name in root.attrib}
    if len(box := root.get("viewBox", "").replace(",", " ").split()) == 4:
        size["viewBox"] = f"0 0 {box[2]} {box[3]}"
    frame = ElementTree.Element("svg", size, xmlns="http://www.w3.org/2000/svg")
    ElementTree.SubElement(frame, "image", width="100%", height="100%", href=_data_url(SVG, svg))
    return bytes(ElementTree.tostring(frame))
