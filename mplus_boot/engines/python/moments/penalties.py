"""MODEL CONSTRAINT while searching: definitions are substituted, the rest are penalties.

Solving an implicit equation for one parameter can fail far from the answer. So theta keeps all
parameters, and each implicit equation or inequality is a spring that is made stiffer in stages.
At the maximum the springs are dropped for the directions in which theta is still free.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import null_space

from mplus_boot.engines.python.moments.likelihood import Expansion
from mplus_boot.engines.python.moments.starts import Guess
from mplus_boot.model.mapping import ParameterMap

STIFFNESSES = (1e0, 1e2, 1e5, 1e8)  # for each case, on a margin in standard units
INSET = 1e-6  # an inequality holds by this much, so that `v > 0` gives a positive variance
DIFFERENCE = 1e-5  # in standard units, for second derivatives from exact first ones


class Constraints:
    """Carries an Expansion in the slots over to theta. `guess` gives theta its units."""

    def __init__(self, mapping: ParameterMap, guess: Guess, n: int) -> None:
        self.mapping, given, self._n = mapping, mapping.table.constraints, n
        springs = (*given.equalities, *given.inequalities)
        self.stages = STIFFNESSES if springs else (0.0,)
        self._is_equation = np.arange(len(springs)) < len(given.equalities)
        typical = mapping.start(guess.values)
        self._squares = np.nan_to_num(mapping.jacobian(typical)) ** 2
        self._units = self.weights(guess.units**-2) ** -0.5
        named = np.ones(mapping.n_parameters, bool)
        named[: len(mapping.independent)] = np.isin(
            mapping.independent, [s for _, s in given.slots]
        )
        self._named = np.flatnonzero(named)
        if springs:
            scale = np.linalg.norm(mapping.margin_jacobian(typical) * self._units, axis=-1)
            self._margin_units = np.where(scale > 0, scale, 1)

    def weights(self, of_slots: np.ndarray) -> np.ndarray:
        """The weights on theta's squares that match these weights on the slots' squares."""
        return np.where(self._squares.any(axis=0), of_slots @ self._squares, 1)

    def substitute(self, at: Expansion, theta: np.ndarray, observed: np.ndarray) -> Expansion:
        """The chain rule."""
        if self.mapping.linear:
            return at
        jacobian = self.mapping.jacobian(theta)
        information = jacobian.mT @ at.information @ jacobian
        information[observed] -= self._curvature(
            self.mapping.jacobian, theta[observed], at.gradient[observed]
        )
        gradient = (at.gradient[:, None] @ jacobian)[:, 0]
        return at._replace(gradient=gradient, information=information)

    def penalise(
        self, at: Expansion, theta: np.ndarray, observed: np.ndarray, stiffness: float
    ) -> Expansion:
        """Take off what it costs to stretch the springs."""
        if not stiffness:
            return at
        stiffness *= self._n
        stretch, taut = self._stretch(theta)
        pull = stiffness * stretch / self._margin_units
        slopes = self.mapping.margin_jacobian(theta)
        rooted = slopes * (np.sqrt(stiffness) * taut / self._margin_units)[..., None]
        information = at.information + rooted.mT @ rooted
        information[observed] -= self._curvature(
            self.mapping.margin_jacobian, theta[observed], pull[observed]
        )
        return at._replace(
            loglik=at.loglik - stiffness * (stretch**2).sum(axis=1) / 2,
            gradient=at.gradient + (pull[:, None] @ slopes)[:, 0],
            information=information,
        )

    def met(self, theta: np.ndarray) -> bool:
        """Whether one point satisfies the constraints, which may contradict each other."""
        return not len(self._is_equation) or bool(np.abs(self._stretch(theta)[0]).max() < 1e-4)

    def free_directions(
        self, theta: np.ndarray, gradient: np.ndarray, information: np.ndarray, observed: bool
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """At one maximum, a basis of the directions left free and the information along them.

        The basis is None if no constraint binds.
        """
        if not len(self._is_equation) or not (taut := self._stretch(theta)[1]).any():
            return None, information
        slopes = self.mapping.margin_jacobian(theta) * (taut / self._margin_units)[:, None]
        slopes = slopes * self._units
        if observed:
            pull = np.linalg.lstsq(slopes.T, -gradient * self._units)[0] / self._margin_units
            curvature = self._curvature(self.mapping.margin_jacobian, theta[None], pull[None])
            information = information - curvature[0]
        # Parameters that no constraint names stay directions of their own, on their own scales.
        free = null_space(slopes[:, self._named], rcond=1e-8)
        within = np.zeros((len(theta), free.shape[1]))
        within[self._named] = free * self._units[self._named, None]
        basis = np.hstack([np.delete(np.eye(len(theta)), self._named, axis=1), within])
        return basis, basis.T @ information @ basis

    def _stretch(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shortfall = INSET * ~self._is_equation - self.mapping.margins(theta) / self._margin_units
        taut = self._is_equation | ~(shortfall <= 0)
        return np.where(taut, shortfall, 0), taut

    def _curvature(
        self, jacobian: Callable[[np.ndarray], np.ndarray], theta: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """The Hessians of some functions of theta, weighted and summed, from their Jacobian."""
        total = np.zeros((*theta.shape, theta.shape[1]))
        for k in self._named if len(theta) else ():
            step = np.zeros(theta.shape[1])
            step[k] = DIFFERENCE * self._units[k]
            up, down = jacobian(np.stack([theta + step, theta - step]))
            total[:, k] = (weights[:, None] @ (up - down))[:, 0] / (2 * step[k])
        return (total + total.mT) / 2
