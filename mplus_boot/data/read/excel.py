"""The rows of an Excel workbook's sheet."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.worksheet.formula import ArrayFormula

from mplus_boot import limits
from mplus_boot.data.read.grid import CellRow, head
from mplus_boot.data.read.numbers import is_empty, is_numeric
from mplus_boot.errors import InputError, Where
from mplus_boot.files import read_bytes

_UNSAVED = "a formula without a saved value"
_AS_CSV = "Save the sheet with the data as a CSV file."
_LAST_ROW = 1_048_576  # of Excel
_WIDEST_GAP = 100  # empty columns; what lies beyond them is no part of the table
_EXACT = 10**15  # Excel rounds a number to 15 digits

_XML_PART = re.compile(r"(?i)(?:worksheets/[^/]+|sharedstrings|styles|workbook)\.xml$")
_STRICT = b"http://purl.oclc.org/ooxml/spreadsheetml/main"
# openpyxl holds all of a part in memory, but for the rows and texts that it has finished.
_FINISHED = re.compile(rb"[/:](?:row|si)>")
_MOST_UNFINISHED_ELEMENTS = 500_000
_CHUNK_BYTES = 1_000_000


def sheet_rows(path: Path, sheet: str | None, least_width: int = 0) -> list[CellRow]:
    """The rows that are not empty, all of one length. `sheet` is a name, or a number from 1."""
    where = Where(str(path))
    content = read_bytes(path, limits.WORKBOOK_BYTES)
    try:
        _require_readable(content, where)
        with warnings.catch_warnings(action="ignore"):  # about styles and other looks
            return _read(content, sheet, least_width, where)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        message = "this is not a workbook that we can open. Save it from Excel as .xlsx."
        raise InputError(message, where) from error


def _require_readable(content: bytes, where: Where) -> None:
    """Measure the workbook piece by piece, before any of it is expanded in memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = list(filter(_XML_PART.search, archive.namelist()))
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.require_at_most(unpacked, limits.WORKBOOK_BYTES, "unpacked bytes", where, _AS_CSV)
        if any(_STRICT in archive.open(name).read(2000) for name in parts if "workbook" in name):
            message = "this is a Strict Open XML file. Save it as an ordinary Excel workbook."
            raise InputError(message, where)
        tags = 0
        for name in parts:
            unfinished = rows = 0
            with archive.open(name) as part:
                while chunk := part.read(_CHUNK_BYTES):
                    opened = chunk.count(b"<") - chunk.count(b"</")
                    tags += opened
                    rows += chunk.count(b"</row>")
                    unfinished = 0 if _FINISHED.search(chunk) else unfinished + opened
                    if unfinished > _MOST_UNFINISHED_ELEMENTS:
                        raise InputError(f"its part {name} is too large to open. {_AS_CSV}", where)
            limits.require_at_most(rows, _LAST_ROW, "rows in a sheet", where, _AS_CSV)
        limits.require_at_most(tags, limits.WORKBOOK_ELEMENTS, "XML elements", where, _AS_CSV)


def _read(content: bytes, sheet: str | None, least_width: int, where: Where) -> list[CellRow]:
    def opened(**options: bool) -> Any:
        file = io.BytesIO(content)
        return closing(openpyxl.load_workbook(file, read_only=True, keep_links=False, **options))

    with opened() as book:
        title = _choose(book, sheet, where)
        width = max(_width(head(_rows(book[title], where))), least_width)
        rows = list(_rows(book[title], where, width))
    if any(_is_formula(cell) for row in rows for cell in row.cells):
        with opened(data_only=True) as book:
            rows = _with_saved_values(rows, book[title], width)
    return rows


def _choose(book: Any, wanted: str | None, where: Where) -> str:
    titles: list[str] = [sheet.title for sheet in book.worksheets]
    if not titles:
        raise InputError("this workbook has no sheet of cells.", where)
    if wanted is None:
        visible = [title for title in titles if book[title].sheet_state == "visible"]
        titles = [title for title in visible if _holds_numbers(book[title], where)] or titles[:1]
        if len(titles) == 1:
            return titles[0]
        problem = "several sheets hold numbers."
    else:
        known = {str(number): title for number, title in enumerate(titles, 1)}
        known |= {title.strip().casefold(): title for title in titles}
        if wanted.strip().casefold() in known:
            return known[wanted.strip().casefold()]
        problem = f"there is no sheet `{wanted}`."
    raise InputError(f"{problem} Give `sheet` as one of: {', '.join(titles)}.", where)


def _holds_numbers(sheet: Any, where: Where) -> bool:
    return sum(any(map(is_numeric, row.cells)) for row in head(_rows(sheet, where))) > 2


def _width(top: list[CellRow]) -> int:
    """The columns of the table, judged by its first rows, without stray cells far to the right."""
    filled = sorted(
        {at for _, cells in top for at, cell in enumerate(cells, 1) if not is_empty(cell)}
    )
    ends = (left for left, right in pairwise(filled) if right - left > _WIDEST_GAP)
    return next(ends, max(filled, default=1))


def _rows(sheet: Any, where: Where, width: int | None = None) -> Iterator[CellRow]:
    sheet.reset_dimensions()  # some programs record them wrongly
    kept = seen = 0
    previous = None
    for number, cells in enumerate(sheet.iter_rows(max_col=width, values_only=True), 1):
        if number > _LAST_ROW:
            message = f"`{sheet.title}` has cells below row {_LAST_ROW:,}, the last that Excel has."
            raise InputError(f"{message} {_AS_CSV}", where)
        if cells is previous:  # openpyxl fills a gap with one empty row, over and over
            continue
        previous, seen = cells, seen + len(cells)
        limits.require_at_most(seen, limits.CELLS, "cells, with the empty ones,", where, _AS_CSV)
        if cells.count(None) < len(cells) and not all(map(is_empty, cells)):
            kept += len(cells)
            limits.require_at_most(kept, limits.WORKBOOK_CELLS, "cells", where, _AS_CSV)
            yield CellRow(number, [_as_stored(cell) for cell in cells])


def _as_stored(cell: object) -> object:
    """A long whole number is a float in Excel, whose last digits may be gone."""
    return float(cell) if type(cell) is int and abs(cell) >= _EXACT else cell


def _is_formula(cell: object) -> bool:
    return isinstance(cell, ArrayFormula) or (isinstance(cell, str) and cell.startswith("="))


def _with_saved_values(rows: list[CellRow], sheet: Any, width: int) -> list[CellRow]:
    """A formula that Excel never computed would arrive as an empty cell, so it becomes text."""
    written = dict(rows)
    sheet.reset_dimensions()
    saved = []
    for number, cells in enumerate(sheet.iter_rows(max_col=width, max_row=rows[-1].number), 1):
        values = [
            _UNSAVED if cell.value is None and cell.data_type == "n" and _is_formula(was)
            else _as_stored(cell.value)
            for cell, was in zip(cells, written.get(number, ()), strict=False)
        ]  # fmt: skip
        if not all(map(is_empty, values)):
            saved.append(CellRow(number, values))
    return saved
