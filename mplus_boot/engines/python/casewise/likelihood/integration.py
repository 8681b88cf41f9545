"""The probability of a cell's categories, integrated over the random effects.

The log of a category's probability is a sum of logits t and of terms -log(1 + exp(t)). These are
tabulated at the nodes once for each context: the cells that share their predictors. One matrix
product then gives every response pattern of a context at every node.
"""

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.cells import Cells, by_pattern, distinct_rows
from mplus_boot.engines.python.casewise.likelihood.graph import DiscreteOutcome
from mplus_boot.engines.python.casewise.likelihood.predictors import Conditioning, Predictors
from mplus_boot.engines.python.casewise.likelihood.quadrature import QuadratureRule
from mplus_boot.engines.python.casewise.likelihood.reduced_form import ReducedForm, Structure
from mplus_boot.engines.python.casewise.likelihood.term import LikelihoodTerm, Scratch, log_floor

_ITEM_LOG = -7.0  # the log probability that an item may average before sums need rescaling


class Categorical:
    """Some cells' responses. A response is a distinct pattern of categories within a context."""

    def __init__(self, structure: Structure, cells: Cells, dtype: type) -> None:
        graph = self.graph = structure.graph
        context = cells.context - cells.context[0]
        first, response = distinct_rows(context[:, None], cells.u)
        sizes = np.bincount(context[first])
        # Contexts with equally many responses lie together, to share one stacked product.
        order = np.argsort(sizes[context[first]], kind="stable")
        first, self.response = first[order], np.argsort(order)[response]
        self.by_response = np.argsort(self.response, kind="stable")
        self.starts = np.searchsorted(self.response[self.by_response], np.arange(len(first)))
        leading = first[np.diff(context[first], prepend=-1) != 0]
        self.n_contexts, self.n_responses = len(leading), len(first)

        self.below, signs, middle = _indicators(graph.items, cells.u[first])
        self.middle: np.ndarray = middle.astype(dtype)
        self.stacks = _stacks(np.sort(sizes), signs.astype(dtype))
        self.nominal = [item.logits for item in graph.items if item.nominal]

        y = cells.y[leading[:, None], graph.linked]
        examples, pattern = distinct_rows(np.isnan(y))
        self.conditioning = Conditioning(structure, ~np.isnan(y[examples]))
        given = np.c_[cells.design[leading[:, None], graph.discrete_columns], np.nan_to_num(y)]
        shape = len(leading), len(examples)
        self.design = by_pattern(given.astype(dtype), np.arange(len(leading)), pattern, shape)
        self.transposed = self.design.T


class CategoricalTerm(LikelihoodTerm):
    def __init__(
        self, part: Categorical, form: ReducedForm, rule: QuadratureRule, scratch: Scratch
    ) -> None:
        self.part, self.scratch, self.dtype = part, scratch, part.middle.dtype
        self.floor = log_floor(self.dtype)
        self.nodes, self.weights = rule.nodes.astype(self.dtype), rule.weights.astype(self.dtype)
        self.predictors = Predictors(part.conditioning, form, rule)
        self.penalty = self.predictors.penalty
        slopes = self.predictors.slopes.transpose(4, 0, 3, 1, 2)
        # Predictors, patterns, logits, points, classes, and the nodes' constant and axes.
        self.coefficients = np.zeros((*slopes.shape, self.nodes.shape[1]), self.dtype)
        self.coefficients[..., 0] = slopes
        self.coefficients[0, ..., 1:] = self.predictors.spread.transpose(0, 3, 1, 2, 4)
        self.to_coefficients = np.empty_like(self.coefficients)
        # A middle category's probability also has the factor 1 - exp(-gap).
        self.gaps = form.logits[:, :, part.below + 1, 0] - form.logits[:, :, part.below, 0]
        self.log_gaps = np.log(-np.expm1(-self.gaps)).astype(self.dtype)
        self.middle_counts = np.empty(self.gaps.shape)

    def loglik(self, points: slice) -> np.ndarray:
        part, log_gaps = self.part, self.log_gaps[points]
        n_points, n_classes, n_gaps = log_gaps.shape
        table = self._tabulate(self.coefficients[:, :, :, points])
        logs = self.scratch("at nodes", part.n_responses, table.shape[2])
        for contexts, responses, signs in part.stacks:
            np.matmul(signs, table[contexts], out=logs[responses].reshape(*signs.shape[:2], -1))
        if len(self.weights) > 1:
            logs = self._integrate(logs)
        if n_gaps:
            logs += part.middle @ log_gaps.reshape(-1, n_gaps).T
        return logs.T.take(part.response, axis=1).reshape(n_points, n_classes, -1)

    def _tabulate(self, coefficients: np.ndarray) -> np.ndarray:
        """By context: the logits and then their log(1 + exp(t)), by point, class and node."""
        part, (n_nodes, width) = self.part, self.nodes.shape
        n_logits, n_points, n_classes = coefficients.shape[2:5]
        shape = part.n_contexts, n_logits, n_points * n_classes * n_nodes
        lines = part.design @ coefficients.reshape(part.design.shape[1], -1)
        logits = self.scratch("odds", *shape)
        np.matmul(lines.reshape(-1, width), self.nodes.T, out=logits.reshape(-1, n_nodes))
        table = self.scratch("table", shape[0], 2 * n_logits, shape[2])
        clipped = logits.clip(self.floor, -self.floor, out=table[:, :n_logits])
        odds = np.exp(clipped, out=logits)
        totals = np.add(odds, 1, out=self.scratch("totals", *shape))
        for rows in part.nominal:
            totals[:, rows] = 1 + odds[:, rows].sum(axis=1, keepdims=True)
        np.log(totals, out=table[:, n_logits:])
        self.table, self.shares = table, np.divide(odds, totals, out=odds)
        return table

    def _integrate(self, logs: np.ndarray) -> np.ndarray:
        at_nodes, maximum = logs.reshape(-1, len(self.weights)), 0.0
        if len(self.part.graph.items) * _ITEM_LOG < self.floor:
            maximum = at_nodes.max(axis=1)
            at_nodes -= maximum[:, None]
        self.at_nodes = np.exp(at_nodes.clip(self.floor, np.inf, out=at_nodes), out=at_nodes)
        self.integrals = at_nodes @ self.weights
        return (np.log(self.integrals) + maximum).reshape(len(logs), -1)

    def accumulate(self, points: slice, posterior: np.ndarray) -> None:
        part, table, n_logits = self.part, self.table, self.shares.shape[1]
        counts = posterior.reshape(-1, posterior.shape[2]).T[part.by_response]
        if len(counts) > part.n_responses:
            counts = np.add.reduceat(counts, part.starts)
        self.middle_counts[points] = (counts.T @ part.middle).reshape(self.gaps[points].shape)
        if len(self.weights) > 1:
            self.at_nodes *= (counts.ravel() / self.integrals)[:, None]
            counts = self.at_nodes.reshape(len(counts), -1)
        for contexts, responses, signs in part.stacks:
            stacked = counts[responses].reshape(*signs.shape[:2], -1)
            np.matmul(signs.mT, stacked, out=table[contexts])
        for rows in part.nominal:
            table[:, n_logits:][:, rows] = table[:, [n_logits + rows.start]]
        to_logits = self.shares
        to_logits *= table[:, n_logits:]
        to_logits += table[:, :n_logits]
        to_lines = to_logits.reshape(-1, len(self.weights)) @ (self.nodes * self.weights[:, None])
        target = self.to_coefficients[:, :, :, points]
        target[...] = (part.transposed @ to_lines.reshape(len(table), -1)).reshape(target.shape)

    def pull_back(self, gradient: ReducedForm) -> None:
        to_slopes = self.to_coefficients[..., 0].transpose(1, 3, 4, 2, 0).astype(float)
        to_spread = self.to_coefficients[0, ..., 1:].transpose(0, 2, 3, 1, 4).astype(float)
        self.predictors.pull_back(to_slopes, to_spread, gradient)
        to_gaps = self.middle_counts / np.expm1(self.gaps)
        gradient.logits[:, :, self.part.below + 1, 0] += to_gaps
        gradient.logits[:, :, self.part.below, 0] -= to_gaps


def _indicators(
    items: tuple[DiscreteOutcome, ...], u: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The thresholds below middle categories; each response's signs on the table, and its gaps."""
    n_logits = items[-1].logits.stop
    signs = np.zeros((len(u), 2, n_logits), np.int8)
    below: list[int] = []
    for item, category in zip(items, u.T, strict=True):
        rows, levels = item.logits, np.arange(item.n_categories - 1)
        signs[:, 0, rows] = category[:, None] == levels
        if item.nominal:
            signs[category >= 0, 1, rows.start] = -1
        else:
            signs[:, 1, rows] = -signs[:, 0, rows] - (category[:, None] == levels + 1)
            below += range(rows.start, rows.stop - 1)
    lower = np.array(below, int)
    return lower, signs.reshape(len(u), -1), signs[:, 0, lower + 1]


def _stacks(sizes: np.ndarray, signs: np.ndarray) -> list[tuple[slice, slice, np.ndarray]]:
    """The contexts, responses and signs of each run of contexts with equally many responses."""
    stacks, context, response = [], 0, 0
    for size, count in zip(*np.unique(sizes, return_counts=True), strict=True):
        contexts, responses = (
            slice(context, context + count),
            slice(response, response + size * count),
        )
        stacks.append((contexts, responses, signs[responses].reshape(count, size, -1)))
        context, response = contexts.stop, responses.stop
    return stacks
