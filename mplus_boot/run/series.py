"""What an analysis asks the scheduler for, and the fits that it gets back from the store."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from mplus_boot.data.sample import Source
from mplus_boot.engines.nesting import below_nested, checked_against_nested, higher_nested
from mplus_boot.results import (
    FIT_STATISTICS,
    DifferenceTest,
    FitResult,
    Status,
    classification_entropy,
    smallest_share,
)
from mplus_boot.run.storage.encoding import Head
from mplus_boot.run.storage.manifest import Manifest, StageTable
from mplus_boot.run.storage.store import Store
from mplus_boot.study.study import Study

if TYPE_CHECKING:
    import pandas as pd

_NUMERIC = (*FIT_STATISTICS, "replicated", "seconds")
_DERIVED = ("classification_entropy", "smallest_class", "n_groups")


@dataclass(frozen=True, eq=False)
class Series:
    """Samples 1 to `count` of a source, each fitted by the named models."""

    name: str
    source: Source
    count: int
    models: tuple[str, ...]
    all_matter: bool = False  # whether losers' loglikelihoods count as much as the winner's


class Records(Protocol):
    def __call__(
        self,
        series: str,
        models: Collection[str] | None = None,
        samples: Collection[int] | None = None,
        /,
    ) -> Iterator[tuple[int, str, FitResult]]:
        """Stream one series' whole fits as (sample, model, fit). None stands for all."""


@dataclass(frozen=True, eq=False)
class Fits:
    """A study's finished fits, each at its final stage."""

    engine: str
    engine_version: str
    version: str  # of the mplus-boot that made the fits
    originals: Mapping[str, FitResult]
    # For each series, a row for each model and each sample that has all its fits, in order.
    # Columns: sample, model, status, reason, those of _NUMERIC and _DERIVED, level (the
    # stage) and escalated (its best loglikelihood did not replicate at first). Unknown is NaN.
    # In a study with DIFFTEST, also each fit's difference_tests, or None.
    tables: Mapping[str, "pd.DataFrame"]
    planned: int  # samples, over all series
    records: Records  # with their estimates
    keeps_categories: bool = True  # as the manifest says
    basis: str = ""  # the manifest's

    @property
    def finished(self) -> int:
        """How many of the planned samples have all their fits."""
        return sum(table["sample"].nunique() for table in self.tables.values() if len(table))


def originals_of(manifest: Manifest, store: Store, study: Study) -> dict[str, FitResult]:
    """The final fits to the original data, with what is marked as they are read."""
    fits = checked_against_nested(manifest.original_fits(store), manifest.nesting)
    return {
        name: replace(fit, are_latent=study.model(name).spec.variables.are_latent)
        for name, fit in fits.items()
    }


def collect(manifest: Manifest, store: Store, run: str, study: Study) -> Fits:
    """The samples that have all their fits. The originals must all be there."""
    tables = {str(table.series): table for table in manifest.series or ()}
    complete = {name: table.complete(store, run) for name, table in tables.items()}
    originals = originals_of(manifest, store, study)

    def records(
        name: str, models: Collection[str] | None = None, samples: Collection[int] | None = None
    ) -> Iterator[tuple[int, str, FitResult]]:
        numbers = [number for number in complete[name] if samples is None or number in samples]
        return _records(tables[name], numbers, store, manifest, models)

    return Fits(
        *manifest.engine,
        version=manifest.version,
        keeps_categories=manifest.keeps_categories,
        basis=manifest.basis,
        originals=originals,
        tables={
            name: _data_frame(table, complete[name], store, manifest, originals)
            for name, table in tables.items()
        },
        planned=sum(len(table.numbers) for table in tables.values()),
        records=records,
    )


def _data_frame(
    table: StageTable,
    numbers: list[int],
    store: Store,
    manifest: Manifest,
    originals: Mapping[str, FitResult],
) -> "pd.DataFrame":
    """One of `Fits.tables`. Its columns are built as arrays with the axes sample and model."""
    import pandas as pd  # late, since a cluster's jobs do without it

    stages = table.stages[[table.row(number) for number in numbers]]
    numeric = np.empty((len(_NUMERIC) + len(_DERIVED), *stages.shape))
    words = np.empty((2, *stages.shape), dtype=object)
    escalated = np.zeros(stages.shape, dtype=bool)
    tests = np.empty(stages.shape, dtype=object)
    texts: dict[str, str] = {}  # one copy of each
    # A model at a time, since that is how the fits lie in the store.
    for column, keys in enumerate(table.keys):
        # A batch of Mplus gives the entropy, but not the classes' sizes.
        original = originals[table.models[column]]
        n_classes = original.n_patterns
        for row, stage in enumerate(stages[:, column].tolist()):
            head = store.head(keys[stage], numbers[row])
            sizes = head["class_sizes"]
            entropy = classification_entropy(head["n"], len(sizes) or n_classes, head["entropy"])
            smallest = smallest_share(sizes, head.get("class_margins", ()), original.are_latent)
            n_groups = len(head["group_sizes"]) or 1
            numeric[:, row, column] = *map(head.get, _NUMERIC), entropy, smallest, n_groups
            for index, text in enumerate((head["status"], head["reason"])):
                words[index, row, column] = texts.setdefault(text, text)
            if stored := head.get("difference_tests"):
                tests[row, column] = manifest.named_tests(map(DifferenceTest._make, stored))
            lower = (key for key in keys[:stage] if numbers[row] in store.samples(key))
            if any(_unreplicated(store.head(key, numbers[row])) for key in lower):
                escalated[row, column] = True
    proper = words[0] == Status.PROPER.value
    higher = higher_nested(
        manifest.nesting, table.models, numeric[_NUMERIC.index("loglik")], proper
    )
    for inner in np.unique(higher[proper & (higher >= 0)]):
        [(fault, reason)] = below_nested(table.models[inner]).items()
        words[:, proper & (higher == inner)] = [[fault.status.value], [reason]]
    columns = {
        "sample": np.repeat(np.array(numbers, dtype=int), len(table.models)),
        "model": np.tile(np.array(table.models, dtype=object), len(numbers)),
        **dict(zip(("status", "reason"), words, strict=True)),
        **dict(zip((*_NUMERIC, *_DERIVED), numeric, strict=True)),
        "level": stages.astype(int),
        "escalated": escalated,
        **({"difference_tests": tests} if manifest.general else {}),
    }
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, copy=False)


def _unreplicated(head: Head) -> bool:
    return head["replicated"] is False or head["status"] == Status.NOT_REPLICATED


def _records(
    table: StageTable,
    numbers: list[int],
    store: Store,
    manifest: Manifest,
    models: Collection[str] | None,
) -> Iterator[tuple[int, str, FitResult]]:
    """The final fits with their estimates, a sample at a time."""
    wanted, nesting = set(table.models if models is None else models), manifest.nesting
    needed = wanted.union(*(nesting.get(name, ()) for name in wanted))  # nested fits judge them
    columns = {name: column for column, name in enumerate(table.models) if name in needed}

    def at(column: int, stage: int) -> Iterator[int]:
        return (number for number in numbers if table.stages[table.row(number), column] == stage)

    readers = {
        name: [store.fits(key, at(column, stage)) for stage, key in enumerate(table.keys[column])]
        for name, column in columns.items()
    }
    for number in numbers:
        stages = table.stages[table.row(number)].tolist()
        fits = {name: next(readers[name][stages[column]]) for name, column in columns.items()}
        for model, fit in checked_against_nested(fits, nesting).items():
            if model in wanted:
                yield number, model, manifest.named(fit)
