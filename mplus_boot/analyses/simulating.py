"""The source of a study's simulated samples, and the sizes at which `power` draws them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mplus_boot.analyses.candidates import has_likelihood
from mplus_boot.analyses.checks import mistake
from mplus_boot.data.cases import select_cases
from mplus_boot.results import Estimates, FitResult
from mplus_boot.samples.design import design_of
from mplus_boot.samples.simulate import Simulation, explained
from mplus_boot.samples.simulated_clusters import ClusteredSize, ClusterPool
from mplus_boot.study.model import Model
from mplus_boot.study.study import Study

_MULTIPLES = (0.5, 1, 2, 4)  # of the data's cases or clusters, when the user names no numbers


class Size(NamedTuple):
    """One size that `power` tries. Without clusters it has only `n`."""

    n: int
    clusters: int | None = None
    cluster_size: int | None = None  # None where clusters keep their sizes

    @property
    def series(self) -> str:
        return f"with {self}" if self.clusters else f"n = {self.n}"

    def __str__(self) -> str:
        if not self.clusters:
            return f"N = {self.n:,}"
        return f"{self.clusters} clusters" + f" of {self.cluster_size}" * bool(self.cluster_size)


def simulation(
    study: Study, model: Model, estimates: Estimates | None, size: Size | None = None
) -> Simulation:
    """Without a size, samples have the data's own cases."""
    held: Sequence[float] = ()
    if model.spec.roles.decomposed:
        # Imported late: only these models need the Python engine's numerics under either engine.
        from mplus_boot.engines.python.engine import covariate_distribution

        with explained(model):
            held = covariate_distribution(model)
    design, seed = design_of(study), study.settings.seed
    # Estimates from pairs of observed values already describe those who stayed.
    with_dropout = study.models if has_likelihood(study) else ()
    if size is None:
        return Simulation(model, estimates, design, seed, held=held, with_dropout=with_dropout)
    n = ClusteredSize(size.clusters, size.cluster_size) if size.clusters else size.n
    return Simulation(model, estimates, design, seed, n, study.models, held, with_dropout)


def has_clusters(study: Study) -> bool:
    return any(
        model.spec.variables.clusters for model in (*study.models, study.population) if model
    )


def require_fitting_sizes(study: Study) -> None:
    power = study.settings.power
    if has_clusters(study) and power.sizes:
        raise mistake(
            study,
            "with clusters, N alone does not say what to simulate. In place of `sizes`, give "
            "`clusters` and `cluster_sizes`, as in --clusters 30,60 --cluster-sizes 10,20.",
        )
    if not has_clusters(study) and (power.clusters or power.cluster_sizes):
        raise mistake(
            study,
            "`clusters` and `cluster_sizes` need a model with CLUSTER. Name the sample sizes with "
            "`sizes`, as in --sizes 100,200.",
        )


def cluster_pool(study: Study, population: Model) -> ClusterPool:
    with explained(population):
        cases = select_cases(population.spec, population.data)
        return ClusterPool(population, cases, design_of(study), study.models)


def sizes_of(study: Study, population: Model, originals: Mapping[str, FitResult]) -> list[Size]:
    """Rising. With clusters, by their size and then by their number."""
    power = study.settings.power
    if has_clusters(study):
        pool = cluster_pool(study, population)
        numbers = power.clusters or {max(2, round(each * pool.n_clusters)) for each in _MULTIPLES}
        sizes: Sequence[int | None] = sorted(power.cluster_sizes) or (None,)
        grid = (ClusteredSize(number, size) for size in sizes for number in sorted(numbers))
        return [Size(pool.n(each), *each) for each in grid]
    if power.sizes:
        return [Size(n) for n in sorted(power.sizes)]
    n = max(fit.n or 0 for fit in originals.values())
    if not n:
        raise mistake(study, "no fit shows the data's size. Name the sizes with --sizes.")
    return [Size(round(multiple * n)) for multiple in _MULTIPLES]
