"""One group's normal loglikelihood, with its exact gradient, information and case scores.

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
The first is computed as (N - L) * (G + n/2 (N + L)) + n/2 L * L. Its last term is n L[i,l] L[j,k],
which is 0 unless both entries lie on a feedback loop.

Few patterns are taken one by one. Many are summed first, by `filling.py`, which leaves the
information of complete data less what is lost. To approach a maximum, a *rough* information will
do, in which every case has the mean N. That understates N * N, and the mean N times that of
complete data overstates it, so the two are averaged.

Axes: N, G and M are runs by patterns by terms by terms. A run is one point in one sample.

Reference, for the same derivatives by the chain rule through the implied moments: lavaan,
R/lav_representation_ram.R and R/lav_model_information.R (github.com/yrosseel/lavaan).
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from mplus_boot.engines.python.moments.filling import Filled, fill, lost_information
from mplus_boot.engines.python.moments.ram import Implied, RamModel
from mplus_boot.engines.python.moments.statistics import Density, GroupBatch, density
from mplus_boot.engines.python.optimize.newton import Expansion
from mplus_boot.engines.python.sandwich import ScoreProduct

CACHE_FLOATS = 32_768  # an array of this size, and a few like it, stay in the processor's cache

_Sums = tuple[np.ndarray, np.ndarray, np.ndarray]  # loglikelihood, gradient and information


class GroupLikelihood:
    """Its derivatives are by the free entries, each times its element of `halves`."""

    def __init__(self, model: RamModel) -> None:
        self._model = model
        free, n_modelled = model.free, model.constant
        self._sources = np.array(sorted({e.source for e in free if e.is_path}), int)
        term = {source: n_modelled + place for place, source in enumerate(self._sources)}
        self._n_terms = n_modelled + len(term)
        self._i = i = np.array([e.target for e in free], int)
        self._j = j = np.array([term[e.source] if e.is_path else e.source for e in free], int)
        self.pairs = a, b = np.triu_indices(len(free))
        crossed = ((i, i), (j, j), (i, j), (j, i))
        self._crossings = np.array([one[a] * self._n_terms + other[b] for one, other in crossed])
        self.slots = np.array([e.row.free for e in free], int)
        self.halves = np.where(i == j, 0.5, 1.0)  # for variances

    def expand(
        self, slots: np.ndarray, data: GroupBatch, samples: np.ndarray, use_hessian: np.ndarray
    ) -> Expansion:
        """Here the gradient is entries by runs, and the information pairs of entries by runs."""
        p = self._model.n_outcomes
        implied = self._model.implied(slots, data.centres[samples])
        if data.has_many_patterns:
            runs = [
                self._of_many_patterns(implied.of_run(k), data, samples[[k]], use_hessian[[k]])
                for k in range(len(slots))
            ]
            sums = [np.concatenate(each, axis=-1) for each in zip(*runs, strict=True)]
        else:
            sums = [*self._by_pattern(implied, data, samples, use_hessian)]
        residual, whole = (m.diagonal(0, 1, 2) for m in (implied.residual, implied.covariance))
        ratios = residual[:, :p] / whole[:, :p]
        return Expansion(sums[0], sums[1], sums[2], ratios.min(axis=1))

    def _by_pattern(
        self, implied: Implied, data: GroupBatch, samples: np.ndarray, use_hessian: np.ndarray
    ) -> _Sums:
        p, term_means = self._model.n_outcomes, self._term_means(implied)
        shift = self._shift(implied)
        shift[~use_hessian] = 0
        loglik = np.zeros(len(samples))
        gradient = np.zeros((len(self._i), len(samples)))
        information = np.zeros((self._crossings.shape[1], len(samples)))
        for fit, term_map, covariance in self._terms(implied, term_means, data, samples):
            loglik += fit.loglik
            if np.isnan(loglik).all():
                return loglik, gradient + np.nan, information + np.nan
            rooted = fit.roots @ term_map.mT
            excess = rooted.mT @ rooted.copy() - fit.counts[..., None, None] * covariance
            gradient += _sum_patterns(excess[:, :, self._i, self._j].transpose(2, 0, 1))
            if not use_hessian.all():
                rooted = fit.roots[~use_hessian][..., p:] @ term_means[~use_hessian, None].mT
                excess[~use_hessian] = rooted.mT @ rooted.copy()
            self._add_information(information, covariance, shift, excess, fit.counts)
        return loglik, gradient, information

    def _of_many_patterns(
        self, implied: Implied, data: GroupBatch, samples: np.ndarray, use_hessian: np.ndarray
    ) -> _Sums:
        """Of one run."""
        p, sample, observed = self._model.n_outcomes, data.samples[samples[0]], bool(use_hessian[0])
        rough = data.is_rough
        if (rough or sample.misses_little) and (
            filled := fill(implied.coefficients[0], implied.covariance[0, :p, :p], sample)
        ):
            return self._of_filled(implied, filled, sample.weights.sum(), observed, rough)
        return self._by_pattern(implied, data, samples, use_hessian)

    def _of_filled(
        self, implied: Implied, filled: Filled, n: float, observed: bool, rough: bool
    ) -> _Sums:
        p, i, j = self._model.n_outcomes, self._i, self._j
        effects, means = self._effects(implied)[0], self._term_means(implied)[0]
        to_terms = np.hstack([effects, means])
        summed = effects @ filled.precision @ effects.T  # N, over the cases
        excess = to_terms @ filled.products @ to_terms.T - summed
        gradient = excess[i, j, None]
        complete = effects @ filled.inverse @ effects.T
        covariance = summed / n if rough else complete
        shift = self._shift(implied)[0] * observed
        if not observed:
            excess = means @ filled.products[p:, p:] @ means.T + (summed - n * covariance)
        information = np.zeros((self._crossings.shape[1], 1))

        def add(covariance: np.ndarray, shift: np.ndarray, excess: np.ndarray, n: float) -> None:
            one = covariance[None, None], shift[None], excess[None, None], np.array([[n]])
            self._add_information(information, *one)

        add(covariance, shift, excess, n)
        if rough:
            add(covariance, 0 * shift, (n * complete - summed) / 4, 0)
        else:
            information[:, 0] -= lost_information(filled, to_terms, i, j, observed)[self.pairs]
        return np.array([filled.loglik]), gradient, information

    def add_scores(
        self,
        products: Sequence[ScoreProduct],
        columns: np.ndarray,
        slots: np.ndarray,
        data: GroupBatch,
    ) -> None:
        """Add each sample's case scores, at its row of `slots`, to each entry's column."""
        columns, of_entry = np.unique(columns, return_inverse=True)
        slot_sums = summing_matrix(self.halves, of_entry, len(columns))
        implied = self._model.implied(slots, data.centres)
        terms = self._terms(implied, self._term_means(implied), data, np.arange(len(slots)))
        for chunk, (_, term_map, covariance) in zip(data.chunks, terms, strict=True):
            expected = covariance[:, :, self._i, self._j].mT.copy()
            for k, sample in enumerate(data.samples):
                for positions, patterns, d in sample.mapped(chunk, term_map[k]):
                    scores = _product(d, self._i, d, self._j)
                    scores -= expected[k].take(patterns, axis=1)
                    products[k].add(positions, (slot_sums @ scores).T, columns)

    def _term_means(self, implied: Implied) -> np.ndarray:
        """Runs by terms by (1, centred covariates)."""
        means = np.zeros((len(implied.means), self._n_terms, implied.means.shape[-1]))
        means[:, self._model.constant :] = implied.means[:, self._sources]
        return means

    def _effects(self, implied: Implied) -> np.ndarray:
        """Runs by terms by outcomes: what turns the derivatives in their means into the terms."""
        p, n_modelled = self._model.n_outcomes, self._model.constant
        effects = np.empty((len(implied.total), self._n_terms, p))
        effects[:, :n_modelled] = implied.total[:, :p, :n_modelled].mT
        effects[:, n_modelled:] = implied.covariance[:, self._sources, :p]
        return effects

    def _terms(
        self, implied: Implied, term_means: np.ndarray, data: GroupBatch, samples: np.ndarray
    ) -> Iterator[tuple[Density, np.ndarray, np.ndarray]]:
        """For each chunk of patterns: its density, the matrices that turn a case into d, and N."""
        p, effects = self._model.n_outcomes, self._effects(implied)[:, None]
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
        effects = implied.total.take(sources, axis=1)[..., :n_modelled]
        shift[:, n_modelled:, :n_modelled] = effects
        shift[:, :n_modelled, n_modelled:] = effects.mT
        shift[:, n_modelled:, n_modelled:] = implied.covariance.take(sources, 1).take(sources, 2)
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
        shift = shift[:, None]
        left = _cells_first(covariance - shift)
        right = _cells_first(excess + counts[..., None, None] / 2 * (covariance + shift))
        step = max(1, CACHE_FLOATS // counts.size)
        for start in range(0, len(total), step):
            ik, jl, il, jk = self._crossings[:, start : start + step]
            part = _product(left, ik, right, jl)
            for one, other in ((jl, ik), (il, jk), (jk, il)):
                part += _product(left, one, right, other)
            total[start : start + step] += _sum_patterns(part)
        if self._model.longest_path is None:
            loops, (il, jk) = _cells_first(shift)[..., 0], self._crossings[2:]
            total += _product(loops, il, loops, jk) * counts.sum(axis=1)


def summing_matrix(weights: np.ndarray, targets: np.ndarray, size: int) -> sparse.csr_array:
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
