"""A text file as a table: CSV and its kin, or Mplus's own format."""

import re
from collections.abc import Sequence
from functools import partial

from mplus_boot import limits
from mplus_boot.data.read.grid import Grid, find_grid, find_separator, head, text_rows
from mplus_boot.data.read.mplus_formats import free_table
from mplus_boot.data.read.numbers import Notation, is_empty, marks_shown
from mplus_boot.data.read.table import DataTable
from mplus_boot.errors import Where

_FIRST_LINES = re.compile(r"\s*+((?:[^\n]*+\n?+){1,20}+)")
_NOT_MPLUS = re.compile(r'[;|"]|(?<![0-9.])[^\W\d_]{2}|(?<![^\s,])[^\W\d_]')
_DECIMAL_COMMA = re.compile(r"[0-9],[0-9]")


def _is_free_format(text: str, width: int, symbols: Sequence[str]) -> bool:
    """Whether the file begins as Mplus expects: no header, semicolons or decimal commas."""
    match = _FIRST_LINES.match(text)
    lines = match[1].splitlines() if match else []
    first = [cell for cell in re.split(r"[\s,]", "".join(lines[:1])) if cell.lower() not in symbols]
    if _NOT_MPLUS.search(" ".join(first)):
        return False
    spaced = [line for line in lines if _DECIMAL_COMMA.search(line) and len(line.split()) > 1]
    return not (spaced and all(len(line.split()) >= width for line in spaced))


def text_table(
    text: str,
    file: str,
    missing: tuple[str, ...],
    names: Sequence[str],
    decimal: str | None,
    dot_is_missing: bool = True,
) -> DataTable:
    """The table in a text. `names` serve if it has no header.

    Args:
        dot_is_missing: Also in Mplus's free format, where Mplus wants `.` declared.
    """
    symbols = [word.lower() for word in ((".", *missing) if dot_is_missing else missing)]
    may_be_free = bool(names) and decimal != ","
    if may_be_free and _is_free_format(text, len(names), symbols):
        return free_table(text, names, symbols, file, missing)
    limits.require_at_most(text.count("\n") - 1, limits.ROWS, "rows", Where(file))
    separator = find_separator(text)
    grid = find_grid(file, partial(text_rows, text, separator, file), names)
    if may_be_free and not grid.has_header and _is_free_with_text(text, separator, grid):
        return free_table(text, names, symbols, file, missing)
    # Programs that separate by commas or blanks write decimal points.
    return grid_table(grid, missing, decimal, "." if separator in ", " else None)


def _is_free_with_text(text: str, separator: str, grid: Grid) -> bool:
    """Whether a file with text in its first line has no cell for each name, as Mplus allows."""
    first = next(iter(grid.rows()))
    plain = separator in ", \t" and '"' not in text
    has_decimal_commas = separator != "," and "," in text
    width = len(grid.names)
    fits = len(first.cells) >= width and all(map(is_empty, first.cells[width:]))
    has_title = first.number < grid.first
    return plain and not (has_decimal_commas or fits or has_title)


def grid_table(
    grid: Grid, missing: tuple[str, ...], decimal: str | None, default_mark: str | None
) -> DataTable:
    """A grid whose decimal mark is the one that its first rows show, if they show any."""
    rows = (row for row in head(grid.rows()) if row.number >= grid.first)
    marks = marks_shown({cell for row in rows for cell in row.cells})
    usual = marks.pop() if len(marks) == 1 else default_mark
    return DataTable(grid.file, grid.names, grid.columns, missing, Notation(decimal, usual))
