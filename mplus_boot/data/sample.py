"""A sample (records of the data, perhaps with simulated outcomes), and where samples come from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np


@dataclass(frozen=True, eq=False)
class Sample:
    """What every model of a study is fitted to once. All arrays run along `rows`."""

    number: int  # 0 is the original data
    rows: np.ndarray  # records of the dataset, counted from 0, with repeats
    counts: np.ndarray | None = None  # replaces the FREQWEIGHT variable
    clusters: np.ndarray | None = None  # tells apart the drawn clusters, copies too
    # Replaces these analysis variables after DEFINE. Categories keep the data's own codes.
    simulated: Mapping[str, np.ndarray] | None = None

    @cached_property
    def has_repeats(self) -> bool:
        """Whether it was drawn from the data with replacement."""
        if self.number == 0 or self.simulated is not None:
            return False
        return self.counts is not None or len(np.unique(self.rows)) < len(self.rows)


def combined(columns: Iterable[np.ndarray]) -> np.ndarray:
    """A number from 0 for each combination of values."""
    numbers: np.ndarray = np.zeros(1, dtype=np.int64)
    for column in columns:
        codes = np.unique(column, return_inverse=True)[1]
        numbers = np.unique(numbers * (codes.max(initial=0) + 1) + codes, return_inverse=True)[1]
    return numbers


class Source(Protocol):
    """A numbered sequence of samples. It can be sent to a worker process."""

    @property
    def key(self) -> str:
        """A hash of all that fixes the samples. It does not depend on how many are drawn."""

    def sample(self, number: int) -> Sample:
        """Sample `number`, from 1 on, which depends on no other."""
