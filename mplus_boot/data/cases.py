"""The cases that a model analyses in one sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mplus_boot.data.ambiguous import ambiguities
from mplus_boot.data.case_selection import selection_of
from mplus_boot.data.dataset import Dataset
from mplus_boot.data.sample import Sample
from mplus_boot.syntax.spec import ModelSpec


@dataclass(frozen=True, eq=False)
class Cases:
    """All arrays run along the analysed cases."""

    records: np.ndarray  # each case's record of the dataset
    outcomes: tuple[str, ...]
    covariates: tuple[str, ...]
    columns: Mapping[str, np.ndarray]  # after DEFINE; categories keep the data's own codes
    categories: Mapping[str, tuple[float, ...]]  # those of the original data, rising
    weights: np.ndarray  # frequency weights
    group: np.ndarray  # from 0
    group_labels: tuple[str, ...]  # empty for a single group
    known_class: np.ndarray | None  # from 0
    n_known_classes: int
    cluster: np.ndarray | None  # from 0
    stratum: np.ndarray | None  # from 0
    shown: Mapping[str, str]  # the user's own names, where we know them
    may_be_constant: bool  # VARIANCES = NOCHECK

    def __len__(self) -> int:
        return len(self.records)

    @property
    def n(self) -> int:
        return round(self.weights.sum())

    @property
    def group_sizes(self) -> tuple[int, ...]:
        """Empty for a single group."""
        sizes = np.bincount(self.group, self.weights, len(self.group_labels))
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
        """A count, or a category numbered from 0 as in the original data. Missing is -1."""
        values, categories = self.columns[name], self.categories.get(name)
        codes = values if categories is None else np.searchsorted(categories, values)
        return np.where(np.isnan(values), -1, codes).astype(int)


def select_cases(spec: ModelSpec, dataset: Dataset, sample: Sample | None = None) -> Cases:
    """Exactly what Mplus would analyse of a sample, or of the whole data.

    Raises:
        InputError: The input prepares its data in a way that we cannot follow exactly.
    """
    if found := ambiguities(selection_of(spec, dataset)):
        raise found[0].error
    return known_cases(spec, dataset, sample)


def known_cases(spec: ModelSpec, dataset: Dataset, sample: Sample | None = None) -> Cases:
    """The cases that any input may analyse, with those columns that we can compute."""
    selection = selection_of(spec, dataset)
    variables = selection.variables
    sample = sample or Sample(0, np.arange(len(dataset)))
    columns = selection.defined(sample)
    kept, dropped = selection.keep(sample.rows, columns)
    if dropped:
        columns = {name: values[kept] for name, values in columns.items()}
    records = sample.rows[kept]
    group = selection.groups(records, columns)
    return Cases(
        records=records,
        outcomes=tuple(selection.roles.dependent),
        covariates=selection.roles.covariates,
        columns={name: columns[name] for name in variables.usevariables if name in columns},
        categories=selection.categories,
        weights=columns.get(variables.freqweight or "", np.ones(len(records))),
        group=np.zeros(len(records), dtype=int) if group is None else group,
        group_labels=() if group is None else selection.group_labels,
        known_class=selection.known_classes(columns),
        n_known_classes=len(selection.class_codes),
        cluster=_numbered(columns.get(next(iter(variables.clusters), ""))),
        stratum=_numbered(columns.get(variables.stratification or "")),
        shown=dataset.shown,
        may_be_constant=spec.may_be_constant,
    )


def _numbered(ids: np.ndarray | None) -> np.ndarray | None:
    return None if ids is None else np.unique(ids, return_inverse=True)[1]
