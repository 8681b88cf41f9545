"""The search for a model that is nothing but one set of exploratory factors in one group.

With too many or too few factors its likelihood has several maxima, and they differ between samples.
`extraction.py` finds them cheaply, and the full search only confirms them. So it starts next to a
maximum, however poorly the anchors suit a sample.

Axes: runs, then indicators or slots.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from mplus_boot.engines.python.exploratory.extraction import (
    HEYWOOD,
    extract,
    stands_out,
    usual_start,
)
from mplus_boot.engines.python.moments.objective import MomentObjective
from mplus_boot.engines.python.moments.saturated import fit_saturated
from mplus_boot.engines.python.moments.statistics import GroupBatch
from mplus_boot.engines.python.optimize.newton import StoppingRule
from mplus_boot.engines.python.problem import Job
from mplus_boot.engines.python.search import SHORT, USUAL, NewtonSearch
from mplus_boot.model.rotation.echelon import in_echelon_form
from mplus_boot.model.rotation.sets import ExploratoryTable
from mplus_boot.model.table import ParameterTable
from mplus_boot.results import Op

# Random starts.
ORIGINAL_STARTS = 60
RESAMPLE_STARTS = 4

_SAME_DISCREPANCY = 1e-7
_LEAST_SHARE = 0.15  # of the usual uniqueness, in a random start


def search_of(
    objective: MomentObjective, data: Sequence[GroupBatch], jobs: Sequence[Job], effort: int
) -> NewtonSearch:
    kind = FactorSearch if is_plain(objective.mapping.written) else NewtonSearch
    return kind(objective, data, jobs, effort)


def is_plain(table: ParameterTable) -> bool:
    """Whether the model is one set of factors on continuous outcomes, and nothing else."""
    if not isinstance(table, ExploratoryTable) or len(table.blocks) > 1 or table.covariates:
        return False
    own, p, given = table.sets[0], len(table.outcomes), table.constraints
    means = [row.free for row in table.rows if row.op is Op.MEAN and row.lhs in own.indicators]
    free = {*means, *(table.rows[at].free for at in own.residuals)} - {None}
    return (
        own.loadings.shape == (len(table.factors), p)
        and own.size < p
        and not table.discrete
        and len(free) == p * (1 + table.mean_structure)
        and table.n_parameters == len(free) + own.size * p - own.size * (own.size - 1) // 2
        and not any(
            row.free is None and row.value and row.op is not Op.VARIANCE for row in table.rows
        )
        and not (given.defined_slots or given.equalities or given.inequalities)
    )


class FactorSearch(NewtonSearch):
    def __init__(
        self,
        objective: MomentObjective,
        data: Sequence[GroupBatch],
        jobs: Sequence[Job],
        effort: int,
    ) -> None:
        super().__init__(objective, data, jobs, effort)
        table, written = objective.mapping.table, objective.mapping.written
        assert isinstance(written, ExploratoryTable)
        [own], names = written.sets, [outcome.name for outcome in table.outcomes]
        slots = np.array([-1 if row.free is None else row.free for row in table.rows])
        order = [own.indicators.index(name) for name in names]
        self._loadings, self._residuals = slots[own.loadings[:, order]], slots[own.residuals[order]]
        self._anchors = (self._loadings >= 0).sum(axis=0).argsort(kind="stable")[: own.size]
        means = {row.lhs: row.free for row in table.rows if row.op is Op.MEAN}
        self._means = np.array([means[name] for name in names if table.mean_structure], int)

        [group] = data
        saturated = fit_saturated(group)
        self._usable = np.isfinite(saturated.loglik)
        self._centres = group.centres[:, : len(names)] + saturated.coefficients[:, :, 0]
        self._variances = saturated.covariance.diagonal(axis1=1, axis2=2)
        root = np.sqrt(self._variances)
        self._correlations = saturated.covariance / root[:, None] / root[:, :, None]

    def from_scratch(self) -> None:
        self._search(range(len(self._ends)), np.empty((0, 0)), ORIGINAL_STARTS, keep_all=True)

    def from_original(self, state: Mapping[str, np.ndarray]) -> None:
        every = range(len(self._ends))
        maxima = state.get("maxima", np.empty(0))[:1].reshape(-1, self._objective.mapping.n_theta)
        usable, m = np.flatnonzero(self._usable).tolist(), len(self._loadings)
        clear = {k for k in usable if self._effort == 1 and stands_out(self._correlations[k], m)}
        self._search(sorted(clear), maxima, 0)
        unsettled = (k for k in every if not (k in clear and self.best(k).proper))
        self._search(unsettled, maxima, RESAMPLE_STARTS)

    def _search(
        self, samples: Iterable[int], maxima: np.ndarray, count: int, keep_all: bool = False
    ) -> None:
        """From the uniquenesses of these maxima, the usual start, and `count` at random."""
        samples, m = list(samples), len(self._loadings)
        # Without an unrestricted fit there are no correlations to start from.
        self._add_starts((k for k in samples if not self._usable[k]), count, USUAL)
        starts = {k: self._starts(k, maxima, count) for k in samples if self._usable[k]}
        if not starts:
            return
        owners = np.repeat(list(starts), [len(each) for each in starts.values()])
        found = extract(self._correlations, owners, np.concatenate([*starts.values()]), m)
        theta = self._theta(found.loadings, found.uniquenesses, owners)
        is_heywood = found.uniquenesses.min(axis=1) <= HEYWOOD
        runs = np.lexsort((found.discrepancy, owners))
        inside = runs[~is_heywood[runs]]
        is_new = np.diff(owners[inside], prepend=-1) > 0
        is_new |= np.diff(found.discrepancy[inside], prepend=0) > _SAME_DISCREPANCY
        self._maximise(theta[inside[is_new]], owners[inside[is_new]], USUAL)
        # The best Heywood case is followed to its negative variance only if it would be reported.
        outside = runs[is_heywood[runs]]
        outside = outside[np.diff(owners[outside], prepend=-1) > 0]
        wanted = [keep_all or not any(end.proper for end in self._ends[k]) for k in owners[outside]]
        outside = outside[np.array(wanted, bool)]
        self._maximise(theta[outside], owners[outside], USUAL if keep_all else SHORT)

    def _maximise(self, theta: np.ndarray, samples: np.ndarray, rule: StoppingRule) -> None:
        if len(samples):
            super()._maximise(theta, samples, rule)

    def _starts(self, sample: int, maxima: np.ndarray, count: int) -> np.ndarray:
        usual = usual_start(self._correlations[sample], len(self._loadings))
        warm = [
            np.clip(each[self._residuals] / self._variances[sample], 0.05, 1) for each in maxima
        ]
        shares = self._rng(sample).uniform(_LEAST_SHARE, 1, (count * self._effort, len(usual)))
        return np.array([*warm, *([usual] if count or not warm else []), *(usual * shares)])

    def _theta(self, loadings: np.ndarray, unique: np.ndarray, owners: np.ndarray) -> np.ndarray:
        theta = np.zeros((len(owners), self._objective.mapping.n_theta))
        variances, free = self._variances[owners], self._loadings >= 0
        turned = in_echelon_form(loadings, self._anchors) * np.sqrt(variances)[:, None]
        theta[:, self._loadings[free]] = turned[:, free]
        theta[:, self._residuals] = unique * variances
        theta[:, self._means] = self._centres[owners, : len(self._means)]
        return theta
