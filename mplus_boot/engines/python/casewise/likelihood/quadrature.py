"""Gauss-Hermite rules for the random effects z ~ N(0, I) of the discrete outcomes.

    integral of f(z) phi(z) dz  ~  sum over nodes q of weight_q f(z_q)

A rule is a product of one rule for each principal axis, without its negligible nodes. The error
falls like exp(-2 n / precision), for n nodes on an axis along which a case's posterior has that
precision, so each axis gets nodes in proportion to 1 + the information of the outcomes.

Axes: Q nodes, D dimensions of integration, K classes, L linear predictors.

References: SciPy, scipy.special.roots_hermitenorm; Rizopoulos, R package ltm, help page grm.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import roots_hermitenorm

from mplus_boot.model.families.base import LOGIT_INFORMATION

# For each grade: nodes per unit of posterior precision, and the tail mass left out in three
# dimensions.
_GRADES = ((2.5, 2e-2), (5.0, 5e-4), (8.0, 1e-5), (12.0, 1e-7), (18.0, 1e-9))
_DENSITY_BY_DIMENSIONS = (1, 3, 1.2, 1)  # fewer dimensions can afford more nodes
FINEST = len(_GRADES) - 1
_BARRIERS = (0.02, 3e-4)  # for searching and for refining
# Along one axis and in all, before the tails are dropped. Outcomes that tell more than a logit
# does get as many times more, up to a limit.
_MOST_ALONG, _MOST_NODES, _MOST_CAP_FACTOR = 1500, 150_000, 100
_NO_WEIGHT = 1e-30


class Axes(NamedTuple):
    """The principal axes of each class's random effects, weighted by what the outcomes tell."""

    basis: np.ndarray  # K, D (variables), D (axes)
    variances: np.ndarray  # D: the predictors' weighted variance along each; the most of any class
    sensitivity: np.ndarray  # L: the weights


@dataclass(frozen=True, eq=False)
class QuadratureRule:
    """The same standard normal nodes for every class, laid along each class's own axes."""

    nodes: np.ndarray  # Q, 1 + D: a column of ones, then the axes
    weights: np.ndarray  # Q
    basis: np.ndarray  # as in `Axes`
    inverse: np.ndarray  # of the basis
    sensitivity: np.ndarray  # as in `Axes`
    # The largest standard deviations that the rule resolves. Past them an optimiser turns the
    # nodes into extra classes and reports a likelihood that the model does not have.
    ceilings: np.ndarray
    barrier: float  # the `Barrier`'s weight, and so the loglikelihood that it may cost

    def for_classes(self, order: np.ndarray) -> "QuadratureRule":
        """The same rule once the classes are in another order."""
        if not len(self.ceilings):
            return self
        return replace(self, basis=self.basis[order], inverse=self.inverse[order])

    def reflected(self, classes: list[int], variables: np.ndarray) -> "QuadratureRule":
        """The same rule once these integrated variables have changed sign in these classes."""
        if not variables.any():
            return self
        basis = self.basis.copy()
        basis[np.ix_(np.array(classes), variables)] *= -1
        return replace(self, basis=basis, inverse=np.linalg.inv(basis))


NO_AXES = Axes(np.empty((1, 0, 0)), np.empty(0), np.empty(0))


def rule_for(axes: Axes, grade: int) -> QuadratureRule:
    """The rule of a grade, counted from 0 for the coarsest."""
    density, tail = _GRADES[grade]
    d = len(axes.variances)
    density *= _DENSITY_BY_DIMENSIONS[d]
    cap_factor = min(axes.sensitivity.max(initial=1), _MOST_CAP_FACTOR)
    wanted = np.minimum(
        density * (1 + LOGIT_INFORMATION * axes.variances), cap_factor * _MOST_ALONG
    )
    wanted /= max(1, (wanted.prod() / (cap_factor * _MOST_NODES)) ** (1 / max(d, 1)))
    n_nodes = tuple(max(2, round(n + 0.1)) for n in wanted)
    nodes, weights = _grid(n_nodes, tail * 10.0 ** (d - 3))
    ceilings = np.sqrt(2.0 * np.array(n_nodes))
    inverse, barrier = np.linalg.inv(axes.basis), _BARRIERS[grade > 0]
    return QuadratureRule(nodes, weights, axes.basis, inverse, axes.sensitivity, ceilings, barrier)


@lru_cache(maxsize=64)
def _grid(n_nodes: tuple[int, ...], tail: float) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.ones((1, 1)), np.ones(1)
    for n in n_nodes:
        places, masses = roots_hermitenorm(n)
        masses = masses / masses.sum()
        places, masses = places[masses > _NO_WEIGHT], masses[masses > _NO_WEIGHT]
        nodes = np.c_[np.repeat(nodes, len(places), axis=0), np.tile(places, len(nodes))]
        weights = np.outer(weights, masses).ravel()
    ascending = np.sort(weights)
    # Mirror images have equal weights but for rounding, and must stay or go together.
    kept = weights >= ascending[np.searchsorted(ascending.cumsum(), tail)] * (1 - 1e-9)
    nodes, weights = nodes[kept], weights[kept] / weights[kept].sum()
    nodes /= np.sqrt(weights @ nodes**2)  # dropping the tails must not shrink the variances
    return nodes, weights


def principal_axes(loadings: np.ndarray, covariances: np.ndarray, sensitivity: np.ndarray) -> Axes:
    """The axes along which the linear predictors vary most.

    Args:
        loadings: K, L, D.
        covariances: Patterns, K, D, D.
        sensitivity: L. See `Family.sensitivity`.
    """
    weighted = loadings * np.sqrt(sensitivity)[:, None]
    metric = weighted.mT @ weighted
    diagonal = np.einsum("kii->ki", metric)
    diagonal += np.where(diagonal > 0, 1e-8 * diagonal, 1e-8)
    root = np.linalg.cholesky(metric)
    seen = root.mT @ covariances @ root
    turn = np.linalg.eigh(seen.mean(axis=0))[1][..., ::-1]
    variances = np.einsum("kia,pkij,kja->pka", turn, seen, turn).max(axis=(0, 1))
    return Axes(np.linalg.solve(root.mT, turn), np.maximum(variances, 0), sensitivity)
