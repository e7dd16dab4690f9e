"""A reader of `.env` files, as Docker Compose reads them. No error quotes the file, which has passwords."""

import io
import re
from collections.abc import Container, Mapping
from pathlib import Path
from string import Template

from dotenv.parser import Binding, parse_stream
from dotenv.variables import Variable, parse_variables

from codabench_operator.errors import CliError


def read(path: Path, environment: Mapping[str, str], used: Container[str]) -> dict[str, str]:
    """Returns all variables. Only the values of those in `used` have to make sense."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise CliError(f"{path} is not UTF-8 text. If it was saved as UTF-16 or Unicode, save it as UTF-8.")
    variables: dict[str, str] = {}
    for binding in parse_stream(io.StringIO(text)):
        name = binding.key or ""
        if not (name or binding.error):
            continue
        try:
            if binding.value is None and name in used:  # A name alone passes on the shell's variable.
                variables[name] = environment.get(name, "")
            elif binding.value is None or not re.fullmatch(r"[A-Za-z_][-\w.]*", name):
                raise ValueError("write it as NAME=VALUE, with any quotes closed, or put a # before it")
            elif name in used:
                variables[name] = _value(binding, {**variables, **environment})
            else:
                variables[name] = binding.value
        except ValueError as error:
            raise CliError(f"{path}, line {_line(binding)}: {error}.") from None
    return variables


def _value(binding: Binding, known: Mapping[str, str]) -> str:
    value = (binding.value or "").strip()
    if "\N{REPLACEMENT CHARACTER}" in value:
        raise ValueError("it is not UTF-8 text")
    if re.match(r"[^=]*=\s*'", binding.original.string):
        return value
    # Unlike Compose, dotenv expands `${NAME}` in single quotes too, and knows neither `$NAME` nor `$$`.
    parts = []
    for atom in parse_variables(value):
        if not isinstance(atom, Variable):
            parts.append(Template(atom.resolve(known)).safe_substitute(known))
        elif atom.name in known or atom.default is not None:
            parts.append(known.get(atom.name) or atom.default or "")
        else:
            raise ValueError(
                "it uses a ${VARIABLE} that is not set. Set it, or put the value in single quotes"
            )
    return "".join(parts)


def _line(binding: Binding) -> int:
    """Returns the number of the line, which dotenv counts from the empty lines before it."""
    text = binding.original.string
    return binding.original.line + text.removesuffix(text.lstrip()).count("\n")
