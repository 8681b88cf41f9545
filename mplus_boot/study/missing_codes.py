"""Values such as -999 that look like missing codes, but that nothing declares missing."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from mplus_boot.data.case_selection import Selection, selection_of
from mplus_boot.data.dataset import Dataset
from mplus_boot.errors import Where
from mplus_boot.study.model import Model
from mplus_boot.syntax.define import Assign
from mplus_boot.syntax.keywords import CommandName
from mplus_boot.syntax.lists import code_list
from mplus_boot.syntax.names import NUMBER, number
from mplus_boot.syntax.spec import ModelSpec

_NINES = [int("9" * n + last) for n in range(1, 10) for last in "789"]
_REPEATS = [int(digit * n) for digit in "5678" for n in range(2 + (digit < "7"), 8)]
_WITH_DECIMALS = [float(f"{'9' * n}.{'9' * places}") for n in range(2, 7) for places in (1, 2, 3)]
_LONG = (*_NINES, *_REPEATS, *_WITH_DECIMALS)
_CODES = (*_LONG, *(-code for code in _LONG), -66, -55, -9.99, -9.9, -9, -8, -7, -1, 9)
_ENOUGH = 20  # values, to show a variable's scale
_REAL_VALUES = re.compile(r"!\s*+real[ _-]values\s*+[:=]([^;!]*+)", re.IGNORECASE)


class Suspect(NamedTuple):
    """A likely missing code that a model would analyse as a score."""

    model: Model
    name: str
    code: float


def suspect_codes(values: np.ndarray) -> list[float]:
    """The usual missing codes among a variable's values, where they do not fit the others."""
    codes = (*_CODES, *([8] if 9 in values else []), *_isolated_extremes(values))
    coded = np.isin(values, codes)
    rest = values[~coded & ~np.isnan(values)]
    if not rest.size:
        return []
    found = zip(*np.unique(values[coded], return_counts=True), strict=True)
    suspects = []
    for code, count in sorted(found, key=lambda each: abs(each[0] - np.median(rest))):
        if _stands_apart(code, count, rest):
            suspects.append(float(code))
        else:  # grade 8 is a score, and then so is grade 9
            rest = np.append(rest, code)
    return sorted(suspects)


def _isolated_extremes(values: np.ndarray) -> Iterator[float]:
    """Whole numbers of any kind that several cases have, far beyond all other values."""
    levels, counts = np.unique(
        values[~np.isnan(values) & ~np.isin(values, _CODES)], return_counts=True
    )
    for end, others in ((0, slice(1, None)), (-1, slice(-1))) if len(levels) > 3 else ():
        code, rest = levels[end], levels[others]
        far = np.abs(rest - code).min() > 3 * np.ptp(rest)
        if (
            far
            and code
            and code.is_integer()
            and counts[end] > 1
            and counts[others].sum() >= _ENOUGH
        ):
            yield float(code)


def _stands_apart(code: float, count: int, rest: np.ndarray) -> bool:
    low, high = rest.min(), rest.max()
    if low == high:  # with two values, 1 and -1 or 0 and 9 may be meant
        return bool(abs(code) > 50 + abs(low))
    alone_below_zero = len(rest) >= _ENOUGH and low >= 0 and code < (0 if low >= 1 else -1)
    if alone_below_zero and (count > 2 or code < -50):  # as in an income
        return True
    if code in (8, 9) and (low > 9 or len(rest) < _ENOUGH):
        return False
    levels = np.unique(rest)
    if code in (8, 9) and len(levels) < 5 and np.diff(levels).min() > 1:  # months 0, 3 and 9
        return False
    reach = max((high - low) / 2, 1)  # -1, 0 and 1 are a scale
    if count <= 2 and 0 < code < 100:  # it may be the largest value of a skewed variable
        reach = max(reach, 3.5 * (high - np.quantile(rest, 0.75)) / count)
    return bool(max(low - code, code - high) > reach)


def real_values_in(spec: ModelSpec) -> Iterator[float]:
    """What an input's comments such as `! real_values: 99 999` declare to be scores."""
    for line, text in enumerate(spec.text.split("\n"), start=1):
        if match := _REAL_VALUES.search(text):
            yield from code_list(match[1].strip(" []"), Where(spec.file, line))


def undeclared_codes(models: Sequence[Model]) -> list[Suspect]:
    """Each variable's suspect codes, with the first model that they would reach."""

    @cache
    def in_columns(data: Dataset) -> list[tuple[str, float]]:
        return [(name, code) for name in data.names for code in suspect_codes(data.column(name))]

    found: dict[tuple[str, float], Suspect] = {}
    for model in models:
        for name, code in in_columns(model.data):
            if (name, code) not in found and _reaches(model, name, code):
                found[name, code] = Suspect(model, name, code)
    return list(found.values())


def _reaches(model: Model, name: str, code: float) -> bool:
    """Whether the code enters the analysis. USEOBSERVATIONS or DEFINE may deal with it."""
    selection, data = selection_of(model.spec, model.data), model.data
    variables, columns = selection.variables, selection.columns
    cases = selection.kept & (data.column(name) == code)
    if not cases.any():
        return False
    with_method = [each for each, method in variables.auxiliary.items() if method]
    scores = [*variables.usevariables, *with_method, *variables.tscores, *variables.constraint]
    scores += filter(None, [variables.weight])
    if name in (*selection.special, variables.idvariable) and name not in scores:
        groups = variables.grouping.codes if variables.grouping else ()
        return code < -1 and code not in groups and name != variables.idvariable
    remains = name not in columns or bool((columns[name][cases] == code).any())
    if name in scores and remains:
        return True
    if _is_tested_for(selection, name, code):
        return False
    if not all(each in columns for each in scores):  # only Mplus can compute some of them
        return remains and name not in variables.auxiliary
    blanked = data.values.copy()
    blanked[cases, data.names.index(name)] = np.nan
    without = Selection(model.spec, replace(data, values=blanked))
    return not without.kept[cases].all() or not all(
        np.array_equal(columns[each][cases], without.columns[each][cases], equal_nan=True)
        for each in (*scores, *selection.special)
        if each in columns
    )


def _is_tested_for(selection: Selection, name: str, code: float) -> bool:
    """Whether DEFINE has a condition on the variable, and writes out the code."""
    tested = (s for s in selection.steps if isinstance(s, Assign) and s.condition)
    lines = selection.spec.lines(CommandName.DEFINE)
    numbers = re.findall(rf"(?<![\w.]){NUMBER}", " ".join(lines).lower())
    return any(name in step.sources for step in tested) and code in map(number, numbers)


def listed(codes: Collection[float], separator: str = ", ") -> str:
    return separator.join(f"{code:.15g}" for code in sorted(set(codes)))


def in_words(found: Sequence[Suspect]) -> str:
    """A clause that says which codes were found, and where."""
    names = list(dict.fromkeys(each.model.data.shown.get(each.name, each.name) for each in found))
    shown = ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")
    codes = listed([each.code for each in found])
    return f"values that look like missing codes ({codes}) occur in {shown}"
