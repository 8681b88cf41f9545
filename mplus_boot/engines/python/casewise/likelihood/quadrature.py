"""Gauss-Hermite rules for the random effects z ~ N(0, I) of the discrete outcomes.

    integral of f(z) phi(z) dz  ~  sum over nodes q of weight_q f(z_q)

A rule is a product of one rule for each principal axis, without its negligible nodes. The error
falls like exp(-2 n / precision), for n nodes on an axis along which a case's posterior has that
precision, so each axis gets nodes in proportion to 1 + the information of the outcomes.

At a maximum, a covariance matrix is often singular. Along an axis with next to no variance the
error falls far faster, like exp(-2 n artanh(1 / precision)), so there a few nodes are enough.

In two or three dimensions the rule is the mean of two products: of Gauss rules with n / 2 nodes,
and of anti-Gauss rules, whose nodes lie between those. Along any one axis their errors cancel. What
remains is the product of two axes' errors, and so as small as with n nodes on each. In three
dimensions that saves over a third of the nodes.

A large count makes that precision too great for nodes that all cases share. Then the rule is
adaptive, and `adaptive.py` moves them for each case.

Axes: Q nodes, D dimensions of integration, K classes, L linear predictors.

References: SciPy, scipy.special.roots_hermitenorm; Rizopoulos, R package ltm, help page grm;
Laurie (1996), Anti-Gaussian quadrature formulas, Mathematics of Computation 65, 739-747.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, lru_cache, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.special import roots_hermitenorm

from mplus_boot.model.families.base import LOGIT_INFORMATION

# For each grade: nodes per unit of posterior precision, and the tail mass left out in three
# dimensions.
_GRADES = ((2.5, 2e-2), (5.0, 2e-4), (8.0, 1e-5), (12.0, 1e-7), (18.0, 1e-9))
_DENSITY_BY_DIMENSIONS = (1, 3, 1.2, 1)  # fewer dimensions can afford more nodes
FINEST = len(_GRADES) - 1
_BARRIERS = (0.02, 3e-4)  # for searching and for refining
_MOST_ALONG, _MOST_NODES = 1500, 150_000  # on one axis and in all, before the tails are dropped
# A rule is adaptive once the predictors that are more sensitive than any categorical outcome's
# have this much weighted variance.
_SHARP, _MOST_SHARP_VARIANCE = 3.0, 20.0
_ADAPTIVE = {1: (7, 31, 45, 63, 91), 2: (5, 11, 15, 21, 29), 3: (3, 7, 9, 13, 17)}  # nodes an axis

_Rule = tuple[np.ndarray, np.ndarray]  # nodes and weights


class Axes(NamedTuple):
    """The principal axes of each class's random effects, weighted by what the outcomes tell."""

    basis: np.ndarray  # K, D (variables), D (axes)
    variances: np.ndarray  # D: the predictors' weighted variance along each; the most of any class
    sensitivity: np.ndarray  # L: the weights
    adaptive: bool  # whether each case needs nodes of its own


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
    adaptive: bool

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


NO_AXES = Axes(np.empty((1, 0, 0)), np.empty(0), np.empty(0), False)


def rule_for(axes: Axes, grade: int) -> QuadratureRule:
    """The rule of a grade, counted from 0 for the coarsest."""
    density, tail = _GRADES[grade]
    d = len(axes.variances)
    density *= _DENSITY_BY_DIMENSIONS[d]
    precision = 1 + LOGIT_INFORMATION * axes.variances
    wanted = np.minimum(density * precision, _MOST_ALONG)
    if grade:  # the coarsest rule serves a whole search, in which any variance may grow
        for_squared_error = 2 * density / np.arctanh(1 / (precision + 1e-12))
        wanted = np.minimum(wanted, np.maximum(for_squared_error, 2 + grade))
    wanted /= max(1, (wanted.prod() / _MOST_NODES) ** (1 / max(d, 1)))
    n_nodes = tuple(max(2, round(n + 0.1)) for n in wanted)
    ceilings = np.sqrt(2.0 * np.array(n_nodes))
    if axes.adaptive:
        n_nodes, tail, ceilings = (_ADAPTIVE[d][grade],) * d, 0, np.full(d, np.inf)
    nodes, weights = _grid(n_nodes, tail * 10.0 ** (d - 3), d > 1 and not axes.adaptive)
    inverse, barrier = np.linalg.inv(axes.basis), _BARRIERS[grade > 0]
    return QuadratureRule(
        nodes, weights, axes.basis, inverse, axes.sensitivity, ceilings, barrier, axes.adaptive
    )


_gauss = cache(roots_hermitenorm)


@cache
def _anti_gauss(n: int) -> _Rule:
    """n + 1 nodes, whose error is minus that of Gauss's n for polynomials up to degree 2 n + 1."""
    places, vectors = eigh_tridiagonal(np.zeros(n + 1), np.sqrt([*range(1, n), 2 * n]))
    return (places - places[::-1]) / 2, vectors[0] ** 2 + vectors[0, ::-1] ** 2


def _product(rules: Iterable[_Rule]) -> _Rule:
    places, masses = zip((np.ones(1), np.ones(1)), *rules, strict=True)
    weights = reduce(np.multiply.outer, [each / each.sum() for each in masses])
    nodes = np.stack(np.meshgrid(*places, indexing="ij", copy=False), axis=-1)
    return nodes.reshape(-1, len(places)), weights.ravel()


@lru_cache(maxsize=256)
def _grid(n_nodes: tuple[int, ...], tail: float, averaged: bool) -> _Rule:
    if averaged:
        halves = [_product(rule(n // 2) for n in n_nodes) for rule in (_gauss, _anti_gauss)]
        nodes, weights = map(np.concatenate, zip(*halves, strict=True))
        weights /= 2
    else:
        nodes, weights = _product(map(_gauss, n_nodes))
    ascending = np.sort(weights)
    # Mirror images have equal weights but for rounding, and must stay or go together.
    kept = weights >= ascending[np.searchsorted(ascending.cumsum(), tail)] * (1 - 1e-9)
    nodes, weights = nodes[kept], weights[kept] / weights[kept].sum()
    nodes /= np.sqrt(weights @ nodes**2)  # dropping the tails must not shrink the variances
    return nodes, weights


def principal_axes(loadings: np.ndarray, covariances: np.ndarray, sensitivity: np.ndarray) -> Axes:
    """The axes along which the linear predictors vary most.

    Args:
        loadings: K, L, D; or that for each pattern.
        covariances: Patterns, K, D, D.
        sensitivity: L. How much each predictor's variance counts, with a binary logit's as 1.
    """
    weighted = loadings * np.sqrt(sensitivity)[:, None]
    own = weighted.mT @ weighted
    metric = own.mean(axis=0) if own.ndim > 3 else own
    diagonal = np.einsum("kii->ki", metric)
    diagonal += np.where(diagonal > 0, 1e-8 * diagonal, 1e-8)
    root = np.linalg.cholesky(metric)
    seen = root.mT @ covariances @ root
    turn = np.linalg.eigh(seen.mean(axis=0))[1][..., ::-1]
    basis = np.linalg.solve(root.mT, turn)
    variances = np.einsum("kia,pkij,kja->pka", turn, seen, turn)
    if own.ndim > 3:
        variances *= np.einsum("kia,pkij,kja->pka", basis, own, basis)
    sharp = weighted[..., sensitivity > _SHARP, :]
    adaptive = bool(((sharp @ covariances) * sharp).sum(axis=(2, 3)).max() > _MOST_SHARP_VARIANCE)
    return Axes(basis, np.maximum(variances.max(axis=(0, 1)), 0), sensitivity, adaptive)
