"""The environment variables that a stage's programs are given."""

from typing import Annotated

from pydantic import ConfigDict, Field

from codabench_operator.api.base import Model, rules
from codabench_operator.api.sources import ValueFrom


class EnvVar(Model):
    """An environment variable, written as in a pod."""

    model_config = ConfigDict(
        json_schema_extra=rules(("!(has(self.value) && has(self.valueFrom))", "give value or valueFrom"))
    )

    name: str = Field(max_length=253, pattern="^[A-Za-z_][A-Za-z0-9_]*$")
    """This is the variable's name."""
    value: str | None = Field(None, max_length=32768)
    """This is its value, in which nothing is expanded."""
    value_from: ValueFrom | None = None
    """Its value is read from a Secret. Only a scorer with no participant's code beside it can have one."""


Env = Annotated[list[EnvVar], Field(max_length=64)]
