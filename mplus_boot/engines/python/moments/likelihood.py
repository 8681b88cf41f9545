"""One group's loglikelihood with its exact first and second derivatives.

Each case has a vector d of *terms*: the derivative of its loglikelihood in each variable's
intercept, then the expected value, given the case, of each variable at which a free path starts.
Let N be the covariance matrix of d under the model. Every parameter belongs to two terms, i and
j, and a case's score for it is d[i] d[j] - N[i, j], or half of that for a variance. So the
gradient is part of G = sum(d d' - N).

A change in the parameter (k, l) also changes what the terms mean, by L[i, k] d[l] + L[i, l] d[k]
for term i, where L holds total effects and covariances. With (X * Y) standing for
X[i,k] Y[j,l] + X[i,l] Y[j,k] + X[j,k] Y[i,l] + X[j,l] Y[i,k], the n cases of a pattern have

    observed information = (N - L) * G + n/2 N * N
    expected information = N * M + n/2 N * N

where M sums the products of the terms' means.

The loglikelihood of all groups, as a function of the table's slots.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mplus_boot.data.cases import Cases
from mplus_boot.engines.python.moments.density import Density, density
from mplus_boot.engines.python.moments.ram import Implied, RamModel
from mplus_boot.engines.python.moments.statistics import GroupBatch
from mplus_boot.engines.python.optimize.newton import Expansion
from mplus_boot.engines.python.sandwich import ScoreProduct
from mplus_boot.model.table import ParameterTable

CACHE_FLOATS = 32_768  # an array of this size, and a few like it, stay in the processor's cache


class GroupExpansion(NamedTuple):
    """Derivatives in the group's free entries. The runs lie along the last axis."""

    loglik: np.ndarray
    gradient: np.ndarray  # entries by runs
    information: np.ndarray  # pairs of entries by runs
    lowest_share: np.ndarray  # the least residual variance of an outcome, over its variance


class _Terms(NamedTuple):
    """Runs by patterns."""

    of_case: np.ndarray  # turns a case into d
    covariance: np.ndarray  # N


class GroupDerivatives:
    def __init__(self, structure: RamModel) -> None:
        self.structure = structure
        free, n_modelled = structure.free, structure.constant
        self._sources = np.array(sorted({e.source for e in free if e.is_path}), int)
        term = {source: n_modelled + place for place, source in enumerate(self._sources)}
        self._n_terms = n_modelled + len(term)
        i = np.array([e.target for e in free], int)
        j = np.array([term[e.source] if e.is_path else e.source for e in free], int)
        self._i, self._j = i, j
        self.slots = np.array([e.row.free for e in free], int)
        self.factors = np.where(i == j, 0.5, 1.0)  # which the results below still lack
        self.pairs = a, b = np.triu_indices(len(free))
        crossed = ((i, i), (j, j), (i, j), (j, i))
        self._crossings = np.array([one[a] * self._n_terms + other[b] for one, other in crossed])

    def expand(
        self, slots: np.ndarray, data: GroupBatch, samples: np.ndarray, observed: np.ndarray
    ) -> GroupExpansion:
        """Each run at its slots in its sample, with the observed or the expected information."""
        p = self.structure.n_outcomes
        implied = self.structure.implied(slots, data.centres[samples])
        term_means = self._term_means(implied)
        shift = self._shift(implied) * observed[:, None, None]
        loglik = np.zeros(len(slots))
        gradient = np.zeros((len(self.slots), len(slots)))
        information = np.zeros((len(self.pairs[0]), len(slots)))
        for slab in data.slabs:
            fit = density(implied.coefficients, implied.covariance[:, :p, :p], slab, samples)
            terms = self._terms(implied, fit, term_means)
            rooted = fit.roots @ terms.of_case.mT
            excess = rooted.mT @ rooted.copy() - fit.counts[..., None, None] * terms.covariance
            loglik += fit.loglik
            gradient += _sum_patterns(excess[:, :, self._i, self._j].transpose(2, 0, 1))
            if not observed.all():
                rooted = fit.roots[~observed][..., p:] @ term_means[~observed, None].mT
                excess[~observed] = rooted.mT @ rooted.copy()
            self._add_information(information, terms.covariance, shift, excess, fit.counts)
        shares = _diagonal(implied.residual)[:, :p] / _diagonal(implied.covariance)[:, :p]
        return GroupExpansion(loglik, gradient, information, shares.min(axis=1))

    def scores(
        self, slots: np.ndarray, data: GroupBatch
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """A sample, some of its cases and their scores, for `slots` with a row for each sample."""
        p = self.structure.n_outcomes
        implied = self.structure.implied(slots, data.centres)
        term_means = self._term_means(implied)
        every = np.arange(len(slots))
        for slab in data.slabs:
            fit = density(implied.coefficients, implied.covariance[:, :p, :p], slab, every)
            terms = self._terms(implied, fit, term_means)
            expected = terms.covariance[:, :, self._i, self._j]
            for number, sample in enumerate(data.samples):
                for piece in sample.pieces(slab):
                    scores = []
                    for pattern, cases in piece:
                        d = terms.of_case[number, pattern] @ sample.rows[cases].T
                        scores.append(d[self._i] * d[self._j] - expected[number, pattern, :, None])
                    members = sample.members[np.concatenate([cases for _, cases in piece])]
                    yield number, members, np.concatenate(scores, axis=1)

    def _term_means(self, implied: Implied) -> np.ndarray:
        """Runs by terms by (1, centred covariates)."""
        means = np.zeros((len(implied.means), self._n_terms, implied.means.shape[-1]))
        means[:, self.structure.constant :] = implied.means[:, self._sources]
        return means

    def _terms(self, implied: Implied, fit: Density, term_means: np.ndarray) -> _Terms:
        p, n_modelled = self.structure.n_outcomes, self.structure.constant
        reach = np.empty((len(term_means), 1, self._n_terms, p))
        reach[:, 0, :n_modelled] = implied.total[:, :p, :n_modelled].mT
        reach[:, 0, n_modelled:] = implied.covariance[:, self._sources, :p]
        weighted = reach @ fit.precision
        of_case = weighted @ fit.residual
        of_case[..., p:] += term_means[:, None]
        return _Terms(of_case, weighted @ reach.mT)

    def _shift(self, implied: Implied) -> np.ndarray:
        """L."""
        n_modelled, sources = self.structure.constant, self._sources
        shift = np.zeros((len(implied.total), self._n_terms, self._n_terms))
        effects = implied.total[:, sources, :n_modelled]
        shift[:, n_modelled:, :n_modelled] = effects
        shift[:, :n_modelled, n_modelled:] = effects.mT
        shift[:, n_modelled:, n_modelled:] = implied.covariance[:, sources[:, None], sources]
        return shift

    def _add_information(
        self,
        total: np.ndarray,
        covariance: np.ndarray,
        shift: np.ndarray,
        excess: np.ndarray,
        counts: np.ndarray,
    ) -> None:
        """Adds (N - L) * G + n/2 N * N, with M for G where the expected information is wanted."""
        left = _cells_first(covariance - shift[:, None])
        right = _cells_first(excess)
        scaled = _cells_first(covariance * np.sqrt(counts)[..., None, None])
        step = max(1, CACHE_FLOATS // counts.size)
        for start in range(0, len(total), step):
            ik, jl, il, jk = self._crossings[:, start : start + step]
            part = _product(scaled, ik, scaled, jl)
            part += _product(scaled, il, scaled, jk)
            for one, other in ((ik, jl), (jl, ik), (il, jk), (jk, il)):
                part += _product(left, one, right, other)
            total[start : start + step] += _sum_patterns(part)


def _product(x: np.ndarray, x_cells: np.ndarray, y: np.ndarray, y_cells: np.ndarray) -> np.ndarray:
    product = x.take(x_cells, axis=0)
    product *= y.take(y_cells, axis=0)
    return product


def _cells_first(matrices: np.ndarray) -> np.ndarray:
    """Puts runs and patterns last, so that picking a cell copies one stretch of memory."""
    return np.ascontiguousarray(matrices.reshape(*matrices.shape[:2], -1).transpose(2, 0, 1))


def _sum_patterns(values: np.ndarray) -> np.ndarray:
    """Sums the last axis in an order that does not depend on the number of runs."""
    return values[..., 0] if values.shape[-1] == 1 else np.ascontiguousarray(values).sum(axis=-1)


def _diagonal(matrices: np.ndarray) -> np.ndarray:
    return matrices.diagonal(axis1=-2, axis2=-1)


FLOATS_AT_ONCE = 400_000


class MomentLikelihood:
    def __init__(self, table: ParameterTable) -> None:
        self.models = [RamModel(table, block) for block in range(len(table.blocks))]
        self.n_slots = n = table.n_slots
        self._groups = [GroupDerivatives(structure) for structure in self.models]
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
        largest = max(self.n_slots**2, pairs, patterns * self.models[0].size ** 2)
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

    def score_products(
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
