"""The information and first-derivative product matrices at a maximum, and what they show."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mplus_boot.data.cases import Cases
from mplus_boot.engines.python.casewise.likelihood.quadrature import QuadratureRule
from mplus_boot.engines.python.casewise.likelihood.total import CasewiseLikelihood
from mplus_boot.engines.python.casewise.search.metric import (
    InformationMetric,
    gram,
    unit_directions,
)
from mplus_boot.engines.python.casewise.search.unconstrained import Unconstrained
from mplus_boot.engines.python.problem import Problem
from mplus_boot.engines.python.sandwich import Precision, ScoreProduct, precision
from mplus_boot.engines.python.verdict import NOT_CONVERGED, Verdict, first_dependent, judge
from mplus_boot.results import Fault

_STEP = 1e-7  # along a unit direction, to difference the analytic gradient
_FLAT = 1e-4  # the information, in cases, of a direction that the data say nothing about
_NOISE = 1e-8  # in the product matrix, from differencing
_STATIONARY = 5e-3  # the most that a Newton step may promise at a maximum
_AT_ONCE = 8192  # cells or cases

UNKNOWN = Precision(None, None)


class Curvature(NamedTuple):
    """Along unit directions, each of which moves one parameter and those before it."""

    slopes: np.ndarray  # of the free parameters
    names: list[str]
    metric: np.ndarray  # by parameter. Singular if some change leaves every class as it was.
    gradient: np.ndarray
    information: np.ndarray
    product: np.ndarray
    floor: np.ndarray  # what the product matrix must exceed
    onward: np.ndarray  # rows of free parameters that may be higher, if this is not quite a maximum

    def verdict(self, flaw: str | None, replicated: bool | None) -> Verdict:
        """Along a flat direction the information has either sign, by rounding."""
        if first_dependent(self.metric) is not None:
            return judge(
                converged=True, information=self.metric, product=self.metric, names=self.names
            )
        if not np.isfinite(self.information).all():
            return NOT_CONVERGED
        promised = self.gradient @ _newton_step(self.gradient, self.information) / 2
        identity = np.eye(len(self.gradient))
        faults = judge(
            converged=promised < _STATIONARY,
            information=self.information + 100 * _FLAT * identity,
            product=self.product - self.floor,
            names=self.names,
            flaw=flaw,
            replicated=replicated,
        )
        if (flat := first_dependent(self.information - _FLAT * identity)) is not None:
            reason = f"the likelihood is flat at {self.names[flat]}"
            return faults | {Fault.FLAT_LIKELIHOOD: f"{reason}: it runs away or is not identified"}
        return faults

    def precision(self, estimator: str) -> Precision:
        margin = self.information - _FLAT * np.eye(len(self.gradient))
        if first_dependent(self.metric) is not None or first_dependent(margin) is not None:
            return UNKNOWN
        covariance, factor = precision(estimator, self.information, self.product)
        return Precision(
            None if covariance is None else self.slopes @ covariance @ self.slopes.T,
            # Mplus counts 1 for each fixed threshold.
            None if factor is None else 1 + (factor - 1) * len(margin) / len(self.slopes),
        )


_NOTHING = np.empty((0, 0))
NO_CURVATURE = Curvature(_NOTHING, [], _NOTHING, np.empty(0), *[_NOTHING] * 4)


@dataclass(frozen=True, eq=False)
class Probe:
    """Differences the likelihood in the coordinates of `chart`."""

    problem: Problem
    chart: Unconstrained
    likelihood: CasewiseLikelihood

    def curvature(
        self,
        theta: np.ndarray,
        free: np.ndarray,
        rule: QuadratureRule,
        cases: Cases,
        cell: np.ndarray,
    ) -> Curvature:
        """One step along each direction gives both the Hessian and every cell's scores.

        Args:
            theta: The maximum.
            free: Columns that move the parameters that are not fixed.
            rule: The rule by which it is a maximum.
            cases: The sample.
            cell: The cell of each case.
        """
        point = self.chart.of(theta[None])[0]
        metric = self._metric(point, free, rooted=True)
        directions = free @ unit_directions(metric)
        steps = np.r_[np.zeros((1, len(point))), directions.T]
        product = ScoreProduct(cases, directions.shape[1])
        gradients = self._gradients(point + _STEP * steps, rule, cell, product) @ directions
        change = (gradients[0] - gradients[1:]) / _STEP
        information = (change + change.T) / 2
        floor = _FLAT * np.eye(len(change))
        if self.likelihood.structure.graph.n_dimensions:
            # A Cholesky element at 0 has no scores, but neither does it move any covariance.
            floor = _FLAT * self._metric(point, directions, rooted=False) - _NOISE / _FLAT * floor
        return Curvature(
            slopes=self.chart.theta(point + 1j * _STEP * directions.T)[0].imag.T / _STEP,
            names=[self.problem.names[column.argmax()] for column in free.T],
            metric=metric,
            gradient=gradients[0],
            information=information,
            product=product.matrix(),
            floor=floor,
            onward=self.chart.theta(point + _onward(gradients[0], information) @ directions.T)[0],
        )

    def _metric(self, point: np.ndarray, directions: np.ndarray, rooted: bool) -> np.ndarray:
        slots = self.chart.slots(point[None])[0]
        metric_at = InformationMetric(
            self.likelihood.structure, self.likelihood.cells, slots, rooted
        )
        return gram(metric_at.jacobian(self.chart.slots, point) @ directions)

    def _gradients(
        self, points: np.ndarray, rule: QuadratureRule, cell: np.ndarray, product: ScoreProduct
    ) -> np.ndarray:
        """The gradient at each point. Adds the cases' differences from the first to `product`."""
        theta, pull_back = self.chart.theta(points)
        slots, whole = self.problem.mapping.slots(theta), self.likelihood
        to_slots = np.zeros(slots.shape) + rule.barrier * self.chart.barrier(slots)[1]
        for first in range(0, len(whole.cells), _AT_ONCE):
            cells = whole.cells[first : first + _AT_ONCE]
            few = len(whole.cells) <= _AT_ONCE
            likelihood = whole if few else CasewiseLikelihood(whole.structure, cells, whole.dtype)
            logs = np.empty((len(points), len(cells)))
            to_slots += likelihood(slots, rule, by_cell=logs).gradient
            scores = (logs[1:] - logs[0]).T / _STEP
            among = np.flatnonzero((cell >= first) & (cell < first + _AT_ONCE))
            for cases in np.split(among, range(_AT_ONCE, len(among), _AT_ONCE)):
                product.add(cases, scores[cell[cases] - first])
        return pull_back(self.problem.mapping.pull_back(theta, to_slots))


def _newton_step(gradient: np.ndarray, information: np.ndarray) -> np.ndarray:
    sizes, vectors = np.linalg.eigh(information)
    return vectors @ (gradient @ vectors / np.maximum(np.abs(sizes), 100 * _FLAT))


def _onward(gradient: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Newton's step, and steps off a saddle. A Cholesky element that lingers at 0 makes one."""
    if len(gradient) and np.isfinite(information).all():
        step, (sizes, vectors) = _newton_step(gradient, information), np.linalg.eigh(information)
        if sizes[0] < -_FLAT or gradient @ step > _STATIONARY / 10:
            lengths = 0.5 ** np.arange(8)
            aside = np.r_[0, lengths, -lengths][:, None] * vectors[:, 0]
            return np.r_[step + aside, aside[1:], step * lengths[1:4, None]]
    return np.empty((0, len(gradient)))
