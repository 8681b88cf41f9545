"""Where each row of a parameter table sits in its block's matrices.

In a block, with v the outcomes and then the factors, and x the covariates:

    v = intercepts + paths v + slopes x + e,    Cov(e) = covariances.

An ordinal outcome's v is its linear predictor: P(u <= j) = logistic(threshold j - v).
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from mplus_boot.model.table import COMMON, ParameterTable, Row, Scale
from mplus_boot.results import Op
from mplus_boot.syntax.model import split_name


@dataclass(frozen=True, eq=False)
class Matrices:
    """After any batch axes: B blocks, m variables, p covariates, o outcomes, C categories at most,
    V class variables, K classes at most and G known classes. A last category's logit is 0."""

    paths: np.ndarray  # B, m (to), m (from)
    covariances: np.ndarray  # B, m, m
    intercepts: np.ndarray  # B, m
    slopes: np.ndarray  # B, m, p
    thresholds: np.ndarray  # B, o, C - 1; padded with +inf
    nominal_logits: np.ndarray  # B, o, C; padded with -inf
    nominal_paths: np.ndarray  # B, o, C, m
    nominal_slopes: np.ndarray  # B, o, C, p
    class_logits: np.ndarray  # V, K; padded with -inf
    class_slopes: np.ndarray  # V, K, p
    class_shifts: np.ndarray  # V, K, G: `c ON cg`


@dataclass(frozen=True, eq=False)
class Places:
    """`matrix[index] = row_values[rows]`. A covariance's row is here twice, once for each side."""

    rows: np.ndarray
    index: tuple[np.ndarray, ...]


class Layout:
    """Fills a table's matrices from the values of its rows."""

    def __init__(self, table: ParameterTable) -> None:
        self.table = table
        self.variables = (*(outcome.name for outcome in table.outcomes), *table.factors)
        self._variable = {name: i for i, name in enumerate(self.variables)}
        self._covariate = {name: i for i, name in enumerate(table.covariates)}
        self._empty = _empty_matrices(table)
        found: dict[str, list[tuple[int, ...]]] = {each.name: [] for each in fields(Matrices)}
        for position, row in enumerate(table.rows):
            name, index = self._place(row)
            found[name].append((position, *index))
            if row.op is Op.WITH:
                found[name].append((position, index[0], index[2], index[1]))
        self.places: dict[str, Places] = {}
        for name, entries in found.items():
            columns = np.array(entries, dtype=np.intp).reshape(-1, self._empty[name].ndim + 1).T
            self.places[name] = Places(columns[0], tuple(columns[1:]))

    def fill(self, row_values: np.ndarray) -> Matrices:
        """The matrices for `row_values[..., row]`."""
        filled = {}
        for name, places in self.places.items():
            empty = self._empty[name]
            matrix = np.empty(row_values.shape[:-1] + empty.shape, dtype=row_values.dtype)
            matrix[...] = empty
            index: tuple[Any, ...] = (..., *places.index)
            matrix[index] = row_values[..., places.rows]
            filled[name] = matrix
        return Matrices(**filled)

    def log_priors(self, matrices: Matrices, x: np.ndarray) -> np.ndarray:
        """Each block's log probability given `x[case, covariate]`, as [..., case, block].

        Known classes have their probabilities too. Groups, being given, all have 0.
        """
        blocks = self.table.blocks
        total = np.zeros((*matrices.class_logits.shape[:-2], len(x), len(blocks)))
        for v in range(len(self.table.class_variables)):
            logits = x @ matrices.class_slopes[..., v, :, :].mT
            logits += matrices.class_logits[..., v, None, :]
            shifted = logits[..., None] + matrices.class_shifts[..., v, None, :, :]
            shifted -= np.logaddexp.reduce(shifted, axis=-2, keepdims=True)
            classes = [block.classes[v] - 1 for block in blocks]
            total += shifted[..., classes, [block.group or 0 for block in blocks]]
        return total

    def _place(self, row: Row) -> tuple[str, tuple[int, ...]]:
        name, sign, k = split_name(row.lhs)
        if row.block == COMMON:
            at: tuple[int, ...] = (self.table.class_variables.index(name), k - 1)
            if row.op is Op.MEAN:
                return "class_logits", at
            if row.rhs in self._covariate:
                return "class_slopes", (*at, self._covariate[row.rhs])
            return "class_shifts", (*at, split_name(row.rhs)[2] - 1)
        own = self._variable[name]
        at = (row.block, own, k - 1) if sign else (row.block, own)
        match row.op:
            case Op.THRESHOLD:
                return "thresholds", at
            case Op.MEAN:
                return "nominal_logits" if sign else "intercepts", at
            case Op.VARIANCE | Op.WITH:
                return "covariances", (*at, self._variable[row.rhs or name])
            case Op.BY:
                return "paths", (row.block, self._variable[row.rhs], own)
        if row.rhs in self._covariate:
            return "nominal_slopes" if sign else "slopes", (*at, self._covariate[row.rhs])
        return "nominal_paths" if sign else "paths", (*at, self._variable[row.rhs])


def _empty_matrices(table: ParameterTable) -> dict[str, np.ndarray]:
    b, o, p = len(table.blocks), len(table.outcomes), len(table.covariates)
    m, c = o + len(table.factors), max(1, *(outcome.n_categories for outcome in table.outcomes))
    nominal = np.array(
        [each.n_categories * (each.scale is Scale.NOMINAL) for each in table.outcomes]
    )
    classes = np.array(table.blocks[-1].classes, dtype=int)
    v, k, g = len(classes), classes.max(initial=1), (table.blocks[-1].group or 0) + 1
    return {
        "paths": np.zeros((b, m, m)),
        "covariances": np.zeros((b, m, m)),
        "intercepts": np.zeros((b, m)),
        "slopes": np.zeros((b, m, p)),
        "thresholds": np.full((b, o, c - 1), np.inf),
        "nominal_logits": np.tile(np.where(np.arange(c) < nominal[:, None], 0, -np.inf), (b, 1, 1)),
        "nominal_paths": np.zeros((b, o, c, m)),
        "nominal_slopes": np.zeros((b, o, c, p)),
        "class_logits": np.where(np.arange(k) < classes[:, None], 0, -np.inf),
        "class_slopes": np.zeros((v, k, p)),
        "class_shifts": np.zeros((v, k, g)),
    }
