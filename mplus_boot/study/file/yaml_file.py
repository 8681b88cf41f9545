"""A YAML file as plain text values, each of which knows its line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml
from pydantic import ValidationError

from mplus_boot import limits
from mplus_boot.errors import InputError, Where
from mplus_boot.study.file.schema import StudyFile
from mplus_boot.study.settings import UnknownKeyError, plain_key

Place = tuple[str | int, ...]

_DEEPEST = 30
_MOST_VALUES = 200_000  # aliases can multiply a small file
_HINTS = {
    "'\\t'": "Indent with spaces, not tabs.",
    "double-quoted scalar": "Put Windows paths in single quotes, or in none.",
    "mapping values are not allowed": "Check the indentation, and quote text that holds `: `.",
}


@dataclass(frozen=True)
class YamlFile:
    file: str
    content: dict[str, Any]
    lines: Mapping[Place, int]

    def where(self, *place: str | int) -> Where:
        """The line of a value, or of the nearest thing that holds it."""
        found: Place = ()
        for step in place:
            deeper = (*found, plain_key(step) if isinstance(step, str) else step)
            found = deeper if deeper in self.lines else found
        return Where(self.file, self.lines.get(found))

    def validate(self) -> StudyFile:
        try:
            return StudyFile.model_validate(self.content)
        except ValidationError as error:
            message, place = explain(error)
            raise InputError(message, self.where(*place)) from None


def explain(error: ValidationError) -> tuple[str, Sequence[str | int]]:
    """The first mistake in words, and its place."""
    first = error.errors()[0]
    place, cause = first["loc"], first.get("ctx", {}).get("error")
    if isinstance(cause, UnknownKeyError):
        return str(cause), (*place, cause.key)
    key = next((step for step in reversed(place) if isinstance(step, str)), "")
    if cause is not None:
        return f"`{key}`: {cause}" if key else str(cause), place
    if first["type"] == "missing":
        return f"`{key}` is missing or incomplete.", place
    expected = {
        "tuple_type": "should be a list",
        "model_type": "should be indented `key: value` lines",
        "dict_type": "should be indented `key: value` lines",
    }.get(first["type"], first["msg"].removeprefix("Input ").partition(", unable")[0])
    return f"`{key}` {expected}, not `{str(first['input'])[:40]}`.", place


def parse_yaml(text: str, file: str) -> YamlFile:
    """Scalars stay text: YAML's own guesses would read `ON` as true and `1:5` as 65."""
    root = _compose(text.replace("\N{NO-BREAK SPACE}", " "), file)  # as pasted from a web page
    if not isinstance(root, yaml.MappingNode):
        raise InputError("a study file consists of `key: value` lines.", Where(file, 1))
    lines: dict[Place, int] = {}

    def convert(node: yaml.Node, place: Place) -> Any:
        where = Where(file, node.start_mark.line + 1)
        limits.require_at_most(len(lines), _MOST_VALUES, "values", where)
        limits.require_at_most(len(place), _DEEPEST, "levels of nesting", where)
        lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, yaml.ScalarNode):
            return node.value
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*place, index)) for index, item in enumerate(node.value)]
        content = {}
        for key, value in node.value:
            where = Where(file, key.start_mark.line + 1)
            if not isinstance(key, yaml.ScalarNode):
                raise InputError("put text that begins with `{` or `[` in quotes.", where)
            inner = (*place, plain_key(key.value))
            if inner in lines:
                message = f"`{key.value}` is already given on line {lines[inner]}. Keep only one."
                raise InputError(message, where)
            lines[inner] = key.start_mark.line + 1
            if not _is_blank(value):
                content[key.value] = convert(value, inner)
        return content

    content = convert(root, ())
    del lines[()]
    return YamlFile(file, content, lines)


def _is_blank(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value in ("", "~", "null")


def _compose(text: str, file: str) -> yaml.Node | None:
    try:
        return yaml.compose(text, yaml.BaseLoader)
    except RecursionError:
        raise InputError("this file is nested too deeply.", Where(file)) from None
    except yaml.MarkedYAMLError as error:
        problem = f"{error.context or ''} {error.problem}".strip()
        hint = next((hint for sign, hint in _HINTS.items() if sign in problem), "")
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise InputError(f"this is not valid YAML ({problem}). {hint}", Where(file, line)) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise InputError("this file holds characters that YAML forbids.", Where(file)) from None
