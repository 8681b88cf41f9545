"""Mplus's fixed format: a Fortran FORMAT says in which columns each value stands."""

import math
import re
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from mplus_boot import limits
from mplus_boot.data.read.free_format import read_value
from mplus_boot.data.read.table import DataTable, Parsed
from mplus_boot.errors import InputError, Where

_ITEM = re.compile(
    r"(?P<times>[0-9]{0,6}+)\s*+(?:(?P<kind>[FIEDG])(?P<width>[0-9]{1,4}+)(?:\.(?P<places>[0-9]{0,2}+))?+"
    r"|T(?P<column>[1-9][0-9]{0,5}+)|(?P<mark>[X/()]))[\s,]*+"
)
_MOST_ITEMS = 5 * limits.COLUMNS
_DEEPEST = 20


class Field(NamedTuple):
    line: int  # within the record, from 0
    start: int
    stop: int
    places: int  # decimals that a value without a point has


class RecordFormat(NamedTuple):
    fields: tuple[Field, ...]
    lines: int


def read_layout(statement: str, width: int, where: Where) -> RecordFormat:
    """The places of a record's `width` values, from a FORMAT such as `5F4.0, 10X, 6F1.0`."""
    fields = []
    line = column = 0
    for item in _items(statement.upper(), where):
        if item["kind"]:
            stop = column + int(item["width"])
            fields.append(Field(line, column, stop, int(item["places"] or 0)))
            column = stop
        elif item["column"]:
            column = int(item["column"]) - 1
        elif item["mark"] == "X":
            column += int(item["times"] or 1)
        else:
            line, column = line + 1, 0
    if not fields:
        raise InputError("this FORMAT reads no value.", where)
    # Fortran starts a format that is too short again, on the next line.
    rounds, lines = math.ceil(width / len(fields)), line + 1
    fields = [f._replace(line=f.line + n * lines) for n in range(rounds) for f in fields]
    return RecordFormat(tuple(fields[:width]), rounds * lines)


def _items(statement: str, where: Where) -> list[re.Match[str]]:
    """The format's items, with repeats written out."""
    groups: list[tuple[int, list[re.Match[str]]]] = [(1, [])]
    position = 0
    while position < len(statement):
        item = _ITEM.match(statement, position)
        if item is None or (item["mark"] == ")" and len(groups) == 1):
            rest = " ".join(statement[position : position + 20].split())
            raise InputError(f"FORMAT takes F, X, T and /, but here stands `{rest}`.", where)
        position, times = item.end(), int(item["times"] or 1)
        if item["mark"] == "(":
            limits.require_at_most(len(groups), _DEEPEST, "levels of nesting", where)
            groups.append((times, []))
            continue
        times, repeated = groups.pop() if item["mark"] == ")" else (times, [item])
        times = 1 if item["mark"] == "X" else times
        size = len(groups[-1][1]) + times * len(repeated)
        limits.require_at_most(size, _MOST_ITEMS, "items of a FORMAT", where)
        groups[-1][1].extend(repeated * times)
    if len(groups) > 1:
        raise InputError("the parentheses of FORMAT do not pair up.", where)
    return groups[0][1]


def fixed_table(
    text: str, names: Sequence[str], layout: RecordFormat, symbols: Collection[str], file: str
) -> DataTable:
    """The records. `symbols` may hold `blank`. As in Mplus, an unused field may hold text."""
    lines = _lines(text, layout, file)
    starts = [number for number, _ in lines[:: layout.lines]]

    def cells(field: Field) -> list[str]:
        own = lines[field.line :: layout.lines]
        return [line[field.start : field.stop].strip() for _, line in own]

    def parsed(field: Field) -> Parsed:
        known = {"": math.nan if "blank" in symbols else 0.0}
        written = cells(field)
        try:
            for cell, start in zip(written, starts, strict=True):
                if cell not in known:
                    where = Where(file, start + field.line)
                    value = read_value(cell, field.start + 1, symbols, where)
                    known[cell] = value if "." in cell else value / 10**field.places
        except InputError as problem:
            return Parsed(problem, partial(cells, field))
        values = np.array([known[cell] for cell in written])
        return Parsed(values, partial(cells, field), "" in written and "blank" not in symbols)

    limits.require_at_most(len(starts), limits.ROWS, "rows", Where(file))
    limits.require_at_most(len(starts) * len(layout.fields), limits.CELLS, "values", Where(file))
    return DataTable(
        file,
        tuple(names),
        lambda wanted: (starts, [parsed(layout.fields[at]) for at in wanted]),
    )


def _lines(text: str, layout: RecordFormat, file: str) -> list[tuple[int, str]]:
    """The numbered lines. Within a record of several lines, an empty one holds blank fields."""
    lines = list(enumerate(text.replace("\x1a", "").removesuffix("\n").split("\n"), 1))
    if layout.lines == 1:
        return [(number, line) for number, line in lines if line.strip()]
    used = max((number for number, line in lines if line.strip()), default=0)
    needed = math.ceil(used / layout.lines) * layout.lines
    if needed > len(lines):
        message = f"the file ends within a record: FORMAT gives each {layout.lines} lines."
        raise InputError(message, Where(file, used))
    return lines[:needed]
