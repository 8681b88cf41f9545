"""Ids with more digits than a floating-point number holds. Read as numbers, they would merge."""

import re
from collections.abc import Callable, Sequence
from numbers import Integral

import numpy as np

from mplus_boot.data.usage import Use
from mplus_boot.errors import InputError, Where

_SINGLE = 2**24  # the whole numbers that single precision holds
_SHORTENED = 1e11  # from here on, Excel writes 1.23457E+11 into a text file
_DOUBLE = 1e15  # the whole numbers that Excel holds; double precision holds few more


def kept_apart(
    values: np.ndarray, cells: Callable[[], Sequence[object]], use: Use, column: str, file: str
) -> np.ndarray:
    """A column's values; long ids are numbered anew, in their order.

    Args:
        cells: Gives the column as the file holds it.

    Raises:
        InputError: Values that the model needs to tell apart cannot be.
    """
    observed = ~np.isnan(values)
    largest = np.abs(values[observed]).max(initial=0)
    if largest < (_SINGLE if use.in_design else _DOUBLE):
        return values
    written = [cell for cell, kept in zip(cells(), observed, strict=True) if kept]
    numbers = values[observed].tolist()
    exact = [_exact(cell, value) for cell, value in zip(written, numbers, strict=True)]
    if use.in_design and None in exact:
        raise InputError(
            f"ids of `{column}`, such as {written[exact.index(None)]!s}, were rounded when this "
            "file was saved, so different ids may have become one. Save them in full as text, or "
            "give them shorter numbers.",
            Where(file),
        )
    ids = [value if each is None else each for each, value in zip(exact, numbers, strict=True)]
    if use.only_identifies and largest >= _DOUBLE:
        first = int(max((0, *(code for code in use.missing_codes if code < _DOUBLE)))) + 1
        renumbered = {each: number for number, each in enumerate(sorted(set(ids)), first)}
        values = values.copy()
        values[observed] = [renumbered[each] for each in ids]
    elif len(set(ids)) > len(set(numbers)):
        raise InputError(
            f"the values of `{column}` have more than 15 digits, too many to compare or compute "
            "with. Give them shorter numbers.",
            Where(file),
        )
    return values


def _exact(cell: object, value: float) -> int | float | None:
    """The number that a cell stands for, or None if it has lost digits."""
    if isinstance(cell, Integral):
        return int(cell)
    if isinstance(cell, np.float32):
        return value if abs(value) < _SINGLE else None
    if isinstance(cell, float):
        return value if abs(value) < _DOUBLE else None
    if abs(value) < _SHORTENED:
        return value
    mantissa, *exponent = re.split(r"[eEdD]", str(cell).strip())
    if abs(value) < _DOUBLE:
        shown = sum(map(str.isdecimal, mantissa))
        return value if shown >= len(f"{abs(value):.0f}") else None
    whole = int(re.sub(r"[.,]0{0,2}$|\D", "", mantissa)) * (1 if value > 0 else -1)
    return whole if not exponent and float(whole) == value else None
