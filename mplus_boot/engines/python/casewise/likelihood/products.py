"""The probability of each response at the quadrature nodes, as a product that needs no logarithms.

With the odds o_c = exp(t_c) of an outcome's logits, and but for the factor that `Gaps` adds,

    ordinal   P(u = c) = o_(c+1) / (1 + o_(c+1)) / (1 + o_c)
    nominal   P(u = c) = o_c / (1 + sum of o)

where the last category has 1 for its first factor, and the first ordinal one has no second. A
missing value has the probability 1. A few outcomes at a time form a *table*, with a row for each
combination of their categories, and a response's probability is the product of its rows.

Axes: contexts, then logits or a table's rows, then P * K * Q as in `kernels.py`.

Reference: Venables & Ripley, R package MASS, help page polr, for the model.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.term import Scratch

_MOST_TABLES = 2
_MOST_ROWS = 32  # of a table of several outcomes, which also has fewer than a context has responses


class Logits(NamedTuple):
    """One outcome's."""

    rows: slice  # among all the logits
    is_nominal: bool


class ResponseProducts:
    """`u` is responses by outcomes, with -1 for what is missing.

    Attributes:
        is_faster: Whether the tables are so few that this beats a sum of logarithms.
    """

    def __init__(self, outcomes: Sequence[Logits], u: np.ndarray, context: np.ndarray) -> None:
        n_contexts = context[-1] + 1
        most = min(_MOST_ROWS, len(u) / n_contexts)
        self._tables: list[list[tuple[Logits, int]]] = []  # each outcome with its number of rows
        self._rows: list[np.ndarray] = []  # in each table, each response's
        height = np.inf
        for logits, category in zip(outcomes, u.T, strict=True):
            count = logits.rows.stop - logits.rows.start + 1 + int(category.min() < 0)
            if height * count > most:
                self._tables.append([])
                self._rows.append(context)
                height = 1
            height *= count
            self._tables[-1].append((logits, count))
            self._rows[-1] = self._rows[-1] * count + category % count
        self.is_faster = len(self._tables) <= _MOST_TABLES

    def __call__(self, shares: np.ndarray, totals: np.ndarray, scratch: Scratch) -> np.ndarray:
        """By responses. `totals` are the denominators above, and `shares` the odds over them."""
        n_contexts, _, width = shares.shape
        product = scratch("logs", len(self._rows[0]), width)
        for number, (outcomes, rows) in enumerate(zip(self._tables, self._rows, strict=True)):
            table = shares[:, :0]
            for step, (logits, count) in enumerate(outcomes):
                own = scratch("own" if step else "table 0", n_contexts, count, width)
                _fill(own, shares[:, logits.rows], totals[:, logits.rows], logits.is_nominal)
                if step:
                    both = scratch(f"table {step % 2}", n_contexts, table.shape[1], count, width)
                    own = np.multiply(table[:, :, None], own[:, None], out=both)
                table = own.reshape(n_contexts, -1, width)
            factor = scratch("factor", *product.shape) if number else product
            # The rows all exist. In its default mode, `take` would write through a buffer.
            table.reshape(-1, width).take(rows, axis=0, out=factor, mode="clip")
            if number:
                product *= factor
        return product


def _fill(table: np.ndarray, shares: np.ndarray, totals: np.ndarray, is_nominal: bool) -> None:
    """One outcome's probabilities by category, and then 1 if there is a row for that."""
    n = shares.shape[1]
    table[:, :n], table[:, n:] = shares, 1
    first = n if is_nominal else 1
    table[:, first : n + 1] /= totals[:, first - 1 :]
