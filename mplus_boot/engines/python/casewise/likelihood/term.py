"""What the likelihood asks of each of its factors: classes, continuous and discrete outcomes."""

import math
from abc import ABC, abstractmethod
from functools import cache

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.reduced_form import ReducedForm


class LikelihoodTerm(ABC):
    """One factor of the likelihood, at a batch of points.

    Arrays that grow with the cells are made for a few points at a time, so that they stay in the
    processor's cache. So `accumulate` follows each `loglik`, and `pull_back` comes once at the end.
    """

    penalty: np.ndarray | float = 0.0  # steers the search, and is no part of the likelihood
    width: np.ndarray | None = None  # a class's least variance, as a share of the outcome's

    @abstractmethod
    def loglik(self, points: slice) -> np.ndarray:
        """The log of this factor, by point, class and cell. The caller may overwrite it."""

    @abstractmethod
    def accumulate(self, points: slice, posterior: np.ndarray) -> None:
        """Work out the gradient at these points, given the expected count by class and cell."""

    @abstractmethod
    def pull_back(self, gradient: ReducedForm) -> None:
        """Add the accumulated gradient to that by the reduced form."""


def class_columns(points: slice, n_classes: int) -> slice:
    """Where these points are, along an axis that runs over every point's every class."""
    return slice((points.start or 0) * n_classes, points.stop * n_classes)


class Scratch:
    """Reused arrays. Fresh large ones cost more in page faults than in arithmetic."""

    def __init__(self, dtype: type) -> None:
        self._dtype = dtype
        self._buffers: dict[str, np.ndarray] = {}

    def __call__(self, name: str, *shape: int) -> np.ndarray:
        size = math.prod(shape)
        if name not in self._buffers or len(self._buffers[name]) < size:
            self._buffers[name] = np.empty(size, self._dtype)
        return self._buffers[name][:size].reshape(shape)


def padded(matrix: np.ndarray) -> np.ndarray:
    """With rows of zeros up to a multiple of 4. BLAS takes up to twice as long for other counts."""
    return np.r_[matrix, np.zeros((-len(matrix) % 4, matrix.shape[1]), matrix.dtype)]


@cache
def log_floor(dtype: np.dtype) -> float:
    """The least exponent to use. Products below the normal range are slow on many processors."""
    return 0.7 * math.log(np.finfo(dtype).tiny)
