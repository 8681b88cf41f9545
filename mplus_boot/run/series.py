"""What an analysis asks the scheduler for, and what it gets back."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mplus_boot.data.sample import Source
from mplus_boot.results import FitResult

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Series:
    """Samples 1 to `count` of a source, each fitted by the named models."""

    name: str
    source: Source
    count: int
    models: tuple[str, ...]
    all_matter: bool = False  # whether losers' loglikelihoods count as much as the winner's


@dataclass(frozen=True, eq=False)
class Fits:
    """A study's finished fits, each at its final stage."""

    originals: Mapping[str, FitResult]
    # For each series, a row for each model and each sample that has all its fits, in order.
    # Columns: sample, model, status, reason, n, n_parameters, loglik, scaling_factor, loglik_h1,
    # chi2, df, cfi, tli, rmsea, srmr, entropy, smallest_class (a share), replicated, stage,
    # escalated (its best loglikelihood did not replicate at first), seconds. Unknown is NaN.
    tables: Mapping[str, "pd.DataFrame"]
    planned: Mapping[str, int]  # for each series, how many samples were asked for
    # Streams one series' whole records, with estimates: (sample, model, fit).
    records: Callable[[str], Iterator[tuple[int, str, FitResult]]]

    @property
    def finished(self) -> bool:
        """Whether every sample that was asked for is there."""
        return all(self.tables[name]["sample"].nunique() == n for name, n in self.planned.items())
