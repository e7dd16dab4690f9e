"""The base class, field types and helpers that the API models share."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel

from codabench_operator import quantities

Json = dict[str, Any]

# The API server's `\S` is spelt out, since Pydantic's would also refuse Unicode spaces, such as U+00A0.
NOT_SPACE = r"[^\t\n\f\r ]"

# Text that was copied from a web page often begins or ends with a no-break space.
Trimmed = Annotated[str, AfterValidator(lambda text: text.strip() or text)]

Quantity = Annotated[
    int | float | str,
    WithJsonSchema(
        {
            "anyOf": [{"type": "integer"}, {"type": "string"}],
            "pattern": quantities.PATTERN,
            "minimum": 0,
            "maxLength": 32,
        }
    ),
]
ObjectName = Annotated[
    str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$")
]
MAX_TIME_LIMIT = 366 * 24 * 3600  # Codabench takes longer limits, which are cut to this.
TimeLimit = Annotated[int, Field(ge=1, le=MAX_TIME_LIMIT)]
Sha256 = Annotated[str, Field(max_length=64, pattern=r"^[0-9a-fA-F]{64}$")]


class Model(BaseModel):
    """The base of all API models. It uses camelCase in JSON, and ignores fields from later releases."""

    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, use_attribute_docstrings=True, defer_build=True
    )

    def dump(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


def rules(*pairs: tuple[str, str]) -> Json:
    """Returns the schema for CEL rules, each paired with the message that a violation shows."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in pairs]}


def now() -> datetime:
    return datetime.now(UTC)
