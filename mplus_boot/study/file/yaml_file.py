"""A YAML file as plain text values, each of which knows its line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from mplus_boot.errors import InputError, Where
from mplus_boot.study.file.schema import StudyFile
from mplus_boot.study.settings import UnknownKeyError, plain_key

Place = tuple[str | int, ...]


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
