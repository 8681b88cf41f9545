"""Which free parameters get which transform, so that a search need not mind any bounds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from copy import copy

import numpy as np
from scipy.sparse.csgraph import connected_components

from mplus_boot.engines.python.casewise.likelihood.reduced_form import Structure
from mplus_boot.engines.python.casewise.search.transforms import (
    Angles,
    Barrier,
    CholeskyFactor,
    Increments,
    PullBack,
    SinhVariance,
    Transform,
)
from mplus_boot.model.matrices import Matrices

_KNEE = 0.01  # of an outcome's variance: below it a residual variance moves linearly

Members = tuple[int, ...]
Index = tuple[int, np.ndarray, np.ndarray]  # of a block in `Matrices.covariances`


class Unconstrained:
    """As many coordinates as free parameters. Those in no set are the parameters themselves.

    Attributes:
        home: The free parameter that each slot is, or -1 where MODEL CONSTRAINT computes it.
        numbers: The model's matrices, holding each free parameter's index plus 1, and no
            positive whole number elsewhere.
    """

    def __init__(self, structure: Structure, plausible: np.ndarray) -> None:
        """`plausible` free parameters have variances of the right size."""
        self._plausible = plausible
        self.structure, independent = structure, structure.mapping.independent
        self.home = np.full(structure.table.n_slots, -1)
        self.home[independent] = np.arange(len(independent))
        rows = [
            -float(row.value != 0) if row.free is None else self.home[row.free] + 1 or -1.0
            for row in structure.table.rows
        ]
        self.numbers: Matrices = structure.layout.fill(np.array(rows, float))
        self._uses = Counter(self.home[r.free] for r in structure.table.rows if r.free is not None)
        self.sets: list[tuple[np.ndarray, Transform]] = []
        self._add_thresholds()
        self._add_covariances()

    def theta(self, free: np.ndarray) -> tuple[np.ndarray, PullBack]:
        """The parameters at each row of coordinates, and the way back for a gradient."""
        theta, ways = free.copy(), []
        for members, transform in self.sets:
            theta[:, members], way = transform.forward(free[:, members])
            ways.append(way)

        def pull_back(gradient: np.ndarray) -> np.ndarray:
            for (members, _), way in zip(self.sets, ways, strict=True):
                gradient[:, members] = way(gradient[:, members])
            return gradient

        return theta, pull_back

    def slots(self, free: np.ndarray) -> np.ndarray:
        return self.structure.mapping.slots(self.theta(free)[0])

    def of(self, theta: np.ndarray) -> np.ndarray:
        free = theta.copy()
        for members, transform in self.sets:
            free[:, members] = transform.inverse(theta[:, members])
        return free

    def chart_at(self, theta: np.ndarray) -> "Unconstrained":
        """For judging a maximum: its parameters, with Cholesky factors under integration."""
        chart = copy(self)
        chart.sets = [
            (members, root.aligned(theta[members], self._plausible[members]))
            for members, root in self.sets
            if isinstance(root, CholeskyFactor) and self.structure.graph.n_dimensions
        ]
        return chart

    def _add_thresholds(self) -> None:
        m = self.numbers
        plain: list[np.ndarray] = []
        shifted: list[np.ndarray] = []
        for item in self.structure.graph.items:
            if not item.nominal:
                j = item.outcome
                predicted = m.paths[:, j].any() or m.slopes[:, j].any()
                sets = m.thresholds[:, j, : item.n_categories - 1]
                (shifted if predicted else plain).extend(sets)
        self.sets += [(members, Angles()) for members in self._exclusive(plain)]
        self.sets += [
            (each, Increments()) for each in self._exclusive(shifted) if each.shape[1] > 1
        ]

    def _add_covariances(self) -> None:
        blocks = list(self._bounded_blocks())
        lower = (self.numbers.covariances[at][np.tril_indices(at[1].size)] for at in blocks)
        roots = self._exclusive(lower)
        for members in roots:
            rows, columns = np.tril_indices(int(np.sqrt(2 * members.shape[1])))
            scales = np.sqrt(self._plausible[members[:, rows == columns]])
            self.sets.append((members, CholeskyFactor(scales[..., None] * np.eye(rows[-1] + 1))))
        taken = {int(index) for members, _ in self.sets for index in members.flat}
        self.barrier = self._barrier(blocks, taken)
        graph, knees = self.structure.graph, {}
        for j, scale in zip(graph.normal, self.structure.y_scale, strict=False):
            for number in self.numbers.covariances[:, j, j]:
                if number > 0 and int(number) - 1 not in taken:
                    knees[int(number) - 1] = _KNEE * scale**2
        if knees:
            self.sets.append((np.array(list(knees)), SinhVariance(np.array(list(knees.values())))))

    def _barrier(self, blocks: list[Index], taken: set[int]) -> Barrier:
        structure = self.structure
        numbers = [0.0 if row.free is None else row.free + 1.0 for row in structure.table.rows]
        slots = structure.layout.fill(np.array(numbers)).covariances.astype(int) - 1
        fixed = structure.matrices(np.zeros(structure.table.n_slots)).covariances
        walled = [
            (slots[at], fixed[at])
            for at in blocks
            if (slots[at] >= 0).any() and int(self.numbers.covariances[at][0, 0]) - 1 not in taken
        ]
        return Barrier(walled if structure.graph.n_dimensions else [])

    def _bounded_blocks(self) -> Iterator[Index]:
        """Where the covariance blocks are that cannot be improper.

        Those are the factors' under integration, and those of outcomes that nothing latent feeds.
        """
        graph, m = self.structure.graph, self.numbers
        first_factor = len(self.structure.table.outcomes)
        for b, (covariances, paths) in enumerate(zip(m.covariances, m.paths, strict=True)):
            count, component = connected_components(covariances != 0)
            for block in (np.flatnonzero(component == k) for k in range(count)):
                if block[0] >= first_factor:
                    bounded = graph.n_dimensions > 0
                else:
                    latent = block[-1] >= first_factor or paths[block, first_factor:].any()
                    bounded = len(block) > 1 and not latent
                if bounded:
                    yield b, block[:, None], block

    def _exclusive(self, candidates: Iterable[np.ndarray]) -> list[np.ndarray]:
        """The sets of distinct free parameters that occur only as that set, stacked by length."""
        counts = Counter(tuple(int(number) - 1 for number in each) for each in candidates)
        by_length: dict[int, list[Members]] = defaultdict(list)
        for members, count in counts.items():
            if all(index >= 0 and self._uses[index] == count for index in members):
                by_length[len(members)].append(members)
        return [np.array(sets) for sets in by_length.values()]
