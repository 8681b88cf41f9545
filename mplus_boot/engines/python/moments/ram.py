"""One group's model as paths and covariances among its variables: the RAM form.

The variables v are the outcomes, the factors, a constant 1 and the covariates, in this order. The
last two kinds have no variance, since the likelihood is conditional on them, and an intercept is
a path from the constant. With paths A and residual covariances S,

    v = A v + e,    total effects T = (I - A)^-1,    Cov(v | covariates) = T S T'

and the means are T's columns for the constant and the covariates.

Axes: runs, then the variable that is affected, then the one that affects it.

Reference: lavaan, R/lav_representation_ram.R (github.com/yrosseel/lavaan).
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mplus_boot.engines.python.verdict import PSI, THETA, inadmissible
from mplus_boot.model.matrices import reach, total_effects
from mplus_boot.model.table import ParameterTable, Row
from mplus_boot.results import Op

CONSTANT = "1"  # no variable can have this name


class RamEntry(NamedTuple):
    """Where a row of the table lies: a path to `target` from `source`, or their covariance."""

    is_path: bool
    target: int
    source: int
    row: Row


class Implied(NamedTuple):
    """What follows from the parameters, for all variables."""

    residual: np.ndarray  # S
    total: np.ndarray  # T
    covariance: np.ndarray  # T S T'
    means: np.ndarray  # variables by (1, centred covariates)
    coefficients: np.ndarray  # the same for the centred outcomes

    def of_run(self, k: int) -> "Implied":
        return Implied(*(each[k : k + 1] for each in self))


class RamModel:
    def __init__(self, table: ParameterTable, block: int) -> None:
        outcomes = tuple(outcome.name for outcome in table.outcomes)
        self.names = (*outcomes, *table.factors, CONSTANT, *table.covariates)
        grouped = len(table.blocks) > 1
        self.place = f"in group {table.blocks[block].label}" if grouped else ""
        self.size = len(self.names)
        self.n_outcomes = len(outcomes)
        self.constant = len(outcomes) + len(table.factors)  # its index
        self.mean_structure = table.mean_structure
        index = {name: position for position, name in enumerate(self.names)}
        self.entries = [
            _entry(row, index)
            for row in table.rows_by_block[block]
            if (row.free is not None or row.value)
            and (row.op is not Op.MEAN or table.mean_structure)
            and row.op not in (Op.THRESHOLD, Op.SCALE)
        ]
        self.free = [entry for entry in self.entries if entry.row.free is not None]
        measured = {entry.target for entry in self.entries if entry.row.op is Op.BY}
        self._indicators = np.array(sorted(measured & set(range(self.n_outcomes))), int)
        self._fixed = np.zeros((2, self.size, self.size))
        cells, slots = [], []
        for is_path, target, source, row in self.entries:
            mirrored = [] if is_path else [(1, source, target)]
            for cell in [(int(not is_path), target, source), *mirrored]:
                if row.free is None:
                    self._fixed[cell] = row.value
                else:
                    cells.append(np.ravel_multi_index(cell, self._fixed.shape))
                    slots.append(row.free)
        self._cells, self._slots = np.array(cells, int), np.array(slots, int)
        self.longest_path = reach(self.matrices(np.ones((1, table.n_slots)))[0][0] != 0)[1]

    def matrices(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each run's paths (to by from) and residual covariances."""
        both = self._fixed.reshape(1, -1).repeat(len(slots), axis=0)
        both[:, self._cells] = slots[:, self._slots]
        both = both.reshape(-1, *self._fixed.shape)
        return both[:, 0], both[:, 1]

    def implied(self, slots: np.ndarray, centres: np.ndarray) -> Implied:
        """The moments under `slots`, for data that were centred on `centres`."""
        paths, residual = self.matrices(slots)
        total = total_effects(paths, self.longest_path)
        means = total[:, :, self.constant :].copy()
        if self.mean_structure:
            means[:, :, :1] += means @ centres[:, self.n_outcomes :, None]
        coefficients = means[:, : self.n_outcomes].copy()
        if self.mean_structure:
            coefficients[:, :, 0] -= centres[:, : self.n_outcomes]
        return Implied(residual, total, total @ residual @ total.mT.copy(), means, coefficients)

    def residuals(self, slots: np.ndarray) -> np.ndarray:
        """One point's residual covariances."""
        return self.matrices(slots[None])[1][0]

    def why_inadmissible(self, slots: np.ndarray, shown: Mapping[str, str]) -> str | None:
        """Why one point's residual covariances are inadmissible, in the user's own names."""
        residual = self.residuals(slots)
        names = [shown.get(name, name) for name in self.names]
        if (reason := inadmissible(residual, names, PSI, self.place)) is None:
            return None
        # The reason names THETA if the indicators' part alone is inadmissible.
        of_indicators = residual[np.ix_(self._indicators, self._indicators)]
        indicators = [names[k] for k in self._indicators]
        return inadmissible(of_indicators, indicators, THETA, self.place) or reason


def _entry(row: Row, index: dict[str, int]) -> RamEntry:
    if row.op is Op.BY:
        return RamEntry(True, index[row.rhs], index[row.lhs], row)
    if row.op is Op.ON:
        return RamEntry(True, index[row.lhs], index[row.rhs], row)
    if row.op is Op.MEAN:
        return RamEntry(True, index[row.lhs], index[CONSTANT], row)
    return RamEntry(False, index[row.lhs], index[row.rhs or row.lhs], row)
