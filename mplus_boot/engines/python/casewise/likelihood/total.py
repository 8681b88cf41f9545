"""The loglikelihood of one sample and its gradient, at many points at once."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from mplus_boot.engines.python.casewise.likelihood.cells import Cells
from mplus_boot.engines.python.casewise.likelihood.class_priors import ClassData, ClassTerm
from mplus_boot.engines.python.casewise.likelihood.gaussian import GaussianData, GaussianTerm
from mplus_boot.engines.python.casewise.likelihood.integration import Categorical, CategoricalTerm
from mplus_boot.engines.python.casewise.likelihood.quadrature import NO_AXES, Axes, QuadratureRule
from mplus_boot.engines.python.casewise.likelihood.reduced_form import ReducedForm, Structure
from mplus_boot.engines.python.casewise.likelihood.term import LikelihoodTerm, Scratch, log_floor

_CACHE_BYTES = 6_000_000  # of the arrays that grow with the cells, for the points taken at once
_BATCH_ENTRIES = 250_000  # of the other arrays
_CHUNK_ENTRIES = 6_000_000  # of all arrays, for one point
_CHUNK_CELLS = 8192
_KEPT_BYTES = 130_000_000  # past this, slabs are rebuilt whenever they are needed


class LoglikValues:
    """Every array starts with the points.

    Attributes:
        loglik: NaN outside the model.
        gradient: Of the loglikelihood less the penalty, by slot.
        counts: By class, the expected numbers of cases and of distinct cases, and the sums of
            its cases' `least_ratios`.
        narrowest: By class, the least variance that is left to an outcome, as a share of its own.
    """

    def __init__(self, n_points: int, n_slots: int, n_classes: int) -> None:
        self.loglik, self.penalty = np.zeros((2, n_points))
        self.gradient = np.zeros((n_points, n_slots))
        self.counts = np.zeros((n_points, n_classes, 4))
        self.narrowest = np.ones((n_points, n_classes))


class _Chunk:
    """As many cells as fit in memory, prepared for each factor of the likelihood."""

    def __init__(self, structure: Structure, cells: Cells, dtype: type) -> None:
        graph = structure.graph
        self.weights: np.ndarray = cells.weights.astype(dtype)
        self.exact_weights = cells.weights
        tallies = np.c_[np.ones(len(cells)), cells.distinct / cells.weights, cells.least_ratios]
        self.tallies: np.ndarray = tallies.astype(dtype)
        self.classes = ClassData(structure, cells, dtype)
        self.continuous = None if np.isnan(cells.y).all() else GaussianData(structure, cells, dtype)
        self.categorical = Categorical(structure, cells, dtype) if graph.items else None
        self.fixed_size = (graph.n_continuous + len(graph.parents) + 1) ** 2
        self.bytes = 0  # roughly
        if self.continuous:
            self.fixed_size += self.continuous.sweep.size
            self.bytes += _bytes(self.continuous.products) + 24 * self.continuous.sweep.size
        if self.categorical:
            self.bytes += (
                _bytes(self.categorical.design) + 24 * self.categorical.conditioning.sweep.size
            )
            self.bytes += 3 * len(graph.predictor_weights) * self.weights.nbytes
            patterns = self.categorical.design.shape[1]
            self.fixed_size += self.categorical.conditioning.sweep.size
            self.fixed_size += patterns * len(graph.predictor_weights) * (1 + graph.n_dimensions)

    def growing_size(self, rule: QuadratureRule) -> int:
        """The entries, for one class of one point, of the arrays that grow with the cells."""
        size = 2 * len(self.weights)
        if items := self.categorical:
            tables = 4 * items.n_contexts * len(items.graph.predictor_weights)
            size += len(rule.weights) * (items.n_responses + tables)
        return size

    def terms(
        self, form: ReducedForm, rule: QuadratureRule, scratch: Scratch
    ) -> list[LikelihoodTerm]:
        """That of the continuous outcomes comes first, and that of the classes last."""
        terms: list[LikelihoodTerm] = []
        if self.continuous:
            terms.append(GaussianTerm(self.continuous, form))
        if self.categorical:
            terms.append(CategoricalTerm(self.categorical, form, rule, scratch))
        return [*terms, ClassTerm(self.classes, form)]


class CasewiseLikelihood:
    """In single precision for a search, or in double precision."""

    def __init__(self, structure: Structure, cells: Cells, dtype: type) -> None:
        self.structure, self.cells, self.dtype = structure, cells, dtype
        self._scratch = Scratch(dtype)
        self._chunk_size = 0
        self._kept: list[_Chunk] = []
        graph = structure.graph
        given = len(graph.continuous_columns)
        squares = sum((len(outcomes) + given) ** 2 for outcomes in graph.components)
        logits = len(graph.predictor_weights)
        self._data_width = squares + 3 * logits
        self._pattern_width = 4 * squares if np.isnan(cells.y).any() else 0
        self._node_width = 1 + 4 * logits * (cells.context[-1] + 1) / len(cells)

    def __call__(
        self,
        slots: np.ndarray,
        rule: QuadratureRule,
        *,
        shares: np.ndarray | None = None,
        by_cell: np.ndarray | None = None,
    ) -> LoglikValues:
        """Evaluate at each row of `slots`.

        Args:
            slots: The points.
            rule: The quadrature rule.
            shares: Each class's part of each cell, to use in place of the posterior probabilities.
            by_cell: Receives each cell's own loglikelihood, by point and cell.
        """
        total = LoglikValues(len(slots), slots.shape[1], self.structure.n_classes)
        with np.errstate(all="ignore"):
            for cells, chunk in self._chunks(rule):
                at_once = _BATCH_ENTRIES // (self.structure.n_classes * chunk.fixed_size)
                for batch in _pieces(len(slots), at_once):
                    logs = None if by_cell is None else by_cell[batch, cells]
                    given = None if shares is None else shares[:, cells]
                    self._add(chunk, slots[batch], rule, given, total, batch, logs)
        return total

    def posterior(self, slots: np.ndarray, rule: QuadratureRule) -> np.ndarray:
        """The probability of each class for each cell, at one point."""
        form = self.structure.form(slots[None])[0]
        shares = []
        with np.errstate(all="ignore"):
            for _, chunk in self._chunks(rule):
                joint = _joint(chunk.terms(form, rule, self._scratch), slice(1), len(chunk.weights))
                _mix(joint, np.ones(len(chunk.weights)))
                shares.append(joint[0].copy())
        return np.concatenate(shares, axis=1)

    def axes(self, slots: np.ndarray) -> Axes:
        """The random effects' principal axes at one point."""
        if not self.structure.graph.n_dimensions:
            return NO_AXES
        chunks = self._kept or [_Chunk(self.structure, self.cells[:256], self.dtype)]
        assert chunks[0].categorical is not None
        return chunks[0].categorical.conditioning.axes(self.structure.form(slots[None])[0])

    def _add(
        self,
        chunk: _Chunk,
        slots: np.ndarray,
        rule: QuadratureRule,
        shares: np.ndarray | None,
        total: LoglikValues,
        batch: slice,
        by_cell: np.ndarray | None,
    ) -> None:
        form, pull_back = self.structure.form(slots)
        terms = chunk.terms(form, rule, self._scratch)
        loglik, counts, weights = total.loglik[batch], total.counts[batch], chunk.weights
        point_bytes = self.structure.n_classes * chunk.growing_size(rule) * weights.itemsize
        for points in _pieces(len(slots), _CACHE_BYTES // point_bytes):
            joint = _joint(terms, points, len(weights))
            logs = _mix(joint, weights) if shares is None else _divide(joint, weights, shares)
            loglik[points] += logs @ chunk.exact_weights
            counts[points] += joint @ chunk.tallies
            if by_cell is not None:
                by_cell[points] = logs
            for term in terms:
                term.accumulate(points, joint)
        gradient = form.zeros()
        for term in terms:
            term.pull_back(gradient)
            total.penalty[batch] += term.penalty
        total.narrowest[batch] = np.minimum(total.narrowest[batch], terms[0].narrowest)
        total.gradient[batch] += pull_back(gradient)

    def _chunks(self, rule: QuadratureRule) -> Iterator[tuple[slice, _Chunk]]:
        per_class = self._pattern_width + len(rule.weights) * self._node_width
        room = _CHUNK_ENTRIES / (self._data_width + self.structure.n_classes * per_class)
        size = min(2 ** int(np.log2(max(room, 1))), _CHUNK_CELLS, len(self.cells))
        if size != self._chunk_size:
            self._chunk_size, self._kept = size, []
        for index, cells in enumerate(_pieces(len(self.cells), size)):
            if index < len(self._kept):
                yield cells, self._kept[index]
                continue
            chunk = _Chunk(self.structure, self.cells[cells], self.dtype)
            if index == len(self._kept) and sum(kept.bytes for kept in self._kept) < _KEPT_BYTES:
                self._kept.append(chunk)
            yield cells, chunk


def _bytes(matrix: np.ndarray | sparse.csr_array) -> int:
    if isinstance(matrix, np.ndarray):
        return matrix.nbytes
    return int(matrix.data.nbytes + matrix.indices.nbytes)


def _pieces(count: int, size: int) -> Iterator[slice]:
    size = max(size, 1)
    return (slice(first, first + size) for first in range(0, count, size))


def _joint(terms: list[LikelihoodTerm], points: slice, n_cells: int) -> np.ndarray:
    """The log probability of each class and cell together."""
    joint = terms[0].loglik(points)
    for term in terms[1:]:
        joint += term.loglik(points)
    return joint if joint.shape[2] == n_cells else np.repeat(joint, n_cells, axis=2)


def _mix(joint: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each cell's loglikelihood. Turns `joint` into the expected counts."""
    maximum = joint.max(axis=1, keepdims=True)
    joint -= maximum
    np.exp(joint.clip(log_floor(joint.dtype) / 2, 0, out=joint), out=joint)
    total = joint.sum(axis=1, keepdims=True)
    joint *= weights / total
    return (np.log(total) + maximum)[:, 0]


def _divide(joint: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Like `_mix`, for the complete-data loglikelihood of cells divided among classes."""
    logs = (joint * shares).sum(axis=1)
    joint[...] = shares * weights
    return logs
