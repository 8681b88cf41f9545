"""The first-derivative product matrix B, the middle of the sandwich in `model/estimators.py`.

For independent cases B sums s s' over their scores s. Otherwise s is summed within each sampling
unit, and a stratum of m units adds m / (m - 1) times the sum of (s - mean s)(s - mean s)'.
Scores are cases by parameters.

Reference: Asparouhov & Muthen, Multivariate statistical modeling with survey data.
"""

from typing import NamedTuple

import numpy as np

from mplus_boot.data.cases import Cases


class ScoreProduct:
    """Builds B from some cases' unweighted scores at a time. Cases never added count as 0."""

    def __init__(self, cases: Cases, size: int) -> None:
        self._cases = cases
        self._units = _sampling_units(cases)
        self._sums = np.zeros((size if self._units is None else len(self._units.copies), size))

    def add(self, positions: np.ndarray, scores: np.ndarray) -> None:
        weights = self._cases.weights[positions, None]
        if self._units is None:
            rooted = scores * np.sqrt(weights)
            self._sums += rooted.T @ rooted
        else:
            units = self._units.of_case[positions]
            np.add.at(self._sums, units, scores * (weights / self._units.copies[units, None]))

    def matrix(self) -> np.ndarray:
        if self._units is None:
            return self._sums
        _, stratum, copies = self._units
        counts = np.bincount(stratum, copies)
        totals = np.zeros((len(counts), self._sums.shape[1]))
        np.add.at(totals, stratum, self._sums * copies[:, None])
        # A lone unit has no spread within its stratum. It is measured from the overall mean, 0.
        several = counts > 1
        centred = self._sums - (totals * (several / np.maximum(counts, 1))[:, None])[stratum]
        correction = np.where(several, counts / np.maximum(counts - 1, 1), 1)
        centred *= np.sqrt(copies * correction[stratum])[:, None]
        return centred.T @ centred


class _Units(NamedTuple):
    of_case: np.ndarray
    stratum: np.ndarray
    copies: np.ndarray  # how many units each stands for


def _sampling_units(cases: Cases) -> _Units | None:
    if cases.cluster is None:
        if cases.stratum is None:
            return None
        return _Units(np.arange(len(cases.weights)), cases.stratum, cases.weights)
    stratum = np.zeros_like(cases.cluster) if cases.stratum is None else cases.stratum
    nested = stratum * (cases.cluster.max() + 1) + cases.cluster
    _, first, of_case = np.unique(nested, return_index=True, return_inverse=True)
    return _Units(of_case, stratum[first], np.ones(len(first)))
