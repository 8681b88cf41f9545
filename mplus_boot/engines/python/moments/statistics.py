"""Sufficient statistics by group and missing-data pattern, and the normal loglikelihood of them.

A case is a row of its outcomes, a constant 1 and its covariates, centred on its group's means,
with 0 for what is missing. A pattern's n cases are replaced by a *root*: at most as many rows as
they have columns, with the same sums of products. So the statistics never outgrow the data.
With p observed outcomes, their covariance matrix Sigma, and the root's residuals E, a pattern has

    loglik = -1/2 [n p ln(2 pi) + n ln|Sigma| + trace(Sigma^-1 E'E)]

Axes: samples (or runs, each a point in one sample), patterns, then a matrix's rows and columns.

Reference: lavaan, R/lav_mvnorm_missing.R (github.com/yrosseel/lavaan).
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from mplus_boot.data.cases import Cases
from mplus_boot.engines.python.recent import RecentSamples, sample_key
from mplus_boot.engines.python.small_matrices import sweep

PATTERNS_AT_ONCE = 64
CASES_AT_ONCE = 1024
CELLS_AT_ONCE = 2048  # of the patterns' missing blocks
SAMPLES_KEPT = 1000
MOST_SWEPT = 20  # outcomes; beyond, or for one pattern, a call of LAPACK for each matrix is faster
LOG_TWO_PI = float(np.log(2 * np.pi))


class PatternChunk(NamedTuple):
    """Some of a group's patterns, in each sample of a batch."""

    first: int  # the number of its first pattern in the group
    observed: np.ndarray  # patterns by outcomes
    counts: np.ndarray  # samples by patterns
    roots: np.ndarray  # samples by patterns by rows by columns


class Gaps(NamedTuple):
    """Some of a sample's patterns that lack equally many outcomes."""

    missing: np.ndarray  # patterns by these outcomes
    cells: np.ndarray  # their blocks of a covariance matrix, as flat positions
    counts: np.ndarray
    rows: np.ndarray  # of the roots, one after another
    pattern: np.ndarray  # of each row


class _Piece(NamedTuple):
    """Some of a chunk's cases."""

    parts: list[tuple[int, np.ndarray]]  # a pattern's number in the chunk, and some of its cases
    positions: np.ndarray  # of the cases in the whole sample
    patterns: np.ndarray  # of each case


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
        self.chunks = [
            self._chunk(first) for first in range(0, len(self.patterns), PATTERNS_AT_ONCE)
        ]

    def _chunk(self, first: int) -> PatternChunk:
        patterns = self.patterns[first : first + PATTERNS_AT_ONCE]
        width = self.rows.shape[1]
        roots = np.zeros((1, len(patterns), min(len(patterns[0]), width), width))
        for root, pattern in zip(roots[0], patterns, strict=True):
            rows = self.rows[pattern] * np.sqrt(self.weights[pattern, None])
            if len(rows) > width:
                rows = np.triu(lapack.dgeqrf(rows)[0][:width])
            root[: len(rows)] = rows
        counts = np.array([[self.weights[pattern].sum() for pattern in patterns]])
        return PatternChunk(first, self.seen[[pattern[0] for pattern in patterns]], counts, roots)

    @property
    def shape(self) -> Hashable:
        """Equal for the samples that can share a batch."""
        return tuple((chunk.observed.tobytes(), chunk.roots.shape) for chunk in self.chunks)

    @cached_property
    def gaps(self) -> list[Gaps]:
        """All patterns, by how many outcomes they lack."""
        p, found = self.seen.shape[1], []
        lacks = ~np.concatenate([chunk.observed for chunk in self.chunks])
        counts = np.concatenate([chunk.counts[0] for chunk in self.chunks])
        roots = [root for chunk in self.chunks for root in chunk.roots[0]]
        sizes = lacks.sum(axis=1)
        for size in np.unique(sizes).tolist():
            alike = np.flatnonzero(sizes == size)
            step = max(16, CELLS_AT_ONCE // (size + 1) ** 2)
            for some in np.split(alike, range(step, len(alike), step)):
                missing = np.nonzero(lacks[some])[1].reshape(len(some), size)
                own = [roots[k][: len(self.patterns[k])] for k in some.tolist()]
                pattern = np.repeat(np.arange(len(some)), [len(root) for root in own])
                cells = missing[:, :, None] * p + missing[:, None]
                found.append(Gaps(missing, cells, counts[some], np.concatenate(own), pattern))
        return found

    @cached_property
    def misses_little(self) -> bool:
        """Whether the information is best found as that of complete data less what is lost.

        That must cost less, and keep its digits: it would not show an information of exactly 0.
        """
        lost = sum(gaps.cells.size / 2 + gaps.missing[gaps.pattern].size for gaps in self.gaps)
        least_coverage = GroupBatch.of([self]).coverage().min() / self.weights.sum()
        return bool(lost < 2 * self.seen.shape[1] * len(self.patterns) and least_coverage > 0.5)

    def mapped(
        self, chunk: PatternChunk, maps: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """A chunk's cases, some at a time, each multiplied by its pattern's matrix in `maps`.

        Gives their positions, their patterns within the chunk, and the products as columns.
        """
        for piece in self._pieces[chunk.first // PATTERNS_AT_ONCE]:
            products = [maps[k] @ self.rows.take(cases, axis=0).T for k, cases in piece.parts]
            yield piece.positions, piece.patterns, np.concatenate(products, axis=1)

    @cached_property
    def _pieces(self) -> list[list[_Piece]]:
        """By chunk. They serve every model of the sample."""
        return [[*map(self._piece, self._parts(chunk))] for chunk in self.chunks]

    def _parts(self, chunk: PatternChunk) -> list[list[tuple[int, np.ndarray]]]:
        pieces: list[list[tuple[int, np.ndarray]]] = []
        held = CASES_AT_ONCE
        for k, pattern in enumerate(self.patterns[chunk.first : chunk.first + PATTERNS_AT_ONCE]):
            for start in range(0, len(pattern), CASES_AT_ONCE):
                if held >= CASES_AT_ONCE:
                    pieces.append([])
                    held = 0
                pieces[-1].append((k, pattern[start : start + CASES_AT_ONCE]))
                held += len(pieces[-1][-1][1])
        return pieces

    def _piece(self, parts: list[tuple[int, np.ndarray]]) -> _Piece:
        patterns, members = zip(*parts, strict=True)
        sizes = [len(cases) for cases in members]
        return _Piece(parts, self.members[np.concatenate(members)], np.repeat(patterns, sizes))


@dataclass(frozen=True, eq=False)
class GroupBatch:
    """One group of several samples that have the same patterns."""

    samples: Sequence[GroupSample]
    centres: np.ndarray  # samples by columns
    chunks: Sequence[PatternChunk]
    is_rough: bool = False  # whether the information only serves to approach a maximum

    @classmethod
    def of(cls, samples: Sequence[GroupSample]) -> "GroupBatch":
        chunks = [
            alike[0]._replace(
                counts=np.concatenate([chunk.counts for chunk in alike]),
                roots=np.concatenate([chunk.roots for chunk in alike]),
            )
            for alike in zip(*(sample.chunks for sample in samples), strict=True)
        ]
        return cls(samples, np.array([sample.centre for sample in samples]), chunks)

    @property
    def n_outcomes(self) -> int:
        return self.chunks[0].observed.shape[1]

    @property
    def has_many_patterns(self) -> bool:
        return len(self.chunks) > 1

    def sizes(self) -> np.ndarray:
        return np.sum([chunk.counts.sum(axis=1) for chunk in self.chunks], axis=0)

    def products(self) -> np.ndarray:
        """Each sample's sums of products, in which a missing value counts as the mean."""
        width = self.centres.shape[1]
        total = np.zeros((len(self.samples), width, width))
        for chunk in self.chunks:
            rows = chunk.roots.reshape(len(total), -1, width)
            total += rows.mT @ rows
        return total

    def coverage(self) -> np.ndarray:
        """In each sample, how many cases have both of two outcomes."""
        total = np.zeros((len(self.samples), self.n_outcomes, self.n_outcomes))
        for chunk in self.chunks:
            total += (chunk.observed.T * chunk.counts[:, None, :]) @ chunk.observed
        return total


def split_groups(
    cases: Cases, outcomes: Sequence[str], covariates: Sequence[str]
) -> list[GroupSample]:
    values = cases.matrix([*outcomes, *covariates])
    return [
        GroupSample(values, len(outcomes), cases, np.flatnonzero(cases.group == group))
        for group in range(max(1, len(cases.group_labels)))
    ]


def shared_groups(
    cases: Cases, outcomes: Sequence[str], covariates: Sequence[str]
) -> Sequence[GroupSample]:
    """As `split_groups`, but the same objects for every model of a recent sample."""
    key = sample_key(cases, [*outcomes, *covariates], (len(outcomes), len(covariates)))
    return _recent.get(key, lambda: split_groups(cases, outcomes, covariates))


def _floats(groups: Sequence[GroupSample]) -> int:
    """Roughly. The roots are held twice if there are many patterns."""
    roots = sum(chunk.roots.size for group in groups for chunk in group.chunks)
    return 3 * roots + sum(group.rows.size + 6 * len(group.rows) for group in groups)


_recent = RecentSamples(SAMPLES_KEPT, _floats)


def _patterns(seen: np.ndarray) -> list[np.ndarray]:
    """The cases of each pattern, the commonest pattern first."""
    if seen.all():
        return [np.arange(len(seen))] if len(seen) else []
    packed = np.ascontiguousarray(np.packbits(seen, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, pattern, counts = np.unique(keys, return_inverse=True, return_counts=True)
    members = np.split(np.argsort(pattern, kind="stable"), np.cumsum(counts)[:-1])
    return sorted(members, key=len, reverse=True)


class Density(NamedTuple):
    loglik: np.ndarray  # for each run; NaN where the covariance matrix is not positive definite
    precision: np.ndarray  # runs by patterns: the inverse covariances, 0 for what is missing
    residual: np.ndarray  # runs by 1: the matrix that turns a case into its residuals
    counts: np.ndarray  # the chunk's, for each run
    roots: np.ndarray


def density(
    coefficients: np.ndarray, covariance: np.ndarray, chunk: PatternChunk, samples: np.ndarray
) -> Density:
    """Each run's outcomes have the means `coefficients` times (1, covariates), all centred."""
    n_runs, n_outcomes, _ = covariance.shape
    counts, roots = chunk.counts[samples], chunk.roots[samples]
    swept = n_outcomes <= MOST_SWEPT and len(chunk.observed) > 1
    invert = _invert_by_sweeping if swept else _invert_by_cholesky
    precision, log_determinant = invert(covariance, chunk.observed)
    residual = np.empty((n_runs, 1, n_outcomes, roots.shape[-1]))
    residual[..., :n_outcomes] = np.eye(n_outcomes)
    residual[:, 0, :, n_outcomes:] = -coefficients
    errors = roots @ residual.mT
    distance = ((errors @ precision) * errors).reshape(n_runs, -1).sum(axis=1)
    constant = counts * (log_determinant + LOG_TWO_PI * chunk.observed.sum(axis=1))
    return Density(-0.5 * (constant.sum(axis=1) + distance), precision, residual, counts, roots)


def _invert_by_cholesky(
    covariance: np.ndarray, observed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Inverses and log determinants of each pattern's observed part of each matrix."""
    both = observed[:, :, None] & observed[:, None, :]
    inverses = np.repeat(covariance[:, None], len(observed), axis=1)
    if has_gaps := not observed.all():
        np.copyto(inverses, np.eye(observed.shape[1]), where=~both)
    # On the lower triangle, in place. Naming these arguments would double the time for 10 outcomes.
    for matrix in inverses.reshape(-1, *covariance.shape[1:]).mT:
        if lapack.dpotrf(matrix, True, True, True)[1]:
            matrix[:] = np.nan
        else:
            lapack.dtrtri(matrix, True, False, True)
    log_determinants = -2 * np.log(inverses.diagonal(axis1=2, axis2=3)).sum(axis=2)
    precision = inverses @ inverses.mT.copy()
    return precision * both if has_gaps else precision, log_determinants


def _invert_by_sweeping(
    covariance: np.ndarray, observed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same by the sweep operator, which is faster on small matrices."""
    size = covariance.shape[-1]
    both = observed.T[:, None, None, :] & observed.T[None, :, None, :]
    swept = np.empty((size, size, len(covariance), len(observed)))
    np.multiply(covariance.transpose(1, 2, 0)[..., None], both, out=swept)
    diagonal = np.arange(size)
    swept[diagonal, diagonal] += ~observed.T[:, None, :]
    pivots = np.ascontiguousarray(sweep(swept, size).transpose(1, 2, 0))
    swept *= -1.0 * both
    return np.ascontiguousarray(swept.transpose(2, 3, 0, 1)), np.log(pivots).sum(axis=-1)
