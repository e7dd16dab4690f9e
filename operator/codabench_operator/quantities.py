"""A parser of Kubernetes quantities, such as `500m` and `10Gi`."""

import re
from collections.abc import Mapping
from decimal import Decimal

PATTERN = r"^([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][-+]?[0-9]{1,2})?$"
_MULTIPLIERS = {
    "": Decimal(1),
    "m": Decimal("0.001"),
    **{prefix: Decimal(1000) ** power for power, prefix in enumerate("kMGTPE", 1)},
    **{f"{prefix}i": Decimal(1024) ** power for power, prefix in enumerate("KMGTPE", 1)},
}


def amount(quantity: float | str | Decimal) -> Decimal:
    match = re.match(PATTERN, str(quantity))
    if not match:
        raise ValueError(f"{quantity!r} is not a quantity such as 500m, 2 or 10Gi")
    number = match[1]
    suffix = match[2] or ""
    return Decimal(number) * _MULTIPLIERS[suffix] if suffix in _MULTIPLIERS else Decimal(number + suffix)


def binary_text(size: int) -> str:
    """Returns a number of bytes as a quantity, in the largest binary unit that divides it."""
    for power, unit in ((40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")):
        if size % (1 << power) == 0:
            return f"{size >> power}{unit}"
    return str(size)


def gpu_counts(resources: Mapping[str, float | str | Decimal]) -> dict[str, int]:
    """Picks out the GPUs and MIG slices of any vendor. Some plugins also list a GPU's memory or cores."""
    counts = {name: int(amount(it)) for name, it in resources.items() if "gpu" in name or "/mig-" in name}
    return {name: count for name, count in counts.items() if count and not re.search("mem|core", name)}
