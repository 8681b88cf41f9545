"""The E-step, where the log probability of a class and a cell is linear in the cell's statistics.

With s_i the statistics of cell i, n_i its weight and c_k the coefficients of class k,

    loglik  = sum over i of n_i log( sum over k of exp(c_k s_i) )
    sums_k  = sum over i of n_i P(k | i) s_i,

and each is one matrix product. Many statistics are sums of others, such as an item's last category
where no answer is missing. So the products run over a few of them, b_i, with s_i = R b_i.
The exponents are taken relative to the class that best describes all cells. That spares one class's
exponentials and sums. Only where classes lie far apart is each cell's largest exponent taken off.

Axes: statistics, K classes, P points; and cells.
"""

import numpy as np
from scipy.linalg import qr, solve_triangular

from mplus_boot.engines.python.casewise.likelihood.term import Scratch, log_floor, padded

_CACHE_BYTES = 600_000  # of the posterior probabilities of the points that are taken together
_DEPENDENT = 1e-12  # the share of a statistic's sum of squares that the others leave, by rounding


class Statistics:
    """One sample's, by statistics and cells."""

    def __init__(self, values: np.ndarray, weights: np.ndarray) -> None:
        products = values @ values.T
        lengths = np.sqrt(products.diagonal())
        lengths[lengths == 0] = 1
        upper, order = qr(products / lengths / lengths[:, None], mode="r", pivoting=True)
        self._rank = rank = int((np.abs(upper.diagonal()) > _DEPENDENT).sum())
        shares = solve_triangular(upper[:rank, :rank], upper[:rank])[:, np.argsort(order)]
        self._from_basis = padded(shares * lengths / lengths[order[:rank], None]).T  # R
        self._basis, self._weights = padded(values[order[:rank]]), weights
        self._totals = self._basis @ weights
        self._arrays: dict[type, tuple[np.ndarray, np.ndarray, Scratch]] = {}

    def sums(self, responsibilities: np.ndarray) -> np.ndarray:
        """At one point, where each cell's class probabilities are given."""
        return (self._from_basis @ (self._basis @ (responsibilities * self._weights).T))[..., None]

    def expected(
        self, coefficients: np.ndarray, dtype: type, valued: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """The loglikelihood, if `valued`, and the sums. Statistics past the last coefficient are
        only summed.
        """
        (used, n_classes, n_points), width = coefficients.shape, len(self._basis)
        if dtype not in self._arrays:
            basis: np.ndarray = self._basis.astype(dtype, copy=False)
            self._arrays[dtype] = basis, self._weights.astype(dtype), Scratch(dtype)
        by_basis = coefficients.reshape(used, -1).T @ self._from_basis[:used]
        by_basis = by_basis.reshape(n_classes, n_points, width)
        alone = by_basis @ self._totals  # the loglikelihood if all cases were in one class
        order = np.argsort(-alone, axis=0), np.arange(n_points)
        ordered = by_basis[order]
        relative = (ordered[1:] - ordered[0]).astype(dtype)
        loglik, sums = alone.max(axis=0), np.empty_like(by_basis)
        at_once = max(1, _CACHE_BYTES // (n_classes * self._arrays[dtype][1].nbytes))
        for first in range(0, n_points, at_once):
            points = slice(first, first + at_once)
            total, largest, ordered[1:, points] = self._over_first_class(relative[:, points], dtype)
            if valued:
                logs = np.log(total, out=total)
                loglik[points] += (logs + largest if largest.ndim > 1 else logs) @ self._weights
        ordered[0] = self._totals - ordered[1:].sum(axis=0)
        sums[order] = ordered
        return loglik, (self._from_basis @ sums.reshape(-1, width).T).reshape(-1, *sums.shape[:2])

    def _over_first_class(self, relative: np.ndarray, dtype: type) -> tuple[np.ndarray, ...]:
        """From the other classes' coefficients of b less the first class's: each cell's sum of
        exponentials, what was taken off its exponents, and these classes' sums of b.
        """
        (basis, weights, scratch), width = self._arrays[dtype], len(self._basis)
        joint, floor = scratch("joint", *relative.shape[:2], len(weights)), log_floor(dtype) / 2
        rows = joint.reshape(-1, len(weights))
        np.matmul(relative.reshape(-1, width)[:, : self._rank], basis[: self._rank], out=rows)
        largest: np.ndarray = np.zeros(1, dtype)
        if not rows.max() < -floor:
            joint -= (largest := joint.max(axis=0, initial=0))
        np.exp(rows.clip(floor, -floor, out=rows), out=rows)
        total = (np.ones(len(joint), dtype) @ joint.reshape(len(joint), -1)).reshape(joint[0].shape)
        total += np.exp(np.maximum(-largest, floor))
        joint *= weights / total
        return total, largest, (rows @ basis.T).reshape(relative.shape)
