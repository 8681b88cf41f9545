"""What WLSMV minimises, and its starting values.

With the sample's statistics s, their standard errors e and the model's statistics sigma,

    T = sum over groups and statistics of ((s - sigma) / e)^2

The search maximises -T / 2. Its expected information is J'J, for the Jacobian J of sigma / e.

Axes: runs, then slots. A run is one point in one sample.

Reference: lavaan, R/lav_muthen1984.R, for the weights (github.com/yrosseel/lavaan).
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mplus_boot.data.cases import Cases
from mplus_boot.engines.python.least_squares.implied import ResponseModel
from mplus_boot.engines.python.least_squares.statistics import SampleStatistics
from mplus_boot.engines.python.least_squares.variables import Variables
from mplus_boot.engines.python.moments.starts import COMMON_SHARE, MomentStarts, default_start
from mplus_boot.engines.python.moments.statistics import split_groups
from mplus_boot.engines.python.optimize.newton import Expansion
from mplus_boot.model.table import ParameterTable
from mplus_boot.results import Op

FLOATS_AT_ONCE = 150_000


class Discrepancy:
    """-T / 2 as a `FitFunction`."""

    def __init__(self, table: ParameterTable, variables: Variables) -> None:
        self.n_slots, self._size = table.n_slots, variables.size
        self.models = [ResponseModel(table, block, variables) for block in range(len(table.blocks))]
        self._slots = [_GroupSlots(model.entry_slots, self.n_slots) for model in self.models]

    def runs_at_once(self, data: Sequence[SampleStatistics]) -> int:
        entries = max(len(model.entry_slots) for model in self.models)
        return max(1, FLOATS_AT_ONCE // max(1, self.n_slots**2, self._size * entries))

    def expand(
        self,
        slots: np.ndarray,
        data: Sequence[SampleStatistics],
        samples: np.ndarray,
        use_hessian: np.ndarray,
    ) -> Expansion:
        """For each run: its sample, and whether it wants the observed information."""
        values = np.array([data[k].values for k in samples])
        errors = np.array([data[k].errors for k in samples])
        total, lowest = np.zeros(len(slots)), np.ones(len(slots))
        gradient, information = np.zeros(slots.shape), np.zeros((len(slots), self.n_slots**2))
        for group, (model, own) in enumerate(zip(self.models, self._slots, strict=True)):
            at = model.statistics(slots)
            residuals = (values[:, group] - at.values) / errors[:, group]
            jacobian = at.jacobian / errors[:, group, :, None]
            part = jacobian.mT @ jacobian
            if use_hessian.any():
                part -= model.hessian(at, use_hessian[:, None] * residuals / errors[:, group])
            total += (residuals**2).sum(axis=1)
            lowest = np.minimum(lowest, at.lowest_share)
            gradient[:, own.slots] += own.summed(residuals[:, None] @ jacobian)[:, 0]
            information[:, own.cells] += own.summed(own.summed(part).mT).reshape(len(slots), -1)
        return Expansion(
            -total / 2, gradient, information.reshape(*slots.shape, self.n_slots), lowest
        )

    def linearised(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At one point: sigma by group and statistic, and its Jacobian."""
        values = np.empty((len(self.models), self._size))
        jacobian = np.zeros((*values.shape, self.n_slots))
        for group, (model, own) in enumerate(zip(self.models, self._slots, strict=True)):
            at = model.statistics(slots[None])
            values[group], jacobian[group][:, own.slots] = at.values[0], own.summed(at.jacobian[0])
        return values, jacobian


class _GroupSlots:
    """The slots of one group's entries."""

    def __init__(self, of_entries: np.ndarray, n_slots: int) -> None:
        distinct = np.unique(of_entries)
        shared = len(distinct) < len(of_entries)
        self.slots = distinct if shared else of_entries
        self.cells = (self.slots[:, None] * n_slots + self.slots).ravel()
        self._sums = (of_entries[:, None] == distinct).astype(float) if shared else None

    def summed(self, by_entry: np.ndarray) -> np.ndarray:
        """Derivatives by slot, from those by entry on the last axis."""
        return by_entry if self._sums is None else by_entry @ self._sums


class ResponseStarts(MomentStarts):
    """Starts as for continuous outcomes, from the original data's codes. Scale factors start at 1.

    Each start's thresholds are solved for in its own sample, along with the means.
    """

    def __init__(self, discrepancy: Discrepancy, table: ParameterTable, cases: Cases) -> None:
        super().__init__(discrepancy)
        scales = np.concatenate([model.scales.slots for model in discrepancy.models])
        self.is_intercept[scales] = False
        self._means = np.setdiff1d(self._means, scales)
        for row in table.rows:
            if row.op is Op.SCALE and row.free is not None and row.value is not None:
                self._written[row.free] = row.value
        columns = _as_responses(discrepancy.models, cases)
        outcomes = [outcome.name for outcome in table.outcomes]
        groups = split_groups(replace(cases, columns=columns), outcomes, table.covariates)
        self.values, self.units = default_start(discrepancy, groups)
        self.values[scales] = 1

    def _default(self, data: Any, samples: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        return self.values, self.units


def _as_responses(models: Sequence[ResponseModel], cases: Cases) -> dict[str, np.ndarray]:
    """The columns without missing values, and ordinal ones on their latent responses' scales."""
    columns = {
        name: np.where(np.isnan(values), np.nansum(values) / np.isfinite(values).sum(), values)
        for name, values in cases.columns.items()
    }
    for group, model in enumerate(models):
        indicators = {entry.target for entry in model.entries if entry.row.op is Op.BY}
        members = cases.group == group
        for k, row in model.scale_rows.items() if members.any() else ():
            value, values = abs(row.value or 1), columns[model.names[k]]
            variance = (
                value**-2 if model.is_delta else value / (1 - COMMON_SHARE * (k in indicators))
            )
            values[members] *= variance**0.5 / (values[members].std() or 1)
    return columns
