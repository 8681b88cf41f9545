"""What a model's clusters and random slopes are, for its summaries and its report."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mplus_boot import limits
from mplus_boot.analyses.outcomes import observed_of
from mplus_boot.data.cases import known_cases
from mplus_boot.data.sample import Sample, combined
from mplus_boot.errors import InputError
from mplus_boot.model.levels import RandomSlope
from mplus_boot.model.table import Level
from mplus_boot.model.translate.level_statements import by_level, slopes_in
from mplus_boot.results import Estimates, FitResult, Op, Parameter
from mplus_boot.study.model import Model
from mplus_boot.study.study import Study

# The numbers of clusters that it takes to resample, to give intervals, and to need no caution.
LEAST_CLUSTERS, CLUSTERS_FOR_INTERVALS, FEW_CLUSTERS = 5, 10, 30


class ClusterCount(NamedTuple):
    number: int
    group: str  # empty for a single group

    def __str__(self) -> str:
        place = f" in group {self.group}" if self.group else ""
        return f"{self.number} cluster{'s' * (self.number != 1)}{place}"


@lru_cache(maxsize=4)
def fewest_clusters(study: Study, sample: Sample | None = None) -> ClusterCount | None:
    """The least number of any model and group. None without CLUSTER, or without the data."""
    counts = []
    for model in study.models:
        if not (model.has_data and model.spec.variables.clusters):
            continue
        cases = known_cases(model.spec, model.data, sample)
        if cases.cluster is not None:
            ids = combined(each for each in (cases.stratum, cases.cluster) if each is not None)
            for at, label in enumerate(cases.group_labels or ("",)):
                counts.append(ClusterCount(len(np.unique(ids[cases.group == at])), label))
    return min(counts, default=None)


def is_two_level(model: Model) -> bool:
    return "TWOLEVEL" in model.spec.analysis.types


def group_and_level(block: str) -> tuple[str, str]:
    """Of a two-level model's block, such as `girls, within`. The level is empty for any other."""
    group, _, level = block.rpartition(", ")
    return (group, level) if level in tuple(Level) else (block, "")


@lru_cache(maxsize=limits.MODELS)
def random_slopes(model: Model) -> Mapping[str, RandomSlope]:
    """By name, those that stand for one regression each. None of a model that we cannot read."""
    spec = model.spec
    try:
        slopes = [*by_level(spec)[1]] if is_two_level(model) else []
        if not spec.analysis.multilevel:
            regressions = (
                each for each in spec.model if each.latent and each.verb in ("on", "pon")
            )
            slopes = [*dict.fromkeys(s for each in regressions for s in slopes_in(each, spec))]
    except InputError:
        return {}
    names = [slope.name for slope in slopes]
    return {slope.name: slope for slope in slopes if names.count(slope.name) == 1}


def common_names(model: Model, estimates: Estimates) -> dict[Parameter, Parameter]:
    """Each parameter's name for comparing it between models.

    The mean of `s | y ON x` is what a rival with a fixed slope calls `y ON x`. A random slope is
    known by its regression, whatever its name.
    """
    slopes, found = random_slopes(model), {}
    names = {name: f"{slope.outcome}|{slope.covariate}" for name, slope in slopes.items()}
    for parameter in estimates.parameters:
        found[parameter] = parameter.renamed(names) if names else parameter
        if parameter.op is Op.MEAN and (slope := slopes.get(parameter.lhs)):
            block = parameter.block
            if is_two_level(model):
                block = block.removesuffix(Level.BETWEEN) + Level.WITHIN
            fixed = Parameter(block, slope.outcome, Op.ON, slope.covariate)
            if fixed not in estimates.parameters:
                found[parameter] = fixed
    return found


def cluster_sizes(model: Model, fit: FitResult) -> np.ndarray | None:
    """Each cluster's number of analysed cases. None unless our count agrees with the fit's."""
    observed = observed_of(model)
    if observed is None or observed.cases.cluster is None:
        return None
    sizes = np.bincount(observed.cases.cluster, observed.cases.frequency).astype(int)
    return sizes if (len(sizes), sizes.sum()) == (fit.n_clusters, fit.n) else None


def n_between_variances(fit: FitResult) -> int:
    """The free variances between clusters. Only a fixed one has an error of 0."""
    free = (p for p, _, error in fit.estimates if p.op is Op.VARIANCE and error != 0)
    return sum(group_and_level(p.block)[1] == "between" for p in free) if fit.n_clusters else 0
