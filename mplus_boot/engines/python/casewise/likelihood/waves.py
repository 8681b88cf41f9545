"""The density of each wave's outcomes in each block, at each quadrature node, for `markov.py`.

The terms of `gaussian.py` and `integration.py` leave out what a cell is missing. So one wave's
density is theirs for a cell that lacks the outcomes of all other waves.

Axes: P points, S strata, Q nodes, K classes, N cells, R responses (see `integration.py`).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mplus_boot.engines.python.casewise.likelihood.cells import Cells, distinct_rows
from mplus_boot.engines.python.casewise.likelihood.gaussian import GaussianData, GaussianTerm, times
from mplus_boot.engines.python.casewise.likelihood.integration import DiscreteData, DiscreteTerm
from mplus_boot.engines.python.casewise.likelihood.reduced_form import Structure

_MOST_DENSE = 20  # responses of a wave, past which a sparse matrix sums their cells faster


class Responses(NamedTuple):
    """One wave's distinct patterns of discrete outcomes."""

    among_all: np.ndarray  # their positions among the responses of all waves
    of_cell: np.ndarray
    incidence: np.ndarray | sparse.csr_array  # N, R
    transposed: np.ndarray | sparse.csr_array


def continuous_by_wave(
    structure: Structure, cells: Cells, dtype: type
) -> list[GaussianData | None]:
    own = (np.isin(structure.continuous, names) for names in structure.table.waves)
    masked = (replace(cells, y=np.where(columns, cells.y, np.nan)) for columns in own)
    return [None if np.isnan(c.y).all() else GaussianData(structure, c, dtype) for c in masked]


def discrete_by_wave(
    structure: Structure, cells: Cells, dtype: type
) -> tuple[DiscreteData | None, list[Responses]]:
    """The responses of all waves together, and each wave's own."""
    if not (outcomes := [each.name for each in structure.table.discrete]):
        return None, []
    own = [np.isin(outcomes, names) for names in structure.table.waves]
    distinct = [distinct_rows(cells.context[:, None], cells.u[:, columns]) for columns in own]
    wave = np.repeat(np.arange(len(own)), [len(first) for first, _ in distinct])
    stacked = cells[np.concatenate([first for first, _ in distinct])]
    stacked = replace(stacked, u=np.where(np.array(own)[wave], stacked.u, -1))
    data, responses = DiscreteData(structure, stacked, dtype, adaptive=False), []
    for t, (first, of_cell) in enumerate(distinct):
        places = np.arange(len(cells)), of_cell
        incidence = sparse.csr_array((np.ones(len(cells), dtype), places))
        if len(first) <= _MOST_DENSE:
            incidence = incidence.toarray()
        responses.append(Responses(data.response[wave == t], of_cell, incidence, incidence.T))
    return data, responses


class WaveDensities:
    """At a batch of points. For each few, `begin` comes first and `finish` last.

    Attributes:
        by_response: The discrete outcomes' log densities, by response, point, block and node.
        counts: The expected counts that have been accumulated, in the same shape.
    """

    def __init__(
        self,
        continuous: list[GaussianTerm | None],
        discrete: DiscreteTerm | None,
        responses: list[Responses],
        shape: tuple[int, int, int, int],
        dtype: np.dtype,
    ) -> None:
        """`shape` is S, Q, K, N."""
        self._continuous, self._discrete, self._responses = continuous, discrete, responses
        self._shape, self._dtype = shape, dtype

    def begin(self, points: slice, n_points: int) -> None:
        s, q, k, _ = self._shape
        self._points, self._n_points = points, n_points
        if self._discrete:
            self.by_response = self._discrete.log_densities(points).reshape(-1, n_points, s * k, q)
            self.counts = np.zeros_like(self.by_response)
            self._logs, self._counts = (
                each.reshape(-1, n_points, s, k, q).transpose(1, 2, 4, 3, 0)
                for each in (self.by_response, self.counts)
            )

    def logs(self, wave: int) -> tuple[np.ndarray, np.ndarray | None]:
        """A new array of log densities, and each cell's column unless the columns are the cells."""
        (s, q, k, n), term = self._shape, self._continuous[wave]
        if self._discrete:
            own = self._responses[wave]
            logs = self._logs.take(own.among_all, axis=-1)
            if not term:
                return logs, own.of_cell
            logs = logs.take(own.of_cell, axis=-1)
            logs += term.loglik(self._points).reshape(-1, s, 1, k, n)
            return logs, None
        if term:
            return term.loglik(self._points).reshape(-1, s, q, k, n), None
        return np.zeros((self._n_points, s, q, k, n), self._dtype), None

    def accumulate(self, wave: int, counts: np.ndarray) -> np.ndarray:
        """Take a wave's expected counts, and return them by point, block and cell."""
        n_points, _, n_nodes, _, n_cells = counts.shape
        by_block = (counts.sum(axis=2) if n_nodes > 1 else counts).reshape(n_points, -1, n_cells)
        if term := self._continuous[wave]:
            term.accumulate(self._points, by_block)
        if self._discrete:
            own = self._responses[wave]
            sums = times(counts.reshape(-1, n_cells), own.incidence, own.transposed)
            self._counts[..., own.among_all] += sums.reshape(*counts.shape[:-1], -1)
        return by_block

    def finish(self) -> None:
        if self._discrete:
            self._discrete.accumulate_at_nodes(self._points, self.counts)
