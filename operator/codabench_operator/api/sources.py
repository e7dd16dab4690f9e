"""Where a program or a dataset comes from."""

from typing import Annotated

from pydantic import ConfigDict, Field

from codabench_operator.api.base import NOT_SPACE, Model, ObjectName, Sha256, rules


class SecretKey(Model):
    name: ObjectName
    """A Secret in the same namespace."""
    key: str = Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")
    """The key that holds the value."""


class ValueFrom(Model):
    secret_key_ref: SecretKey
    """The Secret and key to read."""


class Claim(Model):
    name: ObjectName
    """An existing PersistentVolumeClaim in the same namespace."""
    path: str = Field(
        "",
        max_length=1024,
        json_schema_extra=rules(
            ("!self.matches('^/|(^|/)[.][.](/|$)')", "path must be relative and must not contain '..'")
        ),
    )
    """A folder on the volume. Empty means its root."""


class Stored(Model):
    sha256: Sha256
    """The digest of a zip that `kubectl codabench submit` gave the gateway."""


class Source(Model):
    """A folder's worth of files, from exactly one place."""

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
    """Text files by relative path."""
    url: str | None = Field(None, max_length=4096, pattern=rf"^https?://[^\t\n\f\r /]{NOT_SPACE}*$")
    """A zip to download. Put a signed URL in a Secret and use `urlFrom`."""
    url_from: ValueFrom | None = None
    """A zip to download, with its URL in a Secret."""
    sha256: Sha256 | None = None
    """The digest that the downloaded zip must have."""
    claim: Claim | None = None
    """A folder on an existing volume, mounted read-only. Only a program or `writable` is copied."""
    stored: Stored | None = None
    """A zip that the gateway holds."""
    writable: bool = False
    """Give the run a private copy of a dataset, which it may change."""
