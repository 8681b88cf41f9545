"""Starting values in the data's units, with all classes alike.

A standardised loading is 0.7, with the sign of the indicators' first principal component. A
variance is the sample's, or half of it if anything predicts the variable. Slopes and covariances
are 0. Means and constants are then solved by least squares to give the sample's distributions.
The coefficients of a parameter that differs between cases give all cases about its usual start.

Reference: lavaan, help page lavOptions (start), has similar rules.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.affine import flatten
from mplus_boot.engines.python.casewise.likelihood.cells import Cells
from mplus_boot.engines.python.casewise.likelihood.reduced_form import Structure
from mplus_boot.model.new_starts import in_units, with_effect
from mplus_boot.model.signs import Reflection, reference_values
from mplus_boot.model.table import COMMON, Row
from mplus_boot.results import Op

_LOADING = 0.7  # standardised
_CORRELATION = 0.1  # for a covariance with coefficients, which are often squared


class StartValues:
    """Made from the sample's marginal distributions.

    Attributes:
        scales: A plausible standard deviation of each factor and outcome (if discrete, of its t).
        slots: The starting values.
    """

    def __init__(self, structure: Structure, cells: Cells) -> None:
        self.structure, self.cells, table = structure, cells, structure.table
        self.scales = {outcome.name: outcome.family.scale for outcome in table.discrete}
        self.scales |= zip(structure.continuous, structure.y_scale, strict=True)
        self._loadings: dict[str, dict[str, Row]] = {name: {} for name in table.factors}
        self._rows = self._with_typical_values()
        for row in self._rows:
            if row.op is Op.BY:
                self._loadings[row.lhs].setdefault(row.rhs, row)
        self._scale_factors()
        self._signs = {name: self._indicator_signs(name) for name in table.factors}
        self._explained = {r.rhs if r.op is Op.BY else r.lhs for r in table.rows if _is_path(r)}
        self.slots = np.zeros(table.n_slots)
        for row in reversed(table.rows):
            if row.free is not None:
                self.slots[row.free] = self._value(row)
        for slot, value in structure.classes.starts().items():
            self.slots[slot] = value
        if table.constraints.coefficients:
            self._fit_coefficients()
        self._match_locations()
        self._order_thresholds()

    def path_units(self) -> np.ndarray:
        """For each slot, a standardised path of 1 among outcomes and factors; else infinite."""
        units = np.full(len(self.slots), np.inf)
        for row in self.structure.table.rows:
            if row.free is not None and _is_path(row) and {row.lhs, row.rhs} <= self.scales.keys():
                ratio = self.scales[row.lhs] / self.scales[row.rhs]
                units[row.free] = 1 / ratio if row.op is Op.BY else ratio
        return units

    def standardised_paths(self, possible: Sequence[Reflection]) -> np.ndarray:
        """The user's starting values or else ours, as weights for comparing paths' signs."""
        written = np.full(len(self.slots), np.nan)
        for row in self.structure.table.rows:
            if row.free is not None and row.value is not None:
                written[row.free] = row.value
        units = self.path_units()
        units[[slot for slot, _ in self.structure.table.constraints.coefficients]] = 1
        return reference_values(
            possible, self.slots, lambda own: np.where(np.isnan(written), own, written), units
        )

    def _with_typical_values(self) -> list[Row]:
        """The rows. One that the data set has its root mean square, one with coefficients None."""
        structure, rows = self.structure, list(self.structure.table.rows)
        if structure.variants is not None:
            varying, slots = structure.varying, np.ones((1, structure.table.n_slots))
            squares = structure.shares @ varying.values(slots, structure.variants)[:, 0] ** 2
            for at, size in zip(varying.rows, np.sqrt(squares[varying.function]), strict=True):
                rows[at] = replace(rows[at], value=None if rows[at].slots_read else float(size))
        return rows

    def _fit_coefficients(self) -> None:
        """By least squares, from the user's starts and from 0, each also in the data's units."""
        from scipy.optimize import OptimizeResult, least_squares

        structure, varying = self.structure, self.structure.varying
        free, stated = map(np.array, zip(*structure.table.constraints.coefficients, strict=True))
        wanted, units = np.array([self._target(self._rows[at]) for at in varying.rows]).T
        targets = np.tile(wanted / units, len(structure.shares))

        def values(coefficients: np.ndarray) -> np.ndarray:
            """Those of each variant's rows, in their units."""
            assert structure.variants is not None
            batch = coefficients.shape[:-1]
            slots = np.tile(self.slots, (math.prod(batch), 1)).astype(coefficients.dtype)
            slots[:, free] = coefficients.reshape(len(slots), -1)
            found = varying.values(slots, structure.variants)[..., varying.function] / units
            return found.swapaxes(0, 1).reshape(*batch, -1)

        def distance(coefficients: np.ndarray) -> np.ndarray:
            return np.nan_to_num(values(coefficients) - targets, nan=1e10).clip(-1e10, 1e10)

        def fitted(start: np.ndarray) -> OptimizeResult:
            return least_squares(distance, start, ftol=1e-3, x_scale="jac", max_nfev=100)

        def scaled(start: np.ndarray) -> np.ndarray:
            return in_units(start, range(len(free)), distance)

        fits = [fitted(stated), fitted(np.full(len(free), 1e-4))]
        # The second pass moves a squared coefficient that the first left at 0.
        fits += [fitted(scaled(fitted(scaled(start)).x)) for start in (stated, 0 * stated)]
        least = min(fit.cost for fit in fits)
        best = next(fit.x for fit in fits if fit.cost < least + 0.01)
        self.slots[free] = with_effect(best, dict(enumerate(stated)), values, targets)

    def _target(self, row: Row) -> tuple[float, float]:
        """The start of a row with coefficients, and its unit."""
        left, right = (self.scales.get(name, 1.0) for name in (row.lhs, row.rhs))
        if row.op is Op.WITH:
            return _CORRELATION * left * right, left * right
        if row.op is Op.VARIANCE and row.lhs in self._loadings:  # it may set the factor's scale
            return left**2, left**2
        return (value := self._value(row)), abs(value) or left

    def _scale_factors(self) -> None:
        table = self.structure.table
        for row in self._rows:
            if (
                row.op is Op.VARIANCE
                and row.free is None
                and row.value
                and row.lhs in table.factors
            ):
                self.scales.setdefault(row.lhs, abs(row.value) ** 0.5)
        # Mplus defines a factor after the factors that measure it.
        for name, loadings in self._loadings.items():
            fixed = [
                row.value / self.scales[indicator]
                for indicator, row in loadings.items()
                if row.free is None and row.value and indicator in self.scales
            ]
            size = float(np.sqrt(np.mean(np.square(fixed)))) if fixed else _LOADING
            self.scales.setdefault(name, _LOADING / size)

    def _indicator_signs(self, factor: str) -> dict[str, float]:
        """The signs of the indicators' first principal component."""
        codes = np.where(self.cells.u < 0, np.nan, self.cells.u)
        table = self.structure.table  # the codes of an outcome that is censored from above fall
        codes *= np.sign(
            [table.linear_predictors[each.linear.start].unit for each in table.discrete]
        )
        columns = dict(zip(self.structure.continuous, self.cells.y.T, strict=True))
        columns |= zip((each.name for each in self.structure.table.discrete), codes.T, strict=True)
        rows = [row for name, row in self._loadings[factor].items() if name in columns]
        if not rows:
            return {}
        values = np.array([columns[row.rhs] for row in rows])
        values = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
        component = np.linalg.eigh((values * self.cells.weights) @ values.T)[1][:, -1]
        # Starting values choose the factor's direction only where no fixed loading does.
        anchored = any(row.free is None and row.value for row in rows)
        stated = np.array([(r.value or 0.0) * (r.free is None or not anchored) for r in rows])
        if (component @ stated if stated.any() else np.sign(component).sum() + component[0]) < 0:
            component = -component
        return {row.rhs: -1.0 if c < 0 else 1.0 for row, c in zip(rows, component, strict=True)}

    def _value(self, row: Row) -> float:
        if row.op is Op.BY:
            sign = self._signs[row.lhs].get(row.rhs, 1.0)
            return sign * _LOADING * self.scales[row.rhs] / self.scales[row.lhs]
        if row.op is Op.VARIANCE:
            return self.scales[row.lhs] ** 2 * (0.5 if row.lhs in self._explained else 1)
        return 0.0

    def _match_locations(self) -> None:
        """Set means and constants to give the sample's distributions, by least squares."""
        structure, p = self.structure, self.structure.graph.n_continuous
        rows = [r for r in structure.table.rows if r.op in (Op.MEAN, Op.THRESHOLD, Op.OTHER)]
        read = {slot for row in rows for slot in row.slots_read}
        read -= {
            slot
            for row in structure.table.rows
            if row.data and row not in rows
            for slot in row.slots_read
        }
        own = {r.free for r in rows if r.free is not None and r.block != COMMON}
        free = sorted(own | (read & dict(structure.table.constraints.coefficients).keys()))
        form = structure.typical_form(
            self.slots + np.eye(len(self.slots) + 1, len(self.slots))[[*free, -1]]
        )
        means = form.means[..., :1]
        implied = flatten(
            [means[:, :, :p], form.linear[..., :1] + form.loadings @ means[:, :, p:]], 2
        )
        wanted = [np.zeros(p)]
        for j, outcome in enumerate(structure.table.discrete):
            wanted.append(outcome.family.start(*self.cells.observed(j)))
        slopes = np.nan_to_num(flatten([implied[:-1] - implied[-1]]))
        lengths = np.linalg.norm(slopes, axis=1)
        lengths[lengths == 0] = 1
        shortfall = np.nan_to_num(np.concatenate(wanted) - implied[-1]).ravel()
        self.slots[free] += np.linalg.lstsq(slopes.T / lengths, shortfall, rcond=1e-9)[0] / lengths

    def _order_thresholds(self) -> None:
        """Fixed thresholds can leave free ones on their wrong side."""
        table = self.structure.table
        rows = {(row.block, row.lhs, row.op, row.rhs): row for row in table.rows}
        pairs = [
            (rows[block, *lower.constant], rows[block, *upper.constant])
            for block in range(len(table.blocks))
            for name, family, _ in table.discrete
            for lower, upper in pairwise(family.predictors(name))
            if lower.constant.op is Op.THRESHOLD
        ]

        def value(row: Row) -> float:
            return (row.value or 0.0) if row.free is None else self.slots[row.free]

        for lower, upper in pairs:
            if upper.free is not None and value(upper) <= value(lower):
                self.slots[upper.free] = value(lower) + 0.5
        for lower, upper in reversed(pairs):
            if lower.free is not None and value(upper) <= value(lower):
                self.slots[lower.free] = value(upper) - 0.1


def _is_path(row: Row) -> bool:
    return row.op in (Op.BY, Op.ON) and row.block != COMMON
