"""Sums of the discrete outcomes' log densities at the quadrature nodes, for `integration.py`.

A kernel takes the linear predictors t by (contexts, L, P * K, Q) and gives, by (responses,
P * K * Q), the sum over its outcomes j of log p(u_j | t_j). A response is a distinct pattern of the
discrete outcomes within a context. `FamilyKernel` serves any family. `LogitKernel` is a faster way
to the same numbers for the ordinal logit and nominal families, by the identities

    ordinal   log P(u = c) = t_(c+1) - s(t_(c+1)) - s(t_c) + log(1 - exp(t_c - t_(c+1)))
    nominal   log P(u = c) = t_c - log(1 + sum of exp(t)),         with s(t) = log(1 + exp(t)).

It tabulates t and s(t) once for each context, and a matrix of signs then gives all responses.
Where it has many, that matrix is applied as its two factors: contrasts, then dummy variables.
The ordinal formula's last term depends on the gap between two thresholds alone, not on the node, so
`Gaps` adds it after the integration. With a few outcomes, `products.py` gives the exponential of
the sum for less.

Reference: Venables & Ripley, R package MASS, help page polr, for the model.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from scipy import sparse

from mplus_boot.engines.python.casewise.likelihood.cells import distinct_rows, whole_if_possible
from mplus_boot.engines.python.casewise.likelihood.products import Logits, ResponseProducts
from mplus_boot.engines.python.casewise.likelihood.reduced_form import ReducedForm, in_first_variant
from mplus_boot.engines.python.casewise.likelihood.term import Scratch, log_floor, padded
from mplus_boot.model.families.nominal import Nominal
from mplus_boot.model.families.ordinal import OrdinalLogit
from mplus_boot.model.table import DiscreteOutcome

# Given a weight for each entry of a kernel's result, it overwrites the kernel's own part of t with
# the gradient of the weighted sum.
Differentiate = Callable[[np.ndarray], None]

_USUAL_LOG = -7.0  # a log probability that one categorical outcome seldom averages less than
_WORTH_A_STEP = 0.9  # the share of the multiplications below which two products beat one


class Kernel(Protocol):
    size: int  # the entries that it holds for each point, class and node
    lowest: float  # about the least that its result can be at a cell's best node

    def __call__(self, t: np.ndarray, scratch: Scratch) -> tuple[np.ndarray, Differentiate]: ...


class FamilyKernel:
    """One outcome. Its density is evaluated once for each value that occurs in each context."""

    lowest = -np.inf

    def __init__(self, outcome: DiscreteOutcome, u: np.ndarray, context: np.ndarray) -> None:
        self._family, self._linear = outcome.family, outcome.linear
        seen = np.flatnonzero(u >= 0)
        first, pair = distinct_rows(context[seen, None], u[seen, None])
        self._y, self._context = whole_if_possible(u[seen[first]]), context[seen[first]]
        self._by_response = incidence(seen, pair, (len(u), len(first)))
        self._by_pair = self._by_response.T
        shape = context[-1] + 1, len(first)
        self._by_context = incidence(self._context, np.arange(len(first)), shape)
        self.size = 2 * len(u) + len(first) * (16 + 6 * (self._linear.stop - self._linear.start))

    def __call__(self, t: np.ndarray, scratch: Scratch) -> tuple[np.ndarray, Differentiate]:
        own = t[:, self._linear]
        if not len(self._y):  # none of these cells has the outcome
            shape = self._by_response.shape[0], own[0, 0].size
            return np.zeros(shape, t.dtype), lambda weights: own.fill(0)
        logs, derivatives = self._family.log_density(
            self._y, np.ascontiguousarray(own[self._context], float)
        )

        def differentiate(weights: np.ndarray) -> None:
            by_pair = (self._by_pair @ weights).reshape(logs.shape)[:, None] * derivatives
            own[...] = (self._by_context @ by_pair.reshape(len(logs), -1)).reshape(own.shape)

        by_response = self._by_response @ logs.reshape(len(logs), -1)
        return by_response.astype(t.dtype, copy=False), differentiate


class LogitKernel:
    """Ordinal logit and nominal outcomes together.

    Attributes:
        below: The linear predictor of the threshold below each middle category.
        differences: Those categories' gaps, as contrasts of the linear predictors.
        middle: By response, whether it has each of those categories.
    """

    def __init__(
        self,
        outcomes: Sequence[DiscreteOutcome],
        own: np.ndarray,
        u: np.ndarray,
        context: np.ndarray,
        dtype: type,
    ) -> None:
        """It takes the outcomes whose positions are `own`."""
        linear = np.arange(outcomes[-1].linear.stop)
        linear = np.concatenate([linear[:0], *(linear[outcomes[j].linear] for j in own)])
        self._linear = slice(None) if len(own) == len(outcomes) else linear
        self._nominal: list[slice] = []
        below: list[int] = []
        logits = []
        # For each outcome, by category and then for a missing value, the signs of t and of s(t).
        signs, first, middle = [], 0, [np.empty((len(u), 0))]
        for j in own:
            levels = np.arange(outcomes[j].family.n_categories - 1)
            rows = slice(first, first := first + len(levels))
            signs.append(of_outcome := np.zeros((len(levels) + 2, 2, len(linear))))
            of_outcome[:-2, 0, rows] = np.eye(len(levels))
            logits.append(Logits(rows, isinstance(outcomes[j].family, Nominal)))
            if logits[-1].is_nominal:
                of_outcome[:-1, 1, rows.start] = -1
                self._nominal.append(rows)
            else:
                of_outcome[:-2, 1, rows] -= np.eye(len(levels))
                of_outcome[1:-1, 1, rows] -= np.eye(len(levels))
                below += range(rows.start, rows.stop - 1)
                middle.append(u[:, [j]] == levels[1:])
        self.below, units = linear[below], np.eye(outcomes[-1].linear.stop)
        self.differences = units[self.below + 1] - units[self.below]
        self.middle: np.ndarray = np.concatenate(middle, axis=1).astype(dtype)
        dummies, contrasts = _dummy_coded(u[:, own].astype(int), signs, 2 * len(linear))
        self._contrasts: np.ndarray = contrasts.astype(dtype)
        sizes = np.bincount(context)
        in_two_steps = sizes * len(contrasts) + contrasts.size
        self._n_direct = int((in_two_steps >= _WORTH_A_STEP * sizes * contrasts.shape[1]).sum())
        self._stacks: list[tuple[slice, slice, np.ndarray, bool]] = [
            (contexts, responses, (each if is_coded else each @ contrasts).astype(dtype), is_coded)
            for contexts, responses, each in _stacks(sizes, dummies)
            for is_coded in [contexts.start >= self._n_direct]
        ]
        self._n_responses = len(u)
        self.products = ResponseProducts(logits, u[:, own].astype(int), context)
        self.size, self.lowest = 4 * (context[-1] + 1) * len(linear), len(own) * _USUAL_LOG

    @staticmethod
    def serves(outcome: DiscreteOutcome) -> bool:
        return type(outcome.family) in (OrdinalLogit, Nominal)

    def __call__(
        self, t: np.ndarray, scratch: Scratch, exponentiated: bool = False
    ) -> tuple[np.ndarray, Differentiate]:
        own, floor = t[:, self._linear], log_floor(t.dtype)
        logits, n = own.reshape(*own.shape[:2], -1), own.shape[1]
        table = scratch("table", len(t), 2 * n, logits.shape[2])  # t, and then s(t)
        odds = np.exp(logits.clip(floor, -floor, out=table[:, :n]), out=logits)
        totals = np.add(odds, 1, out=scratch("totals", *logits.shape))
        for rows in self._nominal:
            totals[:, rows] = 1 + odds[:, rows].sum(axis=1, keepdims=True)
        probabilities = np.divide(odds, totals, out=odds)
        contrasts, large = self._contrasts, slice(self._n_direct, None)
        coded = scratch("coded", len(t), len(contrasts), table.shape[2])

        def differentiate(weights: np.ndarray) -> None:
            for contexts, responses, signs, is_coded in self._stacks:
                stacked = weights[responses].reshape(*signs.shape[:2], -1)
                np.matmul(signs.mT, stacked, out=(coded if is_coded else table)[contexts])
            np.matmul(contrasts.T, coded[large], out=table[large])
            for rows in self._nominal:
                table[:, n:][:, rows] = table[:, [n + rows.start]]
            np.multiply(probabilities, table[:, n:], out=probabilities)
            np.add(probabilities, table[:, :n], out=probabilities)
            if not np.may_share_memory(t, probabilities):
                t[:, self._linear] = probabilities.reshape(own.shape)

        if exponentiated:
            return self.products(probabilities, totals, scratch), differentiate
        np.log(totals, out=table[:, n:])
        np.matmul(contrasts, table[large], out=coded[large])
        logs = scratch("logs", self._n_responses, table.shape[2])
        for contexts, responses, signs, is_coded in self._stacks:
            source = (coded if is_coded else table)[contexts]
            np.matmul(signs, source, out=logs[responses].reshape(*signs.shape[:2], -1))
        return logs, differentiate


class Gaps:
    """The terms log(1 - exp(-gap)) of a `LogitKernel`, at a batch of points."""

    def __init__(self, kernel: LogitKernel, form: ReducedForm) -> None:
        self._below, self._middle = kernel.below, kernel.middle
        self._differences, self.any = kernel.differences, len(kernel.below) > 0
        linear = in_first_variant(form.linear)
        self._gaps = (linear[:, :, 1:, 0] - linear[:, :, :-1, 0]).take(self._below, axis=-1)
        self._logs = np.log(-np.expm1(-self._gaps)).astype(self._middle.dtype)
        self._counts = np.empty(self._gaps.shape)

    def add_to(self, logs: np.ndarray, points: slice) -> None:
        """`logs` runs over responses, then over these points' classes."""
        if self.any:
            logs += self._middle @ self._logs[points].reshape(-1, len(self._below)).T

    def accumulate(self, points: slice, counts: np.ndarray) -> None:
        if self.any:
            self._counts[points] = (counts.T @ self._middle).reshape(self._gaps[points].shape)

    def pull_back(self, gradient: ReducedForm) -> None:
        if not self.any:
            return
        to_gaps, to_linear = self._counts / np.expm1(self._gaps), in_first_variant(gradient.linear)
        to_linear[..., 0] += to_gaps @ self._differences


def _dummy_coded(
    u: np.ndarray, signs: list[np.ndarray], width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Two matrices whose product has each response's signs, summed over its outcomes.

    The first has a constant and dummy variables, with each outcome's last category as reference.
    """
    dummies, contrasts = [np.ones((len(u), 1))], [np.zeros((1, width))]
    for category, by_category in zip(u.T, signs, strict=True):
        rows, last = by_category.reshape(-1, width), len(by_category) - 2
        others = np.unique(category[category != last])
        dummies.append(category[:, None] == others)
        contrasts.append(rows[others] - rows[last])
        contrasts[0] += rows[last]
    return padded(np.concatenate(dummies, axis=1).T).T, padded(np.concatenate(contrasts))


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)


def _stacks(sizes: np.ndarray, signs: np.ndarray) -> list[tuple[slice, slice, np.ndarray]]:
    """The contexts, responses and signs of each run of contexts with equally many responses.

    Contexts are in rising order of that number, as `DiscreteData` puts them.
    """
    stacks, context, response = [], 0, 0
    for size, count in zip(*np.unique(sizes, return_counts=True), strict=True):
        contexts = slice(context, context := context + count)
        responses = slice(response, response := response + size * count)
        stacks.append((contexts, responses, signs[responses].reshape(count, size, -1)))
    return stacks
