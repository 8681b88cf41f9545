"""Mplus's two formats of data.

In free format, numbers stand between blanks, tabs or commas, with a record on one line or more.
In fixed format, a Fortran FORMAT says in which columns each value stands.
"""

import math
import re
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from mplus_boot import limits
from mplus_boot.data.dataset import Surplus
from mplus_boot.data.read.table import DataTable, Parsed
from mplus_boot.errors import InputError, Where
from mplus_boot.syntax.names import NUMBER, number

_NUMBER = re.compile(NUMBER, re.ASCII)
_UNUSUAL = re.compile(r"[^0-9.eE+\-,\s]")
_SEPARATOR = re.compile(r"\s*+,\s*+|\s++")
_ITEM = re.compile(
    r"(?P<times>[0-9]{0,6}+)\s*+(?:(?P<kind>[FIEDG])(?P<width>[0-9]{1,4}+)(?:\.(?P<places>[0-9]{0,2}+))?+"
    r"|T(?P<column>[1-9][0-9]{0,5}+)|(?P<mark>[X/()]))[\s,]*+"
)
_MOST_ITEMS = 5 * limits.COLUMNS
_DEEPEST = 20


class _DataLine(NamedTuple):
    number: int
    column: int  # of its first cell within the record, from 0
    cells: list[str]
    text: str


def free_table(
    text: str, names: Sequence[str], symbols: Collection[str], file: str, missing: tuple[str, ...]
) -> DataTable:
    """The records of one value for each name. As in Mplus, an unused column may hold text.

    Like Mplus, this reads on across lines and drops what a line holds beyond its record. Unlike
    Mplus, it stops where doing both would shift values into the wrong variables.

    Args:
        symbols: What stands for a missing value, in lower case. So does an empty cell.
        missing: The table's own missing codes.
    """
    width, where = len(names), Where(file)
    lines = partial(_free_lines, text, width, file)
    values, starts = array("d"), array("q")
    problems: dict[int, InputError] = {}
    lengths: Counter[int] = Counter()
    too_long = None
    for line in lines():
        if not line.column:
            starts.append(line.number)
        lengths[len(line.cells)] += 1
        if too_long is None and len(line.cells) > width:
            too_long = line
        values.extend(_numbers(line, width, symbols, file, problems))
        limits.require_at_most(len(values), limits.CELLS, "values", where)
    records = np.frombuffer(values).reshape(-1, width)
    surplus = None
    if too_long:
        surplus = Surplus(Where(file, too_long.number), len(too_long.cells), len(lengths) == 1)
        if min(lengths) > width:
            _refuse_spacer(too_long.cells, records, where)

    def cells(at: int) -> list[str]:
        holding = (line for line in lines() if 0 <= at - line.column < len(line.cells))
        return [line.cells[at - line.column] for line in holding]

    columns = [Parsed(problems.get(at, records[:, at]), partial(cells, at)) for at in range(width)]
    return DataTable(
        file,
        tuple(names),
        lambda wanted: (starts, [columns[at] for at in wanted]),
        missing,
        notes=tuple(_notes(file, lengths, len(records), width)),
        surplus=surplus,
    )


def _free_lines(text: str, width: int, file: str) -> Iterator[_DataLine]:
    """The lines that hold values, each with its place in its record."""
    text = text.replace("\x1a", "").replace("\u2212", "-")  # DOS's end of file; a typeset minus
    lines = [
        (n, line) for n, line in enumerate(text.split("\n"), 1) if line.replace(",", "").strip()
    ]
    split = _splitter([line for _, line in lines], width)
    if lines:
        lines_a_record = math.ceil(width / max(len(split(lines[0][1])), 1))
        limits.require_at_most(len(lines) // lines_a_record, limits.ROWS, "rows", Where(file))
    filled = start = 0
    for at, line in lines:
        cells = split(line)
        while len(cells) > width and not cells[-1]:
            cells.pop()
        if not filled:
            start = at
        elif filled + len(cells) > width:
            raise _misaligned(filled, width, Where(file, start))
        yield _DataLine(at, filled, cells, line)
        filled = (filled + len(cells[:width])) % width
    if filled:
        raise _misaligned(filled, width, Where(file, start))


def _splitter(lines: list[str], width: int) -> Callable[[str], list[str]]:
    """How lines fall into cells. Two tabs hold an empty cell only where that makes a table."""
    if any("," in line for line in lines):
        return lambda line: _comma_cells(line, width)
    tabs = {line.count("\t") for line in lines}
    if len(tabs) == 1 and min(tabs) >= max(width - 1, 1):
        counts = {len(line.split()) for line in lines}
        if (
            len(counts) > 1
            or min(counts) < width
            or (" " in lines[0] and _UNUSUAL.search(lines[0]))
        ):
            return lambda line: [cell.strip() for cell in line.split("\t")]
    return str.split


def _comma_cells(line: str, width: int) -> list[str]:
    if " " not in line and "\t" not in line:
        cells = line.split(",")
    elif line.count(",") >= width - 1 and _UNUSUAL.search(line):  # `Ann Lee` is one cell
        cells = [cell.strip() for cell in line.split(",")]
    else:
        cells = _SEPARATOR.split(line.strip())
    # A last comma stands before an empty cell only if that cell completes the record.
    while cells and not cells[-1] and len(cells) != width:
        cells.pop()
    return cells


def _numbers(
    line: _DataLine,
    width: int,
    symbols: Collection[str],
    file: str,
    problems: dict[int, InputError],
) -> list[float]:
    """A line's values. The first cell of each column that is no number goes into `problems`."""
    cells = line.cells[:width]
    if not _UNUSUAL.search(line.text):
        try:
            numbers = [float(cell) if cell and cell not in symbols else math.nan for cell in cells]
        except ValueError:
            pass
        else:
            if math.inf not in numbers and -math.inf not in numbers:
                return numbers
    numbers, where = [math.nan] * len(cells), Where(file, line.number)
    for at, cell in enumerate(cells):
        if line.column + at not in problems:
            try:
                numbers[at] = _read_value(cell, at + 1, symbols, where)
            except InputError as problem:
                problems[line.column + at] = problem.with_traceback(None)
    return numbers


def _read_value(cell: str, column: int, symbols: Collection[str], where: Where) -> float:
    """One value of an Mplus data file."""
    text = cell.lower()
    if not text or text in symbols:
        return math.nan
    if _NUMBER.fullmatch(text) and math.isfinite(number(text)):
        return number(text)
    advice = "declare it as missing" if text in ".*" else "write a declared missing code instead"
    raise InputError(
        f"`{cell[:40]}` in column {column} is not a number. Correct it, or {advice}.", where
    )


def _refuse_spacer(cells: list[str], records: np.ndarray, where: Where) -> None:
    """With columns to spare, an empty one may be a gap in the layout or a variable."""
    for at in np.flatnonzero(np.isnan(records).all(axis=0)):
        if not cells[at]:
            message = f"column {at + 1} is empty. Delete it, or give every column a name."
            raise InputError(message, where)


def _misaligned(filled: int, width: int, where: Where) -> InputError:
    return InputError(
        f"the record that starts here has {filled} values for {width} names, and reading on does "
        "not end it at the end of a line. Check the names against the file's columns, and that no "
        "missing value is left blank.",
        where,
    )


def _notes(file: str, lengths: Counter[int], records: int, width: int) -> list[str]:
    notes, lines = [], lengths.total()
    if lines > records:
        notes.append(
            f"{file} has {lines:,} lines but was read as {records:,} cases, because its lines hold "
            f"fewer values than the {width} names. If a line is a case, correct the names."
        )
    if max(lengths, default=0) > width:
        held = f"up to {max(lengths)}" if len(lengths) > 1 else max(lengths)
        notes.append(f"{file} has {held} values a line for {width} names; the rest is not read.")
    return notes


class _Field(NamedTuple):
    line: int  # within the record, from 0
    start: int
    stop: int
    places: int  # decimals that a value without a point has


class RecordFormat(NamedTuple):
    fields: tuple[_Field, ...]
    lines: int


def read_layout(statement: str, width: int, where: Where) -> RecordFormat:
    """The places of a record's `width` values, from a FORMAT such as `5F4.0, 10X, 6F1.0`."""
    fields = []
    line = column = 0
    for item in _items(statement.upper(), where):
        if item["kind"]:
            stop = column + int(item["width"])
            fields.append(_Field(line, column, stop, int(item["places"] or 0)))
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
    lines = _fixed_lines(text, layout, file)
    starts = [number for number, _ in lines[:: layout.lines]]

    def cells(field: _Field) -> list[str]:
        own = lines[field.line :: layout.lines]
        return [line[field.start : field.stop].strip() for _, line in own]

    def parsed(field: _Field) -> Parsed:
        known = {"": math.nan if "blank" in symbols else 0.0}
        written = cells(field)
        try:
            for cell, start in zip(written, starts, strict=True):
                if cell not in known:
                    where = Where(file, start + field.line)
                    value = _read_value(cell, field.start + 1, symbols, where)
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


def _fixed_lines(text: str, layout: RecordFormat, file: str) -> list[tuple[int, str]]:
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
