"""From the search's rough maxima to one whose loglikelihood can be trusted.

The leading maxima are maximised again in double precision. Under numerical integration the best is
maximised on ever finer quadrature rules, until the next finer rule gives the same loglikelihood to
within 0.1. That finer rule's value is the one reported.

A mixture's likelihood is often nearly flat in some directions, whose curvature BFGS is slow to
learn. Under integration, and after a stall, BFGS therefore begins from the information matrix. That
comes from differences on the coarsest rule, with covariance matrices along their principal axes.
"""

from dataclasses import dataclass, replace

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.quadrature import (
    FINEST,
    QuadratureRule,
    rule_for,
)
from mplus_boot.engines.python.casewise.likelihood.total import CasewiseLikelihood
from mplus_boot.engines.python.casewise.search.multistart import LocalMaximum
from mplus_boot.engines.python.casewise.search.objective import PenalisedLoglik, SearchSpace
from mplus_boot.engines.python.casewise.solution.singular import (
    maximised_near_boundary,
    space_around,
)
from mplus_boot.engines.python.optimize.bfgs import bfgs
from mplus_boot.engines.python.optimize.runs import Runs
from mplus_boot.engines.python.verdict import Solution
from mplus_boot.results import Fault

# Gains in loglikelihood that are not worth a step.
_GAIN_RETRY, _GAIN_EXACT, _GAIN_INTEGRATED, _GAIN_ROUGH = 1e-8, 1e-7, 1e-5, 3e-3
_AGREEMENT = 0.1  # between a rule and the next finer one, whose own error is far smaller
_TIE = 0.02  # by which a new maximum must beat a refined one, under integration
_EQUAL = 1e-5  # of maxima this close, such as two on one ridge, the search's first is taken
_REACH, _REACH_INTEGRATED = 0.5, 3.0  # how far a maximum may rise against another on refining
_WIDENINGS = 2  # of a rule whose ceiling holds a variance back
_HELD_BACK = 1e-4  # a penalty that shows it
_UNBOUNDED = {Fault.NO_CONVERGENCE: "a factor's variance grows without limit"}
_INACCURATE = {Fault.NO_CONVERGENCE: "the numerical integration does not converge"}
_MOST_ERROR = 1.0  # between the finest two rules
_STEP, _LEAST_INFORMATION = 1e-6, 1e-4  # for differences; and in cases, along any direction


@dataclass(frozen=True, eq=False, kw_only=True)
class CasewiseSolution(Solution):
    rule: QuadratureRule  # by which it is a maximum
    directions: np.ndarray  # columns that move the parameters that are not fixed
    unbounded: np.ndarray | None = None  # as in `empty_cells.py`
    along_boundary: np.ndarray | None = None  # as in `singular.py`


class Refiner:
    def __init__(
        self, space: SearchSpace, single: CasewiseLikelihood, double: CasewiseLikelihood
    ) -> None:
        self.space, self.single, self.double = space, single, double
        self.integrated = double.structure.graph.n_dimensions > 0

    def best(self, maxima: list[LocalMaximum], most: int) -> LocalMaximum | None:
        """The highest maximum once up to `most` are refined, not counting any that collapse."""
        reach = _REACH_INTEGRATED if self.integrated else _REACH
        known = [maximum for maximum in maxima if maximum.loglik is not None]
        valid: list[LocalMaximum] = []
        for maximum in maxima:
            if len(valid) < most and (not valid or maximum.value > valid[0].value - reach):
                if maximum.loglik is None:
                    self._refine(maximum)
                if maximum.loglik != -np.inf:
                    valid.append(maximum)
        # A maximum that is known already does not give way to a rougher copy of itself.
        tie = _TIE if self.integrated else _GAIN_ROUGH
        scores = {
            maximum: maximum.loglik + tie * (maximum in known)
            for maximum in known + valid
            if maximum.loglik is not None and maximum.loglik > -np.inf
        }
        least = max(scores.values(), default=0) - _EQUAL
        return next((maximum for maximum, score in scores.items() if score > least), None)

    def solution(self, maximum: LocalMaximum, again: bool) -> CasewiseSolution | None:
        """Refine the rule until a finer one agrees with it. None if the maximum collapses.

        `again` says that the last run stopped short, on a slope too gentle for its tolerance.
        """
        if not (again or self.double.structure.has_bounded_factors or maximum.inverse is None):
            # With no integral and no barrier, all rules are one, and `_refine` has converged on it.
            return self._solution_at(maximum, self._rule(maximum, 1))
        tolerance = _GAIN_RETRY if again else _GAIN_INTEGRATED if self.integrated else _GAIN_EXACT
        if not self.integrated and self.double.structure.has_bounded_factors:
            self._past_a_stall(maximum, tolerance)
        for grade in range(1, FINEST):
            rule = self._rule(maximum, grade)
            if again or (self.integrated and self.double.structure.has_latent_classes):
                found = self._maximise_with_information(maximum, rule, tolerance)
            else:
                found = self._maximise(maximum, self.double, rule, tolerance)
            penalty = float(found.penalties[0])
            maximum.loglik = loglik = self._loglik(maximum, self.double, grade + 1)
            error = abs(found.values[0] + penalty - loglik)
            if not np.isfinite(error):
                maximum.loglik = -np.inf
                return None
            if error <= _AGREEMENT or penalty > _HELD_BACK:
                break
        failure = _UNBOUNDED if penalty > _HELD_BACK else _INACCURATE if error > _MOST_ERROR else {}
        note = f"the finest two integration rules differ by {error:.2f}"
        notes = (note,) if error > _AGREEMENT else ()
        return replace(self._solution_at(maximum, rule), failure=failure, notes=notes)

    def move_on(self, maximum: LocalMaximum, rule: QuadratureRule, candidates: np.ndarray) -> bool:
        """Move a maximum to the highest of these parameters. False if none is higher."""
        if not len(candidates):
            return False
        points = np.r_[maximum.point[None], self.space.points(candidates)]
        highest = int(PenalisedLoglik(self.space, self.double, rule).values(points).argmax())
        maximum.point, maximum.inverse = points[highest], None
        return highest > 0

    def _solution_at(self, maximum: LocalMaximum, rule: QuadratureRule) -> CasewiseSolution:
        assert maximum.loglik is not None
        theta = self.space.theta(maximum.point[None])[0][0]
        return CasewiseSolution(
            theta=theta, loglik=maximum.loglik, rule=rule, directions=np.eye(len(theta))
        )

    def _refine(self, maximum: LocalMaximum) -> None:
        if not self.integrated:
            maximum.loglik = float(
                self._maximise(maximum, self.double, self._rule(maximum, 0), _GAIN_EXACT).values[0]
            )
            return
        likelihood = self.double if self.double.structure.table.has_densities else self.single
        for _ in range(_WIDENINGS):
            found = self._maximise(maximum, likelihood, self._rule(maximum, 1), _GAIN_ROUGH)
            if found.penalties[0] <= _HELD_BACK:
                break
        valid = np.isfinite(found.values[0])
        maximum.loglik = self._loglik(maximum, likelihood, 2) if valid else -np.inf

    def _past_a_stall(self, maximum: LocalMaximum, tolerance: float) -> None:
        objective = PenalisedLoglik(self.space, self.double, self._rule(maximum, 1))
        theta = self.space.theta(maximum.point[None])[0][0]
        if (found := maximised_near_boundary(objective, theta, tolerance)) is not None:
            inverse = maximum.inverse
            if not self.move_on(maximum, objective.rule, found[None]):
                maximum.inverse = inverse

    def _rule(self, maximum: LocalMaximum, grade: int) -> QuadratureRule:
        return rule_for(self.single.axes(self.space.slots(maximum.point)), grade)

    def _maximise(
        self,
        maximum: LocalMaximum,
        likelihood: CasewiseLikelihood,
        rule: QuadratureRule,
        tolerance: float,
    ) -> Runs:
        inverses = None if maximum.inverse is None else maximum.inverse[None]
        objective = PenalisedLoglik(self.space, likelihood, rule)
        found = bfgs(objective, maximum.point[None], inverses, tolerance=tolerance)
        maximum.point, maximum.inverse = found.points[0], found.inverses[0]
        return found

    def _maximise_with_information(
        self, maximum: LocalMaximum, rule: QuadratureRule, tolerance: float
    ) -> Runs:
        theta = self.space.theta(maximum.point[None])[0][0]
        space = space_around(theta, self.space.unconstrained.aligned(theta), self.double.cells)
        points = _STEP * np.eye(space.size + 1, space.size, -1)
        gradients = PenalisedLoglik(space, self.double, self._rule(maximum, 0))(points).gradient
        change = (gradients[0] - gradients[1:]) / _STEP
        sizes, vectors = np.linalg.eigh((change + change.T) / 2)
        inverse = (vectors / np.maximum(np.abs(sizes), _LEAST_INFORMATION)) @ vectors.T
        objective = PenalisedLoglik(space, self.double, rule)
        found = bfgs(objective, points[:1], inverse[None], tolerance=tolerance)
        maximum.point, maximum.inverse = self.space.points(space.theta(found.points)[0])[0], None
        return found

    def _loglik(self, maximum: LocalMaximum, likelihood: CasewiseLikelihood, grade: int) -> float:
        slots, rule = self.space.slots(maximum.point)[None], self._rule(maximum, grade)
        loglik = likelihood(slots, rule, differentiated=False).loglik[0]
        return float(loglik) if np.isfinite(loglik) else -np.inf
