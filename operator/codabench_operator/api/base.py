"""What every model shares."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel

Json = dict[str, Any]

_QUANTITY = r"^([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][-+]?[0-9]{1,2})?$"
_MULTIPLIERS = {
    "": Decimal(1),
    "m": Decimal("0.001"),
    **{prefix: Decimal(1000) ** power for power, prefix in enumerate("kMGTPE", 1)},
    **{f"{prefix}i": Decimal(1024) ** power for power, prefix in enumerate("KMGTPE", 1)},
}

Quantity = Annotated[
    int | str,
    WithJsonSchema(
        {
            "anyOf": [{"type": "integer"}, {"type": "string"}],
            "pattern": _QUANTITY,
            "minimum": 0,
            "maxLength": 32,
        }
    ),
]
ObjectName = Annotated[
    str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$")
]
Sha256 = Annotated[str, Field(max_length=64, pattern=r"^[0-9a-fA-F]{64}$")]


class Model(BaseModel):
    """Snake case in Python, camel case on the wire. Unknown fields are ignored: a later release wrote them."""

    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, use_attribute_docstrings=True, defer_build=True
    )

    def dump(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


def rules(*pairs: tuple[str, str]) -> Json:
    """CEL rules, each with the message that `kubectl apply` shows when it is broken."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in pairs]}


def amount(quantity: float | str) -> Decimal:
    match = re.match(_QUANTITY, str(quantity))
    if not match:
        raise ValueError(f"{quantity!r} is not a quantity such as 500m, 2 or 10Gi")
    number, suffix = match[1], match[2] or ""
    return Decimal(number) * _MULTIPLIERS[suffix] if suffix in _MULTIPLIERS else Decimal(number + suffix)


def now() -> datetime:
    return datetime.now(UTC)
