"""The host's pauses and blocks, which are the keys of the release's control ConfigMap."""

import hashlib
from datetime import datetime
from typing import Self

from pydantic import Field, ValidationError

from codabench_operator.api.base import Model


class Order(Model):
    """One pause or block. It is stored as JSON."""

    by: str = ""
    time: datetime | None = None
    message: str = ""


class Control(Model):
    """The pauses and blocks that are in force."""

    pauses: dict[str, Order] = Field(default_factory=dict)
    """These are by queue. The empty name stands for the whole site."""
    blocks: dict[str, dict[str, Order]] = Field(default_factory=dict)
    """These are by queue, and then by participant."""

    @classmethod
    def read(cls, data: dict[str, str]) -> Self:
        """Reads a ConfigMap's data. A key counts whatever its value is, so `pause: "true"` works too."""
        control = cls()
        for key, value in data.items():
            match key.split(".", 2):
                case ["pause"]:
                    control.pauses[""] = _order(value)
                case ["pause", queue]:
                    control.pauses[queue] = _order(value)
                case ["block", queue, participant]:
                    control.blocks.setdefault(queue, {})[participant] = _order(value)
        return control

    def pause(self, queue: str) -> Order | None:
        """Returns the pause that holds for a queue, which may be the site's."""
        return self.pauses.get(queue) or self.pauses.get("")

    def block(self, queue: str, participant: str) -> Order | None:
        return self.blocks.get(queue, {}).get(participant)


def pause_key(queue: str) -> str:
    return f"pause.{queue}" if queue else "pause"


def block_key(queue: str, participant: str) -> str:
    return f"block.{queue}.{participant}"


def grant_key(token: str) -> str:
    """Returns the key by which a user vouches for a token.

    A port-forward carries no identity. So before it erases or restores, the plugin sets this key to its
    user's name. RBAC decides who may do that, and the admission policy refuses any other name.
    """
    return f"grant.{hashlib.sha256(token.encode()).hexdigest()}"


def _order(value: str) -> Order:
    try:
        return Order.model_validate_json(value)
    except ValidationError:
        return Order()
