"""The loglikelihood of all groups: the sum of those in `group_likelihood.py`.

Axes: runs, then slots. A run is one point in one sample.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from mplus_boot.data.cases import Cases
from mplus_boot.engines.python.bordered import Partition, Symmetric
from mplus_boot.engines.python.moments.group_likelihood import GroupLikelihood, summing_matrix
from mplus_boot.engines.python.moments.ram import RamModel
from mplus_boot.engines.python.moments.statistics import GroupBatch
from mplus_boot.engines.python.optimize.newton import Expansion
from mplus_boot.engines.python.sandwich import ScoreProduct, are_independent
from mplus_boot.model.table import ParameterTable

FLOATS_AT_ONCE = 400_000
MOST_FLOATS = 4_000_000  # over all groups


def partition_of(table: ParameterTable) -> Partition:
    """Equations and inequalities under MODEL CONSTRAINT may tie any groups together."""
    given = table.constraints
    tied = given.defined_slots or given.unknowns or given.equalities or given.inequalities
    used = [
        np.unique(np.array([row.free for row in rows if row.free is not None], int))
        for rows in table.rows_by_block
    ]
    return Partition.of(used, table.n_slots, may_border=not tied)


class MomentLikelihood:
    """A function of the table's slots. With many groups its information matrices are `Bordered`."""

    def __init__(self, table: ParameterTable) -> None:
        self.models = [RamModel(table, block) for block in range(len(table.blocks))]
        self.n_slots, self.partition = table.n_slots, partition_of(table)
        self._groups = [GroupLikelihood(model) for model in self.models]
        self._unpack = self.partition.unpacking()
        self._pair_sums = self._sums_of_pairs()
        entries = [(group.halves, group.slots) for group in self._groups]
        halves, slots = map(np.concatenate, zip(*entries, strict=True))
        self._slot_sums = summing_matrix(halves, slots, self.n_slots)

    def _sums_of_pairs(self) -> sparse.csr_array:
        """From all groups' pairs of entries to the packed information matrix."""
        weights, cells = [], []
        for number, group in enumerate(self._groups):
            (a, b), columns = group.pairs, self.partition.columns(number, group.slots)
            # Two entries of one slot count twice towards its diagonal cell.
            twice = (columns[a] == columns[b]) & (a != b)
            weights.append(group.halves[a] * group.halves[b] * (1 + twice))
            cells.append(self.partition.packed(number, columns[a], columns[b]))
        size = self.partition.n_packed
        return summing_matrix(np.concatenate(weights), np.concatenate(cells), size)

    def runs_at_once(self, data: Sequence[GroupBatch]) -> int:
        """How many runs to give `expand`: enough to share its overhead, within bounded memory."""
        patterns = max(len(group.chunks[0].observed) for group in data)
        pairs = max(len(group.pairs[0]) for group in self._groups)
        of_a_group = max(2 * pairs, patterns * self.models[0].size ** 2)
        of_all = max(self.partition.n_cells, self._pair_sums.shape[1])
        most = MOST_FLOATS if self.partition.is_bordered else FLOATS_AT_ONCE
        return max(1, min(FLOATS_AT_ONCE // of_a_group, most // max(of_all, 1)))

    def expand(
        self,
        slots: np.ndarray,
        data: Sequence[GroupBatch],
        samples: np.ndarray,
        use_hessian: np.ndarray,
        packed: bool = False,
    ) -> Expansion:
        """For each run: its sample, and whether it wants the observed information.

        With `packed`, a matrix without a border is left as its packed triangle.
        """
        groups = zip(self._groups, data, strict=True)
        parts = [group.expand(slots, batch, samples, use_hessian) for group, batch in groups]
        logliks, gradients, informations, residual_ratios = zip(*parts, strict=True)
        information = np.ascontiguousarray((self._pair_sums @ np.concatenate(informations)).T)
        if self.partition.is_bordered or not packed:
            information = self.partition.matrices(information.take(self._unpack, axis=1))
        return Expansion(
            sum(logliks, np.zeros(1)),
            np.ascontiguousarray((self._slot_sums @ np.concatenate(gradients)).T),
            information,
            np.min(residual_ratios, axis=0),
        )

    def score_products(
        self, slots: np.ndarray, data: Sequence[GroupBatch], cases: Sequence[Cases]
    ) -> list[Symmetric]:
        """Each sample's first-derivative product matrix at its row of `slots`."""
        partition, groups = self.partition, zip(self._groups, data, strict=True)
        # A cluster or a stratum may lie in several groups.
        if not (partition.is_bordered and all(map(are_independent, cases))):
            products = [ScoreProduct(each, self.n_slots) for each in cases]
            for group, batch in groups:
                group.add_scores(products, group.slots, slots, batch)
            return [product.matrix() for product in products]
        parts = []
        for number, (group, batch) in enumerate(groups):
            size = len(partition.own[number]) + len(partition.shared)
            products = [ScoreProduct(each, size) for each in cases]
            group.add_scores(products, partition.columns(number, group.slots), slots, batch)
            parts.append([product.matrix() for product in products])
        return [partition.summed(of_sample) for of_sample in zip(*parts, strict=True)]
