"""Free coordinates for sets of parameters that must keep a shape.

Each maps an array whose last axis runs over one set. `forward` takes complex numbers too.
Where it can, it puts the edge of the parameter space at a finite point, so that a maximum on
the edge is an ordinary stationary point and is reached as quickly as any other.

Keeps positive definite the covariance blocks that have no Cholesky factor of their own.

Such a block has fixed or shared elements, like the correlation of two factors with variances of 1.
Without a barrier a search stalls where the block turns singular, short of its maximum.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mplus_boot.engines.python.casewise.cholesky import lower_inverse, lower_root

EXTREME = 15.0  # where Mplus fixes a logit that runs away
_LEAST_PROBABILITY = math.exp(-EXTREME)
_LEAST_GAP = 1e-9  # between thresholds
_LEAST_VARIANCE = 1e-10  # along an axis of a basis

PullBack = Callable[[np.ndarray], np.ndarray]


class Transform(Protocol):
    def forward(self, free: np.ndarray) -> tuple[np.ndarray, PullBack]:
        """The parameters, and the way back for a gradient."""

    def inverse(self, values: np.ndarray) -> np.ndarray:
        """Coordinates of these parameters, or of valid ones near them."""


class CholeskyFactor:
    """A covariance matrix's lower triangle, from a Cholesky factor with free signs in a basis."""

    def __init__(self, basis: np.ndarray) -> None:
        self.basis = basis
        self.rows, self.columns = np.tril_indices(basis.shape[-1])

    def aligned(self, values: np.ndarray, plausible: np.ndarray) -> "CholeskyFactor":
        """The transform along these matrices' principal axes, in units of the plausible ones.

        In another basis a small early pivot leaves a curved valley that is almost flat.
        """
        scale = np.sqrt(np.einsum("...ii->...i", self._lower(plausible)))[..., None]
        return CholeskyFactor(
            scale * np.linalg.eigh(self._lower(values) / scale / scale.mT)[1][..., ::-1]
        )

    def forward(self, free: np.ndarray) -> tuple[np.ndarray, PullBack]:
        root = self.basis @ self._lower(free)

        def pull_back(gradient: np.ndarray) -> np.ndarray:
            half = self._lower(gradient)
            return (self.basis.mT @ (half + half.mT) @ root)[..., self.rows, self.columns]

        return (root @ root.mT)[..., self.rows, self.columns], pull_back

    def inverse(self, values: np.ndarray) -> np.ndarray:
        lower, undo = self._lower(np.nan_to_num(values)), np.linalg.inv(self.basis)
        matrices = undo @ (lower + np.tril(lower, -1).mT) @ undo.mT
        variances = np.abs(np.einsum("...ii->...i", matrices))
        scale = np.sqrt(np.maximum(variances, _LEAST_VARIANCE))[..., None]
        sizes, vectors = np.linalg.eigh(matrices / scale / scale.mT)
        sizes = np.maximum(sizes, _LEAST_VARIANCE * np.maximum(sizes[..., -1:], 1))
        nearest = (vectors * sizes[..., None, :]) @ vectors.mT
        root = scale * np.linalg.cholesky(nearest)
        diagonal = np.einsum("...ii->...i", root)
        np.maximum(diagonal, _LEAST_VARIANCE**0.5, out=diagonal)
        return root[..., self.rows, self.columns]

    def _lower(self, entries: np.ndarray) -> np.ndarray:
        lower = np.zeros((*entries.shape[:-1], *self.basis.shape[-2:]), entries.dtype)
        lower[..., self.rows, self.columns] = entries
        return lower


@dataclass(frozen=True, eq=False)
class SinhVariance:
    """A variance that moves like its logarithm, until near 0 it passes through to below."""

    knee: np.ndarray

    def forward(self, free: np.ndarray) -> tuple[np.ndarray, PullBack]:
        return self.knee * np.sinh(free), lambda gradient: gradient * self.knee * np.cosh(free)

    def inverse(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh(values / self.knee)


class Angles:
    """The thresholds of an item without predictors: cos² is the chance of passing the next one."""

    def forward(self, free: np.ndarray) -> tuple[np.ndarray, PullBack]:
        passing = np.cos(free) ** 2 + _LEAST_PROBABILITY
        odds = np.cumprod((1 + 2 * _LEAST_PROBABILITY) / passing, axis=-1) - 1

        def pull_back(gradient: np.ndarray) -> np.ndarray:
            return _sum_from_end(gradient * (1 + 1 / odds)) * np.sin(2 * free) / passing

        return np.log(odds), pull_back

    def inverse(self, values: np.ndarray) -> np.ndarray:
        passing = np.exp(-np.diff(np.logaddexp(0, values), prepend=0))
        squares = passing * (1 + 2 * _LEAST_PROBABILITY) - _LEAST_PROBABILITY
        return np.arccos(np.sqrt(np.clip(squares, 0, 1)))


class Increments:
    """The thresholds of an item with predictors: the first, then steps that stay positive."""

    def forward(self, free: np.ndarray) -> tuple[np.ndarray, PullBack]:
        steps, growth = free.copy(), np.exp(free[..., 1:])
        steps[..., 1:] = np.log(1 + growth) + _LEAST_GAP

        def pull_back(gradient: np.ndarray) -> np.ndarray:
            sums = _sum_from_end(gradient)
            sums[..., 1:] *= growth / (1 + growth)
            return sums

        return steps.cumsum(axis=-1), pull_back

    def inverse(self, values: np.ndarray) -> np.ndarray:
        steps = np.log(np.expm1(np.clip(np.diff(values) - _LEAST_GAP, _LEAST_GAP, 100)))
        return np.concatenate([values[..., :1], steps], axis=-1)


def _sum_from_end(array: np.ndarray) -> np.ndarray:
    return array[..., ::-1].cumsum(axis=-1)[..., ::-1]


class Barrier:
    def __init__(self, blocks: list[tuple[np.ndarray, np.ndarray]]) -> None:
        """Each block has its elements' slots, with -1 for the fixed, and the fixed values."""
        self.blocks = blocks

    def __call__(self, slots: np.ndarray) -> tuple[np.ndarray | float, np.ndarray | float]:
        """The sum of the blocks' log determinants at each point, and its gradient."""
        if not self.blocks:
            return 0.0, 0.0
        total, gradient = np.zeros(len(slots)), np.zeros(slots.shape)
        for slot, fixed in self.blocks:
            free = slot >= 0
            matrices = np.where(free, slots[:, slot], fixed)
            scale = np.sqrt(np.einsum("sii->si", matrices))[..., None]
            root = lower_root(matrices / scale / scale.mT) * scale
            total += 2 * np.log(np.einsum("sii->si", root)).sum(axis=1)
            inverse = lower_inverse(root)
            np.add.at(gradient.T, slot[free], (inverse.mT @ inverse)[:, free].T)
        return total, gradient
