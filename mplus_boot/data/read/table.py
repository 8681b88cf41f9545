"""A user's table with named columns, from which a study takes those that it uses."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from mplus_boot import limits
from mplus_boot.data.dataset import Dataset, Places, Surplus
from mplus_boot.data.missing_codes import blank_codes
from mplus_boot.data.names import mplus_names
from mplus_boot.data.read.non_cases import starts_with_header, summary_rows
from mplus_boot.data.read.numbers import (
    SOFTWARE_MISSING,
    CellError,
    Notation,
    is_empty,
    readings,
    to_numbers,
)
from mplus_boot.errors import InputError, Where, closest, first_few


@dataclass(frozen=True, eq=False)
class Parsed:
    """A column that its reader has already tried to turn into numbers."""

    values: np.ndarray | InputError
    cells: Callable[[], Sequence[object]]  # gives it as the file holds it
    blank_as_zero: bool = False


Cells: TypeAlias = Sequence[object] | Parsed


class _Converted(NamedTuple):
    rows: Sequence[int]
    values: np.ndarray
    notes: dict[str, str]  # for each word that was read as missing without being declared
    blank_as_zero: bool


@dataclass(frozen=True, eq=False)
class DataTable:
    """Columns that are not yet numbers: what unused ones hold does not matter."""

    file: str
    names: tuple[str, ...]  # as the user wrote them
    # From the positions of columns to the rows' numbers and each column's cells.
    read: Callable[[Sequence[int]], tuple[Sequence[int], Sequence[Cells]]]
    missing: tuple[str, ...] = ()  # numbers or words, for every column
    notation: Notation = field(default_factory=Notation)
    notes: tuple[str, ...] = ()
    surplus: Surplus | None = None
    weight: str | None = None  # the column by which the file says that its cases are weighted
    size: int | None = None  # if only so many of the first rows count
    labels: Mapping[int, str] = field(default_factory=dict)  # of SPSS or Stata, by position
    nominal: frozenset[int] = frozenset()  # the positions of those that SPSS measures so
    _converted: dict[int, _Converted | InputError] = field(default_factory=dict, init=False)

    @cached_property
    def mplus_names(self) -> tuple[str, ...]:
        """A legal and unique Mplus name for each of `names`."""
        return mplus_names(self.names)

    def __contains__(self, column: str) -> bool:
        return _plain(column) in self._positions

    def position(self, column: str, where: Where | None = None) -> int:
        """Which column a name means. Letter case matters only where it tells columns apart."""
        found = self._positions.get(_plain(column), [])
        return self._only([at for at in found if self.names[at] == column] or found, column, where)

    def position_in_input(self, name: str, where: Where | None = None) -> int:
        """Which column an Mplus input means: by its name in any letter case, or our short one."""
        if name not in self and name in self.short_names:
            return self.short_names[name]
        return self._only(self._positions.get(_plain(name), []), name, where)

    @cached_property
    def short_names(self) -> dict[str, int]:
        """The positions by `mplus_names`. A column without a name cannot be asked for."""
        return {name: at for at, name in enumerate(self.mplus_names) if self.names[at]}

    def _only(self, found: Sequence[int], column: str, where: Where | None) -> int:
        if len(found) == 1:
            return found[0]
        if found:
            places = " and ".join(str(at + 1) for at in found[:5])
            message = f"columns {places} of {self.file} are all called `{column}`. Rename them."
            raise InputError(message, where)
        advice = f"Its columns are {first_few([name[:40] for name in self.names if name], 12)}."
        if near := closest(_plain(column), self._positions):
            advice = f"Did you mean `{self.names[self._positions[near][0]]}`?"
        raise InputError(f"{self.file} has no column `{column}`. {advice}", where)

    def select(
        self,
        columns: Sequence[str],
        names: Sequence[str] | None = None,
        codes: Sequence[Sequence[float]] | None = None,
        may_be_text: str | None = None,
    ) -> Dataset:
        """These columns as numbers, under their `mplus_names` or under the given `names`.

        Args:
            codes: Each column's missing codes, besides the table's.
            may_be_text: One of the names. Unless its column holds only numbers, it is all missing.
        """
        positions = [self.position(column) for column in columns]
        if names is None:
            names = [self.mplus_names[at] for at in positions]
        self._convert([*positions, 0])  # the first column tells cases from other rows
        converted = [self._converted[at] for at in positions]
        rows = next((each.rows for each in converted if isinstance(each, _Converted)), ())
        for name, each in zip(names, converted, strict=True):
            if isinstance(each, InputError) and (name != may_be_text or not rows):
                raise each
        text = _Converted(rows, np.full(len(rows), np.nan), {}, blank_as_zero=False)
        found = [each if isinstance(each, _Converted) else text for each in converted]
        pairs = zip(found, codes or [()] * len(found), strict=True)
        values = np.column_stack([blank_codes(each.values, own) for each, own in pairs])
        self._require_cases(values, positions, rows)
        first_notes = {word: note for each in reversed(found) for word, note in each.notes.items()}
        return Dataset(
            self.file,
            tuple(names),
            values,
            shown={name: self.names[at] for name, at in zip(names, positions, strict=True)},
            labels={
                name: self.labels[at]
                for name, at in zip(names, positions, strict=True)
                if at in self.labels
            },
            nominal=tuple(n for n, at in zip(names, positions, strict=True) if at in self.nominal),
            notes=(*self.notes, *first_notes.values()),
            surplus=self.surplus,
            read_from=Places(np.arange(len(rows)) + 1, np.array(rows)),
            blank_as_zero=tuple(
                name
                for name, each, column in zip(names, found, values.T, strict=True)
                if each.blank_as_zero and 0 in column  # unless 0 is a missing code
            ),
        )

    def cells(self, at: int) -> Sequence[object]:
        """A column as the file holds it."""
        _, [cells] = self.read([at])
        return (cells.cells() if isinstance(cells, Parsed) else cells)[: self.size]

    def _require_cases(self, values: np.ndarray, positions: list[int], rows: Sequence[int]) -> None:
        if starts_with_header(values, positions, self._labels):
            message = (
                "this row looks like column names that are numbers, and not like a case. Delete "
                "it, or start each name with a letter. If it is a case, move it further down."
            )
            raise InputError(message, Where(self.file, rows[0]))
        if found := summary_rows(values, self._labels):
            labels = self._labels or [""] * len(rows)
            each = [
                f"{rows[at]} (`{labels[at][:20]}`)" if labels[at] else f"{rows[at]}" for at in found
            ]
            which = f"rows {first_few(each, 12)} look" if len(each) > 1 else f"row {each[0]} looks"
            message = (
                f"{which} like a summary of other rows, such as their mean or total. Delete every "
                "row that is not a case. If this is a case, move it to another place in the file."
            )
            raise InputError(message, Where(self.file, rows[found[0]]))

    @cached_property
    def _labels(self) -> list[str]:
        """The text of the first column that is not empty, unless it holds only numbers."""
        named = next(at for at, name in enumerate(self.names) if name)
        for at in range(max(named - 1, 0), named + 1):  # row names have no header
            self._convert([at])
            column = self._converted[at]
            if isinstance(column, InputError):
                texts = ("" if is_empty(cell) else str(cell).strip() for cell in self.cells(at))
                missing = {*self._words, *SOFTWARE_MISSING, "*"}
                return ["" if text.lower() in missing else text for text in texts]
            if not np.isnan(column.values).all():
                break
        return []

    def numeric_columns(self) -> dict[str, np.ndarray]:
        """The values of every column that has a name of its own and holds only numbers."""
        positions = [at for at, name in enumerate(self.names) if name and self._is_unique(at)]
        self._convert(positions)
        found = ((self.names[at], self._converted[at]) for at in positions)
        return {name: each.values for name, each in found if isinstance(each, _Converted)}

    def _is_unique(self, at: int) -> bool:
        namesakes = self._positions[_plain(self.names[at])]
        return sum(self.names[other] == self.names[at] for other in namesakes[:50]) == 1

    def _convert(self, positions: Sequence[int]) -> None:
        """Read the columns that have not been read yet."""
        due = [at for at in dict.fromkeys(positions) if at not in self._converted]
        if not due:
            return
        rows, columns = self.read(due)
        rows = rows[: self.size]
        where = Where(self.file)
        if not rows:
            raise InputError("this file holds no rows of data.", where)
        limits.require_at_most(len(rows), limits.ROWS, "rows", where)
        limits.require_at_most(len(rows) * len(positions), limits.CELLS, "values", where)
        for at, cells in zip(due, columns, strict=True):
            try:
                self._converted[at] = self._as_numbers(self.names[at], cells, rows)
            except InputError as problem:
                self._converted[at] = problem.with_traceback(None)

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for at, name in enumerate(self.names):
            if name:
                positions.setdefault(_plain(name), []).append(at)
        return positions

    @property
    def _words(self) -> set[str]:
        return {word.strip().lower() for word in self.missing}

    def _as_numbers(self, header: str, cells: Cells, rows: Sequence[int]) -> _Converted:
        codes = [next(iter(found.values())) for found in map(readings, self.missing) if found]
        if isinstance(cells, Parsed):
            if isinstance(cells.values, InputError):
                raise cells.values
            values = cells.values[: self.size]
            return _Converted(rows, blank_codes(values, codes), {}, cells.blank_as_zero)
        listed = cells[: self.size]

        def place(cell: object) -> str:
            return f"row {rows[listed.index(cell)]}, column `{header}`"

        try:
            values = to_numbers(listed, self.notation, {*self._words, *SOFTWARE_MISSING})
        except CellError as error:
            message = f"`{str(error.cell).strip()[:40]}` in {place(error.cell)}, {error}"
            raise InputError(message, Where(self.file)) from None
        undeclared = set(SOFTWARE_MISSING) - self._words
        notes: dict[str, str] = {}
        for cell in dict.fromkeys(listed):
            if isinstance(cell, str) and (word := cell.strip()).lower() in undeclared:
                note = f"`{word}` in {self.file} is read as missing, as in {place(cell)}."
                notes.setdefault(word.lower(), note)
        return _Converted(rows, blank_codes(values, codes), notes, False)


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.casefold().split()))
