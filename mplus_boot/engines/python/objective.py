"""What Newton's method maximises: the loglikelihood in theta, less a quadratic penalty.

Under least squares, minus half the weighted sum of squares takes the loglikelihood's place.

Definitions under MODEL CONSTRAINT are substituted, by the chain rule. Solving an implicit equation
for one parameter can fail far from the answer, so theta keeps all parameters, and implicit
equations and inequalities are imposed by maximising, for a rising sequence of weights rho,

    loglik(slots(theta)) - n rho / 2 * sum(violation(theta)^2)

A violation is by how much a constraint fails, in standard units. A constraint is active if it is
an equation or a violated inequality. At the maximum the penalty is dropped, and inference is made
in the directions that the active constraints leave free, from the Hessian of the Lagrangian.

Axes: theta is runs by parameters, and violations are runs by constraints.

Reference: Saunders (2018), Large-Scale Numerical Optimization, Stanford MS&E 318, Notes 11:
Augmented Lagrangian Methods.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from scipy.linalg import null_space

from mplus_boot.engines.python.moments.ram import RamModel
from mplus_boot.engines.python.optimize.newton import Correction, Damping, Expansion, NewtonRun
from mplus_boot.engines.python.problem import Problem
from mplus_boot.engines.python.verdict import PSI
from mplus_boot.model.mapping import Limit
from mplus_boot.model.signs import orient, reference_values, reflections
from mplus_boot.model.squared import SquaredParameters, SquaredSet

PENALTY_WEIGHTS = (1e0, 1e2, 1e5, 1e8)  # rho
# These four are in standard units.
LEAST_MARGIN = 1e-6  # an inequality holds by this much, so that `v > 0` gives a positive variance
ZERO = 1e-4  # of a squared parameter
MOST_VIOLATION = 1e-4  # of a constraint that counts as met
DIFFERENCE_STEP = 1e-5  # for second derivatives from exact first ones
BESIDE_ZERO = 1e-7  # as a share of a typical value
FLOATS_AT_ONCE = 100_000  # of Jacobians


class FitFunction(Protocol):
    """A function of the slots of a RAM model. `data` is a batch of samples, in its own form."""

    n_slots: int

    @property
    def models(self) -> Sequence[RamModel]: ...

    def runs_at_once(self, data: Any) -> int: ...

    def expand(
        self, slots: np.ndarray, data: Any, samples: np.ndarray, use_hessian: np.ndarray
    ) -> Expansion:
        """For each run: its sample, and whether it wants the observed information."""


class StartValues(Protocol):
    is_intercept: np.ndarray  # for each slot

    def as_written(self, values: np.ndarray) -> np.ndarray: ...

    def draw(
        self, data: Any, rngs: Mapping[int, np.random.Generator], count: int, with_intercepts: bool
    ) -> tuple[np.ndarray, np.ndarray]: ...


class Searched(Protocol):
    """The objective in the parameters that Newton's method iterates on: a *point*'s."""

    damping: Damping
    correction: Correction | None
    has_intercepts: bool  # False if the points leave them out

    def runs_at_once(self, data: Any) -> int: ...

    def expand(
        self,
        points: np.ndarray,
        data: Any,
        samples: np.ndarray,
        use_hessian: np.ndarray,
        penalty_weight: float,
        /,
    ) -> Expansion: ...

    def points(self, theta: np.ndarray) -> np.ndarray: ...

    def theta(self, points: np.ndarray, data: Any, samples: np.ndarray) -> np.ndarray:
        """With the best values of the parameters that the points leave out."""


Function = TypeVar("Function", bound=FitFunction)


class PenalisedObjective(Generic[Function]):
    """One model's objective.

    `values` and `units` are each slot's, in the original data. `caution` multiplies the damping.
    """

    correction: Correction | None = None
    has_intercepts = True

    def __init__(
        self,
        problem: Problem,
        likelihood: Function,
        starts: StartValues,
        values: np.ndarray,
        units: np.ndarray,
        caution: float | np.ndarray = 1.0,
    ) -> None:
        self.mapping = mapping = problem.mapping
        self.likelihood, self.starts = likelihood, starts
        self._n, self._shown = problem.cases.n, problem.cases.shown
        self._reflections = list(reflections(problem.table))
        self._reference = reference_values(self._reflections, values, starts.as_written, units)
        self.squared = SquaredParameters(self.mapping)

        typical = self._typical = mapping.start_of_search(values)
        squares = None if mapping.is_identity else np.nan_to_num(mapping.jacobian(typical)) ** 2
        # Intercepts are hardly damped, so that a variable's location does not affect the search.
        damping = np.where(self.starts.is_intercept, 1e-6, 1) * caution / units**2
        self.damping = Damping(
            _weights_of_theta(damping, squares) * self._n / len(likelihood.models),
            np.flatnonzero(self.starts.is_intercept[mapping.independent]),
        )
        self._units = _weights_of_theta(units**-2, squares) ** -0.5

        given = problem.table.constraints
        n_constraints = len(given.equalities) + len(given.inequalities)
        self.penalty_weights: Sequence[float] = PENALTY_WEIGHTS if n_constraints else (0.0,)
        self._is_equation = np.arange(n_constraints) < len(given.equalities)
        named = np.ones(mapping.n_theta, bool)
        named[: len(mapping.independent)] = np.isin(
            mapping.independent, [slot for _, slot in given.slots]
        )
        self._named = np.flatnonzero(named)  # the parameters that MODEL CONSTRAINT names
        if n_constraints:
            scale = np.linalg.norm(mapping.margin_jacobian(typical) * self._units, axis=-1)
            self._margin_units = np.where(scale > 0, scale, 1)

    def expand(
        self,
        theta: np.ndarray,
        data: Any,
        samples: np.ndarray,
        use_hessian: np.ndarray,
        penalty_weight: float = 0.0,
    ) -> Expansion:
        """As `FitFunction.expand`, but in theta and less the penalty."""
        at = self.likelihood.expand(self.mapping.slots(theta), data, samples, use_hessian)
        if not self.mapping.is_identity:
            at = self._chain_rule(at, theta, use_hessian)
        if penalty_weight:
            at = self._penalised(at, theta, use_hessian, penalty_weight * self._n)
        return at

    def searched(self, data: Any) -> Searched:
        """By default the objective itself, whose points are theta."""
        return self

    def runs_at_once(self, data: Any) -> int:
        return self.likelihood.runs_at_once(data)

    def points(self, theta: np.ndarray) -> np.ndarray:
        return theta

    def theta(self, points: np.ndarray, data: Any, samples: np.ndarray) -> np.ndarray:
        return points

    def rough(self, data: Any) -> Any | None:
        """The data in a form that gives the same gradient, and a far cheaper, rough information."""
        return None

    def resumed(self, starts: np.ndarray, runs: Sequence[NewtonRun]) -> dict[int, np.ndarray]:
        """The runs that a heavier penalty may move, each with the point to go on from."""
        return {k: run.theta for k, run in enumerate(runs)}

    def oriented(self, theta: np.ndarray) -> np.ndarray:
        """One point, with each factor's loadings signed as they start on the original data."""
        signs, _ = orient(self._reflections, self.mapping.slots(theta), self._reference)
        return self.squared.oriented(self.mapping.signed(theta, signs))

    def on_bounds(self, theta: np.ndarray) -> tuple[dict[int, float], tuple[str, ...]]:
        """The NEW parameters that no longer move the slots at a maximum; a note on each bound."""
        sets, limits = self._at_zero(theta), self.limits(theta)
        values = {place: 0.0 for each in sets for place in each.places}
        values |= {each.place: theta[each.place] for each in limits}
        notes = [*(each.note for each in sets), *(each.note for each in limits)]
        if len(self._is_equation) and (self._violations(theta)[1] > self._is_equation).any():
            notes.append("the estimation ended on the bound of an inequality")
        return values, tuple(notes)

    def limits(self, theta: np.ndarray) -> list[Limit]:
        """Those of one point, other than squared parameters at 0."""
        zeros = {place for each in self._at_zero(theta) for place in each.places}
        return [k for k in self.mapping.limits(theta, self._typical) if k.place not in zeros]

    def _at_zero(self, theta: np.ndarray) -> list[SquaredSet]:
        vanished = np.abs(theta) < ZERO * self._units
        return [each for each in self.squared.sets if vanished[each.places].all()]

    def beside_zero(self, theta: np.ndarray, places: list[int]) -> np.ndarray:
        """With these parameters all but 0. At 0 itself their derivatives would have no rank."""
        moved = theta.copy()
        moved[places] = BESIDE_ZERO * self._typical[places]
        return moved

    def why_inadmissible(self, theta: np.ndarray) -> str | None:
        """Why one point is inadmissible, or None if it is admissible."""
        slots = self.mapping.slots(theta)
        reasons = (model.why_inadmissible(slots, self._shown) for model in self.likelihood.models)
        # That of PSI comes last, since the model may make it singular on purpose.
        return min(filter(None, reasons), key=lambda reason: PSI in reason, default=None)

    def feasible(self, theta: np.ndarray) -> bool:
        """Whether one point meets the constraints, which may contradict each other."""
        if not len(self._is_equation):
            return True
        return bool(np.abs(self._violations(theta)[0]).max() < MOST_VIOLATION)

    def free_directions(
        self, theta: np.ndarray, gradient: np.ndarray, information: np.ndarray, use_hessian: bool
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """At one maximum, a basis of the directions left free and the information along them.

        The basis is None if no constraint is active.
        """
        if (basis := self.free_basis(theta)) is None:
            return None, information
        if use_hessian:
            slopes = self._slopes(theta, self._violations(theta)[1])
            multipliers = np.linalg.lstsq(slopes.T, -gradient * self._units)[0] / self._margin_units
            hessian = self._hessian(self.mapping.margin_jacobian, theta[None], multipliers[None])
            information = information - hessian[0]
        return basis, basis.T @ information @ basis

    def free_basis(self, theta: np.ndarray) -> np.ndarray | None:
        """The directions that the active constraints leave free, or None if none is active."""
        return self._basis(theta, self._violations(theta)[1]) if len(self._is_equation) else None

    def counted_basis(self, theta: np.ndarray) -> np.ndarray | None:
        """The same for the equations alone: the directions that the degrees of freedom count."""
        return self._basis(theta, self._is_equation)

    def _basis(self, theta: np.ndarray, held: np.ndarray) -> np.ndarray | None:
        if not held.any():
            return None
        # Parameters that no constraint names stay directions of their own, on their own scales.
        free = null_space(self._slopes(theta, held)[:, self._named], rcond=1e-8)
        within = np.zeros((len(theta), free.shape[1]))
        within[self._named] = free * self._units[self._named, None]
        return np.hstack([np.delete(np.eye(len(theta)), self._named, axis=1), within])

    def _slopes(self, theta: np.ndarray, held: np.ndarray) -> np.ndarray:
        """These constraints' derivatives, in standard units, and 0 for the others."""
        scales = held / self._margin_units
        return self.mapping.margin_jacobian(theta) * scales[:, None] * self._units

    def _chain_rule(self, at: Expansion, theta: np.ndarray, use_hessian: np.ndarray) -> Expansion:
        """Turns derivatives in the slots into derivatives in theta."""
        jacobian = self.mapping.jacobian(theta)
        information = jacobian.mT @ at.information @ jacobian
        information[use_hessian] -= self._hessian(
            self.mapping.jacobian, theta[use_hessian], at.gradient[use_hessian]
        )
        gradient = (at.gradient[:, None] @ jacobian)[:, 0]
        return at._replace(gradient=gradient, information=information)

    def _penalised(
        self, at: Expansion, theta: np.ndarray, use_hessian: np.ndarray, weight: float
    ) -> Expansion:
        violations, active = self._violations(theta)
        multipliers = weight * violations / self._margin_units
        slopes = self.mapping.margin_jacobian(theta)
        rooted = slopes * (np.sqrt(weight) * active / self._margin_units)[..., None]
        information = at.information + rooted.mT @ rooted
        information[use_hessian] -= self._hessian(
            self.mapping.margin_jacobian, theta[use_hessian], multipliers[use_hessian]
        )
        return at._replace(
            loglik=at.loglik - weight * (violations**2).sum(axis=1) / 2,
            gradient=at.gradient + (multipliers[:, None] @ slopes)[:, 0],
            information=information,
        )

    def _violations(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each constraint's violation, and whether it is active."""
        margins = self.mapping.margins(theta) / self._margin_units
        shortfall = LEAST_MARGIN * ~self._is_equation - margins
        active = self._is_equation | ~(shortfall <= 0)
        return np.where(active, shortfall, 0), active

    def _hessian(
        self, jacobian: Callable[[np.ndarray], np.ndarray], theta: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """The Hessian of a weighted sum of functions, by central differences of their Jacobian."""
        total = np.zeros((*theta.shape, theta.shape[1]))
        runs, size = np.flatnonzero(weights.any(axis=1)), theta.shape[1]
        at_once = max(1, FLOATS_AT_ONCE // max(1, len(runs) * size * (size + weights.shape[1])))
        for first in range(0, len(self._named) if len(runs) else 0, at_once):
            some = self._named[first : first + at_once]
            lengths = DIFFERENCE_STEP * self._units[some, None]
            steps, points = lengths * (some[:, None] == np.arange(size)), theta[runs, None]
            up, down = jacobian(np.stack([points + steps, points - steps]))
            slopes = (weights[runs, None, None] @ (up - down))[:, :, 0]
            total[runs[:, None], some] = slopes / (2 * lengths)
        return (total + total.mT) / 2


def _weights_of_theta(of_slots: np.ndarray, squared_jacobian: np.ndarray | None) -> np.ndarray:
    """The weights on theta's squares that match these weights on the slots' squares."""
    if squared_jacobian is None:
        return of_slots
    return np.where(squared_jacobian.any(axis=0), of_slots @ squared_jacobian, 1)
