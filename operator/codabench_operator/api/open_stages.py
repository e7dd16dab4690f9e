"""The models of what happens before private data is attached: reading the entry, setup and the rehearsal."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from codabench_operator.api.base import NOT_SPACE, Model, TimeLimit
from codabench_operator.api.env import Env

ImagePatterns = Annotated[
    list[Annotated[str, Field(max_length=512, pattern=f"^{NOT_SPACE}+$")]], Field(max_length=64)
]
PinList = Annotated[list[Annotated[str, Field(max_length=2048)]], Field(max_length=2000)]


class Setup(Model):
    """The spec of the stage that fetches what an entry asks for. The site's values have its limits."""

    enabled: bool = False
    """If true, the packages in the entry's `requirements.txt` and the models in its `models.txt` are fetched
    before any private data is attached. The log of that is uploaded under every policy."""
    env: Env | None = None
    """pip gets these variables."""


class Rehearsal(Model):
    """The spec of the stage that tries ingestion on the samples in the task's placeholder."""

    enabled: bool = True
    """If true, ingestion first runs on the task's own input data, where a site dataset takes its place in the
    real run. The log of that is uploaded under every policy, and a failure ends the run."""
    time_limit_seconds: TimeLimit | None = None
    """The rehearsal may take this long, but no longer than ingestion. The chart sets the default."""
    env: Env | None = None
    """The rehearsal gets these variables on top of ingestion's."""


class Pins(Model):
    """The exact versions of what an entry asks for."""

    packages: PinList | None = None
    """Exactly these packages are installed, each written as `pip freeze` writes it."""
    models: PinList | None = None
    """The models are fetched at these commits, each written as `NAME@COMMIT`, in the order of the entry."""
    image_digest: str | None = Field(None, max_length=135, pattern="^sha[0-9]{3}:[0-9a-f]+$")
    """The entry's own image is pulled by this digest."""


class Fetched(Model):
    """The packages or the models that a setup stage has left in the archive."""

    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    """This is the digest of their zip."""
    pins: PinList
    """These are their exact versions or commits."""
    image_digest: str | None = None
    """The packages were installed in the image with this digest."""
    time: datetime | None = None
    """An earlier run fetched them at this time."""


class EntryDigest(Model):
    """The digest that the first pull of an entry's own image gave."""

    value: str
    """Later pods pull the image by this digest."""
    state: Literal["Own", "Shared", "Unusable"] = "Own"
    """A node that has the same image under two names may report the other's digest, which is then `Shared`.
    If the entry's registry lacks it, it is `Unusable`, and pods go back to the entry's tag."""
