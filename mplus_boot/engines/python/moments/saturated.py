"""The unrestricted (H1) model of one group: its regressions and covariances are all free."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from mplus_boot.data.cases import Cases
from mplus_boot.engines.python.moments.density import density
from mplus_boot.engines.python.moments.likelihood import packed_positions
from mplus_boot.engines.python.moments.statistics import GroupBatch, Slab
from mplus_boot.engines.python.sandwich import ScoreProduct
from mplus_boot.engines.python.verdict import first_dependent

EM_ITERATIONS = 2000  # Mplus's default too
EM_GAIN = 1e-7
MOST_PARAMETERS = 4000  # 87 outcomes. Beyond, the scaling factor would need gigabytes.
ROWS_AT_ONCE = 256


class Saturated(NamedTuple):
    """For each sample of a batch, on its centred variables."""

    loglik: np.ndarray  # NaN where there is no maximum, or EM did not reach it
    coefficients: np.ndarray
    covariance: np.ndarray


def fit_saturated(data: GroupBatch) -> Saturated:
    """By EM, whose first step is already the answer when nothing is missing."""
    p, n_samples = data.n_outcomes, len(data.samples)
    products, sizes = data.products(), data.sizes()[:, None, None]
    design = products[:, p:, p:]
    usable = np.array([first_dependent(matrix) is None for matrix in design])
    inverse_design = np.linalg.inv(np.where(usable[:, None, None], design, np.eye(len(design[0]))))
    fit = Saturated(
        np.full(n_samples, -np.inf),
        np.zeros_like(products[:, :p, p:]),
        products[:, :p, :p] * np.eye(p) / sizes,
    )
    active = np.flatnonzero(usable)
    for _ in range(EM_ITERATIONS):
        if not len(active):
            break
        loglik, excess = _expect(fit, data, active)
        rising = loglik - fit.loglik[active] > EM_GAIN
        fit.loglik[active] = loglik
        active, excess = active[rising], excess[rising]
        covariance = fit.covariance[active]
        cross = covariance @ excess[:, :, p:]
        step = cross @ inverse_design[active]
        change = (covariance @ excess[:, :, :p] @ covariance - step @ cross.mT) / sizes[active]
        fit.coefficients[active] += step
        fit.covariance[active] += (change + change.mT) / 2
    usable[active] = False
    usable &= [first_dependent(matrix, 1e-10) is None for matrix in fit.covariance]
    fit.loglik[~usable] = np.nan
    return fit


def _expect(fit: Saturated, data: GroupBatch, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The loglikelihood, and its derivatives in the covariances (doubled) and coefficients."""
    p = data.n_outcomes
    loglik, excess = np.zeros(len(samples)), np.zeros((len(samples), p, data.centres.shape[1]))
    for slab in data.slabs:
        at = density(fit.coefficients[samples], fit.covariance[samples], slab, samples)
        terms = at.roots.copy()
        terms[..., :p] = at.roots @ at.residual.mT @ at.precision
        terms = terms.reshape(len(samples), -1, terms.shape[-1])
        loglik += at.loglik
        excess += terms[..., :p].mT @ terms
        excess[..., :p] -= (at.counts[..., None, None] * at.precision).sum(axis=1)
    return loglik, excess


def robust_count(fit: Saturated, data: GroupBatch, sample: int, cases: Cases) -> float:
    """The number of parameters times the MLR scaling factor: the trace of A⁻¹B, or NaN."""
    if data.complete and cases.cluster is None and cases.stratum is None:
        return _count_from_kurtosis(fit, data, sample)
    # As in `derivatives`, a parameter is a pair of terms. Its scale does not change the trace.
    i, j = np.triu_indices(data.n_outcomes, m=data.centres.shape[1])
    if len(i) > MOST_PARAMETERS:
        return np.nan
    among_outcomes, every = np.triu_indices(data.n_outcomes), np.triu_indices(data.centres.shape[1])
    cells = np.zeros((len(among_outcomes[0]), len(every[0])))
    product, group = ScoreProduct(cases, len(i)), data.samples[sample]
    for slab, covariance, of_case, roots in _pattern_terms(fit, data, sample):
        rooted = roots @ of_case.mT
        moments = rooted.mT @ rooted - slab.counts[sample, :, None, None] / 2 * covariance
        cells += covariance[:, *among_outcomes].T @ moments[:, *every]
        for piece in group.pieces(slab):
            terms = np.concatenate([group.rows[rows] @ of_case[k].T for k, rows in piece])
            patterns = np.concatenate([np.full(len(rows), k) for k, rows in piece])
            positions = group.members[np.concatenate([rows for _, rows in piece])]
            product.add(positions, terms[:, i] * terms[:, j] - covariance[:, i, j][patterns])
    _, ratio, failed = lapack.dposv(_information(cells, i, j), product.matrix())
    return np.nan if failed else float(ratio.trace())


def _pattern_terms(
    fit: Saturated, data: GroupBatch, sample: int
) -> Iterator[tuple[Slab, np.ndarray, np.ndarray, np.ndarray]]:
    """Each slab with its patterns' N, the matrices that turn a case into d, and its roots."""
    p, one = data.n_outcomes, np.array([sample])
    for slab in data.slabs:
        at = density(fit.coefficients[one], fit.covariance[one], slab, one)
        of_case = np.tile(np.eye(data.centres.shape[1]), (len(slab.observed), 1, 1))
        of_case[:, :p] = at.precision[0] @ at.residual[0]
        covariance = np.zeros_like(of_case)
        covariance[:, :p, :p] = at.precision[0]
        yield slab, covariance, of_case, at.roots[0]


def _information(cells: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """X * Y of `derivatives`, from the sums of X[a, b] Y[c, d] over their upper triangles."""
    p, width = i.max() + 1, j.max() + 1
    in_x, in_y = np.zeros((width, width), int), packed_positions(width)
    in_x[:p, :p] = packed_positions(p)
    information = np.zeros((len(i), len(i)))
    for first in range(0, len(i), ROWS_AT_ONCE):
        rows = slice(first, first + ROWS_AT_ONCE)
        for a, c in ((i[rows, None], j[rows, None]), (j[rows, None], i[rows, None])):
            for b, d in ((i, j), (j, i)):
                # X is 0 beyond the outcomes.
                information[rows] += cells[in_x[a, b], in_y[c, d]] * ((a < p) & (b < p))
    return information


def _count_from_kurtosis(fit: Saturated, data: GroupBatch, sample: int) -> float:
    """With complete, independent cases the trace needs only their distances and leverages."""
    p, group = data.n_outcomes, data.samples[sample]
    design, weights = group.rows[:, p:], group.weights
    errors = group.rows[:, :p] - design @ fit.coefficients[sample].T
    distance = (errors @ np.linalg.inv(fit.covariance[sample]) * errors).sum(axis=1)
    leverage = (design @ np.linalg.inv(design.T * weights @ design) * design).sum(axis=1)
    spread = (distance**2 - 2 * distance + p) / (2 * weights.sum())
    return float(weights @ (distance * leverage + spread))
