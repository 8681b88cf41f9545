"""TRAINING with BCH weights: each case counts in every class, by a weight that may be negative.

With w_ik the weights of case i, rescaled to sum to 1 over the classes k,

    loglik = sum over i and k of w_ik log( P(k | x_i) * p(outcomes_i | x_i, k) ).

This is the complete-data loglikelihood with the weights as responsibilities. They settle which
class is which, so there is no search for classes. Weights are cases or cells by classes.

Reference: Asparouhov & Muthen (2019), Mplus Web Notes 21.
"""

from dataclasses import dataclass, replace

import numpy as np

from mplus_boot.data.cases import Cases
from mplus_boot.engines.python.casewise.likelihood.cells import Cells, distinct_rows
from mplus_boot.engines.python.problem import Problem
from mplus_boot.engines.python.verdict import Solution
from mplus_boot.errors import InputError
from mplus_boot.results import Fault, FitResult
from mplus_boot.syntax.keywords import VARIABLE

_ROUNDING = 0.0051  # of each weight, if a file has only two decimals
_NEARLY_1 = 0.9
_NOT_EXACT = (
    "where rounded BCH weights do not sum to exactly 1, Mplus prints a loglikelihood that may "
    "differ from this one by a few units, with the same estimates"
)
# The likelihood then rises without end, so its value at the bound means nothing.
_UNBOUNDED = {Fault.INADMISSIBLE: "negative BCH weights push a probability to 0 or beyond"}


@dataclass(frozen=True, eq=False)
class TrainedCells(Cells):
    """Cases that are equal in their BCH weights too."""

    bch_weights: np.ndarray

    def __getitem__(self, rows: slice | np.ndarray) -> "TrainedCells":
        return TrainedCells(*(array[rows] for array in vars(self).values()))

    @property
    def responsibilities(self) -> np.ndarray:
        return self.bch_weights.T


def bch_weights(problem: Problem, cases: Cases) -> np.ndarray | None:
    """None without TRAINING. Raises InputError unless these can be BCH weights."""
    spec, data = problem.model.spec, problem.model.data
    if not spec.variables.training:
        return None
    weights = np.column_stack([data.column(name) for name in spec.variables.training])
    totals = weights[cases.records].sum(axis=1)
    if (wrong := ~(np.abs(totals - 1) <= _ROUNDING * weights.shape[1])).any():
        row, total = cases.records[wrong][0] + 1, totals[wrong][0]
        found = "one is missing" if np.isnan(total) else f"they sum to {total:g}"
        message = f"a case's BCH weights must sum to 1, but in row {row:,} of the data {found}."
        raise InputError(f"{message} Check the order of NAMES.", spec.where(VARIABLE.TRAINING))
    # A row of the inverse of H has a negative weight, unless it gives the case wholly to one class.
    own = weights[cases.records]
    if own.min() >= 0 and own.max(axis=1).min() < _NEARLY_1:
        raise InputError(
            "these look like class probabilities, and not BCH weights: none is negative. Mplus "
            "writes the weights in the first step, with SAVEDATA: SAVE = BCHWEIGHTS.",
            spec.where(VARIABLE.TRAINING),
        )
    return own / totals[:, None]


def with_training(
    problem: Problem, cases: Cases, cells: Cells, cell: np.ndarray
) -> tuple[Cells, np.ndarray]:
    """What `collapse` gave, with each cell divided by its cases' BCH weights, if they have any."""
    if (weights := bch_weights(problem, cases)) is None:
        return cells, cell
    first, part = distinct_rows(cell[:, None], weights)
    sizes, whole = np.bincount(part, cases.weights), cell[first]
    arrays = {name: array[whole] for name, array in vars(cells).items()}
    shares = np.bincount(part, cases.frequency) / np.bincount(cell, cases.frequency)[whole]
    arrays |= {"weights": sizes, "distinct": shares * cells.distinct[whole]}
    return TrainedCells(**arrays, bch_weights=weights[first]), part


def under_training(result: FitResult, solution: Solution, cells: Cells) -> FitResult:
    """The fit with the classes' sizes by the weights, and no figure that needs probabilities."""
    if (weights := cells.responsibilities) is None:
        return result
    sizes, notes = tuple((weights @ cells.weights).tolist()), (*result.notes, _NOT_EXACT)
    result = replace(result, class_sizes=sizes, entropy=None, loglik_h1=None, notes=notes)
    return result.with_faults(_UNBOUNDED if solution.n_dropped and weights.min() < 0 else {})
