"""The normal loglikelihood of a RAM model, with its exact gradient, information and case scores.

Each case has a vector d of *terms*: the derivative of its loglikelihood in each variable's
intercept, then the expected value, given the case, of each variable at which a free path starts.
Let N be the covariance matrix of d under the model. Every free entry of the model belongs to two
terms, i and j, and a case's score for it is d[i] d[j] - N[i, j], or half of that for a variance.
So the gradient is part of G = sum(d d' - N).

A change in the entry (k, l) also changes what the terms mean, by L[i, k] d[l] + L[i, l] d[k]
for term i, where L holds total effects and covariances. With (X * Y) standing for
X[i,k] Y[j,l] + X[i,l] Y[j,k] + X[j,k] Y[i,l] + X[j,l] Y[i,k], the n cases of a pattern have

    observed information = (N - L) * G + n/2 N * N
    expected information = N * M + n/2 N * N

where M sums the products of the terms' means. A slot's derivatives are the sums of its entries'.

Axes: N, G and M are runs by patterns by terms by terms. A run is one point in one sample.

Reference, for the same derivatives by the chain rule through the implied moments: lavaan,
R/lav_representation_ram.R and R/lav_model_information.R (github.com/yrosseel/lavaan).
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from mplus_boot.data.cases import Cases
from mplus_boot.engines.python.moments.ram import Implied, RamModel
from mplus_boot.engines.python.moments.statistics import Density, GroupBatch, density
from mplus_boot.engines.python.optimize.newton import Expansion
from mplus_boot.engines.python.sandwich import ScoreProduct
from mplus_boot.model.table import ParameterTable

FLOATS_AT_ONCE = 400_000
CACHE_FLOATS = 32_768  # an array of this size, and a few like it, stay in the processor's cache


class MomentLikelihood:
    """The loglikelihood of all groups, as a function of the table's slots."""

    def __init__(self, table: ParameterTable) -> None:
        self.models = [RamModel(table, block) for block in range(len(table.blocks))]
        self.n_slots = table.n_slots
        self._unpack = packed_positions(self.n_slots)
        self._groups = [_GroupLikelihood(model, self._unpack) for model in self.models]
        self._pair_sums = sparse.hstack([group.pair_sums for group in self._groups], "csr")

    def runs_at_once(self, data: Sequence[GroupBatch]) -> int:
        """How many runs to give `expand`: enough to share its overhead, within bounded memory."""
        patterns = max(len(group.chunks[0].observed) for group in data)
        pairs = self._pair_sums.shape[1]
        largest = max(self.n_slots**2, pairs, patterns * self.models[0].size ** 2)
        return max(1, FLOATS_AT_ONCE // largest)

    def expand(
        self,
        slots: np.ndarray,
        data: Sequence[GroupBatch],
        samples: np.ndarray,
        use_hessian: np.ndarray,
    ) -> Expansion:
        """For each run: its sample, and whether it wants the observed information."""
        groups = zip(self._groups, data, strict=True)
        parts = [group.expand(slots, batch, samples, use_hessian) for group, batch in groups]
        logliks, gradients, informations, residual_ratios = zip(*parts, strict=True)
        packed = self._pair_sums @ np.concatenate(informations)
        return Expansion(
            sum(logliks, np.zeros(1)),
            np.ascontiguousarray(sum(gradients, np.zeros(1)).T),
            np.ascontiguousarray(packed.T).take(self._unpack, axis=1),
            np.min(residual_ratios, axis=0),
        )

    def score_products(
        self, slots: np.ndarray, data: Sequence[GroupBatch], cases: Sequence[Cases]
    ) -> list[np.ndarray]:
        """Each sample's first-derivative product matrix at its row of `slots`."""
        products = [ScoreProduct(each, self.n_slots) for each in cases]
        for group, batch in zip(self._groups, data, strict=True):
            group.add_scores(products, slots, batch)
        return [product.matrix() for product in products]


class _GroupLikelihood:
    def __init__(self, model: RamModel, slot_pairs: np.ndarray) -> None:
        """`slot_pairs` numbers the pairs of slots."""
        self._model = model
        free, n_modelled = model.free, model.constant
        self._sources = np.array(sorted({e.source for e in free if e.is_path}), int)
        term = {source: n_modelled + place for place, source in enumerate(self._sources)}
        self._n_terms = n_modelled + len(term)
        self._i = i = np.array([e.target for e in free], int)
        self._j = j = np.array([term[e.source] if e.is_path else e.source for e in free], int)
        a, b = np.triu_indices(len(free))
        crossed = ((i, i), (j, j), (i, j), (j, i))
        self._crossings = np.array([one[a] * self._n_terms + other[b] for one, other in crossed])

        slots, n_slots = np.array([e.row.free for e in free], int), len(slot_pairs)
        halves = np.where(i == j, 0.5, 1.0)  # for variances
        self._slot_sums = _summing_matrix(halves, slots, n_slots)
        # Two entries of one slot count twice towards its diagonal cell.
        weights = halves[a] * halves[b] * np.where((slots[a] == slots[b]) & (a != b), 2, 1)
        n_pairs = n_slots * (n_slots + 1) // 2
        self.pair_sums = _summing_matrix(weights, slot_pairs[slots[a], slots[b]], n_pairs)

    def expand(
        self, slots: np.ndarray, data: GroupBatch, samples: np.ndarray, use_hessian: np.ndarray
    ) -> Expansion:
        """Here the gradient is slots by runs, and the information pairs of entries by runs."""
        p = self._model.n_outcomes
        implied = self._model.implied(slots, data.centres[samples])
        term_means = self._term_means(implied)
        shift = self._shift(implied) * use_hessian[:, None, None]
        loglik = np.zeros(len(slots))
        gradient = np.zeros((len(self._i), len(slots)))
        information = np.zeros((self._crossings.shape[1], len(slots)))
        for fit, term_map, covariance in self._terms(implied, term_means, data, samples):
            rooted = fit.roots @ term_map.mT
            excess = rooted.mT @ rooted.copy() - fit.counts[..., None, None] * covariance
            loglik += fit.loglik
            gradient += _sum_patterns(excess[:, :, self._i, self._j].transpose(2, 0, 1))
            if not use_hessian.all():
                rooted = fit.roots[~use_hessian][..., p:] @ term_means[~use_hessian, None].mT
                excess[~use_hessian] = rooted.mT @ rooted.copy()
            self._add_information(information, covariance, shift, excess, fit.counts)
        ratios = implied.residual[:, range(p), range(p)] / implied.covariance[:, range(p), range(p)]
        return Expansion(loglik, self._slot_sums @ gradient, information, ratios.min(axis=1))

    def add_scores(
        self, products: Sequence[ScoreProduct], slots: np.ndarray, data: GroupBatch
    ) -> None:
        """Add each sample's case scores, at its row of `slots`, to its product."""
        implied = self._model.implied(slots, data.centres)
        terms = self._terms(implied, self._term_means(implied), data, np.arange(len(slots)))
        for chunk, (_, term_map, covariance) in zip(data.chunks, terms, strict=True):
            expected = covariance[:, :, self._i, self._j, None]
            for k, sample in enumerate(data.samples):
                for positions, piece in sample.pieces(chunk):
                    scores = []
                    for pattern, rows in piece:
                        d = term_map[k, pattern] @ rows.T
                        scores.append(d[self._i] * d[self._j] - expected[k, pattern])
                    products[k].add(positions, (self._slot_sums @ np.hstack(scores)).T)

    def _term_means(self, implied: Implied) -> np.ndarray:
        """Runs by terms by (1, centred covariates)."""
        means = np.zeros((len(implied.means), self._n_terms, implied.means.shape[-1]))
        means[:, self._model.constant :] = implied.means[:, self._sources]
        return means

    def _terms(
        self, implied: Implied, term_means: np.ndarray, data: GroupBatch, samples: np.ndarray
    ) -> Iterator[tuple[Density, np.ndarray, np.ndarray]]:
        """For each chunk of patterns: its density, the matrices that turn a case into d, and N."""
        p, n_modelled = self._model.n_outcomes, self._model.constant
        effects = np.empty((len(term_means), 1, self._n_terms, p))
        effects[:, 0, :n_modelled] = implied.total[:, :p, :n_modelled].mT
        effects[:, 0, n_modelled:] = implied.covariance[:, self._sources, :p]
        for chunk in data.chunks:
            fit = density(implied.coefficients, implied.covariance[:, :p, :p], chunk, samples)
            weighted = effects @ fit.precision
            term_map = weighted @ fit.residual
            term_map[..., p:] += term_means[:, None]
            yield fit, term_map, weighted @ effects.mT

    def _shift(self, implied: Implied) -> np.ndarray:
        """The matrix L, by which a change of parameters shifts the terms."""
        n_modelled, sources = self._model.constant, self._sources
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
        """Adds (N - L) * G + n/2 N * N. For the expected information L is 0 and `excess` is M."""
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


def packed_positions(size: int) -> np.ndarray:
    """Where each cell of a symmetric matrix lies in its upper triangle, read row by row."""
    upper = np.triu_indices(size)
    positions = np.empty((size, size), int)
    positions[upper] = positions.T[upper] = np.arange(len(upper[0]))
    return positions


def _summing_matrix(weights: np.ndarray, targets: np.ndarray, size: int) -> sparse.csr_array:
    """The matrix that adds each weighted element of a vector to its target."""
    return sparse.csr_array((weights, (targets, np.arange(len(targets)))), (size, len(targets)))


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
