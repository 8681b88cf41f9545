"""Which simulated case gets which of the data's patterns of missing values.

Where dropout follows earlier outcomes, the cases that stay are a selected part, and tell less than
as many random ones would. So the patterns are dealt out anew, for one outcome after another, from
the most complete on. Among the cases that lack the same earlier outcomes, as many lack outcome j as
had such a pattern before: those highest on

    rho z + sqrt(1 - rho^2) e,       z = b'v, standardised,       e ~ N(0, 1).

v holds the covariates and the earlier outcomes that are observed, b the slopes of the data's
missing-value indicator on v, and rho its biserial correlation with z. So values are missing at
random, and the model stays true. Cases keep their own patterns up to the first outcome for which
the earlier outcomes' slopes are significant.

Arrays are cases by variables. A *cell* is a set of cases that may exchange their patterns.

Reference: Little & Rubin (2002), Statistical Analysis with Missing Data, 2nd ed., chapter 1.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, ndtri

from mplus_boot.data.case_selection import selection_of
from mplus_boot.data.cases import Cases
from mplus_boot.data.sample import combined
from mplus_boot.study.model import Model

_ALPHA = 0.05  # over all the outcomes that have missing values
_ROUNDING = 1e-9  # as a share of the largest of its kind


class _Step(NamedTuple):
    """The missing values of one outcome."""

    outcome: int
    earlier: np.ndarray  # outcomes
    cell: np.ndarray  # of each case in the data; -1 unless only some in it lack the outcome
    slopes: np.ndarray  # b
    correlation: float  # rho


class Dropout:
    """How the data's missing values depend on their outcomes.

    Args:
        times: How many cases each of `cases` stands for.
        division: Cases exchange patterns only within these groups, and within their clusters.
        models: Those that will be fitted. Without any, each case keeps its own pattern.
    """

    def __init__(
        self, cases: Cases, times: np.ndarray, division: np.ndarray, models: Sequence[Model]
    ) -> None:
        outcomes = cases.matrix(cases.outcomes)
        self._missing, self._x = np.isnan(outcomes), cases.matrix(cases.covariates)
        self.steps: list[_Step] = []
        rows = np.repeat(np.arange(len(cases)), times)
        counts = self._missing[rows].sum(axis=0)
        if not (models and counts.any()):
            return
        clusters = [] if cases.cluster is None else [cases.cluster]
        unknown = _unknown_predictors(models, cases.records, self._missing)
        cell = combined([division, *clusters, *unknown])
        order, alpha = np.argsort(counts, kind="stable"), _ALPHA / np.count_nonzero(counts)
        for at, outcome in enumerate(order):
            if counts[outcome]:
                self._add_step(outcome, order[:at], cell, outcomes, rows, alpha)
                cell = combined([cell, self._missing[:, outcome]])

    def _add_step(
        self,
        outcome: int,
        earlier: np.ndarray,
        cell: np.ndarray,
        outcomes: np.ndarray,
        rows: np.ndarray,
        alpha: float,
    ) -> None:
        """Unless the data show no dependence that would otherwise be lost."""
        lacks, size = self._missing[rows, outcome], cell.max() + 1
        lacking, total = (np.bincount(cell[rows], each, size) for each in (lacks, None))
        share = (lacking / np.maximum(total, 1))[cell]
        is_mixed = (share > 0) & (share < 1)
        if not len(rows := rows[is_mixed[rows]]):
            return
        v = _standardised(np.c_[self._x[rows], outcomes[np.ix_(rows, earlier)]], cell[rows])
        indicator = self._missing[rows, outcome] - share[rows]
        # While cases have their own patterns, the covariates' relation to these is kept anyway.
        kept = 0 if self.steps else self._x.shape[1]
        slopes, p = _regression(indicator, v, kept, len(np.unique(cell[rows])))
        if p < alpha:
            density = np.mean(np.exp(-(ndtri(share[rows]) ** 2) / 2)) / np.sqrt(2 * np.pi)
            correlation = min(float(np.std(v @ slopes) / density), 1.0)
            own = np.where(is_mixed, cell, -1)
            self.steps.append(_Step(outcome, earlier, own, slopes, correlation))

    def missing(
        self,
        cases: np.ndarray,
        drawn: np.ndarray,
        new_clusters: np.ndarray | None,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Which of the outcomes that were `drawn` for these cases of the data are missing."""
        lender = cases.copy()  # of each one's pattern
        for step in self.steps:
            if not len(rows := np.flatnonzero(step.cell[lender] >= 0)):
                continue
            own = lender[rows]
            cell = combined(
                [step.cell[own], *([] if new_clusters is None else [new_clusters[rows]])]
            )
            seen = np.where(self._missing[own], np.nan, drawn[rows])[:, step.earlier]
            z = _standardised(np.c_[self._x[cases[rows]], seen], cell) @ step.slopes
            e, ties, other_ties = rng.standard_normal((3, len(rows)))
            tendency = step.correlation * z / (z.std() or 1) + np.sqrt(1 - step.correlation**2) * e
            by_lack = np.lexsort((ties, self._missing[own, step.outcome], cell))
            lender[rows[np.lexsort((other_ties, tendency, cell))]] = own[by_lack]
        return np.asarray(self._missing[lender])


def _unknown_predictors(
    models: Sequence[Model], records: np.ndarray, missing: np.ndarray
) -> Iterator[np.ndarray]:
    """For each covariate or time score, the cases that have no real value of it.

    Such a case has none, or a placeholder that is the same wherever some outcome is missing.
    """
    lacking = [each for each in missing.T if each.sum() > 1]
    for model in models:
        selection = selection_of(model.spec, model.data)
        for name in (*model.spec.roles.covariates, *model.spec.variables.unmodelled):
            if name in selection.columns:
                values = selection.columns[name][records]
                placeholders = [values[own][0] for own in lacking if np.ptp(values[own]) == 0]
                if (unknown := np.isnan(values) | np.isin(values, placeholders)).any():
                    yield unknown


def _standardised(values: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """Centred within cells. What is missing, or constant within them, is 0."""
    values, cell = np.nan_to_num(values), np.unique(cell, return_inverse=True)[1]
    sums = np.zeros((cell.max() + 1, values.shape[1]))
    np.add.at(sums, cell, values)
    centred = values - (sums / np.bincount(cell)[:, None])[cell]
    sd = centred.std(axis=0)
    return np.asarray(centred / np.where(sd > _ROUNDING * np.abs(values).max(axis=0), sd, np.inf))


def _regression(y: np.ndarray, x: np.ndarray, kept: int, n_means: int) -> tuple[np.ndarray, float]:
    """The slopes of centred y on centred x, and the F test's p of all but the first `kept`."""
    products, with_y = x.T @ x, x.T @ y
    (slopes, _, rank, _), (fewer, _, least_rank, _) = (
        np.linalg.lstsq(products[:n, :n], with_y[:n], rcond=_ROUNDING) for n in (len(with_y), kept)
    )
    explained, df = slopes @ with_y, (rank - least_rank, len(y) - n_means - rank)
    if min(df) < 1:
        return slopes, 1.0
    gain, left = explained - fewer @ with_y[:kept], max(y @ y - explained, _ROUNDING * (y @ y))
    return slopes, float(fdtrc(*df, max(gain, 0) / df[0] / (left / df[1])))
