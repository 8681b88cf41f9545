"""Samples simulated from a model, with the data's covariates, groups and clusters.

A case keeps its sampling weight, which is so taken to be unrelated to the outcomes. `dropout.py`
says which values are missing.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from mplus_boot import limits
from mplus_boot.data.case_selection import selection_of
from mplus_boot.data.cases import Cases, select_cases
from mplus_boot.data.design_variables import describe_records
from mplus_boot.data.sample import Sample, combined
from mplus_boot.digest import digest
from mplus_boot.errors import InputError, UnsupportedError, Where
from mplus_boot.model.level_population import TwoLevelPopulation
from mplus_boot.model.levels import TwoLevelTable
from mplus_boot.model.population import Population, fitted_values, in_units_of_data, written_values
from mplus_boot.model.table import ParameterTable
from mplus_boot.model.translate.build import build_table
from mplus_boot.model.varying import case_values, require_case_values
from mplus_boot.model.varying_population import population_of
from mplus_boot.results import Estimates
from mplus_boot.samples.design import Design
from mplus_boot.samples.dropout import Dropout
from mplus_boot.samples.same_variables import require_same_variables
from mplus_boot.samples.simulated_categories import fill, lacking
from mplus_boot.samples.simulated_clusters import (
    ClusteredSize,
    ClusterPool,
    apportion,
    require_modelled_clusters,
)
from mplus_boot.samples.standardised_outcomes import Drawn, fixed_moments
from mplus_boot.study.model import Model
from mplus_boot.study.rows import used_by_all
from mplus_boot.syntax.keywords import VARIABLE

_MOST_DRAWS = 30  # for one sample that has every category


def require_simulable(model: Model, candidates: Sequence[Model] = ()) -> None:
    """Raise InputError unless we can simulate from `model` all that the candidates need."""
    with explained(model):
        _table(model, select_cases(model.spec, model.data))
        for candidate in (model, *candidates):
            require_same_variables(model, candidate)


class Simulation:
    """A source of simulated samples. Frequency counts are expanded into single cases.

    The data have every category in every group, so a sample like them is drawn again until it has
    too. After `_MOST_DRAWS`, or at once if `n` is given, an answer is moved into each empty one.

    Args:
        estimates: The model's fit, or None if its input gives every value.
        n: Another sample size. Covariates and missing patterns are then those of randomly drawn
            cases, and groups keep their proportions. `ClusterPool` draws those of a clustered size.
        candidates: The models that will be fitted, if their cases or groups may not be `model`'s.
        held: For `TwoLevelPopulation`. It follows from the model and its data.
        with_dropout: As the `models` of `Dropout`.
    """

    def __init__(
        self,
        model: Model,
        estimates: Estimates | None,
        design: Design,
        seed: int,
        n: int | ClusteredSize | None = None,
        candidates: Sequence[Model] = (),
        held: Sequence[float] = (),
        with_dropout: Sequence[Model] = (),
    ) -> None:
        where = Where(model.spec.file)
        with explained(model):
            if len(model.data) < design.n_records:
                raise InputError("its data file has fewer records than the candidates'.", where)
            cases = select_cases(model.spec, model.data, design.original())
            table, outcomes = _table(model, cases), cases.matrix(cases.outcomes)
            self._x = _given(table, cases.all_columns, len(cases))
            self._population: Population | TwoLevelPopulation
            if isinstance(table, TwoLevelTable):
                self._population = TwoLevelPopulation(table, estimates, held, where)
                values = self._population.values
            else:
                if estimates is not None and model.spec.efa_factors:
                    estimates = in_units_of_data(table, estimates, outcomes, cases.weights)
                values = (
                    written_values(table, where)
                    if estimates is None
                    else fitted_values(table, estimates, where)
                )
                self._population = population_of(
                    table, values, self._x, cases.group_or_class, where
                )
            self._new_clusters: tuple[ClusterPool, ClusteredSize] | None = None
            if isinstance(n, ClusteredSize):
                pool = ClusterPool(model, cases, design, candidates)
                pool.require_enough(n)
                self._new_clusters, self._n = (pool, n), pool.n(n)
                self._model = model
            else:
                self._n = cases.n if n is None else n
            limits.require_at_most(self._n, limits.ROWS, "cases", where)
            self._records, self._weights = cases.records, _lent(cases, candidates, where)
        self._counted = design.counts is not None or model.spec.variables.freqweight
        self._group, self._cluster = cases.group_or_class, cases.cluster
        self._codes = {name: np.array(codes) for name, codes in cases.categories.items()}
        self._sizes = {cases.outcomes.index(name): len(own) for name, own in self._codes.items()}
        self._division = _division(cases, candidates)
        division = combined([self._division, self._group])
        self._dropout = Dropout(cases, self._weights, division, with_dropout)
        self._draws = _MOST_DRAWS if n is None else 1
        self._shift = self._saturated_means(outcomes)
        self._seed, self._stream = seed, int(model.key[:16], 16)
        self._sampling_weight, pilot = cases.sampling_weight, self._generator(0)
        self._moments = fixed_moments(model, cases, lambda: self._outcomes(pilot)[0])
        # With a first draw in it, the key changes if numpy ever draws differently.
        first = self._generator(1)
        draws = np.array([first.standard_normal(), first.logistic(), first.gumbel()])
        draws = np.r_[draws, first.gamma(2), first.poisson([3, 300])].round(8)
        self.key = digest("simulation", model.key, design.key, seed, self._n, values, draws)
        if self._sizes:
            self.key = digest(self.key, self._draws, self._division)
        if steps := self._dropout.steps:
            self.key = digest(self.key, *(step.risk_set for step in steps))
        if self._moments:
            self.key = digest(self.key, *self._moments)
        if self._new_clusters:
            first_cases = self._new_clusters[0].draw(self._new_clusters[1], first)
            self.key = digest(self.key, *self._new_clusters[1], *first_cases)

    def sample(self, number: int) -> Sample:
        (simulated, weights), cases, clusters = self._outcomes(self._generator(number))
        imposed = {
            name: own.imposed(simulated[name], weights) for name, own in self._moments.items()
        }
        counts = np.ones(len(cases), dtype=np.int64) if self._counted else None
        return Sample(number, self._records[cases], counts, clusters, {**simulated, **imposed})

    def lacked_a_category(self, number: int) -> bool:
        """Whether an answer had to be moved in this sample."""
        return len(self._draw(self._generator(number))[-1]) > 0

    def _outcomes(self, rng: np.random.Generator) -> tuple[Drawn, np.ndarray, np.ndarray | None]:
        """In the data's codes and with every category; then the cases, and any new clusters."""
        cases, clusters, drawn, gaps = self._draw(rng)
        fill(drawn, self._division[cases], gaps, rng)
        simulated = {}
        for at, outcome in enumerate(self._population.table.outcomes):
            if outcome.name in self._codes:
                column = self._codes[outcome.name][np.nan_to_num(drawn[:, at]).astype(int)]
            else:
                column = drawn[:, at] + self._shift[self._group[cases], at]
            simulated[outcome.name] = np.where(np.isnan(drawn[:, at]), np.nan, column)
        return (simulated, self._sampling_weight[cases]), cases, clusters

    def _draw(
        self, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray, np.ndarray]:
        """The cases, any new clusters, the outcomes, and the categories that these lack."""
        population, clusters = self._population, None
        if self._new_clusters:
            pool, size = self._new_clusters
            cases, clusters = pool.draw(size, rng)
            # CENTER and CLUSTER_MEAN give the population what the fitted models will see.
            counts = np.ones(len(cases), dtype=np.int64)
            selection = selection_of(self._model.spec, self._model.data)
            columns = selection.defined(Sample(1, self._records[cases], counts, clusters))
            x = _given(population.table, columns, len(cases))
        else:
            cases = self._cases(rng)
            x = self._x[cases]
        for _ in range(self._draws):
            if isinstance(population, TwoLevelPopulation):
                assert self._cluster is not None
                cluster = self._cluster[cases] if clusters is None else clusters
                drawn = population.draw(x, self._group[cases], cluster, rng)
            else:
                drawn = population.draw(x, self._group[cases], rng)
            drawn[self._dropout.missing(cases, drawn, clusters, rng)] = np.nan
            if not len(gaps := lacking(drawn, self._division[cases], self._sizes)):
                break
        return cases, clusters, drawn, gaps

    def _generator(self, number: int) -> np.random.Generator:
        size = [each or 0 for each in self._new_clusters[1]] if self._new_clusters else [self._n]
        key = (self._stream, *size, number)
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=key))

    def _cases(self, rng: np.random.Generator) -> np.ndarray:
        times = self._weights.copy()
        if self._n != times.sum():
            sizes = apportion(self._n, np.bincount(self._group, self._weights).astype(np.int64))
            for group in np.unique(self._group[times > 0]):
                members = self._group == group
                shares = times[members] / times[members].sum()
                times[members] = rng.multinomial(sizes[group], shares)
        return np.repeat(np.arange(len(times)), times)

    def _saturated_means(self, outcomes: np.ndarray) -> np.ndarray:
        """What to add in each group, so that a model without means has the data's."""
        shift = np.zeros((self._group.max() + 1, outcomes.shape[1]))
        if isinstance(self._population, Population) and not self._population.table.mean_structure:
            for group in np.unique(self._group):
                members = self._group == group
                implied = self._population.means(self._x[members], group)[:, : outcomes.shape[1]]
                shift[group] = np.average(outcomes[members] - implied, 0, self._weights[members])
        return shift


def _given(table: ParameterTable, columns: Mapping[str, np.ndarray], n: int) -> np.ndarray:
    """Cases by the covariates, and then by the case variables."""
    covariates = [columns[name] for name in table.covariates]
    return np.column_stack([np.empty((n, 0)), *covariates, *case_values(table, columns).T])


def _lent(cases: Cases, candidates: Sequence[Model], where: Where) -> np.ndarray:
    """Each case's frequency, or 0 if the candidates would leave it out and so have a smaller N."""
    frequency = cases.frequency.astype(np.int64)
    if candidates:
        frequency *= used_by_all(candidates)[cases.records]
    if not frequency.any():
        raise InputError("it analyses none of the candidates' cases.", where)
    return frequency


def _division(cases: Cases, candidates: Sequence[Model]) -> np.ndarray:
    """A number for the cases that are in the same group in every model."""
    groups = (describe_records(model.spec, model.data).group for model in candidates)
    return combined([cases.group, *(each[cases.records] for each in groups if each is not None)])


def _table(model: Model, cases: Cases) -> ParameterTable:
    require_modelled_clusters(model)
    if model.spec.variables.training:
        raise UnsupportedError("a model with TRAINING", model.spec.where(VARIABLE.TRAINING))
    table = build_table(model.spec, cases.n_categories, cases.group_labels, cases.censoring)
    require_case_values(table, cases.all_columns, cases.records, model.spec.file)
    return table


@contextmanager
def explained(model: Model) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        beyond = " is beyond our simulator." if isinstance(error, UnsupportedError) else ""
        message = f"cannot simulate from {model.name}: {error.message}{beyond}"
        raise InputError(message, error.where) from error
