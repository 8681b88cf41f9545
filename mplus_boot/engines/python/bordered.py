"""Symmetric matrices over the parameters of many groups: block-diagonal, with a border.

A parameter is one group's *own*, or is *shared* by several. The information between two groups' own
parameters is 0. So a matrix is held as a *strip* [D C] for each group, with the rows of its own
parameters and the columns of these and the shared ones, and the *corner* Z of the shared ones.
Time and memory then grow in proportion to the number of groups. With

    X = -D^-1 C in each group,    W = (Z + sum of C' X)^-1,

and U the groups' X on top of an identity matrix, the inverse is blockdiag(D^-1, 0) + U W U'.

Reference: Golub & Van Loan, Matrix Computations, on block Cholesky and the Schur complement.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import blas, lapack

LEAST_SIZE = 200  # below this, one call of LAPACK costs less than one for each group
MOST_FILLED = 1 / 3  # of a matrix's cells

Symmetric: TypeAlias = Any  # a square array or a `Bordered`; in a search, also a packed array


class Partition:
    """Each group's own parameters, and the shared ones. If all are shared, matrices are arrays.

    A *packed* matrix is the upper triangle of each strip, and then that of the corner.
    """

    def __init__(self, own: Sequence[np.ndarray], shared: np.ndarray) -> None:
        self.own, self.shared = own, shared
        self.size = len(shared) + sum(map(len, own))
        self.is_bordered = self.size > len(shared)
        self.n_cells = len(shared) ** 2 + sum(len(k) * (len(k) + len(shared)) for k in own)
        lengths = [len(k) * (len(k) + 1) // 2 + len(k) * len(shared) for k in own]
        self._firsts = np.cumsum([0, *lengths])
        self.n_packed = int(self._firsts[-1]) + len(shared) * (len(shared) + 1) // 2
        self.place = np.empty(self.size, int)  # of a parameter, among its strip's columns
        self._is_shared = np.isin(np.arange(self.size), shared)
        for each in (*own, shared):
            self.place[each] = np.arange(len(each))

    @classmethod
    def of(cls, used: Sequence[np.ndarray], size: int, may_border: bool) -> "Partition":
        """From the distinct parameters that each group uses. It has a border only if that pays."""
        is_own = np.bincount(np.concatenate(used), minlength=size) == 1
        found = cls([each[is_own[each]] for each in used], np.flatnonzero(~is_own))
        if may_border and size >= LEAST_SIZE and found.n_cells <= MOST_FILLED * size**2:
            return found
        return cls([each[:0] for each in used], np.arange(size))

    def columns(self, group: int, parameters: np.ndarray) -> np.ndarray:
        """Where these parameters lie among the columns of a group's strip."""
        return self.place[parameters] + len(self.own[group]) * self._is_shared[parameters]

    def packed(self, group: int, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Where these cells of a group's strip, or of the corner below it, lie when packed."""
        n_own = len(self.own[group])
        low, high = np.minimum(rows, columns), np.maximum(rows, columns)
        within = low * (2 * (n_own + len(self.shared)) - low - 1) // 2 + high
        to_corner = self._firsts[-1] - self._firsts[group + 1]
        return self._firsts[group] + within + to_corner * (low >= n_own)

    def unpacking(self) -> np.ndarray:
        """For all cells of the strips and the corner, row by row, where they lie when packed."""
        cells = []
        for group, own in enumerate(self.own):
            columns = np.arange(len(own) + len(self.shared))
            cells.append(self.packed(group, columns[: len(own), None], columns).ravel())
        columns = self.columns(0, self.shared)
        return np.concatenate([*cells, self.packed(0, columns[:, None], columns).ravel()])

    def matrices(self, cells: np.ndarray) -> np.ndarray:
        """A matrix from each row of `cells`, which are in the order of `unpacking`."""
        n_shared = len(self.shared)
        if not self.is_bordered:
            return cells.reshape(len(cells), n_shared, n_shared)
        shapes = [*((len(k), len(k) + n_shared) for k in self.own), (n_shared, n_shared)]
        ends = np.cumsum([rows * columns for rows, columns in shapes])[:-1]
        found = np.empty(len(cells), object)
        for k, row in enumerate(cells):
            *strips, corner = map(np.reshape, np.split(row, ends), shapes)
            found[k] = Bordered(self.own, self.shared, strips, corner)
        return found

    def summed(self, parts: Sequence[np.ndarray]) -> "Bordered":
        """The sum of one square matrix for each group, over the columns of its strip."""
        pairs = [(len(own), part) for own, part in zip(self.own, parts, strict=True)]
        corner = sum((part[k:, k:] for k, part in pairs), np.zeros(1))
        return Bordered(self.own, self.shared, [part[:k] for k, part in pairs], corner)


class _Factored(NamedTuple):
    """Each D^-1, and W, is R'R with a triangular R."""

    roots: list[np.ndarray]
    borders: list[np.ndarray]  # R C
    corner_root: np.ndarray


@dataclass(frozen=True, eq=False)
class Bordered:
    own: Sequence[np.ndarray]
    shared: np.ndarray
    strips: Sequence[np.ndarray]
    corner: np.ndarray

    def __len__(self) -> int:
        return len(self.shared) + sum(map(len, self.own))

    def diagonal(self) -> np.ndarray:
        diagonal = np.empty(len(self))
        for rows, part in zip((*self.own, self.shared), (*self.strips, self.corner), strict=True):
            diagonal[rows] = part.diagonal()
        return diagonal

    def array(self) -> np.ndarray:
        whole = np.zeros((len(self), len(self)))
        whole[np.ix_(self.shared, self.shared)] = self.corner
        for own, strip in zip(self.own, self.strips, strict=True):
            columns = np.concatenate([own, self.shared])
            whole[np.ix_(own, columns)] = whole.T[np.ix_(own, columns)] = strip
        return whole

    def among(self, which: np.ndarray) -> "Bordered":
        """These rows and columns."""
        renumbered = np.full(len(self), -1)
        renumbered[which] = np.arange(len(which))
        shared, own, strips = renumbered[self.shared], [], []
        for rows, strip in zip(self.own, self.strips, strict=True):
            kept = renumbered[rows] >= 0
            own.append(renumbered[rows[kept]])
            strips.append(strip[kept][:, np.concatenate([kept, shared >= 0])])
        return Bordered(own, shared[shared >= 0], strips, self.corner[shared >= 0][:, shared >= 0])

    def factored(self, ridge: np.ndarray) -> _Factored | int:
        """With `ridge` added to the diagonal; or else the row where it is not positive definite."""
        roots, borders, corner = [], [], self.corner.copy()
        for own, strip in zip(self.own, self.strips, strict=True):
            root = _inverse_root(strip[:, : len(own)], ridge[own])
            if isinstance(root, int):
                return int(own[root])
            roots.append(root)
            borders.append(root @ strip[:, len(own) :])
            corner -= borders[-1].T @ borders[-1]
        root = _inverse_root(corner, ridge[self.shared])
        return int(self.shared[root]) if isinstance(root, int) else _Factored(roots, borders, root)

    def solve(self, vector: np.ndarray, ridge: np.ndarray) -> np.ndarray | None:
        if isinstance(factored := self.factored(ridge), int):
            return None
        roots, borders, corner_root = factored
        halves = [root @ vector[own] for own, root in zip(self.own, roots, strict=True)]
        rest = vector[self.shared] - np.concatenate(halves) @ np.concatenate(borders)
        found = np.empty(len(vector))
        found[self.shared] = of_shared = corner_root @ rest @ corner_root
        for own, root, border, half in zip(self.own, roots, borders, halves, strict=True):
            found[own] = (half - border @ of_shared) @ root
        return found

    def sandwich(self, middle: "Bordered") -> tuple[np.ndarray, float]:
        """The diagonal of A^-1 B A^-1 and the trace of A^-1 B. This matrix is A, `middle` is B."""
        factored = self.factored(np.zeros(len(self)))
        assert not isinstance(factored, int)
        of_shared = factored.corner_root.T @ factored.corner_root  # W
        variances, trace = np.empty(len(self)), 0.0
        inner, outer = middle.corner.copy(), []  # U' B U, and each group's X W
        groups = zip(self.own, factored.roots, factored.borders, middle.strips, strict=True)
        for own, root, border, strip in groups:
            block, edge = strip[:, : len(own)], strip[:, len(own) :]
            inverse, x = root.T @ root, -root.T @ border
            spread = block @ x + edge  # the group's rows of B U
            inner += x.T @ spread + edge.T @ x
            outer.append(x @ of_shared)
            variances[own] = (inverse * (inverse @ block + 2 * outer[-1] @ spread.T)).sum(axis=1)
            trace += (inverse * block).sum()
        variances[self.shared] = 0
        for rows, part in zip((*self.own, self.shared), (*outer, of_shared), strict=True):
            variances[rows] += (part @ inner * part).sum(axis=1)
        return variances, float(trace + (of_shared * inner).sum())


def as_array(matrix: Symmetric) -> np.ndarray:
    return matrix.array() if isinstance(matrix, Bordered) else np.asarray(matrix)


def unpacked(matrix: Symmetric) -> Symmetric:
    """A packed array as a square one, and any other matrix as it is."""
    if isinstance(matrix, Bordered) or matrix.ndim == 2:
        return matrix
    return matrix.take(packed_positions(math.isqrt(2 * len(matrix))))


def among(matrix: Symmetric, which: np.ndarray) -> Symmetric:
    """These rows and columns."""
    if isinstance(matrix, Bordered):
        return matrix.among(which)
    if matrix.ndim == 1:
        return matrix.take(among(packed_positions(math.isqrt(2 * len(matrix))), which))
    return matrix.take(which, 0).take(which, 1)


def solve(
    matrix: Symmetric, vector: np.ndarray, ridge: np.ndarray, times: float = 1.0
) -> np.ndarray | None:
    """With `times` the ridge added to the diagonal. None unless that is positive definite."""
    if isinstance(matrix, Bordered):
        return matrix.solve(vector, times * ridge)
    size = len(ridge)
    system = lapack.dtpttr(size, matrix, "L")[0] if matrix.ndim == 1 else matrix.copy().T
    blas.daxpy(ridge, system.ravel("F"), size, times, 0, 1, 0, size + 1)  # onto the diagonal
    _, found, failed = lapack.dposv(system, vector, True, True)  # the lower triangle, in place
    return None if failed else found


@lru_cache(maxsize=4)
def packed_positions(size: int) -> np.ndarray:
    """Where each cell of a symmetric matrix lies in its upper triangle, read row by row."""
    return Partition([np.arange(0)], np.arange(size)).unpacking().reshape(size, size)


def _inverse_root(matrix: np.ndarray, ridge: np.ndarray) -> np.ndarray | int:
    """The inverse of the Cholesky factor, or the first row at which there is no factor."""
    if not len(matrix):
        return matrix
    root, failed_at = lapack.dpotrf(matrix + np.diag(ridge), lower=True)
    if failed_at or not np.isfinite(root.diagonal()).all():
        return int(failed_at - 1 if failed_at else np.isfinite(root.diagonal()).argmin())
    return np.asarray(lapack.dtrtri(root, lower=True, overwrite_c=True)[0])
