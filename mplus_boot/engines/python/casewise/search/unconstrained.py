"""Unconstrained coordinates z for the free parameters, so that BFGS need not mind any bound.

    CholeskyFactor   S = (B Z)(B Z)', with Z lower triangular and free in sign, in a basis B
    SinhVariance     s = knee * sinh(z)
    Barrier          adds a multiple of log det S to the objective, for an S that has no own Z

A singular S lies at a finite Z, so a maximum there is an ordinary stationary point. The constants
of a discrete outcome take their transforms from its family, and the probabilities of classes from
their structure. For all other parameters theta = z.
Arrays are points by q free parameters; a transform sees one set of them on the last axis.

References: Pinheiro & Bates (1996), Unconstrained parametrizations for variance-covariance
matrices, Statistics and Computing 6, 289-296; R, help page stats::constrOptim, for the barrier.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from mplus_boot.engines.python.casewise.likelihood.reduced_form import Structure
from mplus_boot.engines.python.small_matrices import lower_inverse, lower_root
from mplus_boot.model.families.base import PullBack, Transform
from mplus_boot.model.matrices import Matrices

_LEAST_VARIANCE = 1e-10  # along an axis of a basis
_DEPENDENT = 1e-12  # a singular value of a correlation matrix that is 0 but for rounding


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

    def forward(self, z: np.ndarray) -> tuple[np.ndarray, PullBack]:
        root = self.basis @ self._lower(z)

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

    def forward(self, z: np.ndarray) -> tuple[np.ndarray, PullBack]:
        return self.knee * np.sinh(z), lambda gradient: gradient * self.knee * np.cosh(z)

    def inverse(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh(values / self.knee)


class Barrier:
    """For a covariance matrix with fixed or shared elements, such as a correlation matrix.

    Without a barrier a search stalls where the matrix turns singular, short of its maximum.
    """

    def __init__(self, submatrices: list[tuple[np.ndarray, np.ndarray]]) -> None:
        """Each matrix has its elements' slots, with -1 for the fixed, and the fixed values."""
        self.submatrices = submatrices

    def finite_at(self, slots: np.ndarray) -> "Barrier":
        """The same without the variables that, at this point, are functions of those before them.

        Such are a second identical twin's factors, and a factor whose squared paths are all 0.
        """
        submatrices = []
        for slot, fixed in self.submatrices:
            matrix = np.nan_to_num(np.where(slot >= 0, slots[slot], fixed))
            scale = np.sqrt(np.abs(matrix.diagonal())) + (matrix.diagonal() == 0)
            unit = matrix / scale / scale[:, None]
            ranks = [np.linalg.matrix_rank(unit[: j + 1], _DEPENDENT) for j in range(len(unit))]
            if (kept := np.diff(ranks, prepend=0) > 0).any():
                submatrices.append((slot[np.ix_(kept, kept)], fixed[np.ix_(kept, kept)]))
        return Barrier(submatrices)

    def __call__(self, slots: np.ndarray) -> tuple[np.ndarray | float, np.ndarray | float]:
        """The sum of the matrices' log determinants at each point, and its gradient."""
        if not self.submatrices:
            return 0.0, 0.0
        total, gradient = np.zeros(len(slots)), np.zeros(slots.shape)
        for slot, fixed in self.submatrices:
            is_free = slot >= 0
            matrices = np.where(is_free, slots[:, slot], fixed)
            scale = np.sqrt(np.einsum("sii->si", matrices))[..., None]
            root = lower_root(matrices / scale / scale.mT) * scale
            total += 2 * np.log(np.einsum("sii->si", root)).sum(axis=1)
            inverse = lower_inverse(root)
            np.add.at(gradient.T, slot[is_free], (inverse.mT @ inverse)[:, is_free].T)
        return total, gradient


_KNEE = 0.01  # of an outcome's variance: below it a residual variance moves linearly

Members = tuple[int, ...]
Index = tuple[int, np.ndarray, np.ndarray]  # of a submatrix in `Matrices.covariances`


class Unconstrained:
    """The transforms of one model.

    Attributes:
        position: Each slot's place among the free parameters, or -1 if it is computed from them.
        codes: The model's matrices with, for each free parameter, its place plus 1. A fixed
            or computed parameter has -1, or 0 if it is 0.
    """

    def __init__(self, structure: Structure, plausible: np.ndarray) -> None:
        """`plausible` free parameters have variances of the right size."""
        self._plausible = plausible
        self.structure, independent = structure, structure.mapping.independent
        self.position = np.full(structure.table.n_slots, -1)
        self.position[independent] = np.arange(len(independent))
        rows = [
            -float(row.value != 0) if row.free is None else self.position[row.free] + 1 or -1.0
            for row in structure.table.rows
        ]
        self._row_codes = np.array(rows, float)
        self.codes: Matrices = structure.layout.fill(self._row_codes)
        self._uses = Counter(
            self.position[r.free] for r in structure.table.rows if r.free is not None
        )
        self.sets: list[tuple[np.ndarray, Transform]] = []
        self._add_constants()
        self._add_covariances()

    def theta(self, z: np.ndarray) -> tuple[np.ndarray, PullBack]:
        """The parameters at each row of coordinates, and the chain rule."""
        theta, pull_backs = z.copy(), []
        for members, transform in self.sets:
            theta[:, members], back = transform.forward(z[:, members])
            pull_backs.append(back)

        def pull_back(gradient: np.ndarray) -> np.ndarray:
            for (members, _), back in zip(self.sets, pull_backs, strict=True):
                gradient[:, members] = back(gradient[:, members])
            return gradient

        return theta, pull_back

    def slots(self, z: np.ndarray) -> np.ndarray:
        return self.structure.mapping.slots(self.theta(z)[0])

    def coordinates(self, theta: np.ndarray) -> np.ndarray:
        """The coordinates of each row of parameters."""
        z = theta.copy()
        for members, transform in self.sets:
            z[:, members] = transform.inverse(theta[:, members])
        return z

    def aligned(self, theta: np.ndarray) -> "Unconstrained":
        """The same, with each Cholesky factor along its matrix's principal axes at theta."""
        local = copy(self)
        local.sets = [
            (members, each.aligned(theta[members], self._plausible[members]))
            if isinstance(each, CholeskyFactor)
            else (members, each)
            for members, each in self.sets
        ]
        return local

    def for_derivatives(self, theta: np.ndarray) -> "Unconstrained":
        """Coordinates in which to differentiate at a maximum.

        They are the parameters themselves, but for Cholesky factors under numerical integration.
        """
        local, integrated = self.aligned(theta), self.structure.graph.n_dimensions
        local.sets = [s for s in local.sets if isinstance(s[1], CholeskyFactor) and integrated]
        local.barrier = self.barrier.finite_at(self.structure.mapping.slots(theta))
        return local

    def _add_constants(self) -> None:
        m = self.codes
        candidates: dict[Transform, list[np.ndarray]] = defaultdict(list)
        for _, family, linear in self.structure.table.discrete:
            predicted = m.linear_paths[:, linear].any() or m.linear_slopes[:, linear].any()
            for which, transform in family.transforms(bool(predicted)):
                candidates[transform].extend(m.linear_constants[:, linear][:, which])
        for positions, transform in self.structure.classes.transforms():
            candidates[transform].append(self._row_codes[positions])
        for transform, sets in candidates.items():
            self.sets += [(members, transform) for members in self._exclusive(sets)]

    def _add_covariances(self) -> None:
        submatrices = list(self._bounded_submatrices())
        lower = (self.codes.covariances[at][np.tril_indices(at[1].size)] for at in submatrices)
        roots = self._exclusive(lower)
        for members in roots:
            rows, columns = np.tril_indices(int(np.sqrt(2 * members.shape[1])))
            scales = np.sqrt(self._plausible[members[:, rows == columns]])
            self.sets.append((members, CholeskyFactor(scales[..., None] * np.eye(rows[-1] + 1))))
        taken = {int(index) for members, _ in self.sets for index in members.flat}
        generic = self._plausible * np.linspace(1.01, 1.09, len(self._plausible))
        barrier = self._barrier(submatrices, taken)
        self.barrier = barrier.finite_at(self.structure.mapping.slots(generic))
        graph, knees = self.structure.graph, {}
        for j, scale in zip(graph.normal, self.structure.y_scale, strict=False):
            for number in self.codes.covariances[:, j, j]:
                if number > 0 and int(number) - 1 not in taken:
                    knees[int(number) - 1] = _KNEE * scale**2
        if knees:
            self.sets.append((np.array(list(knees)), SinhVariance(np.array(list(knees.values())))))

    def _barrier(self, submatrices: list[Index], taken: set[int]) -> Barrier:
        structure = self.structure
        numbers = [0.0 if row.free is None else row.free + 1.0 for row in structure.table.rows]
        slots = structure.layout.fill(np.array(numbers)).covariances.astype(int) - 1
        fixed = structure.matrices(np.zeros(structure.table.n_slots)).covariances
        barred = [
            (slots[at], fixed[at])
            for at in submatrices
            if (slots[at] >= 0).any()
            and int(self.codes.covariances[at][0, 0]) - 1 not in taken
            and not np.isnan(fixed[at]).any()
        ]
        return Barrier(barred if structure.has_bounded_factors else [])

    def _bounded_submatrices(self) -> Iterator[Index]:
        """Where the covariance submatrices are that cannot be improper.

        Those are the factors' under integration or TYPE = RANDOM, and those of outcomes that
        nothing latent feeds.
        """
        graph, m = self.structure.graph, self.codes
        first_factor = len(self.structure.table.outcomes)
        for b, (covariances, paths) in enumerate(zip(m.covariances, m.paths, strict=True)):
            count, component = connected_components(covariances != 0)
            for submatrix in (np.flatnonzero(component == k) for k in range(count)):
                if submatrix[0] >= first_factor or (
                    submatrix[-1] >= first_factor and not graph.n_dimensions
                ):
                    bounded = self.structure.has_bounded_factors
                else:
                    latent = submatrix[-1] >= first_factor or paths[submatrix, first_factor:].any()
                    bounded = len(submatrix) > 1 and not latent
                if bounded:
                    yield b, submatrix[:, None], submatrix

    def _exclusive(self, candidates: Iterable[np.ndarray]) -> list[np.ndarray]:
        """The sets of distinct free parameters that occur only as that set, stacked by length."""
        counts = Counter(tuple(int(number) - 1 for number in each) for each in candidates)
        by_length: dict[int, list[Members]] = defaultdict(list)
        for members, count in counts.items():
            if all(index >= 0 and self._uses[index] == count for index in members):
                by_length[len(members)].append(members)
        return [np.array(sets) for sets in by_length.values()]
