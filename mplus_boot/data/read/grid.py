"""Rows of cells as people save them: finding the separator, the header and the data's end."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from mplus_boot import limits
from mplus_boot.data.read.numbers import is_empty, is_numeric
from mplus_boot.errors import InputError, Where

_HEAD_ROWS = 200
_HEAD_CELLS = 50_000
_SEPARATORS = "\t;|, "  # the earlier wins a tie
_LINE = re.compile(r"[^\n]*+\n|[^\n]++")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)


class CellRow(NamedTuple):
    number: int  # as the user's editor or spreadsheet shows it
    cells: Sequence[object]


@dataclass(frozen=True, eq=False)
class Grid:
    """A header and the rows below it, which are read only for the columns that are asked for."""

    file: str
    names: tuple[str, ...]
    first: int  # the number of the first row of data
    rows: Callable[[], Iterable[CellRow]]  # every row that is not empty
    has_header: bool

    def columns(self, wanted: Sequence[int]) -> tuple[list[int], list[list[object]]]:
        """The rows' numbers, and the cells of each wanted column."""
        numbers: list[int] = []
        columns: list[list[object]] = [[] for _ in wanted]
        width = len(self.names)
        for row in self._body():
            if len(row.cells) < width or _filled(row.cells[width:]):
                raise InputError(
                    f"this row has {len(row.cells)} cells, but there are {width} column names. "
                    "Look for a separator too many or too few.",
                    Where(self.file, row.number),
                )
            if self.has_header and self._repeats_header(row):
                message = "this row repeats the header. Delete it."
                raise InputError(message, Where(self.file, row.number))
            numbers.append(row.number)
            for column, position in zip(columns, wanted, strict=True):
                column.append(row.cells[position])
            if len(numbers) * len(wanted) > limits.CELLS:
                break  # enough for the table to refuse
        return numbers, columns

    def _body(self) -> Iterator[CellRow]:
        """The rows below the header, without comments and without the notes below the table."""
        prose: list[CellRow] = []
        for row in self.rows():
            if row.number < self.first:
                continue
            if not _is_prose(row):
                yield from prose
                yield row
                prose.clear()
            elif not str(row.cells[0]).startswith("#"):
                prose.append(row)

    def _repeats_header(self, row: CellRow) -> bool:
        """As in files that were joined. If the names are numbers, the row would pass for a case."""
        return all(
            _as_name(cell) == name for cell, name in zip(row.cells, self.names, strict=False)
        )


def find_grid(file: str, rows: Callable[[], Iterable[CellRow]], names: Sequence[str] = ()) -> Grid:
    """The table among the rows. `names` are the columns' names if the file has no header."""
    top = head(rows())
    if not top:
        raise InputError("this file holds no data.", Where(file))
    limits.require_at_most(max(len(r.cells) for r in top), limits.COLUMNS, "columns", Where(file))
    header = _header(top, may_lack_one=bool(names))
    if header is not None:
        found = tuple(map(_as_name, header.cells))
        width = _usual_width([row.cells for row in top])
        while len(found) > width and not found[-1]:
            found = found[:-1]
        return Grid(file, found, header.number + 1, rows, has_header=True)
    if not names:
        message = (
            "this file has no header, or one of numbers. Add a row of column names that start with "
            "a letter (y2019 for 2019), or list the names under `names`."
        )
        raise InputError(message, Where(file, top[0].number))
    first = next((row for row in top if any(map(is_numeric, row.cells))), top[0])
    return Grid(file, tuple(names), first.number, rows, has_header=False)


def head(rows: Iterable[CellRow]) -> list[CellRow]:
    """Enough of the first rows to judge the layout by."""
    top: list[CellRow] = []
    cells = 0
    for row in islice(rows, _HEAD_ROWS):
        top.append(row)
        cells += len(row.cells)
        if cells > _HEAD_CELLS and len(top) >= 10:
            break
    return top


def text_rows(text: str, separator: str, file: str) -> Iterator[CellRow]:
    """The rows of a text file that are not empty."""
    lines = (match[0] for match in _LINE.finditer(text))
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if reader.line_num > number and _holds_rows(cells, separator):
                raise csv.Error
            if any(map(str.strip, cells)):
                yield CellRow(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        message = "a cell in this row has no end. Look for a quotation mark that is not closed."
        raise InputError(message, Where(file, number)) from error


def _holds_rows(cells: list[str], separator: str) -> bool:
    """Whether a cell of several lines holds rows of data, as after a stray quotation mark."""
    lines = (line.split(separator) for cell in cells for line in cell.split("\n")[1:])
    return any(len(row) >= max(len(cells), 2) and _mostly_numbers(row) for row in lines)


def find_separator(text: str) -> str:
    """The separator that yields the most numbers in rows of one length."""
    if (hint := _EXCEL_HINT.match(text)) and hint[1] in _SEPARATORS:
        return hint[1]

    def merit(separator: str) -> tuple[int, int]:
        try:
            rows = [row.cells for row in head(text_rows("\n".join(lines), separator, ""))]
        except InputError:
            return 0, 0
        width = _usual_width(rows)
        regular = [cells for cells in rows if len(cells) == width]
        return sum(is_numeric(cell) for cells in regular for cell in cells), len(regular)

    lines = text[:500_000].split("\n")[:_HEAD_ROWS]
    present = [each for each in _SEPARATORS if any(each in line for line in lines)]
    return max(present, key=merit, default=",")


def _usual_width(rows: Sequence[Sequence[object]]) -> int:
    widths = Counter(len(cells) for cells in reversed(rows))
    return max(widths, key=widths.__getitem__, default=0)


def _header(top: list[CellRow], may_lack_one: bool) -> CellRow | None:
    """Of the rows above the first numbers, the one with most text over the columns of numbers."""
    width = _usual_width([row.cells for row in top])
    body = [row.cells for row in top if len(row.cells) == width]
    numeric = [
        at for at in range(width) if _mostly_numbers([c[at] for c in body[len(body) // 2 :]])
    ]

    def over_numbers(row: CellRow) -> list[object]:
        return _filled([row.cells[at] for at in numeric if at < len(row.cells)])

    def merit(row: CellRow) -> tuple[int, bool, int]:
        texts = sum(not is_numeric(cell) for cell in over_numbers(row))
        return texts, len(row.cells) == width, len(_filled(row.cells))

    above = []
    for row in top:
        cells = over_numbers(row)
        if 2 * len(cells) > len(numeric) and all(map(is_numeric, cells)):
            break
        above.append(row)
    best = max(above, key=merit, default=None)
    if best is None or not numeric:
        return best
    # Not a title, and not a first case with a mistyped value.
    covered = merit(best)[0] if may_lack_one else len(over_numbers(best)) + 1
    return best if 2 * covered > len(numeric) else None


def _mostly_numbers(cells: Sequence[object]) -> bool:
    filled = _filled(cells)
    return 2 * sum(map(is_numeric, filled)) > len(filled)


def _is_prose(row: CellRow) -> bool:
    """A line of words alone, such as a source below the table."""
    first = row.cells[0]
    if not isinstance(first, str) or _filled(row.cells[1:]):
        return False
    words = re.split(r"[\s;,|]+", first.strip(), maxsplit=50)
    return first.startswith("#") or len(words) > max(1, 2 * sum(map(is_numeric, words)))


def _as_name(cell: object) -> str:
    return "" if cell is None else " ".join(str(cell).split())


def _filled(cells: Sequence[object]) -> list[object]:
    return [cell for cell in cells if not is_empty(cell)]
