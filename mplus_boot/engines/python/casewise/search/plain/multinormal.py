"""The factor of a plain mixture for continuous outcomes that covary freely within a class.

    log N(y; m, S) = y' W m - y' W y / 2 - (m' W m + sum of log d) / 2,    W = S^-1 = U' diag(1/d) U

U is unit lower triangular: its row j turns y - m into the residual of outcome j on those before it,
whose variance is d_j. EM's coordinates are m, log d and U below its diagonal, so every point has a
positive definite S. The M-step gives each class its weighted means and covariances, and pools the
covariances of classes that share them. That needs free parameters, and no missing values.

Axes: a factor's coordinates or statistics, K classes, P points. A matrix has its own two first.

References: Celeux & Govaert (1995), Gaussian parsimonious clustering models, Pattern Recognition
28, 781-793, for the M-step; Pourahmadi (1999), Joint mean-covariance models with applications to
longitudinal data, Biometrika 86, 677-690, for the coordinates.
"""

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.cells import Cells
from mplus_boot.engines.python.casewise.likelihood.reduced_form import ReducedForm, Structure
from mplus_boot.engines.python.casewise.search.plain.factors import (
    LEAST_VARIANCE,
    NO_CASES,
    Factor,
    averaged_if_common,
)
from mplus_boot.engines.python.casewise.search.plain.ties import Ties, assign
from mplus_boot.engines.python.small_matrices import lower_inverse
from mplus_boot.model.matrices import Matrices


class Multinormal(Factor):
    """`outcomes` are places among the continuous ones.

    Attributes:
        is_free: Whether nothing is fixed, and no mean is equal to another.
    """

    def __init__(self, structure: Structure, codes: Matrices, outcomes: np.ndarray) -> None:
        self._outcomes, normal = outcomes, structure.graph.normal[outcomes]
        self.n_normal = p = len(outcomes)
        self._lower, self._below = np.tril_indices(p), np.tril_indices(p, -1)
        rows, columns = self._lower
        self._halves = np.where(rows == columns, 0.5, 1)[:, None]
        self.n_coordinates, self.n_statistics = p + len(rows), p + len(rows) + 1
        self._mean_codes = codes.intercepts[:, normal].T
        self._codes = codes.covariances[:, normal[rows], normal[columns]].T
        kind = tuple(outcomes)
        self.sets = [(kind, self._mean_codes.reshape(1, -1)), (kind, self._codes.T)]
        self.is_free = not Ties(self._mean_codes).any and (self._codes > 0).all()
        self._center = structure.y_center[outcomes, None, None]
        self._scale = structure.y_scale[outcomes, None, None]
        self._units = self._scale[rows] * self._scale[columns]
        self._covariances = Ties(self._codes)

    def serves(self, cells: Cells) -> bool:
        return not np.isnan(cells.y[:, self._outcomes]).any()

    def statistics(self, cells: Cells) -> list[np.ndarray]:
        y, (rows, columns) = cells.y.T[self._outcomes], self._lower
        products = averaged_if_common(y[rows] * y[columns], self._codes, cells.weights)
        return [y, -self._halves * products, np.full((1, len(cells)), -0.5)]

    def coefficients(self, x: np.ndarray) -> list[np.ndarray]:
        means, logs = x[: self.n_normal], x[self.n_normal : 2 * self.n_normal]
        root = self._unit_lower(x) * np.exp(-logs.T / 2)[..., None]
        precisions = root.mT @ root
        ratios = np.vecdot(precisions, means.T[..., None, :]).T
        constant = (means * ratios + logs).sum(axis=0, keepdims=True)
        return [ratios, precisions.T[self._lower], constant]

    def maximised(self, x: np.ndarray, sums: np.ndarray, dtype: type) -> list[np.ndarray]:
        p, (rows, columns) = self.n_normal, self._lower
        counts = np.maximum(-2 * sums[-1], NO_CASES)
        means = sums[:p] / counts
        entries = sums[p:-1] / (-self._halves[..., None] * counts) - means[rows] * means[columns]
        if self._covariances.any:
            weights = np.broadcast_to(counts, entries.shape)
            entries = self._covariances.pooled(entries, weights, entries)
        matrices = np.empty((p, p, *counts.shape))
        matrices[rows, columns] = matrices[columns, rows] = entries
        return [means, *self._decomposed(matrices, LEAST_VARIANCE[dtype])]

    def coordinates(self, form: ReducedForm) -> list[np.ndarray]:
        matrices = form.covariances.T[np.ix_(self._outcomes, self._outcomes)]
        return [form.means[..., self._outcomes, 0].T, *self._decomposed(matrices, -np.inf)]

    def write(self, x: np.ndarray, theta: np.ndarray) -> None:
        means, logs = x[: self.n_normal], x[self.n_normal : 2 * self.n_normal]
        root = lower_inverse(self._unit_lower(x)) * np.exp(logs.T / 2)[..., None, :]
        assign(theta, self._mean_codes, self._center + self._scale * means)
        assign(theta, self._codes, self._units * (root @ root.mT).T[self._lower])

    def _unit_lower(self, x: np.ndarray) -> np.ndarray:
        """U, by P, K and then its own axes."""
        unit = np.tile(np.eye(self.n_normal), (*x.T.shape[:2], 1, 1))
        unit[..., self._below[0], self._below[1]] = x[2 * self.n_normal :].T
        return unit

    def _decomposed(self, matrices: np.ndarray, least: float) -> list[np.ndarray]:
        """log d and U, by Gaussian elimination. U takes the place of what is eliminated."""
        variances = np.empty(matrices.shape[1:])
        for j in range(self.n_normal):
            variances[j] = np.maximum(matrices[j, j], least)
            slopes = matrices[j + 1 :, j] / variances[j]
            matrices[j + 1 :] -= slopes[:, None] * matrices[j]
            matrices[j + 1 :, j] = -slopes
        return [np.log(variances), matrices[self._below]]
