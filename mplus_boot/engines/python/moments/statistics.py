"""Samples reduced to their sufficient statistics, by group and missing-data pattern.

A case is a vector of its outcomes, a constant 1 and its covariates, centred on its group's means,
with 0 for what is missing. A pattern's cases are replaced by at most as many rows as they have
columns, with the same sums of products. So the statistics never outgrow the data.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from mplus_boot.data.cases import Cases

PATTERNS_AT_ONCE = 64
CASES_AT_ONCE = 1024


class Slab(NamedTuple):
    """Some of a group's patterns, in each sample of a batch."""

    first: int  # the number of its first pattern in the group
    observed: np.ndarray  # patterns by outcomes
    counts: np.ndarray  # samples by patterns
    roots: np.ndarray  # samples by patterns by rows by columns


class GroupSample:
    """One group of one sample."""

    def __init__(self, values: np.ndarray, n_outcomes: int, cases: Cases, members: np.ndarray):
        """`values` holds the outcomes and covariates of all `cases`; `members` picks the group."""
        weights, values = cases.weights[members], values[members]
        seen = ~np.isnan(values)
        means = weights @ np.where(seen, values, 0) / np.maximum(weights @ seen, 1e-300)
        centred = np.where(seen, values - means, 0)
        self.centre = np.concatenate([means[:n_outcomes], [0], means[n_outcomes:]])
        self.rows = np.concatenate(
            [centred[:, :n_outcomes], np.ones((len(members), 1)), centred[:, n_outcomes:]], axis=1
        )
        self.members, self.weights, self.seen = members, weights, seen[:, :n_outcomes]
        self.patterns = _patterns(self.seen)
        self.slabs = [self._slab(first) for first in range(0, len(self.patterns), PATTERNS_AT_ONCE)]

    def _slab(self, first: int) -> Slab:
        patterns = self.patterns[first : first + PATTERNS_AT_ONCE]
        width = self.rows.shape[1]
        roots = np.zeros((1, len(patterns), min(len(patterns[0]), width), width))
        for root, pattern in zip(roots[0], patterns, strict=True):
            rows = self.rows[pattern] * np.sqrt(self.weights[pattern, None])
            if len(rows) > width:
                rows = np.triu(lapack.dgeqrf(rows)[0][:width])
            root[: len(rows)] = rows
        counts = np.array([[self.weights[pattern].sum() for pattern in patterns]])
        return Slab(first, self.seen[[pattern[0] for pattern in patterns]], counts, roots)

    @property
    def shape(self) -> Hashable:
        """Equal for the samples that can share a batch."""
        return tuple((slab.observed.tobytes(), slab.roots.shape) for slab in self.slabs)

    def pieces(self, slab: Slab) -> Iterator[list[tuple[int, np.ndarray]]]:
        """A slab's cases, some at a time: each piece lists patterns with cases of theirs."""
        piece: list[tuple[int, np.ndarray]] = []
        held = 0
        for index, pattern in enumerate(self.patterns[slab.first : slab.first + PATTERNS_AT_ONCE]):
            for start in range(0, len(pattern), CASES_AT_ONCE):
                if held >= CASES_AT_ONCE:
                    yield piece
                    piece, held = [], 0
                piece.append((index, pattern[start : start + CASES_AT_ONCE]))
                held += len(piece[-1][1])
        yield piece


@dataclass(frozen=True, eq=False)
class GroupBatch:
    """One group of several samples that have the same patterns."""

    samples: Sequence[GroupSample]
    centres: np.ndarray  # samples by columns
    slabs: Sequence[Slab]

    @classmethod
    def of(cls, samples: Sequence[GroupSample]) -> "GroupBatch":
        slabs = [
            alike[0]._replace(
                counts=np.concatenate([slab.counts for slab in alike]),
                roots=np.concatenate([slab.roots for slab in alike]),
            )
            for alike in zip(*(sample.slabs for sample in samples), strict=True)
        ]
        return cls(samples, np.array([sample.centre for sample in samples]), slabs)

    @property
    def n_outcomes(self) -> int:
        return self.slabs[0].observed.shape[1]

    @property
    def complete(self) -> bool:
        return all(slab.observed.all() for slab in self.slabs)

    def sizes(self) -> np.ndarray:
        return np.sum([slab.counts.sum(axis=1) for slab in self.slabs], axis=0)

    def products(self) -> np.ndarray:
        """Each sample's sums of products, in which a missing value counts as the mean."""
        width = self.centres.shape[1]
        total = np.zeros((len(self.samples), width, width))
        for slab in self.slabs:
            rows = slab.roots.reshape(len(total), -1, width)
            total += rows.mT @ rows
        return total

    def coverage(self) -> np.ndarray:
        """In each sample, how many cases have both of two outcomes."""
        total = np.zeros((len(self.samples), self.n_outcomes, self.n_outcomes))
        for slab in self.slabs:
            total += (slab.observed.T * slab.counts[:, None, :]) @ slab.observed
        return total


def split_groups(
    cases: Cases, outcomes: Sequence[str], covariates: Sequence[str]
) -> list[GroupSample]:
    values = cases.matrix([*outcomes, *covariates])
    return [
        GroupSample(values, len(outcomes), cases, np.flatnonzero(cases.group == group))
        for group in range(max(1, len(cases.group_labels)))
    ]


def _patterns(seen: np.ndarray) -> list[np.ndarray]:
    """The cases of each pattern, the commonest pattern first."""
    if seen.all():
        return [np.arange(len(seen))] if len(seen) else []
    packed = np.ascontiguousarray(np.packbits(seen, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, pattern, counts = np.unique(keys, return_inverse=True, return_counts=True)
    members = np.split(np.argsort(pattern, kind="stable"), np.cumsum(counts)[:-1])
    return sorted(members, key=len, reverse=True)
