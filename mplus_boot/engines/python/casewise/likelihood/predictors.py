"""The discrete outcomes' linear predictors t, given the design d and the continuous outcomes y.

Given those, the parents are normal with the mean R (d, y) and a covariance C C' (see `sweep.py`):

    t = linear d + loadings (R (d, y) + C z) = slopes (d, y) + z_loadings z,    z ~ N(0, I).

C is a Cholesky factor in the quadrature rule's basis. Where t varies more than the rule can
resolve, a quadratic penalty holds the search back until the rule has been widened.

Axes: missing-data patterns of y, points, classes, linear predictors, and (d, y) or z.

Reference: lavaan, R/lav_mvnorm_missing_h1.R, for the conditional normal distribution.
"""

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.quadrature import (
    Axes,
    QuadratureRule,
    principal_axes,
)
from mplus_boot.engines.python.casewise.likelihood.reduced_form import ReducedForm, Structure
from mplus_boot.engines.python.casewise.likelihood.sweep import Sweep
from mplus_boot.engines.python.small_matrices import lower_inverse, lower_root

_PENALTY_WEIGHT = 1.0  # of the penalty past a rule's ceilings


class Conditioning:
    """The missing-data patterns of the continuous outcomes that are correlated with the parents."""

    def __init__(self, structure: Structure, observed: np.ndarray) -> None:
        graph = self.graph = structure.graph
        p, w, a = graph.n_continuous, len(graph.parents), len(graph.linked)
        self.sweep = Sweep(
            np.where(observed, graph.linked, -1),
            range(p, p + w),
            graph.discrete_columns,
            (p + w, len(structure.x_center) + 1),
        )
        self.parents, self.random = slice(a, a + w), slice(a, a + graph.n_dimensions)
        self.given = np.r_[a + w : a + w + len(graph.discrete_columns), :a]  # design, then outcomes

    def axes(self, form: ReducedForm, sensitivity: np.ndarray) -> Axes:
        """The principal axes of the random effects, at one point."""
        covariances = self.sweep.forward(form).matrices[self.random, self.random]
        loadings = form.loadings[0, ..., : self.graph.n_dimensions]
        return principal_axes(loadings, covariances.transpose(2, 3, 0, 1), sensitivity)


class NodeCoefficients:
    """`slopes` and `z_loadings` at a batch of points."""

    def __init__(self, conditioning: Conditioning, form: ReducedForm, rule: QuadratureRule) -> None:
        self.conditioning, self.form, self.rule = conditioning, form, rule
        graph, sweep = conditioning.graph, conditioning.sweep
        shape = sweep.n_patterns, *form.linear.shape[:3]
        self.slopes = np.zeros((*shape, len(conditioning.given)))
        self.slopes[..., : len(graph.discrete_columns)] = form.linear[..., graph.discrete_columns]
        self.z_loadings = np.zeros((*shape, 0))
        self.penalty: np.ndarray | float = 0.0
        if len(graph.parents):
            self.swept = sweep.forward(form)
            self.regression = self._by_pattern(
                self.swept.matrices[conditioning.parents, conditioning.given]
            )
            self.slopes += form.loadings @ self.regression
        if graph.n_dimensions:
            self._set_z_loadings()

    def _by_pattern(self, matrices: np.ndarray) -> np.ndarray:
        split = matrices.reshape(*matrices.shape[:3], *self.form.linear.shape[:2])
        return split.transpose(2, 3, 4, 0, 1)

    def _set_z_loadings(self) -> None:
        graph, random, rule = self.conditioning.graph, self.conditioning.random, self.rule
        covariances = self._by_pattern(self.swept.matrices[random, random])
        self.lower = lower_root(rule.inverse @ covariances @ rule.inverse.mT)
        self.root = rule.basis @ self.lower
        self.z_loadings = self.form.loadings[..., : graph.n_dimensions] @ self.root
        deviations = np.sqrt(rule.sensitivity @ self.z_loadings**2)
        excess = np.maximum(deviations - rule.ceilings, 0)
        self.penalty = _PENALTY_WEIGHT * (excess**2).sum(axis=(0, 2, 3))
        self.penalty_slope = 2 * _PENALTY_WEIGHT * excess / np.maximum(deviations, rule.ceilings)

    def pull_back(
        self, to_slopes: np.ndarray, to_z_loadings: np.ndarray, gradient: ReducedForm
    ) -> None:
        conditioning, loadings = self.conditioning, self.form.loadings
        graph, d = conditioning.graph, conditioning.graph.n_dimensions
        columns = graph.discrete_columns
        gradient.linear[..., columns] += to_slopes[..., : len(columns)].sum(axis=0)
        if not len(graph.parents):
            return
        to_swept = np.zeros_like(self.swept.matrices)
        by_pattern = self._by_pattern(to_swept)
        gradient.loadings[...] += (to_slopes @ self.regression.mT).sum(axis=0)
        by_pattern[..., conditioning.parents, conditioning.given] = loadings.mT @ to_slopes
        if d:
            to_penalty = self.rule.sensitivity[:, None] * self.penalty_slope[..., None, :]
            to_z_loadings = to_z_loadings - to_penalty * self.z_loadings
            gradient.loadings[..., :d] += (to_z_loadings @ self.root.mT).sum(axis=0)
            to_covariances = self._through_root(loadings[..., :d].mT @ to_z_loadings)
            by_pattern[..., conditioning.random, conditioning.random] = to_covariances
        conditioning.sweep.pull_back(self.swept, to_swept, 0.0, gradient)

    def _through_root(self, to_root: np.ndarray) -> np.ndarray:
        """The chain rule from the Cholesky factor to the covariance matrix."""
        d = to_root.shape[-1]
        inner = (self.root.mT @ to_root) * (np.tri(d) - np.eye(d) / 2)
        inverse = lower_inverse(self.lower) @ self.rule.inverse
        return inverse.mT @ inner @ inverse
