"""The host's pauses, blocks and erasures, which are the keys of the release's control ConfigMap."""

import hashlib
from datetime import datetime
from typing import NamedTuple, Self

from pydantic import Field, ValidationError

from codabench_operator.api.base import Model

ERASED = "erased."
# A ConfigMap holds 1 MiB. Beyond this many erasures, the oldest are remembered by the archive alone.
MAX_ERASURES = 20_000


class Order(Model):
    """One pause or block. It is stored as JSON."""

    by: str = ""
    time: datetime | None = None
    message: str = ""

    @classmethod
    def read(cls, value: str) -> Self:
        """A key counts whatever its value is, so `pause: "true"` works too."""
        try:
            return cls.model_validate_json(value)
        except ValidationError:
            return cls()


class OrderKey(NamedTuple):
    """The parts of an order's key. A pause of the whole site has no queue."""

    kind: str  # The kinds are `pause`, `intake` and `block`.
    queue: str = ""
    participant: str = ""

    @classmethod
    def parse(cls, key: str) -> Self | None:
        match parts := key.split(".", 2):
            case ["pause" | "intake"] | ["pause" | "intake", _] | ["block", _, _]:
                return cls(*parts)
        return None

    @property
    def text(self) -> str:
        return ".".join(filter(None, self))

    @property
    def signature_key(self) -> str:
        """The key that says who last set or lifted the order. The admission policy checks that name."""
        return f"by.{self.text}"


class Control(Model):
    """The pauses and blocks that are in force."""

    pauses: dict[str, Order] = Field(default_factory=dict)
    """These are by queue. The empty name stands for the whole site."""
    intake_pauses: dict[str, Order] = Field(default_factory=dict)
    """These are by queue too. They leave new entries on the broker, and hold back no Submission."""
    blocks: dict[str, dict[str, Order]] = Field(default_factory=dict)
    """These are by queue, and then by participant."""

    @classmethod
    def read(cls, data: dict[str, str]) -> Self:
        control = cls()
        for text, value in data.items():
            match OrderKey.parse(text):
                case OrderKey("pause", queue):
                    control.pauses[queue] = Order.read(value)
                case OrderKey("intake", queue):
                    control.intake_pauses[queue] = Order.read(value)
                case OrderKey("block", queue, participant):
                    control.blocks.setdefault(queue, {})[participant] = Order.read(value)
        return control

    def pause(self, queue: str) -> Order | None:
        """Returns the pause that holds for a queue, which may be the site's."""
        return self.pauses.get(queue) or self.pauses.get("")

    def intake_pause(self, queue: str) -> Order | None:
        return self.intake_pauses.get(queue) or self.intake_pauses.get("")

    def block(self, queue: str, participant: str) -> Order | None:
        return self.blocks.get(queue, {}).get(participant)


def signature(user: str, time: datetime) -> str:
    """The time tells a new signature from one that was left beside an order which someone else changed."""
    return f"{time:%Y-%m-%dT%H:%M:%S.%fZ} {user}"


def signer(signature: str) -> str:
    return signature.partition(" ")[2]


def erasure_prefix(name: str) -> str:
    return f"{ERASED}{hashlib.sha256(name.encode()).hexdigest()[:12]}."


def erasure_key(run: str) -> str:
    """Returns the key that marks the run with this folder as erased. It outlives the archive's volume."""
    _, name, folder = run.split("/")
    return erasure_prefix(name) + folder.rpartition("-")[2]
