"""The pooled fit: the original data fitted with every case shared equally among the classes.

It maximises the complete-data loglikelihood, sum over classes k of (1 / K) log p(case, k), so every
class describes the whole sample. Nothing in it is random, and all fits of one model share it: it is
the centre of their search space, and it shapes their first quadrature rule.
"""

from collections.abc import Iterator

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.cells import collapse
from mplus_boot.engines.python.casewise.likelihood.class_priors import allowed
from mplus_boot.engines.python.casewise.likelihood.quadrature import QuadratureRule, rule_for
from mplus_boot.engines.python.casewise.likelihood.reduced_form import Structure
from mplus_boot.engines.python.casewise.likelihood.total import CasewiseLikelihood
from mplus_boot.engines.python.casewise.search.objective import PenalisedLoglik, SearchSpace
from mplus_boot.engines.python.casewise.search.start_values import StartValues
from mplus_boot.engines.python.casewise.search.unconstrained import Unconstrained
from mplus_boot.engines.python.optimize.bfgs import bfgs
from mplus_boot.engines.python.problem import Problem
from mplus_boot.model.signs import reflections
from mplus_boot.model.squared import SquaredParameters
from mplus_boot.model.table import Key
from mplus_boot.results import Op

_WITHIN = 0.6  # the share of the variances that starts leave within classes


class PooledFit:
    """What all fits of one model share.

    Attributes:
        space: Its origin is the pooled fit, with the variances shrunk to leave room for classes.
        rule: The coarse quadrature rule for searching.
        typical: The starting values, as theta.
    """

    def __init__(self, problem: Problem, structure: Structure) -> None:
        self.problem, self.structure, self.mapping = problem, structure, problem.mapping
        # Not kept, since a worker holds the pooled fits of many models.
        likelihood = CasewiseLikelihood(
            structure, collapse(structure, problem.cases)[0], np.float64
        )
        self.start_values = StartValues(structure, likelihood.cells)
        pooled = self.typical = self.mapping.start_of_search(self.start_values.slots)
        self.unconstrained = Unconstrained(structure, np.abs(self.typical))
        # Each pass lets the random effects outgrow the last one's rule.
        for _ in range(3 if structure.graph.n_dimensions else 1):
            pooled = self._pooled_fit(likelihood, self._inside(likelihood, pooled, 1.0))
        self.reflections = list(reflections(structure.table))
        self.sign_reference = self.start_values.standardised_paths(self.reflections)
        self.squared = SquaredParameters(self.mapping)
        self.rule = self._rule(likelihood, pooled)
        center = self._inside(likelihood, pooled, _WITHIN if structure.has_latent_classes else 1.0)
        self.space = SearchSpace(
            self.unconstrained, likelihood.cells, center, self.start_values.path_units()
        )

    def _rule(self, likelihood: CasewiseLikelihood, theta: np.ndarray) -> QuadratureRule:
        return rule_for(likelihood.axes(self.mapping.slots(theta)), 0)

    def _pooled_fit(self, likelihood: CasewiseLikelihood, start: np.ndarray) -> np.ndarray:
        space = SearchSpace(
            self.unconstrained, likelihood.cells, start, self.start_values.path_units()
        )
        possible = allowed(self.structure, likelihood.cells)
        responsibilities = possible / possible.sum(axis=0)
        objective = PenalisedLoglik(
            space, likelihood, self._rule(likelihood, start), responsibilities
        )
        found = bfgs(objective, np.zeros((1, space.size)), tolerance=1e-3, steps=80)
        return space.theta(found.points)[0][0] if np.isfinite(found.values[0]) else start

    def _inside(
        self, likelihood: CasewiseLikelihood, theta: np.ndarray, share: float
    ) -> np.ndarray:
        """`theta` with a share of its covariances, and moved off any boundary."""
        slots = self.mapping.slots(theta).copy()
        variances, covariances = self._slots_of(Op.VARIANCE), self._slots_of(Op.VARIANCE, Op.WITH)
        slots[variances] = np.maximum(slots[variances], 0)
        slots[covariances] = (
            share * slots[covariances] + 0.03 * self.start_values.slots[covariances]
        )
        for slot, least in self._least_starts():
            slots[slot] = max(slots[slot], least)
        moved = self.mapping.start_of_search(slots)
        found = likelihood(self.mapping.slots(moved[None]), self._rule(likelihood, self.typical))
        return moved if np.isfinite(found.loglik[0]) else self.typical

    def _least_starts(self) -> Iterator[tuple[int, float]]:
        """The constants' lower limits. Beside a slope, a constant may rightly be anything."""
        table = self.structure.table
        regressed = {row.lhs for row in table.rows if row.op is Op.ON}
        plain = (each for each in table.linear_predictors if each.regressed not in regressed)
        least = {each.constant: each.least_start for each in plain}
        for row in table.rows:
            if row.free is not None:
                yield row.free, least.get(Key(row.lhs, row.op, row.rhs), -np.inf)

    def _slots_of(self, *ops: Op) -> list[int]:
        rows = self.structure.table.rows
        return sorted({row.free for row in rows if row.free is not None and row.op in ops})
