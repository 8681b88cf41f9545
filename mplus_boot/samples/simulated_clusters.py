"""The clusters of simulated samples, and what simulation cannot do with clustered data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mplus_boot.data.cases import Cases
from mplus_boot.data.design_variables import describe_records
from mplus_boot.data.sample import combined
from mplus_boot.errors import InputError, Where
from mplus_boot.samples.design import Design
from mplus_boot.samples.repeated_cases import TOO_LARGE, Distortion, worst_distortion
from mplus_boot.study.model import Model
from mplus_boot.syntax.keywords import ANALYSIS, VARIABLE


class ClusteredSize(NamedTuple):
    """The size of a clustered sample."""

    clusters: int
    cluster_size: int | None  # None: each has the size of the cluster that it is made from


class ClusterPool:
    """The data's clusters, which lend new ones their covariates and missing values.

    Groups and strata keep their shares of the clusters. A new cluster is made from one that is
    drawn with replacement. It takes that cluster's cases in random order, and repeats none before
    it has them all, since needless repeats would make the covariates more alike within clusters.
    """

    def __init__(
        self, model: Model, cases: Cases, design: Design, candidates: Sequence[Model]
    ) -> None:
        pool = np.repeat(np.arange(len(cases)), cases.frequency.astype(np.int64))
        pool = pool[np.isin(cases.records[pool], design.rows)]
        if not len(pool):
            raise InputError("it analyses none of the candidates' cases.", Where(model.spec.file))
        records = cases.records[pool]
        units = design.units[np.searchsorted(design.rows, records)]
        cluster = combined([units if cases.cluster is None else cases.cluster[pool]])
        for candidate in candidates:
            _require_same_clusters(candidate, records, cluster)
        order = np.argsort(cluster, kind="stable")
        self._members = np.split(pool[order], np.cumsum(np.bincount(cluster))[:-1])
        self._model, self._records = model, [cases.records[each] for each in self._members]
        first = np.unique(cluster, return_index=True)[1]
        divisions = design.strata[units], cases.group[pool]
        # Groups that cut across clusters cannot be held at their size.
        between = [each[first] for each in divisions if np.array_equal(each[first][cluster], each)]
        self._strata = combined([np.zeros(len(first)), *between])
        self.n_clusters, self._mean_size = len(first), len(pool) / len(first)

    def n(self, size: ClusteredSize) -> int:
        """The number of cases: on average, if clusters keep their sizes."""
        return round(size.clusters * (size.cluster_size or self._mean_size))

    def require_enough(self, size: ClusteredSize) -> None:
        held = np.bincount(self._strata)
        if (apportion(size.clusters, held) < np.minimum(held, 2)).any():
            raise InputError(
                f"{size.clusters:,} clusters leave a group or stratum with fewer than 2. Name "
                "larger numbers with --clusters."
            )
        if (worst := self.distortion(size.cluster_size)) and worst.share > TOO_LARGE:
            raise InputError(
                f"clusters of {size.cluster_size:,} would repeat the cases of yours, which average "
                f"{self._mean_size:.1f}. That {worst}. Name smaller --cluster-sizes or none; or "
                "make up data in clusters of that size, and give a population input."
            )

    def distortion(self, cluster_size: int | None) -> Distortion | None:
        """The worst that repeated cases bring to a covariate."""
        return worst_distortion(self._model, self._records, cluster_size) if cluster_size else None

    def draw(self, size: ClusteredSize, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The cases of a sample, and each one's new cluster, from 1."""
        drawn = [
            self._members[cluster]
            for stratum, count in enumerate(apportion(size.clusters, np.bincount(self._strata)))
            for cluster in rng.choice(np.flatnonzero(self._strata == stratum), count)
        ]
        if size.cluster_size:
            drawn = [np.resize(rng.permutation(cases), size.cluster_size) for cases in drawn]
        return np.concatenate(drawn), np.repeat(np.arange(len(drawn)) + 1, [*map(len, drawn)])


def apportion(total: int, sizes: np.ndarray) -> np.ndarray:
    """Whole numbers in proportion to `sizes`, by largest remainders."""
    shares, remainders = np.divmod(total * sizes, sizes.sum())
    shares[np.argsort(-remainders, kind="stable")[: total - shares.sum()]] += 1
    return shares


def _require_same_clusters(candidate: Model, records: np.ndarray, cluster: np.ndarray) -> None:
    described = describe_records(candidate.spec, candidate.data)
    strata = [] if described.stratum is None else [described.stratum[records]]
    for ids in described.clusters:
        own = combined([*strata, ids[records]])
        if not own.max() == cluster.max() == combined([own, cluster]).max():
            raise InputError(
                f"new clusters can be drawn at only one level, and {candidate.name} has other "
                "clusters. Give all models the same single CLUSTER variable.",
                candidate.spec.where(VARIABLE.CLUSTER),
            )


def require_modelled_clusters(model: Model) -> None:
    """TYPE = COMPLEX corrects for clusters and strata without saying how their cases are alike."""
    spec = model.spec
    if spec.variables.stratification or (spec.variables.clusters and not spec.analysis.multilevel):
        raise InputError(
            "TYPE = COMPLEX does not model how the cases of a clustered or stratified sample "
            "resemble each other. Write the model as TYPE = TWOLEVEL, without STRATIFICATION.",
            spec.where(ANALYSIS.TYPE, VARIABLE.CLUSTER, VARIABLE.STRATIFICATION),
        )
