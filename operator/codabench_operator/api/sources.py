"""The models that say where a program or a dataset comes from."""

from pathlib import PurePosixPath
from typing import Annotated

from pydantic import ConfigDict, Field

from codabench_operator.api.base import NOT_SPACE, Model, ObjectName, Sha256, rules


class SecretKey(Model):
    """A reference to one key of a Secret."""

    name: ObjectName
    """This names a Secret in the same namespace."""
    key: str = Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")
    """This key of the Secret holds the value."""


class ValueFrom(Model):
    """A value that is read from a Secret."""

    secret_key_ref: SecretKey
    """The value is read from this Secret and key."""


class Claim(Model):
    """A reference to a folder on a PersistentVolumeClaim."""

    name: ObjectName
    """This names an existing PersistentVolumeClaim in the same namespace."""
    path: str = Field(
        "",
        max_length=1024,
        json_schema_extra=rules(
            ("!self.matches('^/|(^|/)[.][.](/|$)')", "path must be relative and must not contain '..'")
        ),
    )
    """The files are in this folder of the volume. Empty means the volume's root."""

    @property
    def text(self) -> str:
        """The folder as `data put` names it, such as `scans/dev/images`."""
        return str(PurePosixPath(self.name, self.path.lstrip("/")))

    def contains(self, other: "Claim") -> bool:
        """Whether the other folder is this one, or lies below it."""
        return PurePosixPath(other.text).is_relative_to(self.text)

    def is_same(self, other: "Claim | None") -> bool:
        return other is not None and other.text == self.text

    def overlaps(self, other: "Claim") -> bool:
        return self.contains(other) or other.contains(self)


class Stored(Model):
    """A reference to a zip that the gateway stores."""

    sha256: Sha256
    """This SHA-256 digest identifies a zip that `kubectl codabench submit` gave the gateway."""


class Source(Model):
    """A folder of files, such as a program or a dataset, that comes from exactly one place."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "[has(self.files), has(self.url), has(self.urlFrom), has(self.claim), has(self.stored)]"
                ".exists_one(given, given)",
                "give exactly one of files, url, urlFrom, claim and stored",
            ),
            ("!has(self.sha256) || has(self.url) || has(self.urlFrom)", "sha256 goes with url or urlFrom"),
        )
    )

    files: dict[str, Annotated[str, Field(max_length=1 << 20)]] | None = Field(None, max_length=256)
    """This gives text files inline, by relative path."""
    url: str | None = Field(None, max_length=4096, pattern=rf"^https?://[^\t\n\f\r /]{NOT_SPACE}*$")
    """A zip is downloaded from this URL. For a signed URL, use a Secret and `urlFrom`."""
    url_from: ValueFrom | None = None
    """A zip is downloaded from the URL that this Secret holds."""
    sha256: Sha256 | None = None
    """The downloaded zip must have this SHA-256 digest."""
    claim: Claim | None = None
    """This folder on an existing volume is mounted read-only. A program or a `writable` source is copied."""
    stored: Stored | None = None
    """The files come from a zip that the gateway already stores."""
    writable: bool = False
    """If true, the run gets a private copy of the dataset, which it may change."""
