"""The keys of a study file that name its data and its models."""

import math
import re
from collections.abc import Iterator
from itertools import product
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from mplus_boot import limits
from mplus_boot.study.settings import Listed, Settings, StudySection, Words

_RANGE = re.compile(r"(\d{1,9})\s*(?:to|-|\.\.|:)\s*(\d{1,9})", re.IGNORECASE)


class _FileOrSection(StudySection):
    """A section that may be written as its file's name alone."""

    @model_validator(mode="before")
    @classmethod
    def _bare_file(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str) else given


class DataEntry(_FileOrSection):
    file: str | None = None  # a DataFrame may take its place
    missing: Annotated[tuple[str, ...], Words] = ()
    names: Annotated[tuple[str, ...], Words] = ()  # for a file without a header
    sheet: str | None = None
    decimal: str | None = None
    unweighted: bool = False  # although an SPSS file was saved under WEIGHT BY

    @property
    def reading_options(self) -> dict[str, Any]:
        """The keys that were given, as arguments of `open_table`."""
        return self.model_dump(exclude={"file", "unweighted"}, exclude_unset=True)


class ModelEntry(_FileOrSection):
    """An input file, or a template that gives a model for each point of its grid."""

    file: str | None = None
    template: str | None = None
    name: str | None = None
    values: dict[str, Any] = Field(default_factory=dict, alias="with")
    grid: dict[str, Annotated[tuple[str, ...], Listed, Field(min_length=1)]] = Field(
        default_factory=dict
    )

    @field_validator("grid")
    @classmethod
    def _expand_ranges(cls, grid: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        grid = {key: tuple(_expanded(values)) for key, values in grid.items()}
        if math.prod(map(len, grid.values())) > limits.MODELS:
            raise ValueError(f"this gives more than the limit of {limits.MODELS:,} models.")
        return grid

    @model_validator(mode="after")
    def _file_or_template(self) -> Self:
        if (self.file is None) == (self.template is None):
            raise ValueError("give each model either a `file` or a `template`.")
        if self.file is not None and (self.values or self.grid):
            raise ValueError("`with` and `grid` fill a `template`, not a `file`.")
        return self

    def points(self) -> list[dict[str, str]]:
        """The grid's points. The last key changes fastest."""
        return [dict(zip(self.grid, each, strict=True)) for each in product(*self.grid.values())]


class StudyFile(Settings):
    data: DataEntry | None = None
    values: dict[str, Any] = Field(default_factory=dict, alias="with")  # for every template
    models: Annotated[tuple[ModelEntry, ...], Listed, Field(min_length=1)]


def _expanded(values: tuple[str, ...]) -> Iterator[str]:
    for value in (part.strip() for each in values for part in each.split(",")):
        if not (match := _RANGE.fullmatch(value)):
            yield value
        elif 0 <= int(match[2]) - int(match[1]) < limits.MODELS:
            yield from map(str, range(int(match[1]), int(match[2]) + 1))
        else:
            raise ValueError(f"`{value}` must run upwards over at most {limits.MODELS:,} values.")
