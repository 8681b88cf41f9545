"""The loglikelihood of all groups, as a function of the table's slots."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mplus_boot.data.cases import Cases
from mplus_boot.engines.python.moments.derivatives import GroupDerivatives
from mplus_boot.engines.python.moments.ram import Structure
from mplus_boot.engines.python.moments.statistics import GroupBatch
from mplus_boot.engines.python.sandwich import ScoreProduct
from mplus_boot.model.table import ParameterTable

FLOATS_AT_ONCE = 400_000


class Expansion(NamedTuple):
    """The loglikelihood to second order, for each run: one point in one sample."""

    loglik: np.ndarray  # NaN where an implied covariance matrix is not positive definite
    gradient: np.ndarray
    information: np.ndarray  # minus the Hessian, or its expectation
    lowest_share: np.ndarray  # the least residual variance of an outcome, over its variance


class Likelihood:
    def __init__(self, table: ParameterTable) -> None:
        self.structures = [Structure(table, block) for block in range(len(table.blocks))]
        self.n_slots = n = table.n_slots
        self._groups = [GroupDerivatives(structure) for structure in self.structures]
        self._to_slots = [
            sparse.csr_array((g.factors, (g.slots, np.arange(len(g.slots)))), (n, len(g.slots)))
            for g in self._groups
        ]
        self._unpack = packed_positions(n)
        self._to_slot_pairs = sparse.hstack([self._pair_sums(g) for g in self._groups], "csr")

    def _pair_sums(self, group: GroupDerivatives) -> sparse.csr_array:
        """Adds each pair of entries to its pair of slots. Two entries of one slot count twice."""
        a, b = group.pairs
        first, second = group.slots[a], group.slots[b]
        factors = group.factors[a] * group.factors[b] * np.where((first == second) & (a != b), 2, 1)
        shape = (self.n_slots * (self.n_slots + 1) // 2, len(a))
        return sparse.csr_array((factors, (self._unpack[first, second], np.arange(len(a)))), shape)

    def runs_at_once(self, data: Sequence[GroupBatch]) -> int:
        """How many runs to give `expand`: enough to share its overhead, within bounded memory."""
        patterns = max(len(group.slabs[0].observed) for group in data)
        pairs = self._to_slot_pairs.shape[1]
        largest = max(self.n_slots**2, pairs, patterns * self.structures[0].size ** 2)
        return max(1, FLOATS_AT_ONCE // largest)

    def expand(
        self,
        slots: np.ndarray,
        data: Sequence[GroupBatch],
        samples: np.ndarray,
        observed: np.ndarray,
    ) -> Expansion:
        """`samples` holds each run's sample, `observed` which information it gets."""
        parts = [
            group.expand(slots, batch, samples, observed)
            for group, batch in zip(self._groups, data, strict=True)
        ]
        gradient = sum(
            to_slots @ part.gradient for to_slots, part in zip(self._to_slots, parts, strict=True)
        )
        packed = self._to_slot_pairs @ np.concatenate([part.information for part in parts])
        return Expansion(
            sum((part.loglik for part in parts), np.zeros(len(slots))),
            np.ascontiguousarray(np.transpose(gradient)),
            np.ascontiguousarray(packed.T).take(self._unpack, axis=1),
            np.min([part.lowest_share for part in parts], axis=0),
        )

    def products(
        self, slots: np.ndarray, data: Sequence[GroupBatch], cases: Sequence[Cases]
    ) -> list[np.ndarray]:
        """Each sample's first-derivative product matrix at its row of `slots`."""
        products = [ScoreProduct(each, self.n_slots) for each in cases]
        for group, to_slots, batch in zip(self._groups, self._to_slots, data, strict=True):
            for sample, positions, scores in group.scores(slots, batch):
                products[sample].add(positions, (to_slots @ scores).T)
        return [product.matrix() for product in products]


def packed_positions(size: int) -> np.ndarray:
    """Where each cell of a symmetric matrix lies in its upper triangle, read row by row."""
    upper = np.triu_indices(size)
    positions = np.empty((size, size), int)
    positions[upper] = positions.T[upper] = np.arange(len(upper[0]))
    return positions
