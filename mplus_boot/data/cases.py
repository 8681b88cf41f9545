"""The cases that a model analyses in one sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mplus_boot.data.ambiguous import ambiguities
from mplus_boot.data.case_selection import Selection
from mplus_boot.data.censoring import censoring_points, require_fixed_points
from mplus_boot.data.dataset import Dataset
from mplus_boot.data.reshaping import case_selection_of, known_selection_of
from mplus_boot.data.sample import Sample, combined
from mplus_boot.data.transform import Columns
from mplus_boot.model.families.censored import CensoringPoint
from mplus_boot.syntax.spec import ModelSpec


@dataclass(frozen=True, eq=False)
class Cases:
    """The arrays run along the analysed cases, but for `units_outside`.

    Count cases by `frequency`, and estimate by `weights`. The two have the same sum in each group.
    """

    records: np.ndarray  # each case's record of the dataset; if they are reshaped, not one to one
    outcomes: tuple[str, ...]
    covariates: tuple[str, ...]
    columns: Mapping[str, np.ndarray]  # after DEFINE; categories keep the data's own codes
    categories: Mapping[str, tuple[float, ...]]  # those of the original data, rising
    frequency: np.ndarray  # how many cases each stands for, by FREQWEIGHT
    sampling_weight: np.ndarray  # by WEIGHT, scaled to a mean of 1 in each group
    weights: np.ndarray  # their product: the weight in the estimating equations
    group: np.ndarray  # from 0
    group_labels: tuple[str, ...]  # empty for a single group
    known_class: np.ndarray | None  # from 0
    n_known_classes: int
    cluster: np.ndarray | None  # from 0
    stratum: np.ndarray | None  # from 0
    # For each stratum, its clusters (or else its cases) that lie wholly outside the SUBPOPULATION.
    units_outside: np.ndarray
    shown: Mapping[str, str]  # the user's own names, where we know them
    may_be_constant: bool  # VARIANCES = NOCHECK
    is_subpopulation: bool
    unmodelled: Mapping[str, np.ndarray]  # the TSCORES and CONSTRAINT variables, after DEFINE
    censoring: Mapping[str, CensoringPoint] = field(default_factory=dict)  # of the original data

    def __len__(self) -> int:
        return len(self.records)

    @property
    def n(self) -> int:
        return round(self.frequency.sum())

    @property
    def all_columns(self) -> dict[str, np.ndarray]:
        return {**self.columns, **self.unmodelled}

    @property
    def group_sizes(self) -> tuple[int, ...]:
        """Empty for a single group."""
        sizes = np.bincount(self.group, self.frequency, len(self.group_labels))
        return tuple(round(size) for size in sizes[: len(self.group_labels)])

    @property
    def n_categories(self) -> dict[str, int]:
        return {name: len(codes) for name, codes in self.categories.items()}

    @property
    def group_or_class(self) -> np.ndarray:
        """The known class if the model has one, and else the group."""
        return self.group if self.known_class is None else self.known_class

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        """Cases by variables."""
        values = np.empty((len(self), len(names)))
        for at, name in enumerate(names):
            values[:, at] = self.columns[name]
        return values

    def codes(self, name: str) -> np.ndarray:
        """A count, a category numbered from 0, or a distance from censoring. Missing is -1."""
        values, categories = self.columns[name], self.categories.get(name)
        if point := self.censoring.get(name):
            return np.where(np.isnan(values), -1, point.distances(values))
        codes = values if categories is None else np.searchsorted(categories, values)
        return np.where(np.isnan(values), -1, codes).astype(int)


def select_cases(spec: ModelSpec, dataset: Dataset, sample: Sample | None = None) -> Cases:
    """Exactly what Mplus would analyse of a sample, or of the whole data.

    Raises:
        InputError: The input prepares its data in a way that we cannot follow exactly.
    """
    selection = case_selection_of(spec, dataset)
    if found := ambiguities(selection):
        raise found[0].error
    require_fixed_points(selection)
    return known_cases(spec, dataset, sample)


def known_cases(spec: ModelSpec, dataset: Dataset, sample: Sample | None = None) -> Cases:
    """The cases that any input may analyse, with those columns that we can compute."""
    selection = known_selection_of(spec, dataset)
    variables = selection.variables
    sample = selection.in_rows(sample or Sample(0, np.arange(len(dataset))))
    columns = selection.defined(sample)
    kept = selection.kept_of(sample, columns)
    outside = _units_outside(selection, sample.rows, columns, kept)
    if not kept.all():
        columns = {name: values[kept] for name, values in columns.items()}
    records = sample.rows[kept]
    groups, ones = selection.groups(records, columns), np.ones(len(records))
    group = np.zeros(len(records), dtype=int) if groups is None else groups
    frequency, sampling_weight = columns.get(variables.freqweight or "", ones), ones
    if variables.weight in columns:
        sampling_weight = _scaled(columns[variables.weight], frequency, group)
    return Cases(
        records=selection.records_of(records),
        outcomes=tuple(selection.roles.dependent),
        covariates=selection.roles.covariates,
        columns={name: columns[name] for name in variables.usevariables if name in columns},
        categories=selection.categories,
        frequency=frequency,
        sampling_weight=sampling_weight,
        weights=frequency * sampling_weight,
        group=group,
        group_labels=() if groups is None else selection.group_labels,
        known_class=selection.known_classes(columns),
        n_known_classes=len(selection.class_codes),
        cluster=_numbered(columns.get(next(iter(variables.clusters), ""))),
        stratum=_numbered(columns.get(variables.stratification or "")),
        units_outside=outside,
        shown=dataset.shown,
        may_be_constant=spec.may_be_constant,
        is_subpopulation=variables.subpopulation is not None,
        unmodelled={name: columns[name] for name in variables.unmodelled if name in columns},
        censoring=censoring_points(selection),
    )


def _scaled(weights: np.ndarray, frequency: np.ndarray, group: np.ndarray) -> np.ndarray:
    """As in Mplus: after all exclusions, each group's weights sum to its number of cases."""
    weights = np.where(weights > 0, weights, 0.0)
    totals = np.bincount(group, frequency * weights)
    return weights * (np.bincount(group, frequency) / np.where(totals > 0, totals, 1))[group]


def _units_outside(
    selection: Selection, rows: np.ndarray, columns: Columns, kept: np.ndarray
) -> np.ndarray:
    """As in Mplus, a case that lacks the model's variables is no part of the design."""
    variables = selection.variables
    if variables.subpopulation is None:
        return np.zeros(1)
    sampled = selection.keep(rows, columns, whole_design=True)[0]
    stratum = columns.get(variables.stratification or "", np.zeros(len(rows)))[sampled]
    inside = kept[sampled]
    if (cluster := columns.get(next(iter(variables.clusters), ""))) is None:
        counts = columns.get(variables.freqweight or "", np.ones(len(rows)))[sampled] * ~inside
    else:
        unit = combined([stratum, cluster[sampled]])
        counts = (np.bincount(unit, inside)[unit] == 0) / np.bincount(unit)[unit]
    strata, number = np.unique(stratum, return_inverse=True)
    return np.bincount(number, counts)[np.isin(strata, stratum[inside])].round()


def _numbered(ids: np.ndarray | None) -> np.ndarray | None:
    return None if ids is None else np.unique(ids, return_inverse=True)[1]
