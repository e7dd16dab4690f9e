"""The names of container images, read by Docker's rules.

To Docker, and so to Codabench, a name without a registry means Docker Hub. CRI-O searches the node's own list
of registries instead, and refuses such a name if there are several. So a pod gets only complete names. The
chart's `codabench.imageName` completes them in the same way.
"""

import re
from dataclasses import dataclass

DEFAULT_REGISTRY = "docker.io"
MAX_PATH_LENGTH = 255

_LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
_REGISTRY = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?")
_COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REMAINDER = re.compile(
    rf"(?P<path>{_COMPONENT}(?:/{_COMPONENT})*)"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?"
    r"(?:@(?P<digest>sha256:[a-f0-9]{64}|sha384:[a-f0-9]{96}|sha512:[a-f0-9]{128}))?",
    re.ASCII,
)
_IMAGE_ID = re.compile(r"(?:sha256:)?[a-f0-9]{64}")


@dataclass(frozen=True)
class ImageName:
    """The parts of an image's complete name, which `str` puts together."""

    registry: str
    path: str
    tag: str | None = None
    digest: str | None = None

    def __str__(self) -> str:
        tag = f":{self.tag}" if self.tag else ""
        digest = f"@{self.digest}" if self.digest else ""
        return f"{self.registry}/{self.path}{tag}{digest}"


def split_registry(text: str) -> tuple[str, str]:
    """Returns the registry that a name stands for, and what follows it in the complete name."""
    first, slash, remainder = text.partition("/")
    names_registry = slash and (first == "localhost" or re.search("[.:A-Z]", first))
    registry, remainder = (first, remainder) if names_registry else (DEFAULT_REGISTRY, text)
    if registry == f"index.{DEFAULT_REGISTRY}":
        registry = DEFAULT_REGISTRY
    if registry == DEFAULT_REGISTRY and "/" not in remainder:
        remainder = f"library/{remainder}"
    return registry, remainder


def parse_image_name(text: str) -> ImageName | None:
    """Returns the complete name that the text stands for, or None if it is not the name of an image."""
    registry, remainder = split_registry(text)
    parts = _REMAINDER.fullmatch(remainder)
    if not parts or len(parts["path"]) > MAX_PATH_LENGTH:
        return None
    if _IMAGE_ID.fullmatch(text) or not _REGISTRY.fullmatch(registry):
        return None
    return ImageName(registry, parts["path"], parts["tag"], parts["digest"])


def complete_image_name(text: str) -> str:
    """Returns the name to put in a pod. Any other text stays as it is, for the kubelet to judge."""
    return str(parse_image_name(text) or text)
