"""The likelihood of a Markov chain of latent classes, by the forward-backward algorithm.

With the transition matrices A_t of `model/classes/markov.py`, and the density e_t(k) of wave t's
outcomes in class k, a cell has in each stratum s and at each quadrature node q

    alpha_t = (alpha_(t-1) A_t) * e_t / c_t,     with c_t such that alpha_t adds up to 1,
    likelihood = sum over s and q of  P(s | x) * weight_q * product over t of c_t.

Going back from beta_T, the cell's expected count in (s, q), with b_t = beta_t * e_t / c_t:

    beta_(t-1) = A_t b_t,    counts by class = alpha_t * beta_t,
    gradient by A_t = alpha_(t-1)' b_t.

So the time is proportional to the number of waves. Random effects are integrated outside the chain,
because all waves share them. `histories.py` is a faster way to the same numbers, where it applies.

Axes: P points, S strata, Q nodes, K classes, N cells. A_t is P, S, K (from), K (to), and then N, or
1 if all cells share it.

Reference: R package depmixS4, help page forwardbackward (after Rabiner, 1989).
"""

from collections.abc import Iterator

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.cells import Cells
from mplus_boot.engines.python.casewise.likelihood.class_priors import EXCLUDED, allowed
from mplus_boot.engines.python.casewise.likelihood.gaussian import GaussianTerm
from mplus_boot.engines.python.casewise.likelihood.histories import (
    LOG_FLOOR,
    Histories,
    PatternTable,
)
from mplus_boot.engines.python.casewise.likelihood.integration import DiscreteTerm
from mplus_boot.engines.python.casewise.likelihood.mixture import Chunk, Mixture, mix
from mplus_boot.engines.python.casewise.likelihood.quadrature import QuadratureRule
from mplus_boot.engines.python.casewise.likelihood.reduced_form import ReducedForm, Structure
from mplus_boot.engines.python.casewise.likelihood.term import Scratch, log_floor
from mplus_boot.engines.python.casewise.likelihood.transitions import (
    ChainDesign,
    ChainProbabilities,
)
from mplus_boot.engines.python.casewise.likelihood.waves import (
    WaveDensities,
    continuous_by_wave,
    discrete_by_wave,
)
from mplus_boot.model.classes.markov import MarkovChain

# Given responsibilities, the share of cases that keep their class. The others draw it afresh.
_STAYING = 0.6


class ChainChunk(Chunk):
    def __init__(self, structure: Structure, cells: Cells, dtype: type, adaptive: bool) -> None:
        assert isinstance(structure.classes, MarkovChain) and not adaptive
        self.chain = chain = structure.classes
        discrete, self.responses = discrete_by_wave(structure, cells, dtype)
        continuous = continuous_by_wave(structure, cells, dtype)
        super().__init__(structure, cells, dtype, continuous, discrete)
        self.columns = structure.graph.class_columns
        self.design = ChainDesign(chain, cells.design[:, self.columns].astype(dtype))
        possible = allowed(structure, cells)[:: chain.n_classes]
        self.excluded: np.ndarray = np.where(possible, 0, EXCLUDED).astype(dtype)
        self.bytes += sum(own.incidence.size for own in self.responses) * self.weights.itemsize
        self.histories = self._histories(possible, structure.graph.n_dimensions > 0)
        if self.histories:  # only a class with variances needs tallies that differ between cells
            self.tallies = np.average(self.tallies, 0, self.weights, keepdims=True)

    def _histories(self, possible: np.ndarray, with_nodes: bool) -> Histories | None:
        """None unless `histories.py` applies, and is the faster."""
        if any(self.continuous) or self.design.varies or len(self.responses) < 2:
            return None
        assert self.discrete
        if sum(kernel.lowest for kernel in self.discrete.kernels) < LOG_FLOOR:
            return None
        histories = Histories(self.responses, possible, self.discrete.response.max() + 1)
        return histories if histories.are_few(with_nodes) else None

    def growing_size(self, rule: QuadratureRule) -> int:
        if self.histories and self.discrete:
            n_blocks = len(self.excluded) * self.chain.n_classes
            in_double = 4 * self.histories.n_rows * len(rule.weights)
            in_double += 2 * self.histories.table_size // n_blocks
            return len(rule.weights) * self.discrete.size + 2 * in_double
        by_wave = 2 * len(rule.weights) * len(self.weights)
        by_wave += 3 * self.chain.n_classes * (len(self.weights) if self.design.varies else 1)
        return super().growing_size(rule) + (len(self.chain.steps) + 1) * by_wave

    def mixture(self, form: ReducedForm, rule: QuadratureRule, scratch: Scratch) -> "ChainMixture":
        return ChainMixture(self, form, rule, scratch)


class ChainMixture(Mixture):
    def __init__(
        self, chunk: ChainChunk, form: ReducedForm, rule: QuadratureRule, scratch: Scratch
    ) -> None:
        self._chunk, self._scratch = chunk, scratch
        continuous = [GaussianTerm(y, form) if y else None for y in chunk.continuous]
        discrete = DiscreteTerm(chunk.discrete, form, rule, scratch) if chunk.discrete else None
        self.terms = [term for term in (*continuous, discrete) if term]
        shape = len(chunk.excluded), len(rule.weights), chunk.chain.n_classes, len(chunk.weights)
        self._shape, dtype = shape, chunk.weights.dtype
        self._waves = WaveDensities(continuous, discrete, chunk.responses, shape, dtype)
        self._log_weights = np.log(rule.weights)[:, None].astype(dtype)
        self._coefficients = form.classes[..., chunk.columns]
        self._to_coefficients = np.empty(self._coefficients.shape)
        self._floor = log_floor(dtype) / 3
        self._least = dtype.type(np.exp(self._floor))

    def evaluate(
        self, points: slice, responsibilities: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        self._begin(points)
        if self._chunk.histories and responsibilities is None:
            logs, in_strata, counts = self._by_history(self._chunk.histories)
        else:
            logs, in_strata, counts = self._by_cell(responsibilities)
        self._waves.finish()
        self._probabilities.pull_back(in_strata, self._to_coefficients[points])
        logs[self._probabilities.outside] = np.nan
        return logs, counts / len(self._steps)

    def logliks(self, points: slice) -> np.ndarray:
        self._begin(points)
        if histories := self._chunk.histories:
            logs = np.log(self._table(histories).likelihoods)
        else:
            logs = self._forward(self._chunk.weights)[0]
        logs[self._probabilities.outside] = np.nan
        return logs

    def pull_back(self, gradient: ReducedForm) -> None:
        super().pull_back(gradient)
        gradient.classes[..., self._chunk.columns] += self._to_coefficients

    def posterior(self) -> np.ndarray:
        self._begin(slice(1))
        by_wave = self._backward(self._forward(np.ones(self._shape[-1]))[1])
        posterior = [each[0].sum(axis=1).reshape(-1, self._shape[-1]) for _, each in by_wave]
        return np.array(posterior[::-1])

    def posterior_factors(self) -> Iterator[list[np.ndarray]]:
        """For some cells at a time, matrices whose product is P(s, q, c_1, ..., c_T | cell).

        There is one for each wave, by cell, stratum, node, previous class and class.
        """
        self._begin(slice(1))
        n_strata, n_nodes, n_classes, n_cells = self._shape
        in_strata = self._forward(np.ones(n_cells))[1][0]
        size = max(1, 200_000 // (n_strata * n_nodes * n_classes**2))
        for cells in (slice(first, first + size) for first in range(0, n_cells, size)):
            factors = []
            for step, densities in zip(self._steps, self._densities, strict=True):
                own = step[0] if step.shape[-1] == 1 else step[0, ..., cells]
                factors.append(own[:, None] * densities[0, :, :, None, :, cells])
            factors[0] *= in_strata[:, :, None, None, cells]
            yield [np.moveaxis(each, -1, 0) for each in factors]

    def _begin(self, points: slice) -> None:
        coefficients = self._coefficients[points]
        self._probabilities = ChainProbabilities(self._chunk.design, coefficients, self._least)
        self._steps = self._probabilities.steps
        self._waves.begin(points, len(coefficients))

    def _by_cell(self, responsibilities: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """The loglikelihoods, and the expected counts by stratum and, over all waves, by block."""
        weights = self._chunk.weights
        if responsibilities is None:
            logs, in_strata = self._forward(weights)
            by_wave = self._backward(in_strata)
        else:
            logs, in_strata, by_wave = self._complete(responsibilities.astype(weights.dtype))
        counts = np.asarray(sum(self._waves.accumulate(t, each) for t, each in by_wave))
        if self._chunk.histories:
            counts = counts.sum(axis=-1, keepdims=True)
        return logs, in_strata.sum(axis=2), counts

    def _by_history(self, histories: Histories) -> tuple[np.ndarray, ...]:
        """The same, with the counts summed over the cells."""
        table = self._table(histories)
        in_strata, to_steps, counts = table.gradient(self._chunk.exact_weights)
        for t, to_step in enumerate(to_steps):
            self._probabilities.set_gradient(t, to_step[..., None])
        self._waves.counts[...] = counts
        by_block = counts.sum(axis=0).sum(axis=-1, keepdims=True)
        return np.log(table.likelihoods), in_strata[..., None], by_block

    def _table(self, histories: Histories) -> PatternTable:
        priors = np.exp(self._probabilities.log_strata.mT + self._log_weights, dtype=float)
        steps = [step[..., 0] for step in self._steps]
        return PatternTable(histories, priors, steps, self._waves.by_response)

    def _forward(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's loglikelihood, and its expected counts by stratum and node."""
        shape = len(self._steps[0]), *self._shape
        self._densities = self._scratch("densities", len(self._steps), *shape)  # e_t / c_t
        self._alphas = self._scratch("alphas", len(self._steps), *shape)
        joint = self._scratch("joint", *shape[:3], shape[-1])
        np.add(
            (self._probabilities.log_strata + self._chunk.excluded)[:, :, None],
            self._log_weights,
            out=joint,
        )
        for t, step in enumerate(self._steps):
            densities, alpha = self._densities[t], self._alphas[t]
            logs, of_cell = self._waves.logs(t)
            largest = logs.max(axis=3)
            logs -= largest[..., None, :]
            logs.clip(self._floor, 0, out=logs)
            if of_cell is None:
                np.exp(logs, out=densities)
            else:
                np.exp(logs, out=logs).take(of_cell, axis=-1, out=densities, mode="clip")
                largest = largest.take(of_cell, axis=-1)
            if t:
                _times(step.swapaxes(2, 3), self._alphas[t - 1], alpha)
                alpha *= densities
            else:
                np.multiply(step, densities, out=alpha)
            scale = np.reciprocal(alpha.sum(axis=3, keepdims=True))
            alpha *= scale
            densities *= scale
            joint += largest
            joint -= np.log(scale[..., 0, :])
        return mix(joint.reshape(len(joint), -1, len(weights)), weights), joint

    def _backward(self, in_strata: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each wave's expected counts, from the last. It overwrites the forward pass's arrays."""
        beta = in_strata[..., None, :]
        for t in reversed(range(len(self._steps))):
            step, b, counts = self._steps[t], self._densities[t], self._alphas[t]
            b *= beta
            counts *= beta
            if not t:
                to_step = b.sum(axis=2, keepdims=True)
            elif step.shape[-1] == 1:
                to_step = (self._alphas[t - 1] @ b.mT).sum(axis=2)[..., None]
            else:
                to_step = np.einsum("psqjn,psqkn->psjkn", self._alphas[t - 1], b)
            self._probabilities.set_gradient(t, to_step)
            if t:
                beta = _times(step, b, self._scratch("beta", *b.shape))
            yield t, counts

    def _complete(
        self, responsibilities: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Iterator[tuple[int, np.ndarray]]]:
        """As the two passes, for cases whose class at each wave has these probabilities."""
        (n_strata, n_nodes, n_classes, n_cells), weights = self._shape, self._chunk.weights
        given = responsibilities.reshape(n_strata, n_classes, n_cells)
        in_strata = given.sum(axis=1, keepdims=True)
        fresh = given[:, None] / np.maximum(in_strata[:, None], 1e-30)
        pairs = given[:, :, None] * (
            _STAYING * np.eye(n_classes)[..., None] + (1 - _STAYING) * fresh
        )
        logs = (self._probabilities.log_strata * in_strata[:, 0]).sum(axis=1)
        joint = self._log_weights[..., None]
        for t, step in enumerate(self._steps):
            shares = pairs if t else given[:, None]
            logs += (np.log(step) * shares).sum(axis=(1, 2, 3))
            self._probabilities.set_gradient(t, shares * weights / step.astype(float))
            own, of_cell = self._waves.logs(t)
            joint = joint + (own if of_cell is None else own.take(of_cell, axis=-1))
        expected = (given * weights).reshape(1, n_strata, n_classes * n_cells)
        flat = joint.reshape(-1, n_nodes, n_classes * n_cells)
        by_block = mix(flat, np.tile(expected, (len(joint), 1, 1)).reshape(len(flat), 1, -1))
        logs += (by_block.reshape(-1, *given.shape) * given).sum(axis=(1, 2))
        counts = flat.reshape(joint.shape)
        return logs, counts.sum(axis=3), ((t, counts) for t in range(len(self._steps)))


def _times(step: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Each cell's matrix times its vector of classes, at every node."""
    if step.shape[-1] == 1:
        return np.matmul(np.ascontiguousarray(step[:, :, None, :, :, 0]), vectors, out=out)
    return np.einsum("psjkn,psqkn->psqjn", step, vectors, out=out)
