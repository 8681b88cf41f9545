"""The data that an Mplus input names, read as that input describes them."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from mplus_boot import limits
from mplus_boot.data.dataset import Dataset
from mplus_boot.data.extract import Extractor
from mplus_boot.data.read.delimited import text_table
from mplus_boot.data.read.mplus_formats import RecordFormat, fixed_table, read_layout
from mplus_boot.data.read.table import DataTable
from mplus_boot.errors import InputError, Where
from mplus_boot.files import read_text
from mplus_boot.syntax.document import Option
from mplus_boot.syntax.keywords import DATA, CommandName
from mplus_boot.syntax.spec import ModelSpec

_COUNT = re.compile(r"[1-9][0-9]{0,11}")
_SUMMARY = "summary data, which have no cases to resample. Give the raw data."
_NOT_CASES = {
    "COVA": _SUMMARY, "CORR": _SUMMARY, "FULL": _SUMMARY, "MEAN": _SUMMARY, "STD": _SUMMARY,
    "IMP": "an imputation list, and we resample one data set. Give the data with missing values.",
    "MONTE": "a Monte Carlo list, and we resample one data set. Name one of its files.",
}  # fmt: skip


class _File(NamedTuple):
    path: Path
    group: str
    notes: tuple[str, ...]
    stamp: tuple[int, int]  # tells a changed file from the one that was read


class _Description(NamedTuple):
    names: tuple[str, ...]
    layout: RecordFormat | None  # None: free format
    symbols: tuple[str, ...]
    sizes: tuple[int | None, ...]  # how many records of each file are read


def read_data(spec: ModelSpec, folder: Path) -> Dataset:
    """The records of an input's FILE, with the columns that the input uses.

    Args:
        folder: Where the input lies.
    """
    require_individual_data(spec)
    options = {option.qualifier: option for option in spec.options(DATA.FILE)}
    if not options:
        message = "this input names no data. Add `DATA: FILE = ...;`."
        raise InputError(message, Where(spec.file))
    if "" in options and len(options) > 1:
        message = "with a file for each group, every FILE needs its group's label."
        raise InputError(message, options[""].where)
    variables = spec.variables
    description = _Description(
        variables.names,
        _layout(spec, len(variables.names)),
        tuple(symbol.lower() for symbol in variables.missing_symbols),
        _sizes(spec, len(options)),
    )
    files = tuple(_locate(option, folder) for option in options.values())
    return _open(files, description).dataset(spec)


def require_individual_data(spec: ModelSpec) -> None:
    """Refuse an input whose data are not one set of cases."""
    if commands := spec.find(CommandName.MONTECARLO):
        raise InputError("a Monte Carlo study has no data to resample.", commands[0].where)
    for option in spec.options(DATA.TYPE):
        for word in option.words:
            for start, meaning in _NOT_CASES.items():
                if word.startswith(start):
                    raise InputError(f"TYPE = {word} means {meaning}", option.where)


def _layout(spec: ModelSpec, width: int) -> RecordFormat | None:
    option = spec.option(DATA.FORMAT)
    if option is None or option.words == ["FREE"]:
        return None
    return read_layout(option.value, width, option.where)


def _sizes(spec: ModelSpec, files: int) -> tuple[int | None, ...]:
    """With individual data, NOBSERVATIONS makes Mplus read only the first records."""
    option = spec.option(DATA.NOBSERVATIONS)
    if option is None:
        return (None,) * files
    if len(option.words) != files or not all(map(_COUNT.fullmatch, option.words)):
        raise InputError("NOBSERVATIONS takes one number for each data file.", option.where)
    return tuple(map(int, option.words))


def _locate(option: Option, folder: Path) -> _File:
    """The file as written, or else the one of that name beside the input."""
    written = "".join(line.strip() for line in option.value.split("\n")).strip("\"' ")
    parts = re.split(r"[\\/]", written)
    exact = folder / written.replace("\\", "/")
    is_there = os.path.isfile(exact)  # noqa: PTH113 (never raises, whatever the name)
    found = exact if is_there else _follow(folder, parts) or _follow(folder, parts[-1:])
    if found is None:
        message = f"cannot find the data file {written}. Put {parts[-1]} beside the input."
        raise InputError(message, option.where)
    place = "beside the input" if found.parent == folder else f"in {found.parent.name}"
    note = f"The path given for {parts[-1]} is not there; using {found.name} {place}."
    notes = () if found == exact else (note,)
    status = found.stat()
    return _File(found, option.qualifier, notes, (status.st_mtime_ns, status.st_size))


def _follow(folder: Path, steps: list[str]) -> Path | None:
    """The file at the end of a relative path, if names are compared as loosely as on Windows."""
    with suppress(OSError, ValueError):
        for step in steps:
            if step not in (".", "..") and not (step and (folder / step).exists()):
                [step] = [e.name for e in folder.iterdir() if _loose(e.name) == _loose(step)]
            folder /= step
        return folder if folder.is_file() else None
    return None


def _loose(name: str) -> str:
    """A name that was split over two lines at a blank has lost that blank."""
    return name.casefold().replace(" ", "")


@lru_cache(maxsize=4)
def _open(files: tuple[_File, ...], description: _Description) -> Extractor:
    sizes = zip(files, description.sizes, strict=True)
    tables = {file.group: _table(file, description, size) for file, size in sizes}
    return Extractor(tables, shows_names=False)


def _table(source: _File, description: _Description, size: int | None) -> DataTable:
    """A file that Mplus itself would not read, such as a CSV file with its header, is read too."""
    names, layout, symbols = description.names, description.layout, description.symbols
    text, file = read_text(source.path, limits.DATA_BYTES), str(source.path)
    if layout is None:
        table = text_table(text, file, symbols, names, None, dot_is_missing=False)
    else:
        table = fixed_table(text, names, layout, symbols, file)
    notes = [*source.notes, *table.notes]
    if table.names != names:
        notes.append(f"{file} has a header, so NAMES picks its columns by name.")
    if size is not None and size < (cases := len(table.read([])[0])):
        notes.append(f"NOBSERVATIONS takes the first {size:,} of {cases:,} cases in {file}.")
    return replace(table, notes=tuple(notes), size=size)
