"""Ways to keep variances and covariance matrices valid during a search.

    CholeskyFactor   S = (B Z)(B Z)', with Z lower triangular and free in sign, in a basis B
    SinhVariance     s = knee * sinh(z)
    Barrier          adds a multiple of log det S to the objective, for an S that has no own Z

Each transform maps an array whose last axis runs over one set of parameters. A singular S lies at
a finite Z, so a maximum there is an ordinary stationary point.

References: Pinheiro & Bates (1996), Unconstrained parametrizations for variance-covariance
matrices, Statistics and Computing 6, 289-296; R, help page stats::constrOptim, for the barrier.
"""

from dataclasses import dataclass

import numpy as np

from mplus_boot.engines.python.casewise.cholesky import lower_inverse, lower_root
from mplus_boot.model.families.base import PullBack

_LEAST_VARIANCE = 1e-10  # along an axis of a basis


class CholeskyFactor:
    """A covariance matrix's lower triangle, by rows."""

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
    """A variance that moves like its logarithm above `knee`, and can pass through 0 below it."""

    knee: np.ndarray

    def forward(self, free: np.ndarray) -> tuple[np.ndarray, PullBack]:
        return self.knee * np.sinh(free), lambda gradient: gradient * self.knee * np.cosh(free)

    def inverse(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh(values / self.knee)


class Barrier:
    """For a covariance matrix with fixed or shared elements, such as a correlation matrix.

    Without a barrier a search stalls where the matrix turns singular, short of its maximum.
    """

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
