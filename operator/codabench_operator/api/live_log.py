"""The live log's position, which the gateway keeps for the bridge."""

from pydantic import Field

from codabench_operator.api.base import Model


class LiveLogPosition(Model):
    """How far a run's live log has come."""

    offsets: dict[str, int] = Field(default_factory=dict)
    """Each log has been sent or skipped up to this offset."""
    relayed_bytes: int = 0
    """This many bytes have been sent. Skipped ones do not count."""

    def furthest(self, other: "LiveLogPosition") -> "LiveLogPosition":
        paths = self.offsets.keys() | other.offsets.keys()
        return LiveLogPosition(
            offsets={path: max(self.offsets.get(path, 0), other.offsets.get(path, 0)) for path in paths},
            relayed_bytes=max(self.relayed_bytes, other.relayed_bytes),
        )
