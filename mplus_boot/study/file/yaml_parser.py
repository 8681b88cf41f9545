"""From the text of a study file to a `YamlFile`."""

from typing import Any

import yaml

from mplus_boot import limits
from mplus_boot.errors import InputError, Where
from mplus_boot.study.file.yaml_file import Place, YamlFile
from mplus_boot.study.settings import plain_key

_DEEPEST = 30
_MOST_VALUES = 200_000  # aliases can multiply a small file
_HINTS = {
    "'\\t'": "Indent with spaces, not tabs.",
    "double-quoted scalar": "Put Windows paths in single quotes, or in none.",
    "mapping values are not allowed": "Check the indentation, and quote text that holds `: `.",
}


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
