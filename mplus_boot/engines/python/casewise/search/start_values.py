"""A first guess at every parameter, in the data's units, with all classes alike."""

from itertools import pairwise

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.cells import Cells
from mplus_boot.engines.python.casewise.likelihood.reduced_form import Structure, flatten
from mplus_boot.engines.python.casewise.search.metric import category_shares
from mplus_boot.model.table import COMMON, Row
from mplus_boot.results import Op

_LOGIT_SCALE = 1.7  # stands in for an item's standard deviation
_LOADING = 0.7  # standardised


class StartValues:
    """Made from the sample's marginal distributions.

    Attributes:
        scales: A plausible standard deviation of each outcome and factor.
        slots: The guess.
    """

    def __init__(self, structure: Structure, cells: Cells) -> None:
        self.structure, self.cells, table = structure, cells, structure.table
        self.scales = {outcome.name: _LOGIT_SCALE for outcome in table.outcomes}
        self.scales |= zip(structure.continuous, structure.y_scale, strict=True)
        self._loadings: dict[str, dict[str, Row]] = {name: {} for name in table.factors}
        for row in table.rows:
            if row.op is Op.BY:
                self._loadings[row.lhs].setdefault(row.rhs, row)
        self._scale_factors()
        self._signs = {name: self._indicator_signs(name) for name in table.factors}
        self._explained = {r.rhs if r.op is Op.BY else r.lhs for r in table.rows if _is_path(r)}
        self.slots = np.zeros(table.n_slots)
        for row in reversed(table.rows):
            if row.free is not None:
                self.slots[row.free] = self._value(row)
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

    def _scale_factors(self) -> None:
        table = self.structure.table
        for row in table.rows:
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
        graph, outcomes = self.structure.graph, self.structure.table.outcomes
        codes = np.where(self.cells.u < 0, np.nan, self.cells.u)
        columns = dict(zip(self.structure.continuous, self.cells.y.T, strict=True))
        columns |= zip((outcomes[item.outcome].name for item in graph.items), codes.T, strict=True)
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
        """Set means and thresholds to give the sample's, by least squares."""
        structure, p = self.structure, self.structure.graph.n_continuous
        rows = [r for r in structure.table.rows if r.op in (Op.MEAN, Op.THRESHOLD)]
        free = sorted({r.free for r in rows if r.free is not None and r.block != COMMON})
        form = structure.form(
            self.slots + np.eye(len(self.slots) + 1, len(self.slots))[[*free, -1]]
        )[0]
        means = form.means[..., :1]
        implied = flatten(
            [means[:, :, :p], form.logits[..., :1] + form.loadings @ means[:, :, p:]], 2
        )
        wanted = [np.zeros(p)]
        shares = category_shares(structure, self.cells)
        for item, share in zip(structure.graph.items, shares, strict=True):
            below = share.cumsum()[:-1]
            wanted.append(np.log(share[:-1] / share[-1] if item.nominal else below / (1 - below)))
        slopes = flatten([implied[:-1] - implied[-1]])
        lengths = np.linalg.norm(slopes, axis=1)
        lengths[lengths == 0] = 1
        shortfall = (np.concatenate(wanted) - implied[-1]).ravel()
        self.slots[free] += np.linalg.lstsq(slopes.T / lengths, shortfall, rcond=1e-9)[0] / lengths

    def _order_thresholds(self) -> None:
        """Fixed thresholds can leave free ones on their wrong side."""
        rows = self.structure.table.rows
        places = self.structure.layout.places["thresholds"]
        ordered = sorted(zip(*(index.tolist() for index in places.index), places.rows, strict=True))
        pairs = [(rows[a[-1]], rows[b[-1]]) for a, b in pairwise(ordered) if a[:2] == b[:2]]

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
