"""What the search climbs: a model's loglikelihood as a function of theta."""

from collections.abc import Sequence

import numpy as np

from mplus_boot.engines.python.moments.likelihood import Expansion, Likelihood
from mplus_boot.engines.python.moments.penalties import Constraints
from mplus_boot.engines.python.moments.signs import Signs
from mplus_boot.engines.python.moments.starts import Starts, guess
from mplus_boot.engines.python.moments.statistics import GroupBatch, GroupSample
from mplus_boot.engines.python.optimize.newton import Terrain
from mplus_boot.engines.python.problem import Problem


class Objective:
    """`groups` are those of the original data, which give the parameters their units."""

    def __init__(self, problem: Problem, groups: Sequence[GroupSample]) -> None:
        self.likelihood = Likelihood(problem.table)
        self.starts = Starts(self.likelihood)
        typical = guess(self.likelihood, groups)
        self.constraints = Constraints(problem.mapping, typical, problem.cases.n)
        self.mapping = self.constraints.mapping
        reference = self.starts.as_written(typical.values) / typical.units**2
        self._signs = Signs(problem.table, self.likelihood.structures, reference)
        self._shown = problem.cases.shown
        # Intercepts go all but undamped: a variable's location then has no say in the path taken.
        damping = np.where(self.starts.is_intercept, 1e-6, 1) / typical.units**2
        self.terrain = Terrain(
            self.constraints.weights(damping) * problem.cases.n / len(groups),
            np.flatnonzero(self.starts.is_intercept[self.mapping.independent]),
        )

    def expand(
        self,
        theta: np.ndarray,
        data: Sequence[GroupBatch],
        samples: np.ndarray,
        observed: np.ndarray,
        stiffness: float = 0.0,
    ) -> Expansion:
        """As `Likelihood.expand`, less the penalty for unmet constraints at this stiffness."""
        at = self.likelihood.expand(self.mapping.slots(theta), data, samples, observed)
        at = self.constraints.substitute(at, theta, observed)
        return self.constraints.penalise(at, theta, observed, stiffness)

    def oriented(self, theta: np.ndarray) -> np.ndarray:
        """One point with its factors the way round that they start on the original data."""
        own = self.mapping.independent
        turned = theta.copy()
        turned[: len(own)] *= self._signs.orient(self.mapping.slots(theta))[own]
        return turned

    def flaw(self, theta: np.ndarray) -> str | None:
        """Why one point is inadmissible, if it is."""
        slots = self.mapping.slots(theta[None])
        flaws = (
            each.flaw(each.matrices(slots)[1][0], self._shown)
            for each in self.likelihood.structures
        )
        return next(filter(None, flaws), None)
