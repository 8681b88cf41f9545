"""Opening a study's data: text, Excel, SPSS and Stata files, and DataFrames."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mplus_boot import limits
from mplus_boot.data.read.delimited import grid_table, text_table
from mplus_boot.data.read.grid import find_grid
from mplus_boot.data.read.numbers import Notation, is_numeric
from mplus_boot.data.read.table import Cells, DataTable, Parsed
from mplus_boot.errors import InputError, Where
from mplus_boot.files import read_text

if TYPE_CHECKING:
    import pandas as pd

_MARKS = {".": ".", "point": ".", ",": ",", "comma": ","}
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".sas7bdat", ".por", ".rds", ".rdata", ".rda")


def open_table(
    path: Path,
    *,
    missing: Sequence[str | float] = (),
    names: Sequence[str] = (),
    sheet: str | None = None,
    decimal: str | None = None,
) -> DataTable:
    """A data file's table, by the file's extension. Any other extension means text.

    Args:
        missing: Numbers or words that stand for a missing value, besides empty cells.
        names: The columns of a file without a header.
        sheet: A workbook's sheet, if several hold numbers.
        decimal: `.` or `,`, if the file leaves it in doubt.
    """
    file, suffix, codes = str(path), path.suffix.lower(), tuple(map(str, missing))
    if decimal is not None and decimal.lower() not in _MARKS:
        raise InputError(f'`decimal` is "." or ",", not `{decimal}`.')
    mark = decimal and _MARKS[decimal.lower()]
    if suffix in _UNREAD:
        raise InputError("save these data as .csv, .xlsx, .sav or .dta first.", Where(file))
    if suffix in (".sav", ".zsav", ".dta"):
        from mplus_boot.data.read.statistical_files import read_saved

        frame, weight, labels, nominal = read_saved(path)
        table = _frame_table(frame, file, codes, mark)
        table = replace(table, weight=weight, labels=labels, nominal=nominal)
    elif suffix in (".xlsx", ".xlsm"):
        from mplus_boot.data.read.excel import sheet_rows

        rows = sheet_rows(path, sheet, len(names))
        table = grid_table(find_grid(file, lambda: rows, names), codes, mark, None)
    else:
        table = text_table(read_text(path, limits.DATA_BYTES), file, codes, names, mark)
    if names and [name.casefold() for name in names] != [name.casefold() for name in table.names]:
        raise InputError(
            f"this file names its own columns ({', '.join(table.names[:5])}), and not as `names` "
            "does. Remove `names`, or the text above the data.",
            Where(file),
        )
    return table


def table_of(frame: "pd.DataFrame", *, missing: Sequence[str | float] = ()) -> DataTable:
    """A DataFrame's table. Its index is left out."""
    return _frame_table(frame, "the DataFrame", tuple(map(str, missing)), None)


def _frame_table(
    frame: "pd.DataFrame", file: str, missing: tuple[str, ...], decimal: str | None
) -> DataTable:
    limits.require_at_most(frame.shape[1], limits.COLUMNS, "columns", Where(file))
    rows = range(1, len(frame) + 1)

    def read(wanted: Sequence[int]) -> tuple[range, list[Cells]]:
        return rows, [_cells(frame.iloc[:, at]) for at in wanted]

    names = tuple(str(name).strip() for name in frame.columns)
    return DataTable(file, names, read, missing, Notation(decimal))


def _cells(column: "pd.Series") -> Cells:
    if column.dtype.name == "category" and column.cat.categories.dtype.kind == "f":
        column = column.astype(column.cat.categories.dtype)
    if column.dtype.kind in "biuf":
        values = column.to_numpy(dtype=float, na_value=np.nan)
        if not np.isinf(values).any():
            return Parsed(_as_shown(values), lambda: list(column.array))
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return [None if gone else cell if is_numeric(cell) else str(cell) for cell, gone in cells]


def _as_shown(values: np.ndarray) -> np.ndarray:
    """Single-precision values as the decimals that they show: 0.1, and not 0.10000000149.

    This goes by the values, since a column keeps such digits when it is widened to double.
    """
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    if not np.array_equal(single, values, equal_nan=True):
        return values
    distinct, index = np.unique(single, return_inverse=True)
    return np.where(values == np.rint(values), values, distinct.astype(str).astype(float)[index])
