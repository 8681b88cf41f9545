"""The forward-backward algorithm of `markov.py` on response patterns, in place of cells.

With categorical outcomes, and transitions that all cells share, alpha_t depends only on a cell's
history: its known class and its responses up to wave t. Histories are far fewer than cells. So

    alpha_t(h, r) = (alpha_(t-1)(h) A_t) * e_t(r)        for each history (h, r) that occurs,
    L(h, r) = sum over q and b of  alpha_(T-1)(h) * (A_T e_T(r))        at the last wave.

L is the table of probabilities of all histories by last responses, and is one matrix product. With
W = n / L where the table has a cell of weight n, and else 0, the gradients by its two factors are
products with W. Nothing is rescaled, since double precision holds the probability of a pattern.

Axes: H histories or R responses, P points, Q nodes, and B blocks, which are S strata by K classes.

Reference: R package depmixS4, help page forwardbackward, for the recursions.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.cells import distinct_rows
from mplus_boot.engines.python.casewise.likelihood.kernels import incidence
from mplus_boot.engines.python.casewise.likelihood.term import log_floor
from mplus_boot.engines.python.casewise.likelihood.waves import Responses

LOG_FLOOR = log_floor(np.dtype(float))  # of a pattern's probability
# The table's entries for each cell, past which it is faster to take the cells one by one.
_MOST_ENTRIES, _MOST_WITH_NODES = 12, 50


class _Rows:
    """Picks rows of an array, some of them more than once."""

    def __init__(self, rows: np.ndarray, n_rows: int) -> None:
        self.rows = rows
        self._sums = incidence(rows, np.arange(len(rows)), (n_rows, len(rows))).astype(float)

    def of(self, array: np.ndarray) -> np.ndarray:
        return array.take(self.rows, axis=0)

    def pull_back(self, gradient: np.ndarray) -> np.ndarray:
        sums = self._sums @ gradient.reshape(len(gradient), -1)
        return np.asarray(sums).reshape(-1, *gradient.shape[1:])


class Histories:
    """Those of some cells.

    Attributes:
        possible: By known class and stratum, whether the one belongs to the other.
        earlier: For each wave but the last, each history's part before that wave.
        latest: The same for its response at that wave, among the responses of all waves.
        last: The last wave's responses, among those of all waves.
        places: Each cell's, in the flattened table.
        n_rows: The histories of all waves, and the last responses.
    """

    def __init__(self, responses: Sequence[Responses], possible: np.ndarray, n_all: int) -> None:
        """`possible` is by stratum and cell, and `n_all` counts the responses of all waves."""
        first, history = distinct_rows(possible.T)
        self.possible: np.ndarray = possible.T[first]
        self.earlier: list[_Rows] = []
        self.latest: list[_Rows] = []
        for wave in responses[:-1]:
            before, n_before = history, len(first)
            first, history = distinct_rows(before[:, None], wave.of_cell[:, None])
            self.earlier.append(_Rows(before[first], n_before))
            self.latest.append(_Rows(wave.among_all[wave.of_cell[first]], n_all))
        self.last = _Rows(responses[-1].among_all, n_all)
        self.table_shape = len(first), len(self.last.rows)
        self.table_size = len(first) * len(self.last.rows)
        self.places = np.ravel_multi_index((history, responses[-1].of_cell), self.table_shape)
        self.n_rows = sum(len(each.rows) for each in (*self.latest, self.last))

    def are_few(self, with_nodes: bool) -> bool:
        most = _MOST_WITH_NODES if with_nodes else _MOST_ENTRIES
        return self.table_size <= most * len(self.places)


class Gradient(NamedTuple):
    """Of the loglikelihood."""

    to_log_strata: np.ndarray  # P, S: the expected counts
    to_steps: list[np.ndarray]  # for each wave: P, S, K (from), K (to)
    to_log_densities: np.ndarray  # R, P, B, Q: the expected counts


class PatternTable:
    """The forward pass at some points. `likelihoods` is by point and cell."""

    def __init__(
        self,
        histories: Histories,
        priors: np.ndarray,
        steps: Sequence[np.ndarray],
        log_densities: np.ndarray,
    ) -> None:
        """`priors` is P(s) * weight_q by P, Q and S. The others have the axes of `Gradient`."""
        self._histories = histories
        self._matrices = [_block_diagonal(step) for step in steps]
        logs = log_densities.swapaxes(2, 3).astype(float, order="C")
        self._densities = np.exp(logs.clip(LOG_FLOOR / len(steps), None, out=logs), out=logs)
        self._alphas = [histories.possible[:, None, None] * priors.astype(float)]
        self._factors: list[tuple[np.ndarray, np.ndarray]] = []  # of each later alpha
        for t, matrix in enumerate(self._matrices[:-1]):
            predicted = histories.earlier[t].of(_times(self._alphas[t], matrix))
            self._factors.append((predicted, own := histories.latest[t].of(self._densities)))
            self._alphas.append(predicted * own)
        self._last = histories.last.of(self._densities)
        self._beta = _times(self._last, self._matrices[-1].mT)
        table = _by_point(self._alphas[-1]) @ _by_point(self._beta).mT
        self.likelihoods: np.ndarray = table.reshape(len(table), -1).take(histories.places, axis=1)

    def gradient(self, weights: np.ndarray) -> Gradient:
        """The backward pass, given the cells' weights. It overwrites the forward pass's arrays."""
        histories, alphas, matrices = self._histories, self._alphas, self._matrices
        by_cell = weights / self.likelihoods
        ratios = np.array([np.bincount(histories.places, w, histories.table_size) for w in by_cell])
        ratios = ratios.reshape(-1, *histories.table_shape)
        to_alpha, to_beta = np.empty_like(alphas[-1]), np.empty_like(self._beta)
        np.matmul(ratios, _by_point(self._beta), out=_by_point(to_alpha))
        np.matmul(ratios.mT, _by_point(alphas[-1]), out=_by_point(to_beta))
        to_matrices = [_outer(to_beta, self._last)]
        to_densities = histories.last.pull_back(_times(to_beta, matrices[-1]))
        for t, (predicted, own) in reversed([*enumerate(self._factors)]):
            to_own = np.multiply(predicted, to_alpha, out=predicted)
            to_densities += histories.latest[t].pull_back(to_own)
            to_predicted = histories.earlier[t].pull_back(np.multiply(own, to_alpha, out=own))
            to_matrices.insert(0, _outer(alphas[t], to_predicted))
            to_alpha = _times(to_predicted, matrices[t].mT)
        to_densities *= self._densities
        to_steps = [_diagonal_blocks(each, to_alpha.shape[-1]) for each in to_matrices]
        in_strata = (to_alpha * alphas[0]).sum(axis=(0, 2))
        return Gradient(in_strata, to_steps, to_densities.swapaxes(2, 3))


def _block_diagonal(step: np.ndarray) -> np.ndarray:
    """The transitions between blocks, from those within each stratum."""
    n_points, n_strata, n_before, _ = step.shape
    blocks = step[:, :, :, None] * np.eye(n_strata)[:, None, :, None]
    return blocks.reshape(n_points, n_strata * n_before, -1)


def _diagonal_blocks(matrix: np.ndarray, n_strata: int) -> np.ndarray:
    blocks = matrix.reshape(len(matrix), n_strata, -1, n_strata, matrix.shape[2] // n_strata)
    return np.einsum("psjsk->psjk", blocks)


def _by_point(vectors: np.ndarray) -> np.ndarray:
    """A view by P, H and Q * B."""
    return vectors.reshape(*vectors.shape[:2], -1).swapaxes(0, 1)


def _times(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Each row vector over the blocks times its point's matrix."""
    product = np.empty((*vectors.shape[:3], matrix.shape[2]))
    np.matmul(vectors.transpose(1, 2, 0, 3), matrix[:, None], out=product.transpose(1, 2, 0, 3))
    return product


def _outer(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each point, the sum of the outer products of the vectors over the blocks."""
    return (left.transpose(1, 2, 3, 0) @ right.transpose(1, 2, 0, 3)).sum(axis=1)
