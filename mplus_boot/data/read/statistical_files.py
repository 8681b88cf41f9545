"""SPSS and Stata files."""

import io
import struct
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyreadstat

from mplus_boot import limits
from mplus_boot.errors import InputError, Where
from mplus_boot.files import decode, read_bytes

# Read as Latin-1, text keeps its bytes, so that a label in another encoding stops nothing.
_AS_BYTES = "latin1"
# An SPSS file's header: the code that shows its byte order, its weight, and its length.
_LAYOUT_AT, _WEIGHT_AT, _HEADER_BYTES = 64, 76, 176


class Saved(NamedTuple):
    """A file's content. Columns go by their positions."""

    frame: pd.DataFrame  # with codes, not their labels. Declared missing values are NaN
    weight: str | None  # SPSS's WEIGHT BY
    labels: dict[int, str]
    nominal: frozenset[int]  # those that SPSS measures so, and whose values have labels


def read_saved(path: Path) -> Saved:
    """A `.sav`, `.zsav` or `.dta` file."""
    where, is_stata = Where(str(path)), path.suffix.lower() == ".dta"
    content = read_bytes(path, limits.DATA_BYTES)
    reader = pyreadstat.read_dta if is_stata else pyreadstat.read_sav
    read = partial(reader, encoding=_AS_BYTES, disable_datetime_conversion=True)
    try:
        _, layout = read(io.BytesIO(content), metadataonly=True)
        rows, columns = layout.number_rows or 0, layout.number_columns or 0
        limits.require_at_most(rows, limits.ROWS, "rows", where)
        limits.require_at_most(rows * columns, limits.CELLS, "values", where)
        frame, layout = read(io.BytesIO(content))
        weight = None if is_stata else _weight_among_numeric(content)
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        UnicodeError,
        struct.error,
    ) as error:
        program = "Stata" if is_stata else "SPSS"
        raise InputError(f"cannot read this as a file of {program} ({error}).", where) from error
    encoding = None if is_stata else _declared_encoding(content)

    def text(cell: str) -> str:
        return cell if cell.isascii() else decode(cell.encode(_AS_BYTES, "replace"), encoding)

    kinds = layout.readstat_variable_types
    for name in frame.columns:
        if kinds[name] == "float":
            frame[name] = frame[name].astype("float32")
        elif kinds[name] == "string":
            frame[name] = frame[name].map(text, na_action="ignore")
    numeric = [text(name) for name in frame.columns if kinds[name] != "string"]
    labels = {at: text(each) for at, each in enumerate(layout.column_labels) if each}
    nominal = frozenset(
        at
        for at, name in enumerate(frame.columns)
        if layout.variable_measure.get(name) == "nominal" and name in layout.variable_value_labels
    )
    weight_name = None if weight is None else numeric[weight]
    return Saved(frame.rename(columns=text), weight_name, labels, nominal)


def _byte_order(content: bytes) -> str:
    return "<" if content[_LAYOUT_AT] else ">"


def _declared_encoding(content: bytes) -> str | None:
    """The code page of an SPSS file: the last of the eight numbers in its record 7, subtype 3."""
    order = _byte_order(content)
    at = content.find(struct.pack(f"{order}4i", 7, 3, 4, 8))
    return None if at < 0 else f"cp{struct.unpack_from(f'{order}12i', content, at)[-1]}"


def _weight_among_numeric(content: bytes) -> int | None:
    """Which numeric variable weights the cases of an SPSS file. pyreadstat does not tell.

    The header gives the number of its variable record; a string has a record for every 8 bytes.
    """
    order = _byte_order(content)
    (record,) = struct.unpack_from(f"{order}i", content, _WEIGHT_AT)
    at, numeric, width = _HEADER_BYTES, 0, -1
    for _ in range(record):
        kind, width, has_label, missing_values = struct.unpack_from(f"{order}4i", content, at)
        if kind != 2:
            return None
        at += 32
        if has_label:
            at += 4 + (struct.unpack_from(f"{order}i", content, at)[0] + 3) // 4 * 4
        at += 8 * abs(missing_values)
        numeric += width == 0
    return numeric - 1 if width == 0 else None
