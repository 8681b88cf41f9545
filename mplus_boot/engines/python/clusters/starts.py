"""Starting values and units, from each level's rough moments in the original data.

`moments/starts.py` treats each level as a model of its own. The within level's cases are the
deviations from the cluster means, and the between level's are those means.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from mplus_boot.engines.python.clusters.likelihood import ClusterLikelihood
from mplus_boot.engines.python.clusters.statistics import ClusterStatistics
from mplus_boot.engines.python.moments.ram import RamModel
from mplus_boot.engines.python.moments.starts import MomentStarts, default_start
from mplus_boot.model.levels import TwoLevelTable


class _LevelCases(NamedTuple):
    """What `default_start` reads of a group."""

    rows: np.ndarray
    weights: np.ndarray
    seen: np.ndarray


class _Level(NamedTuple):
    """What `default_start` reads of a likelihood."""

    n_slots: int
    models: Sequence[RamModel]


class ClusterStarts(MomentStarts):
    """Every sample has the default start of the original data.

    `sampling_units` are the between level's units if its outcomes had only the variance that
    their cluster means get from the within level.
    """

    def __init__(
        self,
        table: TwoLevelTable,
        likelihood: ClusterLikelihood,
        groups: Sequence[ClusterStatistics],
    ) -> None:
        super().__init__(likelihood)

        def start(level: int, cases: Sequence[_LevelCases]) -> tuple[np.ndarray, np.ndarray]:
            own = _Level(table.n_slots, likelihood.models[level::2])
            return default_start(cast(Any, own), cast(Any, cases))

        within, between, sampling = zip(*(_levels(table, data) for data in groups), strict=True)
        self.is_within = np.zeros(table.n_slots, bool)
        for model in likelihood.models[::2]:
            self.is_within[np.array([entry.row.free for entry in model.free], int)] = True
        self.values, self.units = np.where(self.is_within, start(0, within), start(1, between))
        self.sampling_units = start(1, sampling)[1]

    def _default(self, data: Any, samples: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        return self.values, self.units


def _levels(table: TwoLevelTable, data: ClusterStatistics) -> tuple[_LevelCases, ...]:
    columns, n = data.columns, data.n_clusters
    p, inner = len(columns.outcomes), columns.n_within
    seen, y = ~np.isnan(data.rows[:, :p]), np.nan_to_num(data.rows[:, :p])
    counts = np.column_stack([np.bincount(data.cluster, each, n) for each in seen.T])
    sums = np.column_stack([np.bincount(data.cluster, each, n) for each in y.T])
    means = sums / np.maximum(counts, 1)
    random = columns.outcome[columns.design == 0]
    freedom = seen.sum(axis=0) - (counts > 0).sum(axis=0)
    centred = (y - means[data.cluster]) * seen * np.sqrt(seen.sum(axis=0) / np.maximum(freedom, 1))
    deviations = np.where(np.isin(range(p), random) & (freedom > 0), centred, y)[:, :inner]
    x = data.rows[:, p + 1 :] - data.rows[:, p + 1 :].mean(axis=0)
    within = np.column_stack([deviations, np.ones(len(y)), x])

    # The standard errors of a cluster's means, and of its slopes.
    errors = np.sqrt((deviations**2).mean(axis=0) * n / len(y))
    of_slopes = {}
    for slope in table.slopes:
        column = columns.within_covariates.index(slope.covariate)
        reached = columns.outcome[columns.design == column + 1]
        typical = errors[reached if len(reached) else slice(None)].mean()
        of_slopes[slope.name] = typical / (x[:, column].std() or 1)
    slopes = np.outer((-1) ** np.arange(n), [*of_slopes.values()])
    between = np.column_stack([means[:, random], slopes, data.between])
    sampling = between.copy()
    for at, outcome in enumerate(random):
        if outcome < inner:
            sampling[:, at] = errors[outcome] * (-1) ** np.arange(n)
            # Cluster means of 0, as after centring, give no scale.
            between[:, at] += 0.1 * sampling[:, at]
    known = np.column_stack([counts[:, random] > 0, np.ones(slopes.shape, bool)])
    return (
        _LevelCases(within, np.ones(len(y)), seen[:, :inner]),
        _LevelCases(between, np.ones(n), known),
        _LevelCases(sampling, np.ones(n), known),
    )
