"""The first-derivative product matrix B, the middle of the sandwich in `model/estimators.py`.

Let s be a case's score times its sampling weight. For independent cases B sums s s', so it has the
square of a sampling weight, and a frequency only once. Otherwise s is summed within each sampling
unit, and a stratum of m units adds m / (m - 1) times the sum of (s - mean s)(s - mean s)'. Units
outside a SUBPOPULATION are among the m, with s = 0. Scores are cases by parameters.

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

    def add(
        self, positions: np.ndarray, scores: np.ndarray, columns: np.ndarray | None = None
    ) -> None:
        """`columns`, rising, are the parameters of these scores. For any others they are 0."""
        cases = self._cases
        some = None if columns is None or len(columns) == self._sums.shape[1] else columns
        if self._units is None:
            roots = cases.sampling_weight[positions] * np.sqrt(cases.frequency[positions])
            rooted = scores * roots[:, None]
            cells = ... if some is None else (some[:, None] * len(self._sums) + some).ravel()
            self._sums.reshape(-1)[cells] += (rooted.T @ rooted).ravel()
        else:
            units = self._units.of_case[positions]
            weights = cases.weights[positions] / self._units.copies[units]
            at = units if some is None else (units[:, None], some)
            np.add.at(self._sums, at, scores * weights[:, None])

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


def are_independent(cases: Cases) -> bool:
    return cases.cluster is None and cases.stratum is None


class _Units(NamedTuple):
    of_case: np.ndarray
    stratum: np.ndarray
    copies: np.ndarray  # how many units each stands for


def _sampling_units(cases: Cases) -> _Units | None:
    """The units that hold cases, then one to stand for each stratum's units outside."""
    if (inside := _units_inside(cases)) is None:
        return None
    strata = np.flatnonzero(cases.units_outside)
    copies = np.r_[inside.copies, cases.units_outside[strata]]
    return _Units(inside.of_case, np.r_[inside.stratum, strata], copies)


def _units_inside(cases: Cases) -> _Units | None:
    if cases.cluster is None:
        if cases.stratum is None:
            return None
        return _Units(np.arange(len(cases)), cases.stratum, cases.frequency)
    stratum = np.zeros_like(cases.cluster) if cases.stratum is None else cases.stratum
    nested = stratum * (cases.cluster.max() + 1) + cases.cluster
    _, first, of_case = np.unique(nested, return_index=True, return_inverse=True)
    return _Units(of_case, stratum[first], np.ones(len(first)))
