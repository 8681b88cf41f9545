"""The loglikelihood of one sample and its gradient, at many points at once.

For cells i with weights n_i, the loglikelihood is the sum of n_i log p(cell i), and p sums over the
classes. `multinomial.py` does that for one latent class variable, and `markov.py` for several. This
module gives them as many cells and points at a time as suit the memory.

Axes: P points (sets of parameter values), K classes, cells.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.cells import (
    Cells,
    splits_by_class_covariates,
)
from mplus_boot.engines.python.casewise.likelihood.kernels import LogitKernel
from mplus_boot.engines.python.casewise.likelihood.markov import ChainChunk
from mplus_boot.engines.python.casewise.likelihood.mixture import Chunk, Mixture
from mplus_boot.engines.python.casewise.likelihood.multinomial import MultinomialChunk
from mplus_boot.engines.python.casewise.likelihood.predictors import Conditioning
from mplus_boot.engines.python.casewise.likelihood.quadrature import NO_AXES, Axes, QuadratureRule
from mplus_boot.engines.python.casewise.likelihood.reduced_form import Structure
from mplus_boot.engines.python.casewise.likelihood.term import Scratch
from mplus_boot.model.families.base import LOGIT_INFORMATION


class MemoryBudget(NamedTuple):
    """How much is computed at once. It changes the speed, and the likelihood only by rounding."""

    cache_bytes: int = 6_000_000  # of the arrays that grow with the cells, for a few points
    batch_entries: int = 250_000  # of the other arrays, for a batch of points
    chunk_entries: int = 6_000_000  # of all arrays, for one point
    chunk_cells: int = 8192
    kept_bytes: int = 130_000_000  # past this, chunks are rebuilt whenever they are needed


class LoglikValues:
    """Every array starts with the points.

    Attributes:
        loglik: NaN outside the model.
        gradient: Of the loglikelihood less the penalty, by slot.
        counts: P, K, 4: the expected numbers of cases and of distinct cases, and the sums of the
            cases' two `least_ratios`.
        width: P, K: each class's width, as `spikes.py` defines it.
    """

    def __init__(self, n_points: int, n_slots: int, n_classes: int) -> None:
        self.loglik, self.penalty = np.zeros((2, n_points))
        self.gradient = np.zeros((n_points, n_slots))
        self.counts = np.zeros((n_points, n_classes, 4))
        self.width = np.ones((n_points, n_classes))


class CasewiseLikelihood:
    """`dtype` is single precision for a search, and double for a result."""

    budget = MemoryBudget()

    def __init__(self, structure: Structure, cells: Cells, dtype: type) -> None:
        self.structure, self.cells, self.dtype = structure, cells, dtype
        self._scratch = Scratch(dtype)
        self._kept_for = 0, False  # the size of the chunks, and whether their rule is adaptive
        self._kept: list[Chunk] = []
        graph = structure.graph
        given = len(graph.continuous_columns)
        squares = sum((len(outcomes) + given) ** 2 for outcomes in graph.components)
        n_linear, outcomes = len(structure.table.linear_predictors), structure.table.discrete
        self._data_width = squares + 3 * n_linear
        self._pattern_width = 4 * squares if np.isnan(cells.y).any() else 0
        if structure.table.varies:
            size = (len(graph.normal) + cells.design.shape[1]) ** 2
            self._pattern_width += 16 * size * (cells.variant[-1] + 1) // len(cells)
        self._node_width = 1 + 4 * n_linear * (cells.context[-1] + 1) / len(cells)
        if not all(map(LogitKernel.serves, outcomes)):
            self._node_width += 10 * n_linear
        self._chunk = ChainChunk if structure.table.chain else MultinomialChunk
        self._runs = [slice(0, len(cells))]  # of cells, which no chunk crosses
        if structure.table.chain:
            self._node_width += 3 * len(structure.table.waves)
            if splits_by_class_covariates(structure, cells.design):
                self._runs = _runs(cells.design[:, graph.class_columns])

    def __call__(
        self,
        slots: np.ndarray,
        rule: QuadratureRule,
        *,
        responsibilities: np.ndarray | None = None,
        by_cell: np.ndarray | None = None,
        differentiated: bool = True,
    ) -> LoglikValues:
        """Evaluate at each row of `slots`.

        Args:
            slots: The points.
            rule: The quadrature rule.
            responsibilities: K by cells, to use in place of the posterior probabilities.
            by_cell: Receives each cell's own loglikelihood, by point and cell.
            differentiated: Whether the gradient and the counts are wanted.
        """
        if responsibilities is None:
            responsibilities = self.cells.responsibilities
        total = LoglikValues(len(slots), slots.shape[1], self.structure.n_classes)
        with np.errstate(all="ignore"):
            for cells, chunk in self._chunks(rule):
                at_once = self.budget.batch_entries // (
                    self.structure.n_classes * chunk.entries_per_class
                )
                for batch in _pieces(len(slots), at_once):
                    logs = None if by_cell is None else by_cell[batch, cells]
                    given = None if responsibilities is None else responsibilities[:, cells]
                    self._add(chunk, slots[batch], rule, given, total, batch, logs, differentiated)
        return total

    def posterior(self, slots: np.ndarray, rule: QuadratureRule) -> np.ndarray:
        """The probability of each class for each cell, at one point."""
        return self.posteriors(slots, rule).mean(axis=0)

    def posteriors(self, slots: np.ndarray, rule: QuadratureRule) -> np.ndarray:
        """The same at each wave, of which `posterior` is the mean."""
        with np.errstate(all="ignore"):
            return np.concatenate([each.posterior() for each in self.mixtures(slots, rule)], axis=2)

    def mixtures(self, slots: np.ndarray, rule: QuadratureRule) -> Iterator[Mixture]:
        """The likelihood at one point, for some cells at a time."""
        for _, chunk in self._chunks(rule):
            form = self.structure.form(slots[None], chunk.variants)[0]
            yield chunk.mixture(form, rule, self._scratch)

    def axes(self, slots: np.ndarray) -> Axes:
        """The random effects' principal axes at one point."""
        if not self.structure.graph.n_dimensions:
            return NO_AXES
        variants = self.cells.variants if self.structure.table.varies else None
        form = self.structure.form(slots[None], variants)[0]
        constants = form.linear[..., 0].reshape(-1, form.linear.shape[-2])
        information = [
            family.most_information(self.cells.observed(j)[0], constants[:, linear])
            for j, (_, family, linear) in enumerate(self.structure.table.discrete)
        ]
        axes = self._conditioning.axes(form, np.concatenate(information) / LOGIT_INFORMATION)
        if len(self.structure.table.waves) > 1:  # a node must mean the same in every class
            axes = axes._replace(basis=axes.basis[[0] * len(axes.basis)])
        return axes._replace(adaptive=False) if self.structure.table.chain else axes

    @cached_property
    def _conditioning(self) -> Conditioning:
        missing = np.isnan(self.cells.y[:, self.structure.graph.linked])
        return Conditioning(self.structure, missing, self.cells.variant)

    def _add(
        self,
        chunk: Chunk,
        slots: np.ndarray,
        rule: QuadratureRule,
        responsibilities: np.ndarray | None,
        total: LoglikValues,
        batch: slice,
        by_cell: np.ndarray | None,
        differentiated: bool,
    ) -> None:
        form, pull_back = self.structure.form(slots, chunk.variants)
        mixture = chunk.mixture(form, rule, self._scratch)
        loglik, counts = total.loglik[batch], total.counts[batch]
        point_bytes = self.structure.n_classes * chunk.growing_size(rule) * chunk.weights.itemsize
        for points in _pieces(len(slots), self.budget.cache_bytes // point_bytes):
            if differentiated or responsibilities is not None:
                logs, expected = mixture.evaluate(points, responsibilities)
                tallied = expected.reshape(-1, len(chunk.tallies)) @ chunk.tallies
                counts[points] += tallied.reshape(len(logs), -1, tallied.shape[1])
            else:
                logs = mixture.logliks(points)
            loglik[points] += logs @ chunk.exact_weights
            if by_cell is not None:
                by_cell[points] = logs
        for term in mixture.terms:
            total.penalty[batch] += term.penalty
            if term.width is not None:
                total.width[batch] = np.minimum(total.width[batch], term.width)
        if differentiated:
            mixture.pull_back(gradient := form.zeros())
            total.gradient[batch] += pull_back(gradient)

    def _chunks(self, rule: QuadratureRule) -> Iterator[tuple[slice, Chunk]]:
        per_class = self._pattern_width + len(rule.weights) * self._node_width
        room = self.budget.chunk_entries / (self._data_width + self.structure.n_classes * per_class)
        size = min(2 ** int(math.log2(max(room, 1))), self.budget.chunk_cells, len(self.cells))
        if (size, rule.adaptive) != self._kept_for:
            self._kept_for, self._kept = (size, rule.adaptive), []
        pieces = (
            slice(first, min(first + size, run.stop))
            for run in self._runs
            for first in range(run.start, run.stop, size)
        )
        for index, cells in enumerate(pieces):
            if index < len(self._kept):
                yield cells, self._kept[index]
                continue
            chunk = self._chunk(self.structure, self.cells[cells], self.dtype, rule.adaptive)
            if (
                index == len(self._kept)
                and sum(kept.bytes for kept in self._kept) < self.budget.kept_bytes
            ):
                self._kept.append(chunk)
            yield cells, chunk


def _runs(rows: np.ndarray) -> list[slice]:
    """Those of equal rows."""
    edges = [0, *(1 + np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1))), len(rows)]
    return [slice(first, end) for first, end in pairwise(edges)]


def _pieces(count: int, size: int) -> Iterator[slice]:
    size = max(size, 1)
    return (slice(first, first + size) for first in range(0, count, size))
