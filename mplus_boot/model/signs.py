"""The direction of a factor that has no fixed loading.

Reflecting such a factor changes the sign of its loadings, slopes, covariances and mean, and leaves
the likelihood as it was. We choose the direction in which its loadings agree with reference values:
sum of loading * reference >= 0. A row that is a function of the data changes sign
with its coefficients, if it is an odd function of them.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mplus_boot.model.table import ParameterTable, Row
from mplus_boot.model.varying import VaryingRows
from mplus_boot.results import Op

_BALANCED = 0.25  # of the sum of the terms' sizes


class Reflection(NamedTuple):
    factor: str
    blocks: list[int]
    slots: list[int]  # whose signs change together
    loadings: list[int]  # those of them that are the factor's loadings
    indicators: list[str]  # of these


def reflections(table: ParameterTable) -> Iterator[Reflection]:
    """A factor is reflected in each block alone where equalities allow that, or else in all."""
    given = table.constraints
    restricts = given.equalities or given.inequalities or given.defined_slots or given.coefficients
    uses = Counter([*(r.free for r in table.rows), *(slot for _, slot in given.slots if restricts)])

    def can_reflect(rows: Sequence[Row]) -> bool:
        own = Counter(row.free for row in rows if not row.data)
        exclusive = all(slot is not None and count == uses[slot] for slot, count in own.items())
        return exclusive and _coefficients_reflect(table, rows)

    signed = [r for r in table.rows if r.op is not Op.VARIANCE and (r.free is not None or r.value)]
    for factor in table.factors:
        everywhere = [row for row in signed if factor in (row.lhs, row.rhs)]
        # A case that moves between blocks keeps its value of the factor.
        separate = range(len(table.blocks) if len(table.waves) == 1 else 0)
        by_block = filter(None, ([r for r in everywhere if r.block == k] for k in separate))
        for rows in [*filter(can_reflect, by_block)] or filter(can_reflect, [everywhere]):
            own = (row for row in rows if row.op is Op.BY and row.lhs == factor)
            loadings = {slot: row.rhs for row in own for slot in _slots([row])}
            blocks = sorted({row.block for row in rows})
            yield Reflection(factor, blocks, _slots(rows), [*loadings], [*loadings.values()])


def reference_values(
    possible: Sequence[Reflection],
    defaults: np.ndarray,
    as_written: Callable[[np.ndarray], np.ndarray],
    units: np.ndarray,
) -> np.ndarray:
    """The user's starting values, or else ours with each factor turned to positive loadings.

    In later groups or classes the first one's loadings weight the sum, so all point the same way.

    Args:
        as_written: Puts the user's values in the place of others.
    """
    turned, positive = defaults.copy(), as_written(np.abs(defaults)) / units**2
    first: dict[str, dict[str, float]] = {}
    for each in (own for own in possible if own.loadings):
        terms = (turned * positive)[each.loadings]
        weights = [first.get(each.factor, {}).get(name, 0) for name in each.indicators]
        sign = -1 if (terms @ weights or _agreement(terms)) < 0 else 1
        turned[each.slots] *= sign
        first.setdefault(each.factor, dict(zip(each.indicators, sign * terms, strict=True)))
    return as_written(turned) / units**2


def orient(
    possible: Sequence[Reflection], slots: np.ndarray, reference: np.ndarray
) -> tuple[np.ndarray, list[Reflection]]:
    """1 or -1 for each slot, and the reflections that this makes."""
    signs, made = np.ones(len(slots)), []
    for each in possible:
        if _agreement((slots * signs * reference)[each.loadings]) < 0:
            signs[each.slots] *= -1
            made.append(each)
    return signs, made


def _agreement(terms: np.ndarray) -> float:
    """Their sum, or the first where reverse-keyed items leave the sum near 0."""
    values = terms.tolist()
    return values[0] if abs(sum(values)) < _BALANCED * sum(map(abs, values)) else sum(values)


def _coefficients_reflect(table: ParameterTable, rows: Sequence[Row]) -> bool:
    """Whether changing the signs of these rows' coefficients changes theirs, and nothing else."""
    if not (varying := [row for row in rows if row.data]):
        return True
    read, given = _slots(varying), table.constraints
    if given.defined_slots or not set(read) <= dict(given.coefficients).keys():
        return False
    functions, rng = VaryingRows(table), np.random.default_rng(0)
    slots = np.tile(rng.uniform(0.5, 1, table.n_slots), (2, 1))
    slots[1, read] *= -1
    variant = rng.uniform(0.5, 1, (1, len(table.case_variables)))
    before, after = functions.values(slots, variant)[0][:, functions.function]
    signs = [-1 if table.rows[at] in varying else 1 for at in functions.rows]
    return bool(np.allclose(after, signs * before))


def _slots(rows: Sequence[Row]) -> list[int]:
    return sorted(
        {slot for row in rows for slot in (row.free, *row.slots_read) if slot is not None}
    )
