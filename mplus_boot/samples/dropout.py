"""Which simulated case gets which of the data's patterns of missing values.

Where dropout follows earlier outcomes, the cases that stay are a selected part, and tell less than
as many random ones would. So the patterns are assigned anew, for one outcome after another. A
*risk set* holds the cases of a group or cluster that lack the same earlier outcomes. As many of
them lack the next outcome as had such a pattern before: those highest on

    rho z + sqrt(1 - rho^2) e,       e ~ N(0, 1).

z is the score of `dropout_score.py`, from the covariates and the earlier outcomes that are
observed. So values are missing at random, and the model stays true. rho is that at which this rule,
applied to the data, gives their own covariance of z with the missing-value indicator.

The earliest outcomes are those whose missing values are related to no other outcome, and then the
most complete. Cases keep their own patterns up to the first that is related to earlier ones. They
also keep the items that they merely skipped, which would else leave few cases in a risk set.

Arrays are cases by variables.

Reference: Robins & Gill (1997), Non-response models for the analysis of non-monotone ignorable
missing data, Statistics in Medicine 16, 39-56.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from mplus_boot.data.case_selection import selection_of
from mplus_boot.data.cases import Cases
from mplus_boot.data.sample import combined
from mplus_boot.samples.dropout_score import Predictors, Score
from mplus_boot.study.model import Model

_ALPHA = 0.05
_ENOUGH = 20_000  # cases, to estimate a score
_LEAST_ASSIGNED = 5_000  # cases, to find its rho; fewer are copied
_MOST_GROUPS = 8  # that may each have a score of their own
_RHOS = np.linspace(0, 1, 11)


class _Step(NamedTuple):
    """The missing values of one outcome."""

    outcome: int
    earlier: np.ndarray  # outcomes
    risk_set: np.ndarray  # of each case in the data; -1 unless only some in it lack the outcome
    score: Score
    rho: float


class Dropout:
    """How the data's missing values depend on their outcomes.

    Args:
        times: How many cases each of `cases` stands for.
        group: Cases exchange patterns only within these, and within their clusters.
        models: Those that will be fitted. Without any, each case keeps its own pattern.
    """

    def __init__(
        self, cases: Cases, times: np.ndarray, group: np.ndarray, models: Sequence[Model]
    ) -> None:
        outcomes = cases.matrix(cases.outcomes)
        self._missing = np.isnan(outcomes)
        self._is_skipped = np.zeros(len(cases.outcomes), bool)
        self.steps: list[_Step] = []
        if not (models and (counts := times @ self._missing).any()):
            return
        rows = np.repeat(np.arange(len(cases)), times)
        self._x = cases.matrix(cases.covariates)
        self._binary = _binary(self._x, group)
        clusters = [] if cases.cluster is None else [cases.cluster]
        unknown = _unknown_predictors(models, cases.records, self._missing)
        risk_set, every = combined([group, *clusters, *unknown]), np.arange(len(counts))
        data = _Data(outcomes, self._x, self._binary, rows, _ALPHA / np.count_nonzero(counts))
        related = np.array(
            [data.is_related(j, np.delete(every, j), risk_set) for j in every.tolist()]
        )
        self._is_skipped = _skipped(self._missing[rows], related)
        # So that no case is left without an outcome.
        risk_set = combined([risk_set, self._missing[:, self._is_skipped].all(axis=1)])
        order = np.lexsort((counts, related))
        for at, outcome in enumerate(order):
            if related[outcome] or self.steps:
                self.steps += data.step(outcome, order[:at], risk_set, is_first=not self.steps)
            if not self._is_skipped[outcome]:
                risk_set = combined([risk_set, self._missing[:, outcome]])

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
            if not len(rows := np.flatnonzero(step.risk_set[lender] >= 0)):
                continue
            own, lent = cases[rows], self._patterns(cases[rows], lender[rows])
            clusters = [] if new_clusters is None else [new_clusters[rows]]
            risk_set = combined([step.risk_set[lender[rows]], *clusters])
            seen = np.where(lent, np.nan, drawn[rows])[:, step.earlier]
            z = step.score.of(Predictors(risk_set, self._x[own], seen, self._binary[own]))
            lender[rows] = lender[rows][
                _assigned(lent[:, step.outcome], risk_set, z, step.rho, rng)
            ]
        return self._patterns(cases, lender)

    def _patterns(self, cases: np.ndarray, lenders: np.ndarray) -> np.ndarray:
        return np.where(self._is_skipped, self._missing[cases], self._missing[lenders])


class _Data(NamedTuple):
    """What the steps are estimated from."""

    outcomes: np.ndarray
    x: np.ndarray
    binary: np.ndarray
    rows: np.ndarray  # the cases, each as often as it counts
    alpha: float  # for one outcome

    def is_related(self, outcome: int, others: np.ndarray, risk_set: np.ndarray) -> bool:
        if not (found := self._mixed(outcome, others, risk_set)):
            return False
        return Score.fitted(*found[1:], self.alpha).p_outcomes < self.alpha

    def step(
        self, outcome: int, earlier: np.ndarray, risk_set: np.ndarray, is_first: bool
    ) -> Iterator[_Step]:
        """One, or none if there is no relation. Until the first, that to covariates is kept."""
        if not (found := self._mixed(outcome, earlier, risk_set)):
            return
        is_mixed, lacks, given = found
        score = Score.fitted(lacks, given, self.alpha)
        if (score.p_outcomes if is_first else score.p) < _ALPHA:
            rho = _calibrated(lacks, given.risk_set, score.of(given), score.reliability)
            yield _Step(outcome, earlier, np.where(is_mixed, risk_set, -1), score, rho)

    def _mixed(
        self, outcome: int, others: np.ndarray, risk_set: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Predictors] | None:
        """The cases in whose risk set only some lack the outcome; which do, and predictors."""
        lacks, rows = np.isnan(self.outcomes[:, outcome]), self.rows
        lacking, total = (
            np.bincount(risk_set[rows], w, risk_set.max() + 1) for w in (lacks[rows], None)
        )
        is_mixed = ((lacking > 0) & (lacking < total))[risk_set]
        if not len(rows := np.random.default_rng(0).permutation(rows[is_mixed[rows]])[:_ENOUGH]):
            return None
        y = self.outcomes[np.ix_(rows, others)]
        given = Predictors(combined([risk_set[rows]]), self.x[rows], y, self.binary[rows])
        return is_mixed, lacks[rows], given


def _skipped(missing: np.ndarray, related: np.ndarray) -> np.ndarray:
    """The outcomes whose missing values go with no outcome, nor with a `related` one's."""
    centred = missing - missing.mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
    z = np.abs(centred.T @ centred[:, related]) * np.sqrt(len(missing))
    return np.asarray(~related & (z < -ndtri(_ALPHA / 2 / max(z.size, 1))).all(axis=1))


def _assigned(
    lacks: np.ndarray, risk_set: np.ndarray, z: np.ndarray, rho: float, rng: np.random.Generator
) -> np.ndarray:
    """For each case, the one in its risk set whose pattern it takes."""
    e, ties, other_ties = rng.standard_normal((3, len(z)))
    takers = np.lexsort((ties, rho * z + np.sqrt(1 - rho**2) * e, risk_set))
    return np.asarray(np.lexsort((other_ties, lacks, risk_set))[np.argsort(takers)])


def _calibrated(
    lacks: np.ndarray, risk_set: np.ndarray, z: np.ndarray, reliability: float
) -> float:
    """rho. Of the data's covariance it leaves out the part that the slopes owe to chance."""
    wanted, copies = np.mean(lacks * z) * np.sqrt(reliability), max(1, _LEAST_ASSIGNED // len(z))
    risk_set = (risk_set + (risk_set.max() + 1) * np.arange(copies)[:, None]).ravel()
    lacks, z = np.tile(lacks, copies), np.tile(z, copies)
    assigned = (
        lacks[_assigned(lacks, risk_set, z, rho, np.random.default_rng(0))] for rho in _RHOS
    )
    covariances = np.maximum.accumulate([np.mean(each * z) for each in assigned])
    return float(np.interp(wanted, covariances, _RHOS))


def _binary(x: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The covariates that have two values, and the groups, as 0 and 1."""
    is_highest = x == x.max(axis=0)
    is_binary = (is_highest | (x == x.min(axis=0))).all(axis=0)
    groups = np.arange(group.max() + 1 if 0 < group.max() < _MOST_GROUPS else 0)
    return np.c_[is_highest[:, is_binary], group[:, None] == groups]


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
