"""Gauss-Hermite rules, as fine along each axis as the random effects along it demand."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import roots_hermitenorm

# For each grade: points per unit of posterior precision, and the tail mass left out in three
# dimensions. The error falls like exp(-2 * points / precision).
_GRADES = ((2.5, 2e-2), (5.0, 5e-4), (8.0, 1e-5), (12.0, 1e-7), (18.0, 1e-9))
FINEST = len(_GRADES) - 1
_INFORMATION = 0.25  # about what one item tells of its logit
_BARRIERS = (0.02, 3e-4)  # for searching and for finishing
_MOST_POINTS = 1500  # along one axis
_MOST_NODES = 150_000  # before the tails are dropped


class Axes(NamedTuple):
    """The principal axes of each class's random effects, as the items see them."""

    basis: np.ndarray  # classes by integrated variables by axes
    loads: np.ndarray  # the variance along each axis, summed over the items; the most of any class


@dataclass(frozen=True, eq=False)
class QuadratureRule:
    """The same standard normal nodes for every class, laid along each class's own axes."""

    nodes: np.ndarray  # by a constant and the axes
    weights: np.ndarray
    basis: np.ndarray
    inverse: np.ndarray
    # The largest standard deviations that the rule resolves. Past them an optimiser turns the
    # nodes into extra classes and reports a likelihood that the model does not have.
    ceilings: np.ndarray
    barrier: float  # the `Barrier`'s weight, and so the loglikelihood that it may cost

    def for_classes(self, order: np.ndarray) -> "QuadratureRule":
        """The same rule once the classes are in another order."""
        if not len(self.ceilings):
            return self
        return replace(self, basis=self.basis[order], inverse=self.inverse[order])


NO_AXES = Axes(np.empty((1, 0, 0)), np.empty(0))


def rule_for(axes: Axes, grade: int) -> QuadratureRule:
    """The rule of a grade, counted from 0 for the coarsest."""
    density, tail = _GRADES[grade]
    d = len(axes.loads)
    density *= (1, 3, 1.2, 1)[d]  # fewer dimensions can afford more
    wanted = np.minimum(density * (1 + _INFORMATION * axes.loads), _MOST_POINTS)
    wanted /= max(1, (wanted.prod() / _MOST_NODES) ** (1 / max(d, 1)))
    points = tuple(round(n + 0.1) for n in wanted)
    nodes, weights = _grid(points, tail * 10.0 ** (d - 3))
    ceilings = np.sqrt(2.0 * np.array(points))
    return QuadratureRule(
        nodes, weights, axes.basis, np.linalg.inv(axes.basis), ceilings, _BARRIERS[grade > 0]
    )


@lru_cache(maxsize=64)
def _grid(points: tuple[int, ...], tail: float) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.ones((1, 1)), np.ones(1)
    for n in points:
        places, masses = roots_hermitenorm(n)
        nodes = np.c_[np.repeat(nodes, n, axis=0), np.tile(places, len(nodes))]
        weights = np.outer(weights, masses / masses.sum()).ravel()
    ascending = np.sort(weights)
    # Mirror images have equal weights but for rounding, and must stay or go together.
    kept = weights >= ascending[np.searchsorted(ascending.cumsum(), tail)] * (1 - 1e-9)
    nodes, weights = nodes[kept], weights[kept] / weights[kept].sum()
    nodes /= np.sqrt(weights @ nodes**2)  # dropping the tails must not shrink the variances
    return nodes, weights


def principal_axes(loadings: np.ndarray, covariances: np.ndarray) -> Axes:
    """The axes, from each class's item loadings and its covariances in each pattern.

    Args:
        loadings: Classes by logits by integrated variables, weighted to count each item once.
        covariances: Patterns by classes by integrated variables, twice.
    """
    metric = loadings.mT @ loadings
    diagonal = np.einsum("kii->ki", metric)
    diagonal += np.where(diagonal > 0, 1e-8 * diagonal, 1e-8)
    root = np.linalg.cholesky(metric)
    seen = root.mT @ covariances @ root
    turn = np.linalg.eigh(seen.mean(axis=0))[1][..., ::-1]
    loads = np.einsum("kia,pkij,kja->pka", turn, seen, turn).max(axis=(0, 1))
    return Axes(np.linalg.solve(root.mT, turn), np.maximum(loads, 0))
