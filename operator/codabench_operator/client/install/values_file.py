"""The host's file of chart values, which is changed key by key so that their comments stay."""

import io
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from codabench_operator.client.install.choices import Key, Leaves, leaves, nested
from codabench_operator.config.values import Values
from codabench_operator.errors import CliError

_MARK = "# Written by `kubectl codabench install`."
_HEADER = f"{_MARK} Edit it, and run that again. Plain Helm takes it too.\n"


class ValuesFile:
    """The file's text in memory. A file that does not exist is an empty one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._text = self._saved = path.read_text(encoding="utf-8-sig") if path.exists() else ""
            tree = self._tree()
            self.values()
        except UnicodeDecodeError:
            raise CliError(f"{path} is not UTF-8 text") from None
        except (YAMLError, yaml.YAMLError) as error:
            # The error's own text quotes the file, which may have a password.
            mark = getattr(error, "problem_mark", None)
            where = f" at line {mark.line + 1}" if mark else ""
            raise CliError(f"{path} is not valid YAML{where}, or has a key twice") from None
        if not isinstance(tree, CommentedMap):
            raise CliError(f"{path} must hold the chart's values, as keys at the top")
        self.is_from_install = _MARK in self._text

    @property
    def text(self) -> str:
        return self._text if self.is_from_install else _HEADER + self._text

    def values(self) -> Leaves:
        """Reads them as YAML 1.1, as Helm does."""
        values = yaml.safe_load(self._text)
        return leaves(values) if isinstance(values, dict) else {}

    def validated(self) -> Values:
        """Checks the types of the values. Helm checks the rest, such as their names."""
        values = self.values()
        values.pop(("image", "tag"), None)  # The chart also takes a number for it.
        try:
            return Values.model_validate(nested(values))
        except ValidationError as error:
            first = error.errors()[0]
            raise CliError(f"{self.path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None

    def set(self, key: Key, value: object, comment: str) -> None:
        """A key that exists keeps its comment."""
        if isinstance(self.values().get(key), list):
            self.remove(key)  # The editor would drop the comments after the old list.
        mappings = self._own_mappings(key)
        mapping, name = mappings[-1], key[-1]
        is_new = name not in mapping
        mapping[name] = _quoted(value)
        if is_new and comment and not any(it.fa.flow_style() for it in mappings):
            mapping.yaml_add_eol_comment(comment, name, column=0)
        self._take(mappings[0])

    def remove(self, key: Key) -> None:
        """Also removes the parents that would be left empty, which Helm would read as null."""
        self._take(self._own_mappings(key)[0])
        mappings = self._own_mappings(key)
        depth = max((index for index, it in enumerate(mappings) if len(it) > 1), default=0)
        mapping, name = mappings[depth], key[depth]
        if mapping.fa.flow_style():
            del mapping[name]
            self._take(mappings[0])
        else:  # The editor would drop the comments after the key too, which are about the next one.
            self._text = _without_entry(self._text, *mapping.lc.key(name))

    def save(self) -> None:
        if self.text != self._saved:
            self.path.write_text(self.text, encoding="utf-8")

    def _tree(self) -> Any:
        tree = _editor().load(self._text)
        return CommentedMap() if tree is None else tree

    def _own_mappings(self, key: Key) -> list[CommentedMap]:
        """Returns the mappings from the top down to the key's. None is missing, or shared with an alias."""
        mappings = [self._tree()]
        for name in key[:-1]:
            parent = mappings[-1]
            if not isinstance(parent.get(name), CommentedMap) or not parent[name]:
                parent[name] = CommentedMap()
            elif parent[name].anchor.value or parent[name].merge:
                parent[name] = _quoted(parent[name])
            mappings.append(parent[name])
        return mappings

    def _take(self, tree: CommentedMap) -> None:
        """The editor has nowhere to keep the comments of a file without keys, so those are kept here."""
        lines = [] if yaml.safe_load(self._text) is not None else self._text.splitlines()
        comments = [line for line in lines if line.lstrip().startswith("#")]
        _editor().dump(tree, stream := io.StringIO())
        self._text = "\n".join([*comments, stream.getvalue()])


def _editor() -> YAML:
    editor = YAML()
    editor.preserve_quotes = True
    editor.width = 4096
    return editor


def _quoted(value: object) -> object:
    """Returns a copy with all text quoted, so that Helm cannot take any for a number or a switch."""
    if isinstance(value, dict):
        return CommentedMap({name: _quoted(it) for name, it in value.items()})
    if isinstance(value, list):
        return [_quoted(it) for it in value]
    return DoubleQuotedScalarString(value) if isinstance(value, str) else value


def _without_entry(text: str, first: int, column: int) -> str:
    """Drops the key that starts at this place, with the lines of its value. Whole-line comments stay."""
    lines = text.split("\n")
    kept = lines[:first]
    for number, line in enumerate(lines[first + 1 :], first + 1):
        content = line.lstrip()
        if not content or content.startswith("#"):
            kept.append(line)
        elif len(line) - len(content) <= column and not content.startswith(("- ", "]", "}")):
            return "\n".join(kept + lines[number:])
    return "\n".join(kept)
