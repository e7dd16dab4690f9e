"""Lets several commands share a group of flags, and get them as one value."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter, Signature, signature
from typing import Any, get_args


@dataclass(frozen=True)
class From:
    """Annotates a parameter that is no flag itself. `build` has the flags, and returns its value."""

    build: Callable[..., Any]


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """Returns the command with every flag in its own signature, which is where typer looks for them."""

    def callback(**values: Any) -> None:
        _call(command, values)

    flags = _flags(command)
    callback.__signature__ = Signature(list(flags.values()))  # type: ignore[attr-defined]
    callback.__annotations__ = {name: flag.annotation for name, flag in flags.items()}
    return callback


def _builder(parameter: Parameter) -> Callable[..., Any] | None:
    return next((it.build for it in get_args(parameter.annotation) if isinstance(it, From)), None)


def _flags(function: Callable[..., Any]) -> dict[str, Parameter]:
    flags: dict[str, Parameter] = {}
    for name, parameter in signature(function).parameters.items():
        build = _builder(parameter)
        flags |= _flags(build) if build else {name: parameter.replace(kind=Parameter.KEYWORD_ONLY)}
    return flags


def _call(function: Callable[..., Any], values: dict[str, Any]) -> Any:
    arguments = {}
    for name, parameter in signature(function).parameters.items():
        build = _builder(parameter)
        arguments[name] = _call(build, values) if build else values[name]
    return function(**arguments)
