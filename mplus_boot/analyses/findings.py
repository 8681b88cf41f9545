"""What an analysis found: all that a report needs."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from mplus_boot.results import FitResult
from mplus_boot.study.study import Study
from mplus_boot.version import __version__


@dataclass(frozen=True)
class Summary:
    """An analysis's own tables, and what the user should be told about them."""

    tables: Mapping[str, pd.DataFrame]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Findings:
    analysis: str  # run, parametric, power or split
    study: Study
    engine: str
    engine_version: str
    originals: Mapping[str, FitResult]
    planned: int  # samples, over all series
    finished: int  # those with all their fits, which are the only ones used
    tables: Mapping[str, pd.DataFrame]
    notes: tuple[str, ...]  # whole sentences, the study's own included
    # Streams estimates.csv in pieces: series, sample, model, status, parameter, estimate, se.
    estimates: Callable[[], Iterator[pd.DataFrame]]
    version: str = __version__  # of the mplus-boot that made the fits
