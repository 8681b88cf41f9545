"""EM for one sample of a plain mixture, from and to the points of the search's own space."""

from copy import copy

import numpy as np

from mplus_boot.engines.python.casewise.search.objective import PenalisedLoglik, narrowness
from mplus_boot.engines.python.casewise.search.plain.classes import ClassStep
from mplus_boot.engines.python.casewise.search.plain.mixture import PlainMixture, as_rows
from mplus_boot.engines.python.casewise.search.plain.statistics import Statistics
from mplus_boot.engines.python.optimize.runs import Limits, Runs, drawn_inside
from mplus_boot.engines.python.optimize.squarem import Step, squarem

_MANY_CELLS = 128
_LEAST_SHARE = 0.3  # to which one leap may shrink the root of a probability
_TALLIES = 4  # the columns of `Cells.tallies`


class PlainEm:
    """A `Maximiser` and an `EmMap`, whose values are those of `objective`, in double precision."""

    def __init__(self, plain: PlainMixture, objective: PenalisedLoglik) -> None:
        self.space, self.likelihood = objective.space, objective.likelihood
        self.expects_spikes = objective.expects_spikes
        self._plain, cells = plain, self.likelihood.cells
        self._dtype: type = np.float64
        self._class_step = ClassStep(plain.logits, cells)
        own = [each for factor in plain.factors for each in factor.statistics(cells)]
        values = np.concatenate([self._class_step.design, *own, cells.tallies.T])
        self._statistics = Statistics(values, cells.weights)
        # The terms without parameters are what is missing at any one point.
        origin = np.zeros((1, self.space.size))
        self._origin, self._constant = self._coordinates(origin)[1], 0.0
        with np.errstate(all="ignore"):
            self._constant = objective(origin).value[0] - self.step(self._origin).value[0]

    def fastest(self) -> "PlainEm":
        """The same in single precision, unless that would gain no time or lose too many digits."""
        if len(self.likelihood.cells) < _MANY_CELLS or self._plain.has_counts:
            return self
        single = copy(self)
        single._dtype = np.float32
        return single

    def maximise(self, points: np.ndarray, inverses: np.ndarray | None, limits: Limits) -> Runs:
        starts = drawn_inside(points, self._coordinates)[1][1]
        with np.errstate(all="ignore"):
            found = squarem(self, starts, limits)
        found.points = self._points(found.points)
        return found

    def fitted_to(self, responsibilities: np.ndarray) -> np.ndarray:
        sums = self._statistics.sums(responsibilities)
        return self._points(self._maximised(self._plain.by_class(self._origin), sums)[1])

    def step(self, points: np.ndarray, valued: bool = True) -> Step:
        x = self._plain.by_class(points)
        coefficients = [x[self._plain.logit_rows]]
        for factor, rows, _ in self._plain.places:
            coefficients += factor.coefficients(x[rows])
        loglik, sums = self._statistics.expected(np.concatenate(coefficients), self._dtype, valued)
        normaliser, following = self._maximised(x, sums)
        return Step(loglik - normaliser + self._constant, following, sums[-_TALLIES:].T)

    def squared_lengths(self, changes: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return ((self._plain.by_class(changes) ** 2).sum(axis=0) * counts[..., 0].T).sum(axis=0)

    def restrained(self, points: np.ndarray, near: np.ndarray) -> np.ndarray:
        roots = self._plain.roots
        points[:, roots] = np.maximum(points[:, roots], _LEAST_SHARE * near[:, roots])
        return points

    def narrowness(self, points: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
        return narrowness(counts, self._plain.widths(points), self.space, self._dtype)

    def _maximised(self, x: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What `ClassStep` gives first, and the points after the M-step."""
        rows = self._plain.logit_rows
        normaliser, logits = self._class_step(x[rows], sums[rows], self._dtype)
        following = [logits]
        for factor, rows, own in self._plain.places:
            following += factor.maximised(x[rows], sums[own], self._dtype)
        return normaliser, as_rows(following)

    def _coordinates(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """EM's, after a figure that is not finite outside the model."""
        with np.errstate(all="ignore"):
            coordinates = self._plain.coordinates(self.space.theta(points)[0])
            return coordinates.sum(axis=1), coordinates

    def _points(self, coordinates: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.space.points(self._plain.theta(np.nan_to_num(coordinates)))
