"""A second-order correction that lets Newton's steps follow the ridge of a Heywood case.

An indicator's variance is its residual variance plus its communality

    h = sum over factors f and g of loading[f] loading[g] covariance[f, g]

The data determine that sum well. So as a residual variance falls below 0, the loglikelihood has a
narrow ridge along which the sum is constant. The ridge is curved, and straight steps must be short
to stay near it. A step s from x therefore also takes

    h(x + s) - h(x) - h'(x) s

off the residual variance. That is of the order of s^2, so convergence stays quadratic. Factors that
other factors or outcomes predict are left out, as their covariances are not parameters.

Axes: runs by slots; inside, a product's three parameters by all products by runs.

Reference, for the general idea: Transtrum & Sethna (2012), Improvements to the Levenberg-Marquardt
algorithm for nonlinear least-squares minimization, arXiv:1201.5885.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from mplus_boot.engines.python.moments.group_likelihood import summing_matrix
from mplus_boot.engines.python.moments.ram import RamEntry, RamModel
from mplus_boot.model.table import Row
from mplus_boot.results import Op


class RidgeCorrection:
    def __init__(self, models: Sequence[RamModel], n_slots: int) -> None:
        products = [each for model in models for each in _products(model)]
        rows = [each[k] for k in (1, 2, 3) for each in products]
        self._slots = np.array([row.free or 0 for row in rows], int).reshape(3, -1)
        self._is_free = np.array([row.free is not None for row in rows], bool).reshape(3, -1, 1)
        self._fixed = np.array([row.value or 0 for row in rows], float).reshape(3, -1, 1)
        # Indicators that share a residual variance correct it by their mean.
        uses = Counter(entry.row.free for model in models for entry in model.free)
        variances = np.array([each[0].free for each in products], int)
        shares = np.array([1 / uses[slot] for slot in variances.tolist()])
        self._sums = summing_matrix(shares, variances, n_slots)

    def __call__(self, slots: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """What to take off each step."""
        a, b, c = np.where(self._is_free, slots.T[self._slots], self._fixed)
        da, db, dc = steps.T[self._slots] * self._is_free
        return np.asarray(self._sums @ (da * db * (c + dc) + (a * db + b * da) * dc)).T


def _products(model: RamModel) -> Iterator[tuple[Row, Row, Row, Row]]:
    """A free residual variance, two of its indicator's loadings, and their factors' covariance."""
    paths = [entry for entry in model.entries if entry.is_path and entry.source < model.constant]
    predicted = {entry.target for entry in paths}
    loadings: defaultdict[int, list[RamEntry]] = defaultdict(list)
    for entry in paths:
        if entry.row.op is Op.BY and entry.source not in predicted:
            loadings[entry.target].append(entry)
    covariances = {frozenset((e.target, e.source)): e.row for e in model.entries if not e.is_path}
    for indicator, own in loadings.items():
        variance = covariances.get(frozenset([indicator]))
        for a, b in product(own, own):
            covariance = covariances.get(frozenset((a.source, b.source)))
            if variance and variance.free is not None and covariance:
                yield variance, a.row, b.row, covariance
