"""The base of every part of a study file."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator


def _lower(given: Any) -> Any:
    return given.lower() if isinstance(given, str) else given


def _words(given: Any) -> Any:
    return re.findall(r"[^\s,]+", given) if isinstance(given, str) else given


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str | dict) else given


Listed = BeforeValidator(_listed)
Words = BeforeValidator(_words)
AnyCase = BeforeValidator(_lower)


def plain_key(key: str) -> str:
    """`Common-Rows` and `common rows` are both `common_rows`."""
    return "_".join(key.lower().replace("-", " ").split())


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known words, or lists a few."""
    by_case = {each.lower(): each for each in known}
    if near := difflib.get_close_matches(word.lower(), by_case, n=1):
        return f"Did you mean `{by_case[near[0]]}`?"
    listed = list(by_case.values())
    return f"The choices are {', '.join(listed[:25])}{', ...' * (len(listed) > 25)}."


class Section(BaseModel):
    """Unknown keys are mistakes. YAML scalars arrive as text and are converted here."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if plain_key(key) not in known:
                raise UnknownKeyError(key, known)
        return {plain_key(key): value for key, value in given.items()}


class UnknownKeyError(ValueError):
    def __init__(self, key: str, known: Iterable[str]) -> None:
        super().__init__(f"`{key}` is not a key here. {suggestion(key, known)}")
        self.key = key
