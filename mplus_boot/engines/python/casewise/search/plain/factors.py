"""The factors of a plain mixture's complete-data likelihood, each with its M-step.

    Normal     log N(y; m, v)   = y m / v - y^2 / 2v - (m^2 / v + log v) / 2
    Discrete   log P(u)         = sum over s of (u_s log mu_s - mu_s)

Terms without parameters are left out. For a Poisson count, u_s is the count and mu_s its mean. A
categorical outcome has an indicator u_s and a probability mu_s for each category, under any link.

EM's coordinates are m, log v and 2 sqrt(mu): in each, a case's information is about 1. Continuous
outcomes are standardised, as in the reduced form. `multinormal.py` and `classes.py` have the rest.

Axes: a factor's coordinates or statistics, K classes, P points.

Reference: Meng & Rubin (1993), Maximum likelihood estimation via the ECM algorithm, Biometrika 80,
267-278.
"""

from abc import ABC, abstractmethod
from collections import defaultdict

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.cells import Cells
from mplus_boot.engines.python.casewise.likelihood.reduced_form import ReducedForm, Structure
from mplus_boot.engines.python.casewise.search.plain.ties import Ties, assign
from mplus_boot.model.families.base import LOGIT_BOUND, Categorical, Family
from mplus_boot.model.matrices import Matrices

NO_CASES = 1e-20  # stands for the count of an outcome that a class never has
_LEAST_MEAN = np.exp(-LOGIT_BOUND)  # that an M-step gives
_ROUNDED_ZERO = 1e-16  # stands for a fixed or starting probability that rounds to 0
# Below the width at which a run stops, and above the rounding errors.
LEAST_VARIANCE: dict[type, float] = {np.float32: 1e-4, np.float64: 1e-7}


class Factor(ABC):
    """Some outcomes of one model.

    Attributes:
        n_coordinates: Of each class.
        n_statistics: Of each cell.
        n_normal: Its continuous outcomes. Their means and log variances are its first coordinates.
        sets: The parameters that the M-step estimates together, as in `ties.py`.
    """

    n_coordinates: int
    n_statistics: int
    n_normal = 0
    sets: list[tuple[object, np.ndarray]]

    def serves(self, cells: Cells) -> bool:
        """Whether it can take this sample."""
        return True

    @abstractmethod
    def statistics(self, cells: Cells) -> list[np.ndarray]:
        """Arrays by statistics and cells."""

    @abstractmethod
    def coefficients(self, x: np.ndarray) -> list[np.ndarray]:
        """Those of the statistics, at the coordinates x."""

    @abstractmethod
    def maximised(self, x: np.ndarray, sums: np.ndarray, dtype: type) -> list[np.ndarray]:
        """The M-step from x, given the statistics' expected sums."""

    @abstractmethod
    def coordinates(self, form: ReducedForm) -> list[np.ndarray]:
        """x at these points."""

    @abstractmethod
    def write(self, x: np.ndarray, theta: np.ndarray) -> None:
        """Set this factor's rows of theta, which is parameters by points."""


def averaged_if_common(values: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Squares or products by cells, which stay NaN where missing, and their parameters' codes.

    One whose parameter all classes share bears on no posterior, and only its total on the
    likelihood and the pooled M-step. So its mean can stand in, and the E-step has a row fewer.
    """
    seen, common = ~np.isnan(values), ((codes == codes[:, :1]) & (codes > 0)).all(axis=1)
    means = np.nan_to_num(values) @ weights / np.maximum(seen @ weights, NO_CASES)
    return np.where(seen & common[:, None], means[:, None], values)


class Normal(Factor):
    """The continuous outcomes that covary with no other. `outcomes` are their places."""

    def __init__(self, structure: Structure, codes: Matrices, outcomes: np.ndarray) -> None:
        self._outcomes, normal = outcomes, structure.graph.normal[outcomes]
        self.n_normal = len(normal)
        self.n_coordinates, self.n_statistics = 2 * len(normal), 3 * len(normal)
        means, variances = codes.intercepts[:, normal].T, codes.covariances[:, normal, normal].T
        self.sets = [("mean", means[..., None]), ("variance", variances[..., None])]
        self._center = structure.y_center[outcomes, None, None]
        self._scale = structure.y_scale[outcomes, None, None]
        self._mean_codes, self._variance_codes = means, variances
        self._means = Ties(means, self._center, self._scale, weight=self._scale**-2)
        self._variances = Ties(variances, unit=self._scale**2)

    def statistics(self, cells: Cells) -> list[np.ndarray]:
        y = cells.y.T[self._outcomes]
        squares = averaged_if_common(y**2, self._variance_codes, cells.weights)
        return [np.nan_to_num(y), np.nan_to_num(squares) / -2, np.isnan(y) / 2 - 0.5]

    def coefficients(self, x: np.ndarray) -> list[np.ndarray]:
        means, logs = x[: self.n_normal], x[self.n_normal :]
        precisions = np.exp(-logs)
        ratios = means * precisions
        return [ratios, precisions, means * ratios + logs]

    def maximised(self, x: np.ndarray, sums: np.ndarray, dtype: type) -> list[np.ndarray]:
        """The means given the variances, and then the variances given the means."""
        p = self.n_normal
        counts = np.maximum(-2 * sums[2 * p :], NO_CASES)
        means = averages = sums[:p] / counts
        variances = -2 * sums[p : 2 * p] / counts - averages**2
        if self._means.any:
            means = self._means.pooled(averages, counts * np.exp(-x[p:]), x[:p])
            variances += (means - averages) ** 2
        if self._variances.any:
            variances = self._variances.pooled(variances, counts, np.exp(x[p:]))
        return [means, np.log(np.maximum(variances, LEAST_VARIANCE[dtype]))]

    def coordinates(self, form: ReducedForm) -> list[np.ndarray]:
        own = self._outcomes
        return [form.means[..., own, 0].T, np.log(form.covariances[..., own, own].T)]

    def write(self, x: np.ndarray, theta: np.ndarray) -> None:
        assign(theta, self._mean_codes, self._center + self._scale * x[: self.n_normal])
        assign(theta, self._variance_codes, self._scale**2 * np.exp(x[self.n_normal :]))


class Discrete(Factor):
    """All the outcomes of one family, with one number of categories."""

    def __init__(
        self, structure: Structure, codes: Matrices, family: Family, columns: list[int]
    ) -> None:
        self._family, self._columns = family, columns
        linear = np.arange(len(structure.table.linear_predictors))
        self._linear = np.array([linear[structure.table.discrete[j].linear] for j in columns])
        self._shape = len(columns), family.n_categories or 1
        self.n_coordinates = self._shape[0] * self._shape[1]
        self.n_statistics = self.n_coordinates + len(columns)
        self._codes = codes.linear_constants[:, self._linear].swapaxes(0, 1)
        self.sets = [(family, self._codes)]
        # Each category has a code of its own, made from that of its outcome's first constant.
        first, width = self._codes[:, None, :, 0], self._shape[1]
        own = np.where(first > 0, first * width + np.arange(width)[:, None], 0)
        self._ties = Ties(own.reshape(self.n_coordinates, -1))

    @classmethod
    def by_family(cls, structure: Structure, codes: Matrices) -> list["Discrete"]:
        columns = defaultdict(list)
        for j, outcome in enumerate(structure.table.discrete):
            columns[outcome.family].append(j)
        return [cls(structure, codes, *each) for each in columns.items()]

    def statistics(self, cells: Cells) -> list[np.ndarray]:
        u = cells.u[:, self._columns].T
        if not self._family.n_categories:
            return [np.maximum(u, 0), u >= 0]
        indicators = u[:, None] == np.arange(self._shape[1])[:, None]
        return [indicators.reshape(self.n_coordinates, -1), u >= 0]

    def coefficients(self, x: np.ndarray) -> list[np.ndarray]:
        means = x * x / 4
        return [np.log(means), -self._by_outcome(means).sum(axis=1)]

    def maximised(self, x: np.ndarray, sums: np.ndarray, dtype: type) -> list[np.ndarray]:
        counts = np.maximum(sums[self.n_coordinates :], NO_CASES).repeat(self._shape[1], axis=0)
        means = np.maximum(sums[: self.n_coordinates] / counts, _LEAST_MEAN)
        if self._ties.any:
            means = self._ties.pooled(means, counts, x * x / 4)
        return [2 * np.sqrt(means)]

    def coordinates(self, form: ReducedForm) -> list[np.ndarray]:
        t, family = form.linear[:, :, self._linear, 0], self._family
        rows = t.reshape(-1, t.shape[-1])
        means = family.probabilities(rows) if isinstance(family, Categorical) else np.exp(rows)
        return [2 * np.sqrt(np.maximum(means, _ROUNDED_ZERO)).reshape(*t.shape[:2], -1).T]

    def write(self, x: np.ndarray, theta: np.ndarray) -> None:
        means, family = np.moveaxis(self._by_outcome(x * x / 4), 1, -1), self._family
        if isinstance(family, Categorical):
            t = family.constants(means / means.sum(axis=-1, keepdims=True))
        else:
            t = np.log(means)
        assign(theta, self._codes, t.swapaxes(2, 3))

    def _by_outcome(self, array: np.ndarray) -> np.ndarray:
        return array.reshape(*self._shape, *array.shape[1:])
