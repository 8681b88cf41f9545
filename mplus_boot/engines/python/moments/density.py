"""The normal loglikelihood of a slab of patterns, for many sets of moments at once."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from mplus_boot.engines.python.moments.statistics import Slab

LOG_TWO_PI = float(np.log(2 * np.pi))
_MOST_SWEPT = 24  # outcomes; beyond, a call of LAPACK for each matrix is faster


class Density(NamedTuple):
    loglik: np.ndarray  # for each run; NaN where the covariance matrix is not positive definite
    precision: np.ndarray  # runs by patterns: the inverse covariances, 0 for what is missing
    residual: np.ndarray  # runs by 1: the matrix that turns a case into its residuals
    counts: np.ndarray  # runs by patterns
    roots: np.ndarray  # runs by patterns


def density(
    coefficients: np.ndarray, covariance: np.ndarray, slab: Slab, samples: np.ndarray
) -> Density:
    """Each run's outcomes have the means `coefficients` times (1, covariates), all centred."""
    n_runs, n_outcomes, _ = covariance.shape
    counts, roots = slab.counts[samples], slab.roots[samples]
    invert = _invert_observed if n_outcomes <= _MOST_SWEPT else _invert_each
    precision, log_determinant = invert(covariance, slab.observed)
    residual = np.empty((n_runs, 1, n_outcomes, roots.shape[-1]))
    residual[..., :n_outcomes] = np.eye(n_outcomes)
    residual[:, 0, :, n_outcomes:] = -coefficients
    errors = roots @ residual.mT
    distance = ((errors @ precision) * errors).reshape(n_runs, -1).sum(axis=1)
    constant = counts * (log_determinant + LOG_TWO_PI * slab.observed.sum(axis=1))
    return Density(-0.5 * (constant.sum(axis=1) + distance), precision, residual, counts, roots)


def _invert_each(covariance: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `_invert_observed`, by Cholesky factors."""
    both = observed[:, :, None] & observed[:, None, :]
    inverses = np.where(both, covariance[:, None], np.eye(observed.shape[1]))
    log_determinants = np.full(inverses.shape[:2], np.nan)
    for at in np.ndindex(*inverses.shape[:2]):
        root, failed = lapack.dpotrf(inverses[at], lower=True)
        if not failed:
            log_determinants[at] = 2 * np.log(root.diagonal()).sum()
            inverse_root = lapack.dtrtri(root, lower=True)[0]
            inverses[at] = inverse_root.T @ inverse_root
    return inverses * both, log_determinants


def _invert_observed(covariance: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inverses and log determinants of each pattern's part of each matrix, by sweeping.

    LAPACK's stacked routines are slower on matrices this small, and fail as a whole when one
    matrix is not positive definite.
    """
    size = covariance.shape[-1]
    both = observed.T[:, None, None, :] & observed.T[None, :, None, :]
    swept = np.empty((size, size, len(covariance), len(observed)))
    np.multiply(covariance.transpose(1, 2, 0)[..., None], both, out=swept)
    diagonal = np.arange(size)
    swept[diagonal, diagonal] += ~observed.T[:, None, :]
    pivots = np.empty((*swept.shape[2:], size))
    for k in range(size):
        pivot = swept[k, k].copy()
        row = swept[k] / pivot
        swept -= swept[k][:, None] * row
        swept[k] = swept[:, k] = row
        swept[k, k] = -1 / pivot
        pivots[..., k] = pivot
    swept *= -1.0 * both
    return np.ascontiguousarray(swept.transpose(2, 3, 0, 1)), np.log(pivots).sum(axis=-1)
