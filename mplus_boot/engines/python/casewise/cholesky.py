"""Cholesky factors S = L L' of many tiny matrices, faster than LAPACK called once for each.

The last two axes are the matrix's. Complex numbers pass through, for differentiation.
"""

import numpy as np

_JITTER = 1e-12  # lets a singular matrix, whose variables are near unit scale, be factored


def lower_root(matrices: np.ndarray) -> np.ndarray:
    """Lower roots, with NaN where there is none: numpy's would fail the whole batch."""
    lower = np.zeros(matrices.shape, matrices.dtype)
    for j in range(matrices.shape[-1]):
        column = matrices[..., j:, j]
        for k in range(j):
            column = column - lower[..., j:, k] * lower[..., j, k, None]
        pivot = np.sqrt(column[..., :1] + _JITTER * (1 + matrices[..., j, j, None]))
        lower[..., j:, j] = column / pivot
        lower[..., j, j] = pivot[..., 0]
    return lower


def lower_inverse(lower: np.ndarray) -> np.ndarray:
    inverse = np.zeros(lower.shape)
    for j in range(lower.shape[-1]):
        inverse[..., j, j] = 1
        for k in range(j):
            inverse[..., j, :] -= lower[..., j, k, None] * inverse[..., k, :]
        inverse[..., j, :] /= lower[..., j, j, None]
    return inverse
