"""The chart values of the servers that the gateway calls for a run: services, a package index and a hub."""

from typing import Annotated, Literal

from pydantic import Field

from codabench_operator.api.base import Model, Quantity
from codabench_operator.api.sources import ValueFrom
from codabench_operator.protocol import SetupPart

SERVICE_NAME = "^[a-z]([-a-z0-9]{0,30}[a-z0-9])?$"
# Every Role may read the settings, so a URL has no room for a password or a token in its query.
ServerUrl = Annotated[str, Field(pattern=r"^https?://[^\s/@?#]+(/[^\s?#]*)?$")]


class Service(Model):
    """An HTTP service that programs may call through the gateway, even with a closed network."""

    url: ServerUrl
    """Programs get `NAME_URL`, which stands for this URL and the paths below it."""
    key_from: ValueFrom | None = None
    """The gateway adds this key to each call. Programs never see it."""
    key_header: str | None = Field(None, pattern="^[A-Za-z][-A-Za-z0-9]*$")
    """The key is sent in this header, such as `x-api-key`. Without it, the key is sent as a bearer token."""
    max_requests: int = Field(1000, ge=1)
    """Each program may make this many calls. Further ones are answered with HTTP 429."""
    stages: list[Literal["rehearsal", "ingestion", "scoring"]] = ["ingestion"]  # noqa: RUF012
    """The programs of these stages may call it. A rehearsal's log leaves under every policy, so list
    `rehearsal` only for a service that keeps nothing between calls."""
    on_site: bool = False
    """If true, the site declares that the service is inside it, and passes on nothing that it is sent. Only
    such a service can be called under `confidential` or `requireApproval`."""


class Index(Model):
    """A package index, which pip reaches through the gateway."""

    url: ServerUrl
    """This is what pip's `--index-url` would be."""
    key_from: ValueFrom | None = None
    """This Secret holds the login, as `USER:PASSWORD`."""


class Hub(Model):
    """A model hub, which is reached through the gateway."""

    url: ServerUrl
    """This is what `HF_ENDPOINT` would be."""
    key_from: ValueFrom | None = None
    """This Secret holds the token. An entry can fetch every model that the token may read."""


class SetupRules(Model):
    """The site's rules for what a setup stage may fetch."""

    index: Index | None = None
    """Packages come from this index, and an entry may name no other and no URL. Without it, pip uses its
    default and the setup's pod reaches public addresses."""
    hub: Hub | None = None
    """Models come from this hub. Without it, they come from Hugging Face and the setup's pod reaches public
    addresses."""
    allowed_packages: list[str] | None = None
    """An entry may name only these packages, such as `torch*`, and no file, URL or option. What they depend
    on is installed too. Without it, all are allowed."""
    allowed_models: list[str] | None = None
    """An entry may name only these models, such as `google-bert/*`. Without it, all are allowed."""
    max_size: Quantity | None = None
    """The packages and models together may take this much. It is at most the run's disk allowance."""

    def server(self, part: SetupPart) -> Index | Hub | None:
        return self.index if part == "packages" else self.hub
